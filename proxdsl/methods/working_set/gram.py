"""The Gram matrix of the working set's columns, grown by matrix products."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.quadratic import COUPLED
from proxdsl.methods.working_set import compiled
from proxdsl.methods.working_set.columns import Columns, Sparse
from proxdsl.methods.working_set.curvature import Curvature
from proxdsl.methods.working_set.memory import NO_MATRIX, aligned_rows, compacted, require_single

LARGEST = 6000  # rows
LIFT = 1 + 5e-7  # of a rounded matrix's diagonal, so that it stays convex


class Gram:
    """The matrix for the first `known` columns, without the curvature's gain.

    Where the lanes' curvatures differ, it has a row for each column and lane: its `depth`.
    """

    def __init__(self, columns: Columns, curvature: Curvature) -> None:
        self.columns, self.weights, self.coupled = (
            columns,
            curvature.weights,
            curvature.form == COUPLED,
        )
        self.depth = columns.lanes if len(curvature.weights) > 1 else 1
        self.matrix, self.known = NO_MATRIX, 0

    def price(self) -> float:
        """Of bringing it up to date, in the kernel's multiplications."""
        size, height, depth = self.columns.size, self.columns.height, self.depth
        is_sparse = isinstance(self.columns, Sparse)
        if (
            size > 2 * self.columns.per_column
            or size * depth > LARGEST
            or (is_sparse and depth > 1)
        ):
            return math.inf
        if size == self.known:
            return 0.0
        if isinstance(self.columns, Sparse):
            stored, new = self.columns.lines.arrays[0].size, 1 - (self.known / size) ** 2
            return 1e5 + 50 * stored + new * (40 * stored + 8 * self.columns.pairs() + 15 * size**2)
        entries = (size * size - self.known**2) * depth * (depth if self.coupled else 1)
        return entries * (height / 8 + 10) + (1e5 + 50 * height) * depth

    def lengths(self) -> Array:
        return np.sqrt(self.matrix.diagonal()[: self.known * self.depth])

    def keep(self, places: Array) -> None:
        if self.known < self.columns.size:
            self.known = 0
            return
        rows, self.known = self.known * self.depth, len(places)
        places = places if self.depth == 1 else self.columns.design.entries(places)
        compacted(compacted(self.matrix[:rows, :rows], places).T, places)

    def extend(self, unrounded_work: float) -> None:
        columns, depth = self.columns, self.depth
        known, size = self.known * depth, columns.size * depth
        if known == size:
            return
        rounds = not columns.design.sparse and size * size * columns.height > unrounded_work
        dtype = np.float32 if rounds or (known and self.matrix.itemsize == 4) else np.float64
        if size > len(self.matrix) or dtype != self.matrix.dtype:
            old, most = self.matrix, min(size + size // 2 + 50, columns.design.width * depth)
            self.matrix = aligned_rows(most, most, dtype)
            self.matrix[:known, :known] = old[:known, :known]
        band = self.matrix[known:size, :size]
        if isinstance(columns, Sparse):
            weights = self.weights[0] if len(self.weights) else np.ones(columns.height)
            compiled.SPARSE_GRAM(*columns.lines.arrays, weights, known, self.matrix[known:size])
        else:
            for number, (stretch, rows) in enumerate(columns.chunks(dtype)):
                part = np.empty(band.shape, dtype) if number else band
                self.fill(part, rows, self.weights[:, stretch].astype(dtype, copy=False))
                if number:
                    band += part
        self.matrix[:known, known:size] = band[:, :known].T
        if dtype is np.float32:
            diagonal = np.einsum("ii->i", band[:, known:])
            diagonal *= LIFT
            self.known = 0  # until the band has passed
            require_single(diagonal, lambda unseen: self.has_weight((unseen + known) // depth))
        self.known = columns.size

    def has_weight(self, places: Array) -> bool:
        """Whether any of these columns has an entry in a row that counts."""
        counts = self.weights.max(axis=0) > 1e-20 if len(self.weights) else slice(None)
        return bool(self.columns.some(np.unique(places))[:, counts].any())

    def fill(self, band: Array, rows: Array, weights: Array) -> None:
        lanes = self.depth
        if lanes == 1:
            fill_band(band, rows, weights[0] if len(weights) else None)
            return
        if self.coupled:
            own, chances = weights[:lanes], weights[lanes:]
            fill_band(
                band, (rows[:, None] * np.sqrt(own * chances)).reshape(-1, rows.shape[1]), None
            )
            np.negative(band, out=band)
            weights = own * (1 - chances)
        else:
            band[:] = 0.0
        within = np.empty((len(band) // lanes, len(rows)), band.dtype)
        for lane in range(lanes):
            fill_band(within, rows, weights[lane])
            band[lane::lanes, lane::lanes] = within


def fill_band(band: Array, rows: Array, weights: Array | None) -> None:
    """The weighted inner products of the last rows with all of them."""
    known, roots = len(rows) - len(band), None if weights is None else np.sqrt(weights)
    new = rows[known:] if roots is None else rows[known:] * roots
    np.matmul(new, new.T, out=band[:, known:])
    if known:
        np.matmul(new if roots is None else new * roots, rows[:known].T, out=band[:, :known])
