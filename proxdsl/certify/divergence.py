"""Finding a direction along which the objective falls for ever."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.calculus import Objective
from proxdsl.certify.absorb import ROUNDING


def is_unbounded(objective: Objective, x: Array, earlier: Array) -> bool:
    """Try the ways in which the iterates are heading."""
    if objective.linear is None and not objective.loss.asymptotic:
        return False
    lengths = np.sqrt(objective.operator.squared_adjoint(np.ones(objective.operator.height)))
    moved = x - earlier
    main = np.where(np.abs(moved) * lengths < 1e-2 * np.max(np.abs(moved) * lengths), 0.0, moved)
    flat = [filled(objective.penalty.flat(way), len(x)) for way in (x, moved, main)]
    return any(falls_for_ever(objective, x, way, lengths) for way in (*flat, moved) if way.any())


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
    if far < near - ROUNDING * (objective.tilt_size() * np.abs(direction)).sum():
        return True
    fallen = loss.value(scores + drift) < loss.value(scores) - ROUNDING * abs(loss.value(scores))
    return bool(loss.asymptotic and fallen and far <= near <= objective.value(x, scores))
