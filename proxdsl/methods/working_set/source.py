"""The user's matrix, read where it lies: in either layout, in float32, sparse, or far."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_far, is_sparse
from proxdsl.far import FarMatrix
from proxdsl.methods.working_set import compiled
from proxdsl.parallel import LEAST_SHARE, in_shares

Compressed = tuple[Array, Array, Array]  # values, places and starts, as in CSC or CSR
LARGE = 30_000  # entries; NumPy copies fewer just as fast
FEW_VECTORS = 6  # for more, BLAS's own copy of the matrix pays, if it has its threads
NARROW = 800  # columns
MOST_SEARCHES = 4  # of a CSR matrix for columns; they cost as much as a copy in CSC does


class Lines:
    """A matrix as it is stored, line by line: a dense array, or the arrays of a sparse one.

    A dense one's rows may go on beyond their `length`.
    """

    def __init__(self, arrays: tuple[Array, ...], count: int, length: int) -> None:
        self.arrays, self.count, self.length = arrays, count, length
        self.sparse = sparse = len(arrays) > 1
        self.shuns_blas = False
        self.work = 4 * arrays[0].size + 20 * count if sparse else arrays[0].size

    def by_blas(self, vectors: Array) -> bool:
        matrix = self.arrays[0]
        if self.sparse or matrix.itemsize < 8:
            return False
        if self.work <= LARGE or not (compiled.MINIMISE.is_compiled and matrix.flags.c_contiguous):
            return True
        if self.shuns_blas:
            return len(vectors) > 2 * FEW_VECTORS
        return not 1 < len(vectors) <= FEW_VECTORS

    def shared(self, work: float) -> float:
        """The work that counts for our threads. Beside BLAS's, they gain only on a long job."""
        return work if self.shuns_blas or self.sparse else work / 8

    def dots(self, vectors: Array, out: Array) -> None:
        """out = vectors @ linesᵀ"""
        if self.by_blas(vectors):
            np.matmul(vectors, self.arrays[0][:, : self.length].T, out=out)
            return
        kernel = compiled.SPARSE_DOTS if self.sparse else compiled.DENSE_DOTS
        result = out if out.flags.c_contiguous else np.empty(out.shape)
        job = partial(kernel, *self.arrays, np.ascontiguousarray(vectors), result)
        in_shares(job, self.count, self.shared(self.work * len(vectors)))
        if result is not out:
            out[:] = result

    def sums(self, vectors: Array, out: Array) -> None:
        """out = vectors @ lines"""
        if self.by_blas(vectors):
            np.matmul(vectors, self.arrays[0][:, : self.length], out=out)
            return
        kernel = compiled.SPARSE_SUMS if self.sparse else compiled.DENSE_SUMS
        vectors = np.ascontiguousarray(vectors)
        out[:] = 0.0

        def job(first: int, last: int) -> Array:
            part = np.zeros(out.shape) if first or not out.flags.c_contiguous else out
            kernel(*self.arrays, vectors, part, first, last)
            return part

        work = self.shared((self.work - 10 * self.length) * len(vectors))
        for part in in_shares(job, self.count, work):
            if part is not out:
                out += part


class FarLines:
    """The rows of a matrix that stays where it is."""

    def __init__(self, matrix: FarMatrix) -> None:
        self.matrix = matrix

    def sums(self, vectors: Array, out: Array) -> None:
        out[:] = self.matrix.sums(vectors)


class Source:
    """diag(row_scale) @ matrix @ diag(column_scale). Either scale may be None."""

    def __init__(self, matrix: Any, row_scale: Array | None, column_scale: Array | None) -> None:
        self.matrix, self.row_scale, self.column_scale = matrix, row_scale, column_scale
        self.height, self.width = matrix.shape
        self.searches = 0
        # Whether our own threads share out the work. BLAS's do that badly for a narrow Gram matrix,
        # and they spin after every call, which would take the cores from ours.
        self.shuns_blas = False
        self.lines: Any
        self.sparse, self.is_bare = is_sparse(matrix), row_scale is None and column_scale is None
        if self.sparse:
            self.by_rows = matrix.format == "csr"
            places = matrix.indices
            arrays: tuple[Array, ...] = (
                matrix.data,
                places.view(f"u{places.itemsize}"),
                matrix.indptr,
            )
        elif is_far(matrix):
            self.by_rows, self.is_contiguous, self.lines = True, False, FarLines(matrix)
            return
        else:
            self.by_rows = matrix.strides[1] < matrix.strides[0] or matrix.flags.c_contiguous
            arrays = (matrix if self.by_rows else matrix.T,)
        self.is_contiguous = not self.sparse and arrays[0].flags.c_contiguous
        self.lines = Lines(arrays, *(matrix.shape if self.by_rows else matrix.shape[::-1]))
        is_narrow = self.width <= min(NARROW, self.height / 4) and self.is_contiguous
        least = LEAST_SHARE * (0.5 if self.sparse else 2)
        is_ours = is_narrow or self.sparse or matrix.dtype.itemsize == 4
        self.shuns_blas = self.lines.shuns_blas = is_ours and self.lines.work > least

    def forward(self, vectors: Array) -> Array:
        """Its product with each row of `vectors`."""
        out = np.empty((len(vectors), self.height))
        vectors = vectors if self.column_scale is None else vectors * self.column_scale
        (self.lines.dots if self.by_rows else self.lines.sums)(vectors, out)
        return out if self.row_scale is None else out * self.row_scale

    def backward(self, vectors: Array, out: Array) -> None:
        """Its transpose's product with each row of `vectors`."""
        vectors = vectors if self.row_scale is None else vectors * self.row_scale
        (self.lines.sums if self.by_rows else self.lines.dots)(vectors, out)
        if self.column_scale is not None:
            out *= self.column_scale

    def copy_columns(self, index: Array, room: Array) -> None:
        """Write these columns of a dense matrix at the start of the rows of `room`."""
        out = room[:, : self.height]
        if self.by_rows and out.size > LARGE:
            job = partial(compiled.GATHER, self.matrix, index, room)
            in_shares(job, self.height, 10 * out.size)
        else:
            out[:] = self.matrix.T[index]
        if self.row_scale is not None:
            out *= self.row_scale
        if self.column_scale is not None:
            out *= self.column_scale[index, None]

    def recast(self, rows: slice, ones: Array, shifts: Array, room: Array, skip: int) -> Array:
        """These rows less ones·shiftsᵀ, transposed, in `room` and its type, below `skip` rows."""
        count = rows.stop - rows.start
        down, across = np.empty((2, count)), np.empty((2, self.width))
        down[0], down[1] = 1.0 if self.row_scale is None else self.row_scale[rows], ones
        across[0], across[1] = 1.0 if self.column_scale is None else self.column_scale, shifts
        room = room[: count * (skip + self.width)]
        if self.by_rows:
            out = room.reshape(count, -1)
            compiled.RECAST(self.matrix[rows], 0, down, across, out, skip)
            return out.T
        out = room.reshape(-1, count)
        compiled.RECAST(self.matrix.T, rows.start, across, down, out[skip:], 0)
        return out

    def expect_many_searches(self) -> None:
        self.searches = MOST_SEARCHES

    def sparse_columns(self, index: Array) -> Compressed:
        self.searches += self.by_rows
        if self.by_rows and self.searches > MOST_SEARCHES:
            columns = self.search_rows(np.arange(self.width))
            self.by_rows, self.lines = False, Lines(columns, self.width, self.height)
        if self.by_rows:
            values, rows, starts = self.search_rows(index)
        else:
            values, rows, starts = compiled.TAKE_COMPRESSED(*self.lines.arrays, index)
        if self.row_scale is not None:
            values *= self.row_scale[rows]
        if self.column_scale is not None:
            values *= self.column_scale[index].repeat(np.diff(starts))
        return values, rows, starts

    def search_rows(self, index: Array) -> Compressed:
        values, places, starts = self.lines.arrays
        is_chosen = np.zeros(self.width, np.uint8)
        is_chosen[index] = 1
        job = partial(compiled.FIND_CHOSEN, places, starts, is_chosen)
        found, rows = map(
            np.concatenate, zip(*in_shares(job, self.height, self.lines.work), strict=True)
        )
        return compiled.SORT_FOUND(values, places, found, rows, index, self.width)
