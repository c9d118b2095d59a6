"""The working set's columns of A, and the Hessian of the loss on them."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, dense, is_array, is_sparse
from proxdsl.kernels.quadratic import DENSE, GRAM, SPARSE
from proxdsl.operators import Operator
from proxdsl.operators.combined import join_blocks

NO_MATRIX = np.empty((0, 0))
NO_SPARSE = np.empty(0), np.empty(0, np.uint32), np.empty(0, np.int64)


class Columns:
    """Columns in the order in which they came, a batch at a time and each in its own layout.

    The intercept's column is kept apart. It is eliminated by centring, which is a rank-one
    correction, except that a column close to a multiple of it is stored less that `shift`.
    """

    def __init__(self, operator: Operator, intercept: Array | None) -> None:
        self.operator, self.intercept, self.height = operator, intercept, operator.height
        self.batches: list[tuple[Array, slice]] = []
        self.size, self.shift = 0, np.empty(0)
        self.weights: Array = None  # the rows' weights in `gram` and `means`
        self.gram, self.means, self.known = NO_MATRIX, np.empty(0), 0

    def add(self, index: Array) -> None:
        batch, shift = self.operator.columns(index), np.zeros(len(index))
        if is_sparse(batch):
            batch = dense(batch) if 3 * batch.nnz > self.height * len(index) else batch.tocsc()
        if self.intercept is not None and not is_sparse(batch):
            batch, shift = without_shift(batch, self.intercept)
        self.batches.append((batch, slice(self.size, self.size + len(index))))
        self.size, self.shift = self.size + len(index), np.concatenate([self.shift, shift])

    def keep(self, kept: Array) -> None:
        """Drop all columns but those of this mask."""
        batch = join_blocks([batch[:, kept[place]] for batch, place in self.batches], axis=1)
        index = np.flatnonzero(kept)
        self.size, self.shift = len(index), self.shift[index]
        self.batches = [(batch, slice(0, self.size))]
        self.known = len(index) if self.known == len(kept) else 0
        if self.known:
            self.gram, self.means = self.gram.take(index, 0).take(index, 1), self.means[index]

    def apply(self, w: Array) -> Array:
        (batch, place), *others = self.batches
        total = batch @ w[place]
        for batch, place in others:
            total += batch @ w[place]
        return total

    def adjoint(self, u: Array) -> Array:
        products = [batch.T @ u for batch, _ in self.batches]
        return products[0] if len(products) == 1 else np.concatenate(products)

    def hessian(self, weights: Array, reusable: bool) -> tuple[Any, ...]:
        """The leading fields of the kernel's `Small`, for Aᵀ diag(weights) A with centred A."""
        if weights is not self.weights:
            self.weights, self.known = weights, 0
        sparse = any(is_sparse(batch) for batch, _ in self.batches)
        if not sparse and self.size <= (
            max(GRAM_RATIO * self.height, 100) if reusable else min(self.height, 300)
        ):
            self.extend_gram()
            return GRAM, self.gram, *NO_SPARSE, self.means, self.size
        self.known, self.means = 0, self.centres(self.adjoint)
        if len(self.batches) > 1:
            self.batches = [
                (join_blocks([batch for batch, _ in self.batches], 1), slice(0, self.size))
            ]
        batch, roots = self.batches[0][0], np.sqrt(weights)
        if not is_sparse(batch):
            rows = np.multiply(batch.T, roots, order="C")
            return DENSE, rows, *NO_SPARSE, self.means, self.height + 1
        values = batch.data * (roots[batch.indices] if is_array(roots) else roots)
        rows, starts = batch.indices.astype(np.uint32), batch.indptr.astype(np.int64)
        return SPARSE, NO_MATRIX, values, rows, starts, self.means, self.height + 1

    def centres(self, adjoint: Any) -> Array:
        """The columns' components along the intercept's, of unit length under the weights."""
        if self.intercept is None:
            return np.zeros(self.size)
        weighted = self.weights * self.intercept
        return adjoint(weighted) / np.sqrt(max(weighted @ self.intercept, 1e-300))

    def extend_gram(self) -> None:
        known, weights = self.known, self.weights
        if known == self.size:
            return
        gram = np.empty((self.size, self.size))
        gram[:known, :known] = self.gram[:known, :known]
        means = np.concatenate([self.means[:known], np.zeros(self.size - known)])
        roots = np.sqrt(weights)[:, None] if is_array(weights) else None
        for number, (batch, place) in enumerate(self.batches):
            if place.stop <= known:
                continue
            rooted = batch if roots is None else batch * roots
            gram[place, place] = rooted.T @ rooted
            weighted = batch if roots is None or not number else rooted * roots
            for earlier, before in self.batches[:number]:
                gram[place, before] = weighted.T @ earlier
            if self.intercept is not None:
                means[place] = self.centres(batch.T.__matmul__)
            band = gram[place, : place.stop]
            if roots is None and weights != 1:
                band *= weights
            if self.intercept is not None:
                band -= means[place, None] * means[: place.stop]
            gram[: place.start, place] = gram[place, : place.start].T
        self.gram, self.means, self.known = gram, means, self.size


GRAM_RATIO = 2


def without_shift(batch: Array, intercept: Array) -> tuple[Array, Array]:
    """Centre a batch outright if its first rows suggest that the rank-one form would cancel."""
    head, ones = batch[:8], intercept[:8]
    guess = ones @ head / max(ones @ ones, 1e-300)
    if (np.abs(head - ones[:, None] * guess).max(axis=0) >= 1e-3 * np.abs(head[0])).all():
        return batch, np.zeros(batch.shape[1])
    shift = intercept @ batch / (intercept @ intercept)
    centred = batch - intercept[:, None] * shift
    constant = np.abs(centred).max(axis=0) <= 1e-14 * np.abs(shift) * np.abs(intercept).max()
    centred[:, constant] = 0.0
    return centred, shift
