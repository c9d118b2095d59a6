"""A Dask array. Each pass is one graph, for whichever scheduler is in force.

The graph holds all that it needs, so that the scheduler can redo the work of a lost worker.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.far.host import NUMPY
from proxdsl.far.store import BAND, Piece, Task, combined, in_bands
from proxdsl.parallel import OneBlasThread

LARGE_GRAPH = 2e6  # bytes
_filtering = Lock()


class Chunked:
    def __init__(self, array: Any) -> None:
        if np.isnan(array.shape).any():
            array = array.copy().compute_chunk_sizes()
        if array.numblocks[1] > 1:
            array = array.rechunk({0: "auto", 1: -1})
        self.edges, self.width = np.cumsum([0, *array.chunks[0]]), int(array.shape[1])
        self.blocks = array.to_delayed().ravel()

    def run(self, task: Task, pieces: list[Piece]) -> Array:
        import dask

        def later(function: Any, *arguments: Any) -> Any:
            return dask.delayed(function, pure=False)(*arguments)

        def given(value: Any) -> Any:
            return dask.delayed(Parcel(value), pure=False, traverse=False)

        own = given(task)
        results = [later(on_chunk, self.blocks[piece.block], given(piece), own) for piece in pieces]
        while task.adds and len(results) > 1:  # in pairs, since each may be as large as a chunk
            results = [later(added, *results[k : k + 2]) for k in range(0, len(results), 2)]
        with unwarned(sum(piece.by_row.nbytes for piece in pieces)):
            return combined(NUMPY, task.adds, *dask.compute(*results))


@contextmanager
def unwarned(size: int) -> Iterator[None]:
    """A cluster's client warns of a large graph, but this one is only as large as its vectors."""
    if size < LARGE_GRAPH:
        yield
        return
    with _filtering, warnings.catch_warnings():  # the filters are the whole process's
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


class Parcel:
    """Keeps Dask from looking for tasks inside a tuple."""

    def __init__(self, content: Any) -> None:
        self.content = content


def on_chunk(chunk: Array, piece: Parcel, task: Parcel) -> Array:
    with np.errstate(all="ignore"), OneBlasThread():  # Dask shares out the cores itself
        return in_bands(NUMPY, np.asarray(chunk), piece.content, task.content, BAND)


def added(*results: Array) -> Array:
    return combined(NUMPY, True, *results)
