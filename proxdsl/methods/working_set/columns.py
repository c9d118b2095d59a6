"""The working set's columns of A."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, dense, is_sparse
from proxdsl.compiler import Kernel
from proxdsl.kernels.gather import gather, gather_sparse
from proxdsl.operators import Joined, Matrix, Operator

GATHER, GATHER_SPARSE = Kernel(gather, allowance=0), Kernel(gather_sparse, allowance=0)
LARGE = 30_000  # entries; NumPy and SciPy copy fewer just as fast
FEW_COLUMNS = 350  # the Gram matrix of so many costs what a few rounds do
NO_MATRIX = np.empty((0, 0))


class Columns:
    """Columns in the order in which they came, as the `rows` of a dense or sparse matrix.

    Dense rows are the start of `room`, which has space for more, and a spare entry in each.
    The intercept's column `ones` is kept apart, and a row close to a multiple of it is stored
    less that multiple, its `shift`: centring it by a rank-one correction would cancel.
    """

    def __init__(self, operator: Operator, ones: Array | None) -> None:
        self.operator, self.ones, self.height = operator, ones, operator.height
        self.source = source = leading_matrix(operator)
        self.sparse = is_sparse(source)
        self.row_major = isinstance(source, np.ndarray) and not source.flags.f_contiguous
        self.tall = not self.sparse and self.height >= 4 * operator.width
        self.narrow = self.tall and operator.width <= FEW_COLUMNS
        self.clear()

    def clear(self) -> None:
        self.size, self.room = 0, NO_MATRIX
        self.rows: Array = None
        self.shift: Array = None

    def add(self, index: Array) -> None:
        start, self.size, source = self.size, self.size + len(index), self.source
        within = source is not None and index.max() < source.shape[1]
        if (
            within
            and self.row_major
            and len(index) < source.shape[1]
            and self.height * len(index) > LARGE
        ):
            self.make_room(start)
            GATHER.for_work(1)(source, index, self.room, start)
        else:
            batch = columns_of(source, index) if within else self.operator.columns(index)
            if not start:
                self.sparse = is_sparse(batch) and 3 * batch.nnz < self.height * len(index)
            if self.sparse:
                self.rows = stacked(self.rows, batch)
                return
            if batch is source and self.tall and not start:
                self.rows = batch.T  # all of it, in place
            else:
                self.make_room(start)
                self.rows[start:] = dense(batch).T
        if self.ones is not None and nearly_constant(self.rows[start:], self.ones):
            self.remove_shift(start)
        elif self.shift is not None:
            self.shift = np.concatenate([self.shift, np.zeros(len(index))])

    def make_room(self, kept: int) -> None:
        if self.size > len(self.room):
            most = min(self.size * 2 + max(200, min(2 * self.size, 800)), self.operator.width)
            self.room = aligned_rows(most, self.height + 1, np.float64)
            if kept:
                self.room[:kept, : self.height] = self.rows[:kept]
        self.rows = self.room[: self.size, : self.height]

    def remove_shift(self, start: int) -> None:
        self.make_room(self.size)
        batch, ones = self.rows[start:], self.ones
        assert ones is not None
        shift = batch @ ones / (ones @ ones)
        batch -= shift[:, None] * ones
        batch[np.abs(batch).max(axis=1) <= 1e-14 * np.abs(shift) * np.abs(ones).max()] = 0.0
        self.shift = np.concatenate([np.zeros(start) if self.shift is None else self.shift, shift])

    def keep(self, places: Array) -> None:
        """Keep only the columns at these places, in this order."""
        self.rows = compacted(self.rows, places) if len(self.room) else self.rows[places]
        self.size, self.shift = len(places), None if self.shift is None else self.shift[places]


def leading_matrix(operator: Operator) -> Any:
    """The matrix that holds the operator's first columns as they are, if there is one."""
    if isinstance(operator, Joined) and 0 in operator.starts:
        operator = operator.blocks[operator.starts.index(0)]
    return operator.matrix if isinstance(operator, Matrix) else None


def columns_of(matrix: Any, index: Array) -> Any:
    if not (is_sparse(matrix) and matrix.format == "csr" and matrix.nnz > LARGE):
        return Matrix(matrix).columns(index)
    from scipy import sparse

    stored = matrix.data, matrix.indices, matrix.indptr
    parts = GATHER_SPARSE.for_work(1)(*stored, index, matrix.shape[1])
    return sparse.csc_array(parts, shape=(matrix.shape[0], len(index)))


def aligned_rows(count: int, length: int, dtype: type) -> Array:
    """An empty matrix with rows of at least this length. Large ones start on cache lines."""
    length += -length % 16
    memory: Array = np.empty(count * length + 16, dtype)
    skip = -memory.ctypes.data % 64 // memory.itemsize if len(memory) > 30_000 else 0
    return memory[skip : skip + count * length].reshape(count, length)


def compacted(matrix: Array, places: Array) -> Array:
    """matrix[places], in the matrix's own memory."""
    moved = (places != np.arange(len(places))).nonzero()[0]
    band = 1 + 2**16 // matrix.shape[1]
    for first in range(0, len(moved), band):  # each row moves up, to a place already read
        targets = moved[first : first + band]
        matrix[targets] = matrix[places[targets]]
    return matrix[: len(places)]


def stacked(rows: Any, batch: Any) -> Any:
    """Sparse rows, with the batch's columns as further rows."""
    from scipy import sparse

    new = batch.T if is_sparse(batch) and batch.format == "csc" else sparse.csr_array(batch.T)
    if rows is None:
        return new
    kind = np.int32 if rows.nnz + new.nnz < 2**31 else np.int64
    starts = np.concatenate([rows.indptr[:-1], new.indptr.astype(kind) + rows.nnz])
    parts = np.concatenate([rows.data, new.data]), np.concatenate([rows.indices, new.indices])
    return sparse.csr_array((*parts, starts), shape=(len(starts) - 1, new.shape[1]))


def nearly_constant(rows: Array, ones: Array) -> bool:
    """Whether some row is nearly a multiple of `ones`. A sample of entries clears most."""
    for stride in (1 + len(ones) // 12, 1):
        part, unit = rows[:, ::stride], ones[::stride]
        along, squares = part @ unit, np.einsum("ij,ij->i", part, part)
        suspect = along * along >= (1 - 1e-6) * (unit @ unit) * squares
        if not suspect.any():
            return False
        rows = rows[suspect]
    return bool(rows.any())
