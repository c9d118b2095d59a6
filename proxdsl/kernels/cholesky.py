"""A Cholesky factor RᵀR, in place in the upper triangle, to which rows come and from which they go.

A row that has gone leaves a hole: a row and a column of the identity.
"""

from __future__ import annotations

import math

from proxdsl.arrays import Array
from proxdsl.kernels.primitives import axpy, clear, combine, inner, products, rotate


def extend(
    factor: Array, known: int, size: int, damping: float, positions: Array, spare: Array
) -> None:
    """Grow the factor from `known` rows to `size`. The matrix's new rows lie where they will go.

    A singular matrix is fine: the diagonal is raised by the fraction `damping`.
    """
    for top in range(0, known, 4):  # solve with Rᵀ for all new rows, reading R once
        bottom = min(top + 4, known)
        for a in range(known, size):
            row = factor[a]
            for i in range(top, bottom):
                for k in range(top, i):
                    row[i] -= row[k] * factor[k, i]
                row[i] /= factor[i, i]
                spare[i - top], factor[i, a] = -row[i], row[i]
            combine(spare, factor, positions[top:bottom], bottom, row[bottom:known])
    for i in range(known, size):
        row = factor[i, i:size]
        floor = damping * row[0] + 1e-200
        products(factor, positions[i:size], known, factor[i], spare)
        axpy(-1.0, spare[: size - i], row)
        for k in range(known, i):
            spare[k - known] = -factor[k, i]
        combine(spare, factor, positions[known:i], i, row)
        pivot = math.sqrt(max(row[0], 0.0) + floor)
        for j in range(len(row)):
            row[j] *= 1 / pivot
        row[0] = pivot


def back_solve(factor: Array, size: int, x: Array) -> None:
    """Replace x by (RᵀR)⁻¹ x."""
    for i in range(size):
        x[i] /= factor[i, i]
        axpy(-x[i], factor[i, i + 1 : size], x[i + 1 :])
    for i in range(size - 1, -1, -1):
        x[i] = (x[i] - inner(factor[i, i + 1 : size], x[i + 1 :])) / factor[i, i]


def drop(factor: Array, size: int, gone: int) -> None:
    """Factor the matrix without one row and column."""
    spare = factor[gone]
    for i in range(gone + 1, size):
        if spare[i] != 0:
            length = math.sqrt(factor[i, i] ** 2 + spare[i] ** 2)
            rotate(factor[i, i] / length, spare[i] / length, factor[i, i:size], spare[i:size])
    for i in range(gone):
        factor[i, gone] = 0.0
    clear(spare[gone:size])
    spare[gone] = 1.0


def close_holes(factor: Array, kept: Array) -> None:
    for a in range(len(kept)):
        row, source = factor[a], factor[kept[a]]
        for c in range(a, len(kept)):
            row[c] = source[kept[c]]
