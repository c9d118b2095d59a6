"""The user's own matrices as operators: used in place, in their own layout."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, is_opaque, is_sparse, sign_of
from proxdsl.operators.base import Operator


class Matrix(Operator):
    """x -> matrix @ x, where x is a vector or holds a matrix with `copies` columns."""

    def __init__(self, matrix: Array, copies: int = 1) -> None:
        self.matrix, self.copies = matrix, copies
        self.height, self.width = matrix.shape[0] * copies, matrix.shape[1] * copies
        self.explicit = copies == 1 and not is_opaque(matrix)

    def apply(self, x: Array) -> Array:
        return self.product(self.matrix, x)

    def adjoint(self, u: Array) -> Array:
        return self.product(self.matrix.T, u)

    def product(self, matrix: Array, x: Array) -> Array:
        if self.copies > 1:
            x = x.reshape(-1, self.copies)
        return np.asarray(matrix @ x, dtype=float).ravel()

    def squared_adjoint(self, weights: Array) -> Array:
        if is_opaque(self.matrix):
            return super().squared_adjoint(weights)
        if is_sparse(self.matrix):
            return self.product(self.matrix.multiply(self.matrix).T, weights)
        # A band of rows at a time, so that the squares never take much memory.
        rows, width = self.matrix.shape
        band, weights = max(1, 2**17 // width), weights.reshape(rows, -1)
        norms = np.zeros((width, self.copies))
        for start in range(0, rows, band):
            norms += np.square(self.matrix[start : start + band]).T @ weights[start : start + band]
        return norms.ravel()

    def columns(self, index: Array) -> Array:
        if not self.explicit:
            return super().columns(index)
        if len(index) == self.width and (index[1:] > index[:-1]).all():
            return self.matrix
        if is_sparse(self.matrix) or not self.matrix.flags.c_contiguous:
            return self.matrix[:, index]
        return self.matrix.take(index, axis=1)

    def sign(self) -> int:
        return sign_of(self.matrix)
