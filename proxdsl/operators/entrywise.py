"""Operators whose every output is a multiple of one input."""

from __future__ import annotations

import math
from abc import abstractmethod

import numpy as np

from proxdsl.arrays import Array, Shape, filled, sign_of
from proxdsl.operators.base import Operator


class Entrywise(Operator):
    """Output i is `scale[i] * x[sources()[i]]`."""

    explicit = True
    scale: Array = 1.0

    @abstractmethod
    def sources(self) -> Array:
        """The input that each output reads."""

    def squared_adjoint(self, weights: Array) -> Array:
        return self.adjoint(self.scale * weights)

    def columns(self, index: Array) -> Array:
        if self.width == 1:
            return self.apply(np.ones(1))[:, None]
        from scipy import sparse

        entries = filled(self.scale, self.height), self.sources(), np.arange(self.height + 1)
        return sparse.csr_array(entries, shape=(self.height, self.width))[:, index]

    def sign(self) -> int:
        return sign_of(self.scale)


class Diagonal(Entrywise):
    """x -> scale * x"""

    def __init__(self, size: int, scale: Array) -> None:
        self.size = self.height = self.width = size
        self.scale = scale

    def apply(self, x: Array) -> Array:
        return self.scale * x

    def adjoint(self, u: Array) -> Array:
        return self.apply(u)

    def sources(self) -> Array:
        return np.arange(self.size)


class Identity(Diagonal):
    """x -> x"""

    def __init__(self, size: int) -> None:
        self.size = self.height = self.width = size

    def apply(self, x: Array) -> Array:
        return x


class Select(Entrywise):
    """x -> x[index]"""

    def __init__(self, index: Array, width: int) -> None:
        self.index, self.height, self.width = index, len(index), width

    def apply(self, x: Array) -> Array:
        return x[self.index]

    def adjoint(self, u: Array) -> Array:
        return np.bincount(self.index, u, self.width)

    def sources(self) -> Array:
        return self.index


class Stretch(Entrywise):
    """Repeats an array along `axes` until it has `shape`. Its adjoint sums over them."""

    def __init__(self, shape: Shape, axes: tuple[int, ...]) -> None:
        self.shape, self.axes = shape, axes
        self.narrow = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        self.height, self.width = math.prod(shape), math.prod(self.narrow)

    def apply(self, x: Array) -> Array:
        stretched = np.empty(self.shape, x.dtype)
        stretched[...] = x.reshape(self.narrow)
        return stretched.ravel()

    def adjoint(self, u: Array) -> Array:
        return u.reshape(self.shape).sum(self.axes).ravel()

    def sources(self) -> Array:
        return self.apply(np.arange(self.width))
