"""A first point that meets the constraints and lies in the domain of every loss."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, ratio
from proxdsl.calculus import Objective


def feasible_start(objective: Objective, x: Array) -> Array:
    def project(point: Array) -> Array:
        return objective.penalty.prox(point, 1e-300)

    def is_inside(point: Array) -> bool:
        scores = objective.scores(point)
        loss = objective.loss
        return bool(np.isfinite(loss.value(scores)) and np.isfinite(loss.gradient(scores)).all())

    if is_inside(x := project(x)) or is_inside(x := project(0 * x)):
        return x
    # Projected gradient steps towards each loss's own interior point.
    operator, target = objective.operator, objective.loss.interior(objective.operator.height)
    bounded = ~np.isnan(target)
    diagonal = objective.penalty.even_out(operator.squared_adjoint(1.0 * bounded))
    for _ in range(2000):
        short = np.where(bounded, target - objective.scores(x), 0.0)
        short = np.maximum(short, 0.0) if objective.loss.separable else short
        direction = ratio(operator.adjoint(short), diagonal)
        image = operator.apply(direction) * (short != 0)
        if not image.any():
            break
        if is_inside(x := project(x + direction * (short @ image) / (image @ image))):
            return x
        target = 0.98 * target
    raise FloatingPointError("no point was found at which the objective is finite")
