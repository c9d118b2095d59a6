"""Products of a few vectors with a matrix that BLAS can't serve in float64: float32 or sparse.

A matrix is read line by line, as it is stored. `dots` gives each line's inner products with the
vectors, and `sums` adds up the lines with each vector as the weights.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.primitives import combine, products, sparse_axpy, sparse_inner

BAND, STRIP = 8, 2048  # lines, and entries of a line, that stay in the cache for all vectors
SHORT = 32  # entries of a sparse line


def dense_dots(matrix: Array, vectors: Array, out: Array, first: int, last: int) -> None:
    positions = np.arange(BAND)
    for top in range(first, last, BAND):
        lines, band = positions[: last - top], matrix[top:]
        for k in range(len(vectors)):
            products(band, lines, 0, vectors[k], out[k, top:])


def dense_sums(matrix: Array, vectors: Array, out: Array, first: int, last: int) -> None:
    positions = np.arange(BAND)
    for top in range(first, last, BAND):
        lines, band = positions[: last - top], matrix[top:]
        for left in range(0, matrix.shape[1], STRIP):
            for k in range(len(vectors)):
                right = min(left + STRIP, matrix.shape[1])
                combine(vectors[k, top:], band, lines, left, out[k, left:right])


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
