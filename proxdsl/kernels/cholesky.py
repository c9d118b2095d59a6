"""A Cholesky factor RᵀR, in place in the upper triangle, to which rows come and from which they go.

A row that has gone leaves a hole: a row and a column of the identity.
"""

from __future__ import annotations

import math

from proxdsl.arrays import Array
from proxdsl.kernels.primitives import clear, combine, cross, products, rotate


def extend(
    factor: Array, known: int, size: int, damping: float, positions: Array, spare: Array
) -> None:
    """Grow the factor from `known` rows to `size`. The matrix's new rows lie where they will go,
    up to the diagonal.

    A singular matrix is fine: the diagonal is raised by the fraction `damping`.
    """
    solve_forward(factor, known, factor[known:size], positions, spare)
    for i in range(known):
        for a in range(known, size):
            factor[i, a] = factor[a, i]
    for top in range(known, size, 4):  # the new rows among themselves, 4 × 4 entries at a time
        for left in range(known, top + 1, 4):
            cross(factor[top:size], factor[left:size], left, spare)
            for c in range(left, min(left + 4, size)):
                inverse = 1 / factor[c, c] if left < top else 0.0
                for a in range(max(top, c), min(top + 4, size)):
                    rest = factor[a, c] - spare[4 * (a - top) + c - left]
                    for k in range(left, c):
                        rest -= factor[a, k] * factor[c, k]
                    if a == c:
                        factor[c, c] = math.sqrt(max(rest, 0.0) + damping * factor[c, c] + 1e-200)
                        inverse = 1 / factor[c, c]
                    else:
                        factor[a, c] = factor[c, a] = rest * inverse


def solve_forward(factor: Array, size: int, rows: Array, positions: Array, spare: Array) -> None:
    """Replace each of the rows by R⁻ᵀ times it, reading R once."""
    for top in range(0, size, 4):
        bottom = min(top + 4, size)
        for a in range(len(rows)):
            row = rows[a]
            for i in range(top, bottom):
                rest = row[i]
                for k in range(top, i):
                    rest -= row[k] * factor[k, i]
                row[i] = rest * (1 / factor[i, i])
                spare[i - top] = -row[i]
            combine(spare, factor, positions[top:bottom], bottom, row[bottom:size])


def solve_back(
    factor: Array, size: int, x: Array, out: Array, positions: Array, spare: Array
) -> None:
    """out = R⁻¹ x"""
    for bottom in range(size, 0, -4):
        top = max(bottom - 4, 0)
        products(factor, positions[top:bottom], bottom, out[bottom:size], spare)
        for i in range(bottom - 1, top - 1, -1):
            rest = x[i] - spare[i - top]
            for k in range(i + 1, bottom):
                rest -= factor[i, k] * out[k]
            out[i] = rest * (1 / factor[i, i])


def drop(factor: Array, size: int, gone: int, solved: Array) -> None:
    """Factor the matrix without one row and column. `solved` stays R⁻ᵀ times what it was of."""
    spare = factor[gone]
    for i in range(gone + 1, size):
        if spare[i] != 0:
            length = math.sqrt(factor[i, i] ** 2 + spare[i] ** 2)
            cosine, sine = factor[i, i] / length, spare[i] / length
            rotate(cosine, sine, factor[i, i:size], spare[i:size])
            own, other = solved[i], solved[gone]
            solved[i], solved[gone] = cosine * own + sine * other, cosine * other - sine * own
    for i in range(gone):
        factor[i, gone] = 0.0
    clear(spare[gone:size])
    spare[gone], solved[gone] = 1.0, 0.0


def close_holes(factor: Array, kept: Array) -> None:
    for a in range(len(kept)):
        row, source = factor[a], factor[kept[a]]
        for c in range(a, len(kept)):
            row[c] = source[kept[c]]
