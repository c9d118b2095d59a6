"""Products of a few vectors with a matrix, where BLAS is no match: it can't give float64 results
from float32 or sparse data, and for several vectors it copies the whole matrix first.

A matrix is read line by line, as it is stored. `dots` gives each line's inner products with the
vectors, and `sums` adds up the lines with each vector as the weights.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import borrowing
from proxdsl.kernels.primitives import (
    POSITIONS,
    combine,
    cross,
    products,
    sparse_axpy,
    sparse_inner,
)

BAND, STRIP = 8, 2048  # lines, and entries of a line, that stay in the cache for all vectors
SHORT = 32  # entries of a sparse line


def dense_dots(matrix: Array, vectors: Array, out: Array, first: int, last: int) -> None:
    dots_by_fours(matrix[first:last], vectors, out, first, np.empty(16))


def dots_by_fours(matrix: Array, vectors: Array, out: Array, skip: int, tile: Array) -> None:
    crossed = min((len(vectors) + 1) // 4 * 4, len(vectors))  # one or two go faster alone
    for top in range(0, len(matrix), 4):
        band = matrix[top : top + 4]
        for k in range(0, crossed, 4):
            cross(band, vectors[k:], vectors.shape[1], tile)
            for b in range(min(4, crossed - k)):
                for a in range(len(band)):
                    out[k + b, skip + top + a] = tile[4 * a + b]
        for k in range(crossed, len(vectors)):
            products(band, POSITIONS[: len(band)], 0, vectors[k], out[k, skip + top :])


@borrowing
def dense_sums(matrix: Array, vectors: Array, out: Array, first: int, last: int) -> None:
    for top in range(first, last, BAND):
        lines, band = POSITIONS[: min(BAND, last - top)], matrix[top:]
        for left in range(0, out.shape[1], STRIP):
            for k in range(len(vectors)):
                combine(vectors[k, top:], band, lines, left, out[k, left : left + STRIP])


@borrowing
def sparse_dots(
    values: Array, places: Array, starts: Array, vectors: Array, out: Array, first: int, last: int
) -> None:
    for k in range(len(vectors)):
        vector, result = vectors[k], out[k]
        for line in range(first, last):
            start, stop = starts[line], starts[line + 1]
            result[line] = sparse_inner(values[start:stop], places[start:stop], vector)


def sparse_sums(
    values: Array, places: Array, starts: Array, vectors: Array, out: Array, first: int, last: int
) -> None:
    weighed = np.empty(STRIP + SHORT)
    for k in range(len(vectors)):
        vector, result, line = vectors[k], out[k], first
        while line < last:
            start, stop = starts[line], starts[line + 1]
            if stop - start > SHORT:
                if vector[line] != 0 or len(vectors) > 1:
                    sparse_axpy(vector[line], values[start:stop], places[start:stop], result)
                line += 1
                continue
            line = repeat_weights(starts, vector, line, last, weighed)
            own = values[start : starts[line]]
            for i in range(len(own)):
                weighed[i] *= own[i]
            sparse_axpy(1.0, weighed[: len(own)], places[start : starts[line]], result)


def repeat_weights(starts: Array, vector: Array, first: int, last: int, out: Array) -> int:
    """Each entry's weight, for a strip of short lines. Gives the line after them.

    The end of a loop over each line would be a wrong guess of the processor's every few entries.
    """
    for line in range(first, last):
        run = out[starts[line] - starts[first] :]
        if starts[line + 1] - starts[line] > SHORT or len(run) < SHORT:
            return line
        for i in range(SHORT):  # the next line overwrites what is too much
            run[i] = vector[line]
    return last
