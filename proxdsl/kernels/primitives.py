"""Vector operations. The interpreter takes NumPy's, and compiled code a loop.

Compiled code would otherwise call SciPy's BLAS, whose threads fight with NumPy's.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import compiled_as


def dot_loop(x: Array, y: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@compiled_as(dot_loop)
def inner(x: Array, y: Array) -> float:
    return x @ y[: len(x)]


def axpy_loop(a: float, x: Array, y: Array) -> None:
    for i in range(len(x)):
        y[i] += a * x[i]


@compiled_as(axpy_loop)
def axpy(a: float, x: Array, y: Array) -> None:
    y[: len(x)] += a * x


def sparse_dot_loop(values: Array, rows: Array, y: Array) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * y[rows[i]]
    return total


@compiled_as(sparse_dot_loop)
def sparse_inner(values: Array, rows: Array, y: Array) -> float:
    return values @ y[rows]


def sparse_axpy_loop(a: float, values: Array, rows: Array, y: Array) -> None:
    for i in range(len(values)):
        y[rows[i]] += a * values[i]


@compiled_as(sparse_axpy_loop)
def sparse_axpy(a: float, values: Array, rows: Array, y: Array) -> None:
    np.add.at(y, rows, a * values)


def clear_loop(x: Array) -> None:
    for i in range(len(x)):
        x[i] = 0.0


@compiled_as(clear_loop)
def clear(x: Array) -> None:
    x.fill(0.0)


def rotate_loop(cosine: float, sine: float, x: Array, y: Array) -> None:
    for i in range(len(x)):
        x[i], y[i] = cosine * x[i] + sine * y[i], cosine * y[i] - sine * x[i]


@compiled_as(rotate_loop)
def rotate(cosine: float, sine: float, x: Array, y: Array) -> None:
    x[:], y[:] = cosine * x + sine * y, cosine * y - sine * x


def eliminate_loop(matrix: Array, row: int, size: int) -> None:
    out, fours = matrix[row, row:size], row - row % 4
    for k in range(0, fours, 4):  # four rows at a time, to read and write `out` less often
        a, b = matrix[k, row:size], matrix[k + 1, row:size]
        c, d = matrix[k + 2, row:size], matrix[k + 3, row:size]
        a0, b0, c0, d0 = a[0], b[0], c[0], d[0]
        for i in range(len(out)):
            out[i] -= a0 * a[i] + b0 * b[i] + c0 * c[i] + d0 * d[i]
    for k in range(fours, row):
        axpy(-matrix[k, row], matrix[k, row:size], out)


@compiled_as(eliminate_loop)
def eliminate(matrix: Array, row: int, size: int) -> None:
    """Take the rows above out of one row of an upper triangle."""
    matrix[row, row:size] -= matrix[:row, row] @ matrix[:row, row:size]
