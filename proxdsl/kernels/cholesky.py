"""A Cholesky factor RᵀR, in place in the upper triangle, from which rows can be dropped."""

from __future__ import annotations

import math

from proxdsl.arrays import Array
from proxdsl.kernels.primitives import axpy, clear, combine, inner, rotate


def factorise(matrix: Array, size: int, damping: float, positions: Array, spare: Array) -> None:
    """A singular matrix is fine: the diagonal is raised by the fraction `damping`."""
    for i in range(size):
        floor = damping * matrix[i, i] + 1e-200
        for k in range(i):
            spare[k] = -matrix[k, i]
        combine(spare, matrix, positions[:i], i, matrix[i, i:size])
        pivot = math.sqrt(max(matrix[i, i], 0.0) + floor)
        row, inverse = matrix[i, i:size], 1 / pivot
        for j in range(len(row)):
            row[j] *= inverse
        row[0] = pivot


def back_solve(factor: Array, size: int, x: Array) -> None:
    """Replace x by (RᵀR)⁻¹ x."""
    for i in range(size):
        x[i] /= factor[i, i]
        axpy(-x[i], factor[i, i + 1 : size], x[i + 1 :])
    for i in range(size - 1, -1, -1):
        x[i] = (x[i] - inner(factor[i, i + 1 : size], x[i + 1 :])) / factor[i, i]


def drop(factor: Array, size: int, gone: int) -> None:
    """Factor the matrix without one row and column, which become those of the identity."""
    spare = factor[gone]
    for i in range(gone + 1, size):
        length = math.sqrt(factor[i, i] ** 2 + spare[i] ** 2)
        rotate(factor[i, i] / length, spare[i] / length, factor[i, i:size], spare[i:size])
    for i in range(gone):
        factor[i, gone] = 0.0
    clear(spare[gone:size])
    spare[gone] = 1.0
