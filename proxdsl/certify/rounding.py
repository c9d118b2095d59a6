"""The part of a gap that rounding explains. It is the only way to be optimal beyond `tol`.

The level at x grows with x's terms, so a point that has run off along a flat direction could excuse
any gap. It therefore counts only as far as the data vouch for it, whatever x is.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, dot, filled, is_zero, ratio
from proxdsl.calculus import Objective, Weighted
from proxdsl.calculus.sums import pieces_of
from proxdsl.certify.absorb import ROUNDING
from proxdsl.operators.sizes import scattered, term_sizes

NOISE = ROUNDING / 4  # of a sum, as a share of its terms
MOST_CANCELLED = 1e6  # the ratio of a sum's terms to the data that it is measured from
MOST_EXCUSED = 1e-9  # by x's own terms: a share of the optimum, or if that is 0, of the origin's


class Rounding:
    """At x, with its scores, a dual point for each link, and a subgradient v of h."""

    def __init__(
        self, objective: Objective, x: Array, scores: Array, v: Array, duals: Sequence[Array] = ()
    ) -> None:
        self.objective, self.x, self.scores, self.v = objective, x, scores, v
        self.linked = list(zip(objective.links, duals, strict=True))
        self.value = objective.value(x, scores)
        self.slopes = np.abs(objective.loss.gradient(scores))
        self.curvatures = filled(objective.loss.curvature(scores), len(scores))

    def level(self, bound: float, is_thorough: bool = True) -> float:
        """Only a thorough look spends products with A on the terms that cancel in Ax."""
        objective, size = self.objective, abs(self.value)
        sizes = term_sizes(objective.operator.apply, self.x, 0.0) if is_thorough else 0.0
        level = self.at_point(sizes, bound)
        if not np.isfinite(level := self.with_dust(level) if is_thorough else level):
            return 0.0
        if size <= level:  # the optimum may be zero
            size = size_at_origin(objective, len(self.x)) or np.inf
        if level > MOST_EXCUSED * size:
            level = min(level, self.of_offsets() + MOST_EXCUSED * size)
        return level + self.of_shifts(sizes) if is_thorough else level

    def in_value(self) -> float:
        """The likely error of the loss at x, from terms of Ax that cancel without need."""
        sizes = term_sizes(self.objective.operator.apply, self.x, 0.0)
        excess = sizes - credible(sizes, self.scores, self.objective.offset)
        error = EPSILON * np.linalg.norm(self.slopes * np.maximum(excess, 0.0))
        return 0.0 if error and self.of_shifts(sizes) else float(error)

    def of_offsets(self) -> float:
        """What the rounding of the offsets alone does, as in a response near 1e12."""
        if is_on_edge(self.objective, self.scores):
            return 0.0
        by_links = sum(np.sum(np.abs(y * link.offset)) for link, y in self.linked)
        return self.in_loss(2 * np.abs(self.objective.offset)) + 2 * NOISE * by_links

    def of_shifts(self, sizes: Array) -> float:
        """What columns near 1e12 do beside an intercept. Their terms are alike in all rows."""
        objective = self.objective
        if not objective.intercepts or np.ptp(sizes) > 1e3 * np.max(np.abs(objective.offset)):
            return 0.0
        return min(self.curvatures @ (4 * NOISE * sizes) ** 2, 1e-3 * abs(self.value))

    def in_loss(self, sizes: Array) -> float:
        """The loss's error, if its scores add up terms of these sizes."""
        noise = filled(NOISE * sizes, len(self.scores))
        return self.slopes @ noise / 4 + self.curvatures @ (noise * noise)

    def at_point(self, sizes: Array, bound: float) -> float:
        objective, x, scores = self.objective, self.x, self.scores
        terms = abs(objective.loss.value(scores)) + abs(objective.penalty.value(x))
        level = ROUNDING * (terms + dot(objective.tilt_size(), np.abs(x)))
        level += self.in_loss(credible(sizes, scores, objective.offset))
        by_duals = ROUNDING * np.abs(self.v) @ np.abs(x)
        for link, y in self.linked:
            sizes = term_sizes(link.operator.apply, x, 0.0)
            by_duals += NOISE * np.abs(y) @ credible(sizes, link.image(x), link.offset)
        if self.linked:  # their duals can grow without limit
            by_duals = min(by_duals, 100 * (level + self.blur(level + max(bound, 0.0) / 10)))
        return level + by_duals

    def blur(self, slight: float) -> float:
        """What x's rounding does to g + h, and to any link beside which the rest is `slight`."""
        objective, x = self.objective, self.x
        blurred = x + ROUNDING * np.abs(x).max(initial=0.0) * scattered(len(x), 1)
        unlinked = objective.unlinked_value(blurred, objective.scores(blurred))
        blur = abs(unlinked - objective.unlinked_value(x, self.scores))
        for link in objective.links:
            if abs(self.value - (value := link.function.value(link.image(x)))) <= slight:
                blur += abs(link.function.value(link.image(blurred)) - value)
        return blur if np.isfinite(blur) else 0.0

    def with_dust(self, level: float) -> float:
        """The level, and the terms that are within rounding of zero if no others are left.

        Beside other terms they excuse nothing, however steep they are: the optimum is then not 0.
        """
        objective, x = self.objective, self.x
        values = term_values(objective, x)
        blur, share = np.zeros(len(values)), 1.0
        for part in list[Any]([objective, *objective.links]):
            sizes = term_sizes(part.operator.apply, x, 0.0)
            trusted = credible(sizes, part.operator.apply(x) + part.offset, part.offset)
            share = np.min(ratio(trusted, sizes), where=sizes > 0, initial=share)
        for which in (0, 1):
            for side in (share * ROUNDING, -share * ROUNDING):
                blurred = objective.tightened(x + side * x * scattered(len(x), which))
                change = np.abs(term_values(objective, blurred) - values)
                blur = np.maximum(blur, np.where(np.isfinite(change), change, 0.0))
        dust = np.minimum(blur, np.abs(values)).sum()
        return level + dust if abs(values.sum()) <= level + dust else level


def tilt_noise(objective: Objective, x: Array) -> float:
    """The linear term's rounding error. Far along a flat direction, the value is nothing else."""
    return 0.0 if objective.linear is None else EPSILON * dot(objective.tilt_size(), np.abs(x))


def credible(sizes: Array, z: Array, offset: Array) -> Array:
    """The size of all that z adds up, where its product has terms of these `sizes`."""
    if not is_zero(offset):
        sizes = np.minimum(sizes, MOST_CANCELLED * np.max(np.abs(offset)))
    return sizes + np.abs(z) + np.abs(offset)


def size_at_origin(objective: Objective, width: int) -> float:
    """Of the objective's finite terms, at zero and at the nearest point that h allows."""
    origin, h = np.zeros(width), objective.penalty
    with np.errstate(all="ignore"):
        points = origin, origin if h.has_domain(width) else h.prox(origin, 1e-300)
        sizes = np.abs([term_values(objective, objective.tightened(x)) for x in points])
    return float(sizes.sum(axis=1, where=np.isfinite(sizes)).max())


def term_values(objective: Objective, x: Array) -> Array:
    """They add up to the objective. Each block of an atom has its own."""
    scores = objective.scores(x)
    terms = [(piece, scores[at]) for piece, at in pieces_of(objective.loss)]
    terms += [(piece, x[at]) for piece, at in pieces_of(objective.penalty)]
    terms += [(link.function, link.image(x)) for link in objective.links]
    values = [
        f.weigh(f.weight, f.atom.value(np, z)) if isinstance(f, Weighted) else f.value(z)
        for f, z in terms
    ]
    return np.concatenate([np.ravel(own) for own in (*values, dot(objective.tilt(), x))])


def is_on_edge(objective: Objective, scores: Array) -> bool:
    """Whether rounding could leave a barrier's domain. Its huge slope then means nothing."""
    loss = objective.loss
    inwards = np.nan_to_num(filled(loss.interior(len(scores)), len(scores)))
    with np.errstate(all="ignore"):
        step = ROUNDING * np.abs(scores) * np.sign(inwards)
        return bool(step.any() and not np.isfinite(loss.value(scores - step)))
