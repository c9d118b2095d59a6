"""What floating point lets a certificate say: the range of the data, and an optimum of zero."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, dot, filled, is_zero, ratio
from proxdsl.calculus import Objective, Weighted
from proxdsl.calculus.sums import pieces_of
from proxdsl.certify.absorb import ROUNDING
from proxdsl.operators.sizes import scattered, term_sizes

SMALLEST = 1e-140  # of the numbers whose squares can be added up


def check_range(objective: Objective) -> None:
    """Refuse data so small that the squares of the residuals, of the slopes or of x underflow."""
    pieces, parts = pieces_of(objective.penalty), list[Any]([objective, *objective.links])
    sizes = [np.abs(getattr(piece, "centre", 0.0)).max() for piece, _ in pieces]
    for part in parts:
        offset = filled(part.offset, part.operator.height)
        if largest := np.abs(offset).max(initial=0.0):
            slopes = np.abs(part.operator.adjoint(offset / largest))
            sizes += (gains := [slopes[at].max(initial=0.0) for _, at in pieces])
            if part is objective and objective.loss.quadratic:
                sizes += [largest, largest * max(gains), ratio(largest, max(gains))]
    if any(0 < size < SMALLEST for size in sizes):
        raise FloatingPointError("the data are so small that their products underflow")


def credible(sizes: Array, z: Array, offset: Array) -> Array:
    """The sizes of z's terms, up to a million times the data that z is measured from.

    An x that has run off along a flat direction has terms that the optimum need not have.
    """
    if is_zero(offset):
        return sizes
    return np.minimum(sizes, np.abs(z) + 1e6 * np.max(np.abs(offset)))


def with_dust(objective: Objective, x: Array, level: float) -> float:
    """The rounding `level`, and the terms that are within rounding of zero if no others are left.

    Beside other terms they excuse nothing, however steep they are: the optimum is then not zero.
    """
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
