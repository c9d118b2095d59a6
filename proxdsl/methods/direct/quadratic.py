"""Recognising an objective that is a sum of squares."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, filled, is_zero
from proxdsl.atoms.square import Square
from proxdsl.calculus import Function, Objective, Pieces, Ridged, Weighted

Evaluation = tuple[Array, Array]  # the scores Ax + b, and the gradient of g


class Quadratic(NamedTuple):
    """Σ weights (Ax + b)² / 2 + linear·x + Σ ridge (x - centre)² / 2"""

    objective: Objective
    weights: Array
    ridge: Array
    centre: Array

    def evaluate(self, x: Array) -> Evaluation:
        objective = self.objective
        scores = objective.scores(x) if x.any() else filled(objective.offset, len(self.weights))
        return scores, objective.gradient(self.weights * scores)

    def pull(self, x: Array) -> Array:
        """The gradient of the ridge."""
        return self.ridge * (x - self.centre)

    def hessian(self, direction: Array) -> Array:
        operator = self.objective.operator
        return operator.adjoint(self.weights * operator.apply(direction)) + self.ridge * direction


def as_quadratic(objective: Objective) -> Quadratic | str:
    operator = objective.operator
    if not is_squares(objective.loss):
        return "the loss is not a sum of squares"
    ridge, centre = np.zeros((2, operator.width))
    if not read_ridge(objective.penalty, np.arange(operator.width), ridge, centre):
        return "h is more than a ridge"
    weights = filled(objective.loss.curvature(np.zeros(operator.height)), operator.height)
    return Quadratic(objective, weights, ridge, centre)


def is_squares(loss: Function) -> bool:
    if isinstance(loss, Pieces):
        return all(map(is_squares, loss.functions))
    return isinstance(loss, Weighted) and isinstance(loss.atom, Square)


def read_ridge(penalty: Function, index: Array, ridge: Array, centre: Array) -> bool:
    """Fill in the ridge of these entries, and say whether that is all of the penalty."""
    if isinstance(penalty, Pieces):
        return all(read_ridge(f, index[at], ridge, centre) for f, at in penalty.pieces)
    if isinstance(penalty, Ridged):
        ridge[index], centre[index], penalty = penalty.ridge, penalty.centre, penalty.inner
    if isinstance(penalty, Weighted):
        return penalty.atom.homogeneous and is_zero(penalty.weight)
    return type(penalty) is Function
