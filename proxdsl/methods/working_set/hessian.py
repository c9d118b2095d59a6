"""The Hessian of the loss on the working set, in the form that the kernel will find cheapest."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_array, is_uniform
from proxdsl.kernels.quadratic import COARSE, DENSE, GRAM, SPARSE
from proxdsl.methods.working_set.columns import NO_MATRIX, Columns, aligned_rows, compacted

NO_VECTOR, NO_COARSE = np.empty(0), np.empty((0, 0), np.float32)
NO_SPARSE = NO_VECTOR, np.empty(0, np.uint32), np.empty(0, np.int64)
IN_CACHE = 100_000  # entries; beyond it, sweeps wait for memory and float32 halves the wait


class Hessian:
    """Sweeps over the columns need no preparation; sweeps over their Gram matrix are cheaper.

    The Gram matrix is built once the sweeps have cost as much as it will, and then it is kept
    and grown. Work is counted in the kernel's multiplications.
    """

    def __init__(self, columns: Columns) -> None:
        self.columns, self.spent, self.may_round = columns, 0.0, True
        self.weights: Array = None
        self.forget()

    def forget(self) -> None:
        self.means, self.gram, self.coarse = NO_VECTOR, NO_MATRIX, NO_COARSE
        self.in_gram = self.in_coarse = 0
        self.is_rounded = False  # whether the Gram matrix was computed in float32

    def keep(self, places: Array) -> None:
        """Follow `Columns.keep`, which is yet to be called."""
        size, count = self.columns.size, len(places)
        self.means = self.means[places] if len(self.means) == size else NO_VECTOR
        if self.in_gram == size:
            compacted(compacted(self.gram[:size, :size], places).T, places)
        if self.in_coarse == size:
            compacted(self.coarse, places)
        self.in_gram, self.in_coarse = (
            count * (self.in_gram == size),
            count * (self.in_coarse == size),
        )

    def gram_price(self) -> float:
        size, height = self.columns.size, self.columns.height
        if self.columns.sparse or size > 2 * height:
            return math.inf
        return (size * size - self.in_gram**2) * (height / 6 + 20) + 1e5 + 50 * height

    def work_allowed(self, form: int) -> float:
        """How long the kernel may sweep before the Gram matrix would have been better."""
        return math.inf if form == GRAM else max(self.gram_price() - self.spent, 1.0)

    def note_work(self, work: float, cut_short: bool) -> None:
        self.spent = self.gram_price() if cut_short else work + self.spent / 2

    def fields(self, weights: Array) -> tuple[Any, ...]:
        """The leading fields of the kernel's `Small`. The rows' `weights` are an array, or 1."""
        columns = self.columns
        roots = np.sqrt(weights) if is_array(weights) else None
        if roots is not None and weights is not self.weights:
            self.weights = weights
            self.means, self.in_gram, self.in_coarse = NO_VECTOR, 0, 0
        self.extend_means(weights)
        rows, length, price = columns.rows, columns.height + 1, self.gram_price()
        # A few long columns are swept faster than BLAS multiplies them. The user's own matrix,
        # held in place, has no room for the means and so can't be swept.
        at_once = (columns.narrow and columns.size > 8) or not len(columns.room)
        if price < math.inf and (self.in_gram or at_once or price <= self.spent):
            self.extend_gram(roots)
            return GRAM, self.gram, NO_COARSE, *NO_SPARSE, self.means, columns.size
        self.gram, self.in_gram = NO_MATRIX, 0
        if columns.sparse:
            values = rows.data if roots is None else rows.data * roots[rows.indices]
            indices = np.require(rows.indices, np.int32, ["C", "W"]).view(np.uint32)
            values, starts = np.require(values, None, ["C", "W"]), rows.indptr.astype(np.int64)
            return SPARSE, NO_MATRIX, NO_COARSE, values, indices, starts, self.means, length
        if self.may_round and rows.size > IN_CACHE and self.extend_coarse(roots):
            rounded = self.coarse[: columns.size, columns.height].astype(float)
            return COARSE, NO_MATRIX, self.coarse, *NO_SPARSE, rounded, length
        room = columns.room
        if roots is not None:
            room = aligned_rows(columns.size, length, np.float64)
            np.multiply(rows, roots, out=room[:, : columns.height])
        room[: columns.size, columns.height] = self.means
        return DENSE, room, NO_COARSE, *NO_SPARSE, self.means, length

    def extend_means(self, weights: Array) -> None:
        """The columns' components along the intercept's, of unit length under the weights."""
        rows, ones, known = self.columns.rows, self.columns.ones, len(self.means)
        if ones is None:
            self.means = np.zeros(self.columns.size)
        elif known < self.columns.size:
            weighted = weights * ones
            new = (rows[known:] if known else rows) @ weighted / math.sqrt(weighted @ ones or 1.0)
            self.means = np.concatenate([self.means, new]) if known else new

    def extend_gram(self, roots: Array | None) -> None:
        rows, known, size = self.columns.rows, self.in_gram, self.columns.size
        if known == size:
            return
        if size > len(self.gram):
            old, most = self.gram, min(size + size // 2, self.columns.operator.width)
            self.gram = aligned_rows(most, most, np.float64)
            self.gram[:known, :known] = old[:known, :known]
        band = self.gram[known:size, :size]
        if not self.fill_rounded(band, roots):
            fill_band(band, rows, roots)
            if self.columns.ones is not None:
                band -= self.means[known:, None] * self.means
        self.gram[:known, known:size] = band[:, :known].T
        self.in_gram = size

    def fill_rounded(self, band: Array, roots: Array | None) -> bool:
        """Compute the band in float32, if it is large and the columns' sizes allow that."""
        rows, ones, (new, size) = self.columns.rows, self.columns.ones, band.shape
        height = self.columns.height
        if not (self.may_round and 4 * size <= height and new >= 60 and new * height >= 3e5):
            return False
        if ones is not None and not is_uniform(ones):
            return False
        # Centred first, or float32 would be spent on the means.
        total = height if roots is None else roots @ roots
        centres = (
            (1.0 if ones is None else np.sign(ones[0])) * self.means[:, None] / math.sqrt(total)
        )
        band[:], part, step = 0.0, np.empty(band.shape, np.float32), max(2000, 2**20 // size)
        for first in range(0, height, step):
            some = rows[:, first : first + step]
            rounded = np.empty_like(some, np.float32)
            if ones is None:
                rounded[:] = some
            else:
                np.subtract(some, centres, out=rounded, casting="same_kind")
            weights = None if roots is None else roots[first : first + step].astype(np.float32)
            fill_band(part, rounded, weights)
            band += part
        squares = band[:, -new:].diagonal()
        self.may_round = fits_float32(squares)
        self.is_rounded |= self.may_round
        band[range(new), range(size - new, size)] = (1 + 1e-6) * squares  # so that it stays convex
        return self.may_round

    def stop_rounding(self) -> None:
        if self.is_rounded:
            self.in_gram, self.is_rounded = 0, False
        self.may_round = False

    def extend_coarse(self, roots: Array | None) -> bool:
        """Round the new columns to float32. Tells whether their sizes allow that."""
        columns, known = self.columns, self.in_coarse
        size, height = columns.size, columns.height
        if size > len(self.coarse):
            self.coarse, known = aligned_rows(len(columns.room), height + 1, np.float32), 0
        new, means = self.coarse[known:size, :height], self.means[known:]
        if roots is None:
            new[:] = columns.rows[known:]
        else:
            np.multiply(columns.rows[known:], roots, out=new, casting="same_kind")
        self.coarse[known:size, height], self.in_coarse = means, size
        squares = np.einsum("ij,ij->i", new, new)
        self.may_round = fits_float32(squares) and bool((means * means < 0.999 * squares).all())
        return self.may_round


def fits_float32(squares: Array) -> bool:
    return bool(((squares > 1e-30) & (squares < 1e30)).all())


def fill_band(band: Array, rows: Array, roots: Array | None) -> None:
    """The weighted inner products of the last rows with all of them."""
    known = len(rows) - len(band)
    new = rows[known:] if roots is None else rows[known:] * roots
    np.matmul(new, new.T, out=band[:, known:])
    if known:
        np.matmul(new if roots is None else new * roots, rows[:known].T, out=band[:, :known])
