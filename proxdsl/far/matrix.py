"""A matrix that is read only by passes over its rows, in float64."""

from __future__ import annotations

from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.errors import ModelError
from proxdsl.far.store import Job, Piece, Store, Task

MOST_FETCHED = 32  # columns


class FarMatrix:
    """`factor` times some rows of the store, perhaps transposed. It acts as a `LinearOperator`."""

    __array_ufunc__ = None  # so that NumPy leaves `array @ self` to this class
    dtype, ndim = np.dtype(float), 2

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name, self.factor, self.is_transposed = store, name, 1.0, False
        self.height, self.width = int(store.edges[-1]), store.width
        self.picks: Array = None  # the rows in the store's order, if not all of them
        self.order: Array = None  # which of this matrix's rows each of those is

    @property
    def shape(self) -> tuple[int, int]:
        return (self.width, self.height) if self.is_transposed else (self.height, self.width)

    @property
    def T(self) -> FarMatrix:
        other = copy(self)
        other.is_transposed = not self.is_transposed
        return other

    def __mul__(self, factor: float) -> FarMatrix:
        other = copy(self)
        other.factor = self.factor * float(factor)
        return other

    __rmul__ = __mul__

    def __neg__(self) -> FarMatrix:
        return self * -1.0

    def __matmul__(self, right: Array) -> Array:
        vectors = np.atleast_2d(right.T)
        product = self.sums(vectors) if self.is_transposed else self.dots(vectors)
        return product.T if right.ndim == 2 else product[0]

    def __rmatmul__(self, left: Array) -> Array:
        return (self.T @ left.T).T

    matvec = __matmul__

    def rmatvec(self, u: Array) -> Array:
        return self.T @ u

    def rows(self, index: Array) -> FarMatrix:
        """These rows, with no copy of them."""
        other, stored = copy(self), index
        if self.picks is not None:
            stored = self.picks[np.argsort(self.order)][index]
        other.order = np.argsort(stored, kind="stable")
        other.picks, other.height = stored[other.order], len(index)
        return other

    def dots(self, vectors: Array) -> Array:
        """Each vector's inner products with the rows."""
        if not vectors.any():
            return np.zeros((len(vectors), self.height))
        return self.factor * self.run(Task(dots, [vectors], False), np.empty((0, self.height)))

    def sums(self, vectors: Array) -> Array:
        """The rows added up, with each vector as the weights."""
        return self.factor * self.summed(sums, vectors)

    def squared_adjoint(self, weights: Array) -> Array:
        """As an operator's, for each column of the weights."""
        if self.is_transposed:
            task = Task(squared_dots, [weights.T], False)
            return self.factor**2 * self.run(task, np.empty((0, self.height))).T
        return self.factor**2 * self.summed(squared_sums, weights.T).T

    def summed(self, job: Job, by_row: Array, *shared: Array) -> Array:
        """The sum of a job's results on all the rows, which it sees without the `factor`."""
        return self.run(Task(job, shared, True), by_row)

    def typical_row(self) -> Array:
        """The median of the first few, without the `factor`."""
        first = self.rows(np.arange(min(self.height, 201, 1 + 2**19 // self.width)))
        piece = first.pieces(np.empty((0, first.height)))[0]
        return self.store.run(Task(median, [], True), [piece])

    def run(self, task: Task, by_row: Array) -> Array:
        if self.picks is None:
            return self.store.run(task, self.pieces(by_row))
        result = self.store.run(task, self.pieces(by_row[:, self.order]))
        return result if task.adds else result[:, np.argsort(self.order)]

    def pieces(self, by_row: Array) -> list[Piece]:
        edges, picks = self.store.edges, self.picks
        cuts = pairwise(edges if picks is None else picks.searchsorted(edges))
        return [
            Piece(block, None if picks is None else picks[a:b] - edges[block], by_row[:, a:b])
            for block, (a, b) in enumerate(cuts)
            if b > a
        ]

    def block_size(self) -> float:
        return self.width * float(np.diff(self.store.edges).max())

    def may_fetch(self, count: int) -> bool:
        """Whether so many columns are few enough to bring here."""
        return count <= max(1, min(MOST_FETCHED, self.shape[1] // 4))

    def refusal(self) -> ModelError:
        return ModelError(
            f"this needs all of `{self.name}` in memory, but it stays where it is, and can only be "
            "multiplied with @ or by a number, or transposed",
            mend=f"Compute what you need of `{self.name}` first and pass that as data, or scale "
            "the product, as in `s*(X@w)`. If it fits, pass it as a NumPy array.",
        )


def dots(xp: Any, band: Any, by_row: Any, vectors: Any) -> Any:
    return vectors @ band.T


def sums(xp: Any, band: Any, vectors: Any) -> Any:
    return vectors @ band


def squared_dots(xp: Any, band: Any, by_row: Any, vectors: Any) -> Any:
    return dots(xp, band * band, by_row, vectors)


def squared_sums(xp: Any, band: Any, vectors: Any) -> Any:
    return sums(xp, band * band, vectors)


def median(xp: Any, band: Any, by_row: Any) -> Any:
    return xp.sort(band, axis=0)[band.shape[0] // 2, :]
