"""What a place that holds a matrix can do: run one function on blocks of its rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from proxdsl.arrays import Array
from proxdsl.far.host import NUMPY

BAND = 2**19  # entries, which stay in the cache

# job(xp, band, by_row, *shared): `band` has some rows in float64, and `by_row` a column for each.
Job = Callable[..., Any]


class Task(NamedTuple):
    """A job with its `shared` arrays. Its results are added up, or else joined side by side."""

    job: Job
    shared: Sequence[Array | None]
    adds: bool


class Piece(NamedTuple):
    """The rows `picks` of one block, or all of them if that is None."""

    block: int
    picks: Array | None
    by_row: Array


class Store(Protocol):
    edges: Array  # block b has the rows from edges[b] to edges[b + 1]
    width: int

    def run(self, task: Task, pieces: list[Piece]) -> Array:
        """The result, as a NumPy array."""


class Mapped:
    """A NumPy array that maps a file, as one block."""

    def __init__(self, array: Array) -> None:
        self.array, self.edges, self.width = array, np.array([0, len(array)]), array.shape[1]

    def run(self, task: Task, pieces: list[Piece]) -> Array:
        return in_bands(NUMPY, self.array, pieces[0], task, BAND)


def combined(xp: Any, adds: bool, *results: Any) -> Any:
    return sum(results[1:], results[0]) if adds else xp.concat(results, axis=-1)


def in_bands(xp: Any, block: Any, piece: Piece, task: Task, entries: int) -> Any:
    """The task on one block, which is read about so many `entries` at a time."""
    count, width = piece.by_row.shape[1], block.shape[1]
    step, results = max(entries // width, min(1024, 16 * entries // width), 1), list[Any]()
    for first in range(0, count, step):
        some = slice(first, min(first + step, count))
        band = block[some, :] if piece.picks is None else xp.take(block, piece.picks[some], axis=0)
        band = xp.astype(band, xp.float64, copy=False)
        results.append(task.job(xp, band, piece.by_row[:, some], *task.shared))
        if task.adds:
            results = [combined(xp, True, *results)]
    return combined(xp, task.adds, *results)
