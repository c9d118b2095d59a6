"""The blocks of features that join and leave the working set together."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array


class Partition:
    """Each feature is a block."""

    largest, in_order = 1, True

    def __init__(self, size: int) -> None:
        self.count = size

    def owner(self, features: Any) -> Array:
        """The block of each of these features."""
        return features

    def owners(self, features: Array) -> Array:
        """The distinct blocks of these distinct features."""
        return features

    def every(self) -> Array:
        """All blocks that are not empty."""
        return np.arange(self.count)

    def features(self, blocks: Array) -> Array:
        """The features of these blocks, block by block."""
        return blocks

    def edges(self, blocks: Array) -> Array:
        """Where these blocks begin and end among their features."""
        return np.arange(len(blocks) + 1)

    def total(self, per_feature: Array) -> Array:
        return per_feature

    def any_in(self, blocks: Array, marked: Array) -> Array:
        """Which of these blocks hold a marked feature."""
        return marked

    def survivors(self, blocks: Array, kept: Array) -> tuple[Array, Array]:
        """The places of the kept blocks and of their features, in an order that moves few."""
        places = np.arange(np.count_nonzero(kept))
        places[~kept[: len(places)]] = len(places) + kept[len(places) :].nonzero()[0]
        return places, places


class GroupPartition(Partition):
    """Feature i is in block `labels[i]`."""

    def __init__(self, labels: Array, count: int) -> None:
        self.labels, self.count = labels, count
        self.sizes = np.bincount(labels, minlength=count)
        self.stops, self.largest = self.sizes.cumsum(), self.sizes.max()
        self.order = labels.argsort(kind="stable") if (labels[1:] < labels[:-1]).any() else None
        self.in_order = self.order is None
        # Most often the first blocks are runs of one length, which are summed much faster.
        uneven = (self.sizes != self.sizes[0]).nonzero()[0]
        self.even = 0 if self.order is not None else uneven[0] if len(uneven) else count
        self.run = np.ones(self.sizes[0])

    def owner(self, features: Any) -> Array:
        return self.labels[features]

    def owners(self, features: Array) -> Array:
        return np.bincount(self.labels[features]).nonzero()[0]

    def every(self) -> Array:
        return self.sizes.nonzero()[0]

    def features(self, blocks: Array) -> Array:
        sizes = self.sizes[blocks]
        index = (self.stops[blocks] - sizes.cumsum()).repeat(sizes)
        index += np.arange(len(index))
        return index if self.order is None else self.order[index]

    def edges(self, blocks: Array) -> Array:
        edges = np.zeros(len(blocks) + 1, int)
        edges[1:] = self.sizes[blocks].cumsum()
        return edges

    def total(self, per_feature: Array) -> Array:
        end = self.even * len(self.run)
        totals = np.bincount(self.labels[end:], per_feature[end:], self.count).astype(
            float, copy=False
        )
        if end:
            np.matmul(per_feature[:end].reshape(self.even, -1), self.run, out=totals[: self.even])
        return totals

    def any_in(self, blocks: Array, marked: Array) -> Array:
        return np.logical_or.reduceat(marked, self.edges(blocks)[:-1]) if len(blocks) else marked

    def survivors(self, blocks: Array, kept: Array) -> tuple[Array, Array]:
        return kept.nonzero()[0], kept.repeat(self.sizes[blocks]).nonzero()[0]
