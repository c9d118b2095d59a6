"""A point of g + h with links, and whether it meets the constraints."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from proxdsl.arrays import Array, filled, is_zero
from proxdsl.calculus import Ball, Function, Interval, Link, Objective
from proxdsl.calculus.box import box_of
from proxdsl.certify.absorb import ROUNDING
from proxdsl.operators.sizes import term_sizes, touches

LEFTOVER = 1e-11  # the share of its terms at which a sum in a proof counts as zero
SWEEPS = 4  # of entries that are only rounding error, each of which may bare others
UNPRICED = 1e-12  # in place of `tol`, for a constraint whose breach no multiplier charges for


class Point:
    """x, with each lifted entry at its atom's value, so that `value` is the model's own."""

    def __init__(self, objective: Objective, x: Array) -> None:
        self.objective, self.x = objective, objective.tightened(x)
        self.scores = objective.scores(self.x)
        self.images = [link.image(self.x) for link in objective.links]
        self.linked = list(zip(objective.links, self.images, strict=True))
        self.values = [link.function.value(z) for link, z in self.linked]
        self.unlinked = objective.unlinked_value(self.x, self.scores)
        self.value = self.unlinked + sum(self.values)
        self.is_origin = self.value == 0 and not self.x.any()
        self.excesses = [excess_of(link.function, z) for link, z in self.linked]

    def feasible(
        self, tol: float, duals: Sequence[Array] = (), dust: float = LEFTOVER
    ) -> Point | None:
        """This point, or else the same without the rounding error of entries that should be zero.

        That error is judged by the largest entry, which may be in other units. So it is never
        forgiven: the constraints must hold without it.
        """
        point, sizes = self, np.abs(self.x)
        for _ in range(SWEEPS):
            if not (broken := point.broken_rows(tol, duals)):
                return point
            is_read = np.zeros(len(sizes), bool)
            for link, rows in broken:
                holds_at_zero = excess_of(link.function, filled(link.offset, len(rows))) == 0
                is_read |= touches(link.operator.adjoint, rows & holds_at_zero)
            x = np.where(is_read & (sizes <= dust * sizes.max()), 0.0, point.x)
            x = np.clip(x, *box_of(self.objective.penalty, len(x)))
            if np.array_equal(x, point.x):
                break
            point = Point(self.objective, x)
        return None

    def broken_rows(self, tol: float, duals: Sequence[Array] = ()) -> list[tuple[Link, Array]]:
        """`duals` are those of the proof, if there is one."""
        found = []
        for place, ((link, z), excess) in enumerate(zip(self.linked, self.excesses, strict=True)):
            if not is_zero(excess):
                own = min(tol, UNPRICED) if duals and not duals[place].any() else tol
                holds = excess <= self.allowance(link, z, own)
                found += [] if np.all(holds) else [(link, filled(~holds, len(z)))]
        return found

    def allowance(self, link: Link, z: Array, tol: float) -> Array:
        """`tol` of the terms. But huge ones, of x or the data, can't swamp a bound or a range."""
        f, terms = link.function, self.sizes(link, z)
        if isinstance(f, Ball):
            size = f.inner.value(terms)
            return max(tol * min(size, 30 * f.bound or size), 4 * ROUNDING * size)
        assert isinstance(f, Interval)
        bounds, ranges = np.abs(f.prox(z, 1.0)), f.upper - f.lower
        # The terms include z itself, so half of them is about the bound if nothing cancels.
        size = np.where(bounds > 0, np.minimum(terms / 2, 30 * bounds), terms)
        size = np.where(ranges > 0, np.minimum(size, 30 * ranges), size)
        # A row whose entries are all zero may have a bound that is zero but for rounding.
        others = min(np.abs(z).max(), 1.0)
        return np.maximum(tol * size, ROUNDING * np.where(terms > 0, 4 * terms, others))

    def sizes(self, link: Link, z: Array) -> Array:
        return term_sizes(link.operator.apply, self.x, 0.0) + np.abs(z) + np.abs(link.offset)


def excess_of(function: Function, z: Array) -> Array:
    """How far z breaks the constraint, if the function is one."""
    if isinstance(function, Interval):
        return np.abs(z - function.prox(z, 1.0))
    return max(function.inner.value(z) - function.bound, 0.0) if isinstance(function, Ball) else 0.0
