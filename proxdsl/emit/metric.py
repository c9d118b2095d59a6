"""The metric in which the loop takes its steps, so that the data's units don't slow it."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.calculus import Objective


class Metric:
    """The diagonal of g's Hessian, as if each column were centred on the intercepts."""

    def __init__(self, objective: Objective, scores: Array) -> None:
        operator, loss, self.penalty = objective.operator, objective.loss, objective.penalty
        weights = filled(loss.curvature(scores), operator.height)
        if not objective.loss.separable or not (weights > 0).all():  # flat here, but not at 0
            weights = np.maximum(weights, np.nan_to_num(loss.curvature(0 * scores), posinf=0.0))
        diagonal = operator.squared_adjoint(weights) + 0.0
        if not np.isfinite(diagonal).all():
            raise FloatingPointError(
                "the data are not finite, or so large that their squares overflow"
            )
        self.intercepts = np.array([j for j in objective.intercepts if diagonal[j] > 0], int)
        self.means = np.zeros((len(self.intercepts), operator.width))
        for row, j in zip(self.means, self.intercepts, strict=True):
            column = operator.apply(1.0 * (np.arange(operator.width) == j))
            row[:] = operator.adjoint(weights * column) / diagonal[j]
        self.means[:, self.intercepts] = 0.0
        centred = np.maximum(diagonal - diagonal[self.intercepts] @ self.means**2, 1e-15 * diagonal)
        seen = centred[centred > 0]
        typical = np.sort(seen)[len(seen) // 2] if len(seen) else 1.0
        centred = self.penalty.even_out(centred)
        self.diagonal = np.where(centred > 0, centred, typical)

    def descend(self, x: Array, gradient: Array, step: float) -> Array:
        """prox(x - step * gradient)"""
        steps = step / self.diagonal
        if not len(self.intercepts):
            return self.penalty.prox(x - steps * gradient, steps)
        gradient = gradient - gradient[self.intercepts] @ self.means
        moved = self.penalty.prox(x - steps * gradient, steps)
        moved[self.intercepts] -= self.means @ (moved - x)
        return moved

    def inner(self, left: Array, right: Array) -> float:
        if len(self.intercepts):
            same, left = right is left, self.centred(left)
            right = left if same else self.centred(right)
        return (left * self.diagonal) @ right

    def centred(self, x: Array) -> Array:
        x = x.copy()
        x[self.intercepts] += self.means @ x
        return x
