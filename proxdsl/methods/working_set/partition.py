"""The blocks into which the penalty separates."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.expression import Groups


class Partition:
    """Each entry of x is a block."""

    largest = 1

    def __init__(self, size: int) -> None:
        self.count = size

    def owner(self, index: Any) -> Array:
        """The block of each of these entries."""
        return index

    def owners(self, index: Array) -> Array:
        """The distinct blocks of these distinct entries."""
        return index

    def entries(self, blocks: Array) -> Array:
        """The entries of these blocks, block by block."""
        return blocks

    def layout(self, blocks: Array) -> tuple[Array, Array]:
        """Where these blocks begin and end among their entries, and their lengths' weights."""
        return np.arange(len(blocks) + 1), np.zeros(len(blocks))

    def any_in(self, blocks: Array, marked: Array) -> Array:
        """Which of these blocks hold a marked entry."""
        return marked

    def survivors(self, blocks: Array, kept: Array) -> tuple[Array, Array]:
        """The places of the kept blocks and of their entries, in an order that moves few."""
        places = np.arange(np.count_nonzero(kept))
        places[~kept[: len(places)]] = len(places) + kept[len(places) :].nonzero()[0]
        return places, places


class GroupPartition(Partition):
    """The groups with a weight, and after them the `loose` entries, each a block of its own."""

    def __init__(self, size: int, pieces: list[tuple[Any, Array, Array]]) -> None:
        labels, count = np.full(size, -1), 0
        for place, own, weights in pieces:
            weighed = weights.all()
            labels[place] = own + count if weighed else np.where(weights[own] > 0, own + count, -1)
            count += len(weights)
        self.loose = loose = (labels < 0).nonzero()[0]
        labels[loose] = np.arange(count, count + len(loose))
        self.labels, self.count = labels, count + len(loose)
        self.groups = Groups(labels, self.count)
        self.weights = np.concatenate([*(piece[2] for piece in pieces), np.zeros(len(loose))])
        self.inverse_weights = 1 / (self.weights + 1e-150)
        self.sizes = np.bincount(labels, minlength=self.count)
        self.stops, self.largest = self.sizes.cumsum(), self.sizes.max()
        self.order = labels.argsort(kind="stable") if (labels[1:] < labels[:-1]).any() else None

    def owner(self, index: Any) -> Array:
        return self.labels[index]

    def owners(self, index: Array) -> Array:
        return np.bincount(self.labels[index]).nonzero()[0]

    def entries(self, blocks: Array) -> Array:
        sizes = self.sizes[blocks]
        index = (self.stops[blocks] - sizes.cumsum()).repeat(sizes)
        index += np.arange(len(index))
        return index if self.order is None else self.order[index]

    def layout(self, blocks: Array) -> tuple[Array, Array]:
        edges = np.zeros(len(blocks) + 1, int)
        edges[1:] = self.sizes[blocks].cumsum()
        return edges, self.weights[blocks]

    def any_in(self, blocks: Array, marked: Array) -> Array:
        return (
            np.logical_or.reduceat(marked, self.layout(blocks)[0][:-1]) if len(blocks) else marked
        )

    def survivors(self, blocks: Array, kept: Array) -> tuple[Array, Array]:
        return kept.nonzero()[0], kept.repeat(self.sizes[blocks]).nonzero()[0]
