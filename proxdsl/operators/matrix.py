"""The user's own matrices as operators: used in place, in their own layout."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, in_float64, is_far, is_opaque, is_sparse, sign_of
from proxdsl.operators.base import Operator


class Matrix(Operator):
    """x -> stored @ x, where x is a vector or holds a matrix with `copies` columns.

    A float32 matrix is read a band at a time, until so many products make a float64 copy pay.
    """

    def __init__(self, stored: Array, copies: int = 1) -> None:
        self.stored, self.copies = stored, copies
        self.height, self.width = stored.shape[0] * copies, stored.shape[1] * copies
        self.explicit = copies == 1 and not is_opaque(stored)
        self.is_single = type(stored) is np.ndarray and stored.itemsize == 4
        self.double, self.products = None if self.is_single else stored, 0

    @property
    def matrix(self) -> Array:
        if self.double is None:
            self.double = in_float64(self.stored)
        return self.double

    @property
    def far(self) -> Any:
        return self.stored if is_far(self.stored) else None

    def apply(self, x: Array) -> Array:
        return self.product(x, transposed=False)

    def adjoint(self, u: Array) -> Array:
        return self.product(u, transposed=True)

    def product(self, x: Array, transposed: bool) -> Array:
        if self.copies > 1:
            x = x.reshape(-1, self.copies)
        if self.double is None and self.products < 4:
            self.products += 1
            return product_by_bands(self.stored.T if transposed else self.stored, x).ravel()
        return np.asarray((self.matrix.T if transposed else self.matrix) @ x, dtype=float).ravel()

    def squared_adjoint(self, weights: Array) -> Array:
        if is_opaque(self.stored) and not self.far:
            return super().squared_adjoint(weights)
        weights = weights.reshape(-1, self.copies)
        if self.far:
            return self.far.squared_adjoint(weights).ravel()
        if is_sparse(self.stored):
            return (self.stored.multiply(self.stored).T @ weights).ravel()
        return product_by_bands(self.stored.T, weights, squared=True).ravel()

    def columns(self, index: Array) -> Array:
        if self.far and self.copies == 1 and self.far.may_fetch(len(index)):
            return self.far @ np.equal.outer(np.arange(self.width), index).astype(float)
        if not self.explicit:
            return super().columns(index)
        if len(index) == self.width and (index[1:] > index[:-1]).all():
            return self.matrix
        if is_sparse(self.stored) or not self.stored.flags.c_contiguous:
            return in_float64(self.stored[:, index])
        return in_float64(self.stored.take(index, axis=1))

    def sign(self) -> int:
        return sign_of(self.stored)


def product_by_bands(matrix: Array, x: Array, squared: bool = False) -> Array:
    """matrix @ x in float64, or with its entries squared, in little memory."""
    by_rows = matrix.strides[0] > matrix.strides[1]
    lines = matrix if by_rows else matrix.T
    total, step = np.zeros((len(matrix), *x.shape[1:])), max(1, 2**16 // lines.shape[1])
    for first in range(0, len(lines), step):
        some = slice(first, first + step)
        band = np.square(lines[some], dtype=float) if squared else in_float64(lines[some])
        if by_rows:
            total[some] = band @ x
        else:
            total += band.T @ x[some]
    return total
