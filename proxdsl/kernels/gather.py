"""Copies columns out of the user's matrix."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.primitives import axpy, clear, inner

TILE = 8  # rows at a time: one cache line of each output, and many reads in flight


def gather(matrix: Array, index: Array, out: Array, first: int, last: int) -> None:
    """out[k, i] = matrix[i, index[k]] for these rows i, from a matrix that is stored by rows."""
    whole = last - (last - first) % TILE
    for top in range(first, whole, TILE):
        band = matrix[top : top + TILE]
        for k in range(len(index)):
            column, line = index[k], out[k, top : top + TILE]
            for i in range(TILE):
                line[i] = band[i, column]
    for i in range(whole, last):
        for k in range(len(index)):
            out[k, i] = matrix[i, index[k]]


def centre(rows: Array, ones: Array, shifts: Array) -> None:
    """Take from each row its multiple of `ones`. What is left of a mere multiple is zero."""
    size = inner(ones, ones)
    for k in range(len(rows)):
        row = rows[k, : len(ones)]
        shifts[k] = inner(row, ones) / size if size > 0 else 0.0
        axpy(-shifts[k], ones, row)
        if inner(row, row) <= 1e-28 * shifts[k] ** 2 * size:
            clear(row)


def recast(
    matrix: Array,
    edge: int,
    left: Array,
    right: Array,
    out: Array,
    skip: int,
    first: int,
    last: int,
) -> None:
    """Scale and shift some of the matrix, from column `edge` on, into `out` from column `skip` on.

    Entry (i, j) is multiplied by left[0, i] right[0, j], and left[1, i] right[1, j] is taken off.
    """
    scales, shifts = right[0], right[1]
    for i in range(first, last):
        source, target, scale, shift = matrix[i, edge:], out[i, skip:], left[0, i], left[1, i]
        for j in range(len(scales)):
            target[j] = source[j] * scale * scales[j] - shift * shifts[j]


def take_compressed(
    values: Array, places: Array, starts: Array, index: Array
) -> tuple[Array, Array, Array]:
    """The CSC arrays of these columns of a CSC matrix."""
    edges = np.zeros(len(index) + 1, np.int64)
    for a in range(len(index)):
        edges[a + 1] = edges[a] + starts[index[a] + 1] - starts[index[a]]
    chosen, rows = np.empty(edges[-1]), np.empty(edges[-1], np.uint32)
    for a in range(len(index)):
        skip = np.int64(starts[index[a]]) - edges[a]
        for k in range(edges[a], edges[a + 1]):
            chosen[np.uint64(k)] = values[np.uint64(k + skip)]
            rows[np.uint64(k)] = places[np.uint64(k + skip)]
    return chosen, rows, edges


def take_crosswise(
    values: Array, places: Array, starts: Array, index: Array, width: int
) -> tuple[Array, Array, Array]:
    """The CSC arrays of these columns of a CSR matrix."""
    counts = np.zeros(width, np.int64)
    for k in range(starts[-1]):
        counts[np.uint64(places[k])] += 1
    edges, next_place = np.zeros(len(index) + 1, np.int64), np.full(width, -1, np.int64)
    for a in range(len(index)):
        next_place[index[a]], edges[a + 1] = edges[a], edges[a] + counts[index[a]]
    chosen, rows = np.empty(edges[-1]), np.empty(edges[-1], np.uint32)
    for i in range(len(starts) - 1):
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            column = np.uint64(places[k])
            place = next_place[column]
            if place >= 0:
                chosen[np.uint64(place)], rows[np.uint64(place)] = values[k], i
                next_place[column] += 1
    return chosen, rows, edges
