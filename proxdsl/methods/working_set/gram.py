"""The Gram matrix of the working set's columns, grown by matrix products."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.quadratic import COUPLED
from proxdsl.methods.working_set import compiled
from proxdsl.methods.working_set.columns import Columns, Dense, Sparse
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
        if not self.columns.has_only_gram and (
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
        return entries * (height / 8 + 10) + (1e5 + 50 * height) * depth + self.columns.pass_work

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
        is_near = not (columns.design.sparse or columns.design.far)
        rounds = is_near and size * size * columns.height > unrounded_work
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
            assert isinstance(columns, Dense)
            job = partial(band_of, self.known, depth, self.coupled)
            band[:] = columns.summed(job, self.weights, dtype)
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


def band_of(known: int, lanes: int, coupled: bool, xp: Any, rows: Any, weights: Any) -> Any:
    """The Gram matrix's rows for the columns from `known` on, over one stretch of the data."""
    if lanes == 1:
        return inner_products(xp, rows, known, weights[0, :] if weights.shape[0] else None)
    count, length = rows.shape
    if coupled:
        own, chances = weights[:lanes, :], weights[lanes:, :]
        spread = xp.reshape(rows[:, None, :] * xp.sqrt(own * chances), (count * lanes, length))
        band, weights = -inner_products(xp, spread, known * lanes, None), own * (1 - chances)
    else:
        shape = (count - known) * lanes, count * lanes
        band = xp.zeros(shape, dtype=rows.dtype, device=getattr(rows, "device", None))
    for lane in range(lanes):
        band[lane::lanes, lane::lanes] = inner_products(xp, rows, known, weights[lane, :])
    return band


def inner_products(xp: Any, rows: Any, known: int, weights: Any) -> Any:
    """The weighted inner products of the rows from `known` on with all of them."""
    roots = None if weights is None else xp.sqrt(weights)
    new = rows[known:, :] if roots is None else rows[known:, :] * roots
    if not known:
        return new @ new.T
    with_old = (new if roots is None else new * roots) @ rows[:known, :].T
    return xp.concat([with_old, new @ new.T], axis=1)
