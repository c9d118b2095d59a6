"""Differences and running sums along one axis."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array, Shape
from proxdsl.operators.base import Operator


class Difference(Operator):
    """x -> np.diff(x, order, axis), for an x of `shape`"""

    def __init__(self, shape: Shape, order: int, axis: int) -> None:
        self.shape, self.order, self.axis = shape, order, axis
        self.result_shape = (*shape[:axis], shape[axis] - order, *shape[axis + 1 :])
        self.height, self.width = math.prod(self.result_shape), math.prod(shape)

    def apply(self, x: Array) -> Array:
        return np.diff(x.reshape(self.shape), self.order, self.axis).ravel()

    def adjoint(self, u: Array) -> Array:
        u = u.reshape(self.result_shape)
        for _ in range(self.order):
            u = -np.diff(u, axis=self.axis, prepend=0.0, append=0.0)
        return u.ravel()

    def squared_adjoint(self, weights: Array) -> Array:
        weights, norms = weights.reshape(self.result_shape), np.zeros(self.shape)
        lanes, length = np.moveaxis(norms, self.axis, 0), self.result_shape[self.axis]
        for lag in range(self.order + 1):
            entry = float(math.comb(self.order, lag))
            lanes[lag : lag + length] += entry * entry * np.moveaxis(weights, self.axis, 0)
        return norms.ravel()


class RunningSum(Operator):
    """x -> np.cumsum(x, axis), for an x of `shape`"""

    def __init__(self, shape: Shape, axis: int) -> None:
        self.shape, self.axis = shape, axis
        self.height = self.width = math.prod(shape)

    def apply(self, x: Array) -> Array:
        return np.cumsum(x.reshape(self.shape), self.axis).ravel()

    def adjoint(self, u: Array) -> Array:
        backwards = np.flip(u.reshape(self.shape), self.axis)
        return np.flip(np.cumsum(backwards, self.axis), self.axis).ravel()

    def squared_adjoint(self, weights: Array) -> Array:
        return self.adjoint(weights)

    def sign(self) -> int:
        return 1
