"""An orthonormal basis of a changing set of columns."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import EPSILON, Array

DEPENDENT = 256 * EPSILON  # of a column's length, left outside the span of the others


class Basis:
    """The rows of `vectors` are orthonormal, and are `mixes` times the columns, as rows.

    `mixes` stands in for the inverse of a triangular factor, so every update is a matrix product.
    Each change returns the unit vector that it added or removed, and the mix that makes it.
    """

    def __init__(self, height: int) -> None:
        self.size = 0
        self._vectors, self._mixes = np.empty((0, height)), np.empty((0, 0))

    @property
    def vectors(self) -> Array:
        return self._vectors[: self.size]

    @property
    def mixes(self) -> Array:
        return self._mixes[: self.size, : self.size]

    def outside(self, column: Array) -> tuple[Array, Array]:
        """What the basis leaves of the column, and the column's coordinates in it."""
        vectors = self.vectors
        along = vectors @ column
        rest = column - along @ vectors
        if 2 * (rest @ rest) < column @ column:  # so much cancelled that it must be done again
            more = vectors @ rest
            rest, along = rest - more @ vectors, along + more
        return rest, along

    def add(self, column: Array) -> tuple[Array, Array] | None:
        """Append a column, unless it depends on the others."""
        size, (rest, along) = self.size, self.outside(column)
        length = math.sqrt(rest @ rest)
        if not length > DEPENDENT * math.sqrt(column @ column):
            return None
        if size == len(self._vectors):
            room = max(size, 32)
            self._vectors = np.concatenate([self._vectors, np.empty((room, len(column)))])
            mixes, self._mixes = self._mixes, np.empty((size + room, size + room))
            self._mixes[:size, :size] = mixes
        vector, mix = self._vectors[size], self._mixes[size, : size + 1]
        vector[:] = rest / length
        mix[:size], mix[size] = (along @ self.mixes) / -length, 1 / length
        self._mixes[:size, size] = 0.0
        self.size += 1
        return vector, mix

    def drop(self, place: int) -> tuple[Array, Array]:
        """Remove a column, and move the last into its place. The mix is in the old order."""
        vectors, mixes = self.vectors, self.mixes
        # After this reflection, only the last vector draws on the column.
        normal = mixes[:, place] / math.sqrt(mixes[:, place] @ mixes[:, place])
        normal[-1] += math.copysign(1.0, normal[-1])
        scaled = normal[:, None] * (2 / (normal @ normal))
        vectors -= scaled * (normal @ vectors)
        mixes -= scaled * (normal @ mixes)
        mixes[:-1, place] = mixes[:-1, -1]
        self.size -= 1
        return vectors[-1], mixes[-1]
