"""Mends the last breaches of an iterate whose constraints leave it no inside.

Entries that the equations force to a bound only approach it, so a row that reads nothing else is
never met relative to its own terms. Moves in proportion to each entry's room put that right.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Interval, Objective
from proxdsl.calculus.box import box_of
from proxdsl.certify.absorb import least_change
from proxdsl.certify.point import Point
from proxdsl.operators import Stacked

MOST_PASSES = 8


def repaired(objective: Objective, x: Array, tol: float) -> Array | None:
    """A point near x that meets the constraints, if one is found. The caller must judge it."""
    links = [(k, k.function) for k in objective.links if isinstance(k.function, Interval)]
    lower, upper = box_of(objective.penalty, len(x))
    for _ in range(MOST_PASSES if links else 0):
        if not (point := Point(objective, x)).broken_rows(tol):
            return point.x
        x, sizes, wanted = point.x, [], []
        for link, ends in links:
            terms = point.sizes(link, z := link.image(x))
            is_free = (ends.lower < z - tol * terms) & (z + tol * terms < ends.upper)
            sizes.append(terms * ~is_free)
            wanted.append(ends.prox(z, 1.0) - z)
        nearest: Array = np.where(x - lower < upper - x, lower, upper)
        nearest = np.where(np.abs(x - nearest) < np.abs(x), nearest, 0.0)
        room, operator = np.abs(x - nearest), Stacked([link.operator for link, _ in links])
        x = x + least_change(operator, room, np.concatenate(sizes), np.concatenate(wanted))
        x = np.clip(np.where(np.abs(x - nearest) < room / 10, nearest, x), lower, upper)
    return None
