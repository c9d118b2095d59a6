"""The model without the bounds that are far beyond its other constants, such as a big M.

Those draw the iterates so far out that the other constants are lost in their rounding. If the model
is infeasible without them, or has an optimum within them, that is its answer.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy

import numpy as np

from proxdsl.arrays import Array, filled, ratio
from proxdsl.calculus import Ball, Boxed, Function, Interval, Link, Objective, Pieces, Ridged
from proxdsl.calculus.box import box_of
from proxdsl.operators.sizes import term_sizes

APART = 1e4  # the ratio of distances between one tier of bounds and the next
MOST_TIERS = 3


def relaxations(objective: Objective) -> Iterator[Objective]:
    """Without the farthest tier of the bounds that hold at the origin, then without the next."""
    width = objective.operator.width
    gains = [term_sizes(link.operator.apply, np.ones(width), 0.0) for link in objective.links]
    lower, upper = box_of(objective.penalty, width)
    found = [-lower, upper]
    for link, gain in zip(objective.links, gains, strict=True):
        if isinstance(f := link.function, Interval):
            found += [ratio(end * (f.lower < f.upper), gain) for end in (-f.lower, f.upper)]
        elif isinstance(f, Ball):
            found.append(filled(ratio(f.bound, f.inner.value(gain)), 1))
    distances = np.unique(np.concatenate(found))
    distances = np.append(0.0, distances[(distances > 0) & (distances < np.inf)])
    for reach in distances[1:][distances[1:] > APART * distances[:-1]][::-1][:MOST_TIERS] / 2:
        relaxed = copy(objective)
        relaxed.penalty = loosened(objective.penalty, reach)
        relaxed.links = [
            loosened_link(link, reach * gain)
            for link, gain in zip(objective.links, gains, strict=True)
        ]
        yield relaxed


def within(lower: Array, upper: Array, reach: Array) -> tuple[Array, Array]:
    is_wide = lower < upper
    return (
        np.where(is_wide & (lower < -reach), -np.inf, lower),
        np.where(is_wide & (upper > reach), np.inf, upper),
    )


def loosened(h: Function, reach: float) -> Function:
    if isinstance(h, Pieces):
        return Pieces([loosened(piece, reach) for piece in h.functions], h.places, h.size)
    if isinstance(h, Ridged):
        return Ridged(loosened(h.inner, reach), h.ridge, h.centre)
    return Boxed(h.inner, *within(h.lower, h.upper, reach)) if isinstance(h, Boxed) else h


def loosened_link(link: Link, reach: Array) -> Link:
    if isinstance(f := link.function, Interval):
        ends = within(f.lower, f.upper, reach)
    elif isinstance(f, Ball) and f.bound > f.inner.value(reach):
        ends = -np.inf, np.inf
    else:
        return link
    return Link(Interval(*ends), link.operator, link.offset, link.label)
