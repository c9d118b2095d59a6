"""How an atom divides its argument: it gives one value for each block of entries."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, is_array, pick


class Blocks:
    """Each entry is a block of its own. A scalar may stand for equal values throughout."""

    def spread(self, per_block: Array) -> Array:
        """Each block's value, at each of its entries."""
        return per_block

    def total(self, per_entry: Array) -> Array:
        return per_entry

    def largest(self, per_entry: Array) -> Array:
        return per_entry

    def shared(self, per_entry: Array) -> Array:
        """The value of each block, from values that are equal within blocks."""
        return per_entry


class Whole(Blocks):
    """All entries form one block."""

    def total(self, per_entry: Array) -> Array:
        return np.sum(per_entry)

    def largest(self, per_entry: Array) -> Array:
        return np.max(per_entry)

    def shared(self, per_entry: Array) -> Array:
        return pick(per_entry, 0)


class Groups(Blocks):
    """Entry i is in block `labels[i]`, one of `count`."""

    def __init__(self, labels: Array, count: int) -> None:
        self.labels, self.count = labels, count

    def spread(self, per_block: Array) -> Array:
        return pick(per_block, self.labels)

    def total(self, per_entry: Array) -> Array:
        return np.bincount(self.labels, per_entry, self.count)

    def largest(self, per_entry: Array) -> Array:
        largest = np.full(self.count, -np.inf)
        np.maximum.at(largest, self.labels, per_entry)
        return largest

    def shared(self, per_entry: Array) -> Array:
        if not is_array(per_entry):
            return per_entry
        values = np.zeros(self.count)
        values[self.labels] = per_entry
        return values
