"""Vector operations. The interpreter takes NumPy's, and compiled code a loop.

Compiled code would otherwise call SciPy's BLAS, whose threads fight with NumPy's.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import compiled_as

POSITIONS = np.arange(64)  # for `products` and `combine`, to name the first rows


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


def scale_loop(a: float, x: Array, y: Array) -> None:
    for i in range(len(x)):
        y[i] = a * x[i]


@compiled_as(scale_loop)
def scale_into(a: float, x: Array, y: Array) -> None:
    y[: len(x)] = a * x


def weighted_dot_loop(x: Array, weights: Array, y: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * weights[i] * y[i]
    return total


@compiled_as(weighted_dot_loop)
def weighted_inner(x: Array, weights: Array, y: Array) -> float:
    return (x * weights) @ y[: len(x)]


def weighted_axpy_loop(a: float, x: Array, weights: Array, y: Array) -> None:
    for i in range(len(x)):
        y[i] += a * x[i] * weights[i]


@compiled_as(weighted_axpy_loop)
def weighted_axpy(a: float, x: Array, weights: Array, y: Array) -> None:
    y[: len(x)] += a * weights * x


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


def sparse_weighted_dot_loop(values: Array, rows: Array, weights: Array, y: Array) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * weights[rows[i]] * y[rows[i]]
    return total


@compiled_as(sparse_weighted_dot_loop)
def sparse_weighted_inner(values: Array, rows: Array, weights: Array, y: Array) -> float:
    return (values * weights[rows]) @ y[rows]


def sparse_weighted_axpy_loop(
    a: float, values: Array, rows: Array, weights: Array, y: Array
) -> None:
    for i in range(len(values)):
        y[rows[i]] += a * values[i] * weights[rows[i]]


@compiled_as(sparse_weighted_axpy_loop)
def sparse_weighted_axpy(a: float, values: Array, rows: Array, weights: Array, y: Array) -> None:
    np.add.at(y, rows, a * values * weights[rows])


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


def products_loop(matrix: Array, rows: Array, first: int, y: Array, out: Array) -> None:
    fours = len(rows) - len(rows) % 4
    for k in range(0, fours, 4):  # four rows at a time, to read y less often
        a, b = matrix[rows[k], first:], matrix[rows[k + 1], first:]
        c, d = matrix[rows[k + 2], first:], matrix[rows[k + 3], first:]
        ay = by = cy = dy = 0.0
        for i in range(len(y)):
            ay, by, cy, dy = ay + a[i] * y[i], by + b[i] * y[i], cy + c[i] * y[i], dy + d[i] * y[i]
        out[k], out[k + 1], out[k + 2], out[k + 3] = ay, by, cy, dy
    for k in range(fours, len(rows)):
        out[k] = inner(y, matrix[rows[k], first:])


@compiled_as(products_loop)
def products(matrix: Array, rows: Array, first: int, y: Array, out: Array) -> None:
    """The inner products of y with these rows, from column `first` on."""
    out[: len(rows)] = matrix[rows, first : first + len(y)] @ y


def combine_loop(weights: Array, matrix: Array, rows: Array, first: int, out: Array) -> None:
    fours, last = len(rows) - len(rows) % 4, first + len(out)
    for k in range(0, fours, 4):  # four rows at a time, to read and write `out` less often
        a, b = matrix[rows[k], first:last], matrix[rows[k + 1], first:last]
        c, d = matrix[rows[k + 2], first:last], matrix[rows[k + 3], first:last]
        wa, wb, wc, wd = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for i in range(len(out)):
            out[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for k in range(fours, len(rows)):
        axpy(weights[k], matrix[rows[k], first:last], out)


@compiled_as(combine_loop)
def combine(weights: Array, matrix: Array, rows: Array, first: int, out: Array) -> None:
    """Add a weighted sum of these rows, from column `first` on, to `out`."""
    out += weights[: len(rows)] @ matrix[rows, first : first + len(out)]


def cross_loop(left: Array, right: Array, length: int, out: Array) -> None:
    last, end = len(left) - 1, len(right) - 1
    a, b, c, d = left[0], left[min(1, last)], left[min(2, last)], left[min(3, last)]
    p, q, r, s = right[0], right[min(1, end)], right[min(2, end)], right[min(3, end)]
    ap = aq = ar = as_ = bp = bq = br = bs = cp = cq = cr = cs = dp = dq = dr = ds = 0.0
    for i in range(length):  # sixteen products for eight reads
        ap, aq, ar, as_ = ap + a[i] * p[i], aq + a[i] * q[i], ar + a[i] * r[i], as_ + a[i] * s[i]
        bp, bq, br, bs = bp + b[i] * p[i], bq + b[i] * q[i], br + b[i] * r[i], bs + b[i] * s[i]
        cp, cq, cr, cs = cp + c[i] * p[i], cq + c[i] * q[i], cr + c[i] * r[i], cs + c[i] * s[i]
        dp, dq, dr, ds = dp + d[i] * p[i], dq + d[i] * q[i], dr + d[i] * r[i], ds + d[i] * s[i]
    out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = ap, aq, ar, as_, bp, bq, br, bs
    out[8], out[9], out[10], out[11] = cp, cq, cr, cs
    out[12], out[13], out[14], out[15] = dp, dq, dr, ds


@compiled_as(cross_loop)
def cross(left: Array, right: Array, length: int, out: Array) -> None:
    """The 4 × 4 inner products of two matrices' first rows, over the first `length` columns.

    A matrix's last row stands in for any beyond it.
    """
    rows, others = (own[np.minimum(range(4), len(own) - 1), :length] for own in (left, right))
    out[:16] = (rows @ others.T).ravel()
