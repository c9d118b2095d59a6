"""The model about a point that is far from zero, as an intercept is beside a response near 1e6.

A method takes its units from the offsets, so large ones hide the digits that matter.
"""

from __future__ import annotations

from copy import copy

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Interval, Lift, Link, Objective
from proxdsl.methods.retry.whitening import free_entries

LEAST_GAIN = 100.0  # by which some term's offsets must shrink


def recentred(objective: Objective, x: Array) -> tuple[Objective, Array] | None:
    """The objective in the move from a centre, less its linear term there, and that centre."""
    centre, new = np.where(free_entries(objective) & np.isfinite(x), x, 0.0), copy(objective)
    new.offset = objective.scores(centre)
    new.links = [moved(link, centre) for link in objective.links]
    gains = LEAST_GAIN * largest_constants(new) < largest_constants(objective)
    return (new, centre) if gains.any() else None


def moved(link: Link, centre: Array) -> Link:
    if isinstance(link, Lift):
        shift = link.shift + link.argument.apply(centre)
        return Lift(link.atom, link.argument, shift, link.place, link.label)
    if isinstance(f := link.function, Interval):
        z = link.image(centre)
        return Link(Interval(f.lower - z, f.upper - z), link.operator, 0.0, link.label)
    return Link(f, link.operator, link.image(centre), link.label)


def largest_constants(objective: Objective) -> Array:
    """Of the loss, and of each link."""
    found = [np.abs(np.ravel(objective.offset))]
    for link in objective.links:
        ends = (f.lower, f.upper) if isinstance(f := link.function, Interval) else ()
        found.append(np.abs(np.hstack([link.offset, *ends])))
    return np.array([own.max(where=np.isfinite(own), initial=0.0) for own in found])
