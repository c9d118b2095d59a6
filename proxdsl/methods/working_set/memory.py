"""Arrays that grow and shrink with the working set."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from proxdsl.arrays import Array

NO_MATRIX, NO_COARSE = np.empty((0, 0)), np.empty((0, 0), np.float32)


def padded(length: int) -> int:
    """A length over which a compiled loop needs no slow steps of one entry."""
    return length + -length % (32 if length > 200 else 16)


def with_zeros(rows: Array, length: int) -> Array:
    longer = np.zeros((len(rows), length))
    longer[:, : rows.shape[1]] = rows
    return longer


def aligned_rows(count: int, length: int, dtype: type) -> Array:
    """An empty matrix with rows of at least this length. Large ones start on cache lines."""
    length = padded(length)
    if count * length < 30_000:
        return np.empty((count, length), dtype)
    length += 16 * (length % 512 == 0)  # or all rows would compete for the same lines
    memory: Array = np.empty(count * length + 16, dtype)
    skip = -memory.ctypes.data % 64 // memory.itemsize
    return memory[skip : skip + count * length].reshape(count, length)


def compacted(matrix: Array, places: Array) -> Array:
    """matrix[places], in the matrix's own memory."""
    moved = (places != np.arange(len(places))).nonzero()[0]
    band = 1 + 2**16 // matrix.shape[1]
    for first in range(0, len(moved), band):  # each row moves up, to a place already read
        targets = moved[first : first + band]
        matrix[targets] = matrix[places[targets]]
    return matrix[: len(places)]


def require_single(squares: Array, is_lost: Callable[[Array], Array]) -> None:
    """Raise `OverflowError` unless float32 holds columns of these squared lengths.

    `is_lost` tells whether any of the columns that seem to be zero is not.
    """
    is_small = squares < 1e-30
    if not (squares < 1e30).all() or (is_small.any() and is_lost(is_small.nonzero()[0])):
        raise OverflowError
