"""Copies columns out of the user's matrix."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import borrowing
from proxdsl.kernels.primitives import axpy, clear, inner, sparse_axpy

TILE = 8  # rows at a time: one cache line of each output, and many reads in flight


@borrowing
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


@borrowing
def centre(rows: Array, ones: Array, shifts: Array) -> None:
    """Take from each row its multiple of `ones`. What is left of a mere multiple is zero."""
    size = inner(ones, ones)
    for k in range(len(rows)):
        row = rows[k, : len(ones)]
        shifts[k] = inner(row, ones) / size if size > 0 else 0.0
        axpy(-shifts[k], ones, row)
        if inner(row, row) <= 1e-28 * shifts[k] ** 2 * size:
            clear(row)


@borrowing
def recast(matrix: Array, edge: int, left: Array, right: Array, out: Array, skip: int) -> None:
    """Scale and shift some of the matrix, from column `edge` on, into `out` from column `skip` on.

    Entry (i, j) is multiplied by left[0, i] right[0, j], and left[1, i] right[1, j] is taken off.
    """
    scales, shifts = right[0], right[1]
    for i in range(len(out)):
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


def find_chosen(
    places: Array, starts: Array, is_chosen: Array, first: int, last: int
) -> tuple[Array, Array]:
    """Where in these rows of a CSR matrix the chosen columns' entries lie, and their rows."""
    most = np.int64(starts[last] - starts[first]) + 1
    found, rows, count = np.empty(most, starts.dtype), np.empty(most, np.uint32), np.uint64(0)
    for i in range(first, last):
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            found[count], rows[count] = k, i  # kept or not, so that there is no branch to guess
            count += is_chosen[places[k]]
    return found[:count], rows[:count]


def sort_found(
    values: Array, places: Array, found: Array, rows: Array, index: Array, width: int
) -> tuple[Array, Array, Array]:
    """The CSC arrays of the columns `index`, from the entries that `find_chosen` gave."""
    next_place, edges = np.zeros(width, np.uint64), np.zeros(len(index) + 1, np.int64)
    for k in found:
        next_place[places[np.uint64(k)]] += np.uint64(1)
    for a in range(len(index)):
        edges[a + 1] = edges[a] + np.int64(next_place[index[a]])
        next_place[index[a]] = edges[a]
    chosen, their_rows = np.empty(len(found)), np.empty(len(found), np.uint32)
    for a in range(len(found)):
        k = np.uint64(found[a])
        place = next_place[places[k]]
        chosen[place], their_rows[place] = values[k], rows[a]
        next_place[places[k]] = place + np.uint64(1)
    return chosen, their_rows, edges


def sparse_gram(
    values: Array, rows: Array, starts: Array, weights: Array, known: int, band: Array
) -> None:
    """The weighted inner products of the columns from `known` on, each with those up to itself."""
    ends = np.zeros(len(weights) + 1, np.int64)
    for row in rows:
        ends[row + 1] += 1
    begins = np.cumsum(ends)
    ends, by_row, columns = begins.copy(), np.empty(len(values)), np.empty(len(values), np.uint32)
    line = np.zeros(len(starts))
    for j in range(len(starts) - 1):
        for k in range(starts[j], starts[j + 1]):
            by_row[ends[rows[k]]], columns[ends[rows[k]]] = values[k], j
            ends[rows[k]] += 1
        if j >= known:
            for k in range(starts[j], starts[j + 1]):
                first, last = begins[rows[k]], ends[rows[k]]
                factor = values[k] * weights[rows[k]]
                sparse_axpy(factor, by_row[first:last], columns[first:last], line)
            for other in range(j + 1):
                band[j - known, other], line[other] = line[other], 0.0
                if other >= known:
                    band[other - known, j] = band[j - known, other]
