"""Copies columns out of a matrix that is stored by rows."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array

TILE = 8  # rows at a time: one cache line of each output, and many reads in flight


def gather(matrix: Array, index: Array, out: Array, first: int) -> None:
    """out[first + k, i] = matrix[i, index[k]]"""
    height = matrix.shape[0]
    whole = height - height % TILE
    for top in range(0, whole, TILE):
        band = matrix[top : top + TILE]
        for k in range(len(index)):
            column, line = index[k], out[first + k, top : top + TILE]
            for i in range(TILE):
                line[i] = band[i, column]
    for i in range(whole, height):
        for k in range(len(index)):
            out[first + k, i] = matrix[i, index[k]]


def gather_sparse(
    values: Array, columns: Array, starts: Array, index: Array, width: int
) -> tuple[Array, Array, Array]:
    """The CSC arrays of these columns of a CSR matrix."""
    counts = np.zeros(width, starts.dtype)
    for k in range(starts[-1]):
        counts[np.uint64(columns[k])] += 1
    edges, next_place = np.zeros(len(index) + 1, starts.dtype), np.full(width, -1, starts.dtype)
    for a in range(len(index)):
        next_place[index[a]], edges[a + 1] = edges[a], edges[a] + counts[index[a]]
    total = np.int64(edges[-1])
    chosen, rows = np.empty(total), np.empty(total, starts.dtype)
    for i in range(len(starts) - 1):
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            column = np.uint64(columns[k])
            place = next_place[column]
            if place >= 0:
                chosen[np.uint64(place)], rows[np.uint64(place)] = values[k], i
                next_place[column] += 1
    return chosen, rows, edges
