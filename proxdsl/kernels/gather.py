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
    values: Array, columns: Array, starts: Array, places: Array, count: int
) -> tuple[Array, Array, Array]:
    """The CSC arrays of the columns j of a CSR matrix with places[j] < count, at those places.

    The others have the place `count`. They go to a spare slot, which is cheaper than a branch.
    """
    ends = np.zeros(count + 2, np.uint64)
    for k in range(starts[-1]):
        ends[places[np.uint64(columns[k])] + 1] += 1
    for place in range(count):
        ends[place + 1] += ends[place]
    edges, total = ends[: count + 1].astype(np.int64), np.int64(ends[count])
    chosen, rows = np.empty(total + 1), np.empty(total + 1, np.int32)
    for i in range(len(starts) - 1):
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            place = places[np.uint64(columns[k])]
            chosen[ends[place]], rows[ends[place]] = values[k], i
            ends[place] += np.uint64(place < count)
    return chosen[:total], rows[:total], edges
