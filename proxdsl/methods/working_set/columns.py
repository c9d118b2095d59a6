"""The working set's columns: what all kinds can do, and those that are copied, dense or sparse.

The intercept's column comes first. Every other dense column is held less a multiple of it, its
`shift`: that takes most of the coupling out, and a column far from zero keeps its digits.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.far import NUMPY
from proxdsl.methods.working_set import compiled
from proxdsl.methods.working_set.design import Design
from proxdsl.methods.working_set.memory import (
    NO_COARSE,
    aligned_rows,
    compacted,
    require_single,
)
from proxdsl.methods.working_set.source import Compressed, Lines

CHUNK = 2**19  # entries that are converted and multiplied at a time


# job(xp, rows, by_row): from a stretch of all the columns as dense rows, and of some other rows.
Job = Callable[[Any, Any, Any], Any]


class Columns(ABC):
    has_only_gram = False  # whether the kernel can't be given the columns themselves
    pass_work = 0.0  # what any use of them costs, besides its multiplications

    def __init__(self, design: Design) -> None:
        self.design, self.height, self.lanes = design, design.height, design.lanes
        self.size = int(design.ones is not None)
        self.shift: Array = None
        self.per_column = float(self.height)  # multiplications to read one

    @abstractmethod
    def scores(self, w: Array) -> Array:
        """The columns, weighed by w."""

    @abstractmethod
    def slopes(self, u: Array) -> Array:
        """The transpose of `scores`."""

    @abstractmethod
    def some(self, places: Array) -> Array:
        """A few of the columns, as dense rows."""

    def may_read(self, places: Array) -> bool:
        """Whether these are few enough for `some`."""
        return True

    def by_lane(self, flat: Array) -> Array:
        return flat[None] if self.lanes == 1 else flat.reshape(-1, self.lanes).T


class Growing(Columns):
    """A choice of the columns, which changes."""

    @abstractmethod
    def add(self, features: Array) -> None:
        """Put these columns after the others."""

    @abstractmethod
    def keep(self, places: Array) -> None:
        """Keep only the columns at these places, in this order."""


class Dense(Columns):
    @abstractmethod
    def summed(self, job: Job, by_row: Array, dtype: type) -> Array:
        """The sum of the job's results on stretches that cover the columns."""


class Chunked(Dense):
    @abstractmethod
    def chunks(self, stretches: list[slice], dtype: type) -> Iterator[Array]:
        """All columns as dense rows, over each of these stretches."""

    def summed(self, job: Job, by_row: Array, dtype: type) -> Array:
        return self.partly_summed(job, by_row, dtype, 0, self.height)

    def partly_summed(self, job: Job, by_row: Array, dtype: type, first: int, last: int) -> Array:
        step, total = max(CHUNK // self.size, 1024), None
        stretches = [slice(top, min(top + step, last)) for top in range(first, last, step)]
        for stretch, rows in zip(stretches, self.chunks(stretches, dtype), strict=True):
            part = job(NUMPY, rows, by_row[:, stretch].astype(dtype, copy=False))
            total = part if total is None else np.add(total, part, out=total)
        return total


class Held(Growing):
    """Columns that are in memory as `lines`, so that the kernel can sweep them."""

    lines: Lines

    def scores(self, w: Array) -> Array:
        out = np.empty((self.lanes, self.height))
        self.lines.sums(self.by_lane(w), out)
        return out.T.ravel()

    def slopes(self, u: Array) -> Array:
        out = np.empty((self.lanes, self.size))
        self.lines.dots(self.by_lane(u), out)
        return out.T.ravel()


class Copied(Held, Chunked):
    """The `rows` are the start of `room`, which has space for more, and zeros after each."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.coarse, self.in_coarse = NO_COARSE, 0
        self.room = design.ones[None] if self.size else np.empty((0, self.height))
        self.shift = np.zeros(1) if self.size else None
        self.resize(self.size)

    def resize(self, size: int) -> None:
        self.size, self.rows = size, self.room[:size, : self.height]
        self.lines = Lines((self.room[:size],), size, self.height)

    def add(self, features: Array) -> None:
        start, size = self.size, self.size + len(features)
        if size > len(self.room):
            most = min(size * 2 + max(200, min(2 * size, 800)), self.design.width)
            self.room = aligned_rows(most, self.height, np.float64)
            self.room[:start, : self.height], self.room[:start, self.height :] = self.rows, 0.0
        self.resize(size)
        self.design.copy_columns(features, new := self.room[start:size])
        new[:, self.height :] = 0.0
        if self.shift is not None:
            self.shift = np.concatenate([self.shift, np.empty(len(features))])
            compiled.CENTRE(new, self.design.ones, self.shift[start:])

    def keep(self, places: Array) -> None:
        if self.in_coarse == self.size:
            compacted(self.coarse, places)
        self.in_coarse = len(places) * (self.in_coarse == self.size)
        self.resize(len(compacted(self.rows, places)))
        self.shift = None if self.shift is None else self.shift[places]

    def scores(self, w: Array) -> Array:
        return w @ self.rows if self.lanes == 1 else super().scores(w)

    def slopes(self, u: Array) -> Array:
        return self.rows @ u if self.lanes == 1 else super().slopes(u)

    def some(self, places: Array) -> Array:
        return self.rows[places]

    def rounded(self) -> Array:
        """The room in float32. Raises `OverflowError` if the columns' sizes don't allow that."""
        if self.size > len(self.coarse):
            self.coarse, self.in_coarse = aligned_rows(len(self.room), self.height, np.float32), 0
        new, rounded = (own[self.in_coarse : self.size] for own in (self.room, self.coarse))
        rounded = rounded[:, : new.shape[1]]  # the intercept's own room is shorter
        rounded[:] = new
        require_single(np.einsum("ij,ij->i", rounded, rounded), lambda unseen: new[unseen].any())
        self.in_coarse = self.size
        return self.coarse

    def chunks(self, stretches: list[slice], dtype: type) -> Iterator[Array]:
        room = self.room if dtype is np.float64 else self.rounded()
        return (room[: self.size, stretch] for stretch in stretches)


class Sparse(Held):
    def __init__(self, design: Design) -> None:
        super().__init__(design)
        rows = np.arange(self.height * self.size, dtype=np.uint32)
        values = design.ones.astype(float) if self.size else np.empty(0)
        self.hold(values, rows, np.arange(self.size + 1) * self.height)

    def hold(self, values: Array, rows: Array, starts: Array) -> None:
        self.size = len(starts) - 1
        self.per_column = 4 * len(values) / max(self.size, 1) + 30
        self.lines = Lines((values, rows, starts), self.size, self.height)
        self.known_pairs = 0.0

    def pairs(self) -> float:
        """How many pairs of entries share a row."""
        if not self.known_pairs:
            counts = np.bincount(self.lines.arrays[1][::7]) * 7.0  # a sample will do
            self.known_pairs = max(counts @ (counts - 6) / 2, 1.0)
        return self.known_pairs

    def add(self, features: Array) -> None:
        values, rows, starts = without_duplicates(*self.design.sparse_columns(features))
        old_values, old_rows, old_starts = self.lines.arrays
        self.hold(
            np.concatenate([old_values, values]),
            np.concatenate([old_rows, rows]),
            np.concatenate([old_starts, old_starts[-1] + starts[1:]]),
        )

    def keep(self, places: Array) -> None:
        self.hold(*compiled.TAKE_COMPRESSED(*self.lines.arrays, places))

    def some(self, places: Array) -> Array:
        values, rows, starts = compiled.TAKE_COMPRESSED(*self.lines.arrays, places)
        flat = np.arange(len(places)).repeat(np.diff(starts)) * self.height + rows
        return np.bincount(flat, values, len(places) * self.height).reshape(-1, self.height)


def without_duplicates(values: Array, rows: Array, starts: Array) -> Compressed:
    rises = np.append(True, rows[1:] > rows[:-1])
    rises[starts[:-1][starts[:-1] < len(rows)]] = True
    if rises.all():
        return values, rows, starts
    from scipy import sparse

    matrix = sparse.csc_array((values, rows.astype(np.int64), starts))
    matrix.sum_duplicates()
    return matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.int64)
