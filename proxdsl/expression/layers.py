"""Blocks that run through layers of equal size, as the two jumps at each pixel do."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, is_array
from proxdsl.expression.blocks import Groups


class Layers(Groups):
    """Block i has entry i of each of `depth` layers. Nothing is gathered by index."""

    def __init__(self, depth: int, count: int) -> None:
        self.depth, self.count = depth, count

    @property
    def labels(self) -> Array:
        return self.spread(np.arange(self.count))

    def spread(self, per_block: Array) -> Array:
        return np.concatenate([per_block] * self.depth) if is_array(per_block) else per_block

    def total(self, per_entry: Array) -> Array:
        return np.add.reduce(per_entry.reshape(self.depth, -1))

    def largest(self, per_entry: Array) -> Array:
        return per_entry.reshape(self.depth, -1).max(axis=0)

    def shared(self, per_entry: Array) -> Array:
        return per_entry[: self.count] if is_array(per_entry) else per_entry
