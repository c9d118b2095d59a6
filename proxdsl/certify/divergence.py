"""Finding a direction along which the objective falls for ever."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, filled, ratio
from proxdsl.calculus import Objective
from proxdsl.certify.absorb import ROUNDING
from proxdsl.operators import Operator


def is_unbounded(objective: Objective, x: Array, earlier: Array) -> bool:
    """Try the ways in which the iterates are heading."""
    if objective.linear is None and not (objective.loss.asymptotic or objective.penalty.asymptotic):
        return False
    if np.isfinite(objective.penalty.diameter()).all():
        return False
    lengths = np.sqrt(objective.operator.squared_adjoint(np.ones(objective.operator.height)))
    moved = x - earlier
    main = np.where(np.abs(moved) * lengths < 1e-2 * np.max(np.abs(moved) * lengths), 0.0, moved)
    flat = [filled(objective.penalty.flat(way), len(x)) for way in (x, moved, main)]
    if any(falls_for_ever(objective, x, way, lengths) for way in (*flat, moved) if way.any()):
        return True
    way = unseen_part(objective.operator, moved, lengths)
    return bool(way.any()) and falls_for_ever(objective, x, way, lengths)


def fades(objective: Objective, x: Array, rounding: float) -> bool:
    """Whether x only seems optimal because the objective's fall is lost in rounding by now.

    That is so where it falls on the way out to x, and never rises again beyond.
    """
    way = objective.penalty.flat(x)
    start, here, far = (x + t * way for t in (-1.0, 0.0, 1e3))
    before, now, later = (objective.value(at, objective.scores(at)) for at in (start, here, far))
    return bool(np.isfinite(before) and before > now + 1e3 * rounding >= later)


def unseen_part(operator: Operator, way: Array, lengths: Array) -> Array:
    """The part of `way` that leaves the scores alone, if that is nearly all of it, or else 0."""
    if not 0 < np.linalg.norm(operator.apply(way)) < 1e-3 * np.linalg.norm(lengths * way):
        return 0 * way
    from scipy.sparse.linalg import LinearOperator, lsqr

    units = ratio(1.0 * (way != 0), lengths)
    balanced = LinearOperator(
        (operator.height, operator.width),
        lambda z: operator.apply(units * z),
        lambda u: units * operator.adjoint(u),
        dtype=float,
    )
    for _ in range(2):  # the second pass takes out the first one's rounding error
        way = way - units * lsqr(balanced, operator.apply(way), 0, 1e-12, 1e-12, 0, 100)[0]
    return way


def falls_for_ever(objective: Objective, x: Array, direction: Array, lengths: Array) -> bool:
    """A convex function that is still falling far beyond any float's reach never turns."""
    loss, penalty, scores = objective.loss, objective.penalty, objective.scores(x)
    largest = np.abs(direction).max()
    direction = direction * (1e40 * max(np.abs(x).max(), largest) / largest)
    # The nearest feasible direction. At this distance the bounds are lost in rounding.
    direction = penalty.prox(x + direction, 1e-300) - x
    if not np.abs(direction).max() > 1e30 * largest:
        return False
    drift = objective.operator.apply(direction)
    noise = ROUNDING * np.linalg.norm(lengths * direction) / np.sqrt(max(len(drift), 1))
    drift = np.where(np.abs(drift) > noise, drift, 0.0)
    near, far = (objective.value(x + t * direction, scores + t * drift) for t in (0.5, 1.0))
    terms = (objective.tilt_size() * np.abs(direction)).sum()
    if penalty.asymptotic:  # its own terms may cancel, and their size shows at one sign or other
        sizes = [abs(penalty.value(x + side * np.abs(direction))) for side in (1, -1)]
        terms += max(filter(np.isfinite, sizes), default=0.0)
    if far < near - ROUNDING * terms:
        return True
    fallen = loss.value(scores + drift) < loss.value(scores) - ROUNDING * abs(loss.value(scores))
    return bool(loss.asymptotic and fallen and far <= near <= objective.value(x, scores))
