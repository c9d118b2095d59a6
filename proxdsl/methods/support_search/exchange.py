"""What adding, dropping or swapping one entry would gain, if the others were fitted again.

The figures are exact for a squared loss with no active bound, and a second-order guess otherwise.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from proxdsl.arrays import Array, dense, ratio
from proxdsl.methods.support_search.sparse_model import SparseModel

MOST_ENTRIES = 2**23  # of a block of columns that is made dense
MOST_PROBES = 256  # columns that cost a product each
MOST_TRIES = 4


def most_columns(model: SparseModel) -> int:
    operator = model.objective.operator
    readable = model.size if operator.explicit else MOST_PROBES
    return min(MOST_ENTRIES // max(operator.height, 1), readable)


def fits(model: SparseModel, count: int) -> bool:
    """Whether this many columns may be read and factorised."""
    return model.objective.operator.height > 0 and count <= min(most_columns(model), 2000)


class Exchange:
    """The quadratic model around an x that is optimal on the entries `active`."""

    def __init__(self, model: SparseModel, x: Array, active: Array) -> None:
        self.model, self.active = model, active
        self.gradient, self.roots = model.derivatives(x)
        rows = np.vstack([self.columns(active), np.diag(np.sqrt(model.ridge[active]))])
        scales = ratio(1.0, np.linalg.norm(rows, axis=0))
        # A trace of ridge makes a dependent column free to drop, and not a division by zero.
        rows = np.vstack([rows * scales, 1e-11 * np.eye(len(active))])
        self.basis, triangle = np.linalg.qr(rows)
        self.unmixing = scales[:, None] * np.linalg.inv(triangle)
        self.droppable = np.flatnonzero((model.sparse & (model.origin() == 0))[active])
        # Dropping an entry frees one more direction; the fit had gone `reach` along it.
        freed = self.unmixing[self.droppable]
        lengths = np.linalg.norm(freed, axis=1)
        self.freed = ratio(freed, lengths[:, None])
        self.reach = ratio(x[active][self.droppable], lengths)

    def columns(self, index: Array) -> Array:
        if not len(index):
            return np.empty((len(self.roots), 0))
        return self.roots[:, None] * dense(self.model.objective.operator.columns(index))

    def changes(self, entering: Array) -> Array:
        """The change in the smooth part. The last row drops nothing; the last column adds none."""
        block, height = self.columns(entering), len(self.roots)
        shadows = self.basis[:height].T @ block
        outside = block - self.basis[:height] @ shadows
        curvatures = np.einsum("ij,ij->j", outside, outside) + self.model.ridge[entering]
        curvatures += np.sum((self.basis[height:] @ shadows) ** 2, axis=0)
        overlaps = np.vstack([self.freed @ shadows, np.zeros(len(entering))])
        reach = np.append(self.reach, 0.0)[:, None]
        pulls = self.usable(self.gradient[entering] - overlaps * reach, entering)
        curvatures = curvatures + overlaps**2
        dependent = curvatures <= 1e-20 * np.einsum("ij,ij->j", block, block)
        gains = np.where(dependent, 0.0, ratio(pulls**2, curvatures))
        return (reach**2 - np.hstack([gains, np.zeros_like(reach)])) / 2

    def usable(self, gradient: Array, index: Array) -> Array:
        """How steeply each zero entry can descend, past its kink and within its bounds."""
        model = self.model
        up = np.where(model.upper[index] > 0, -gradient - model.right[index], 0.0)
        down = np.where(model.lower[index] < 0, gradient + model.left[index], 0.0)
        return np.maximum(np.maximum(up, down), 0.0)

    def supports(self, entering: Array, prices: Array, room: bool, least: float) -> Iterator[Array]:
        """The neighbouring supports that promise to gain more than `least`, the best first."""
        leaving = self.active[self.droppable]
        changes = self.changes(entering) + np.append(prices[entering], 0.0)
        changes -= np.append(prices[leaving], 0.0)[:, None]
        if not room:
            changes[-1] = 0.0
        for _ in range(MOST_TRIES):
            drop, add = np.unravel_index(np.argmin(changes), changes.shape)
            if not changes[drop, add] < -least:
                return
            changes[drop, add] = 0.0
            kept = np.setdiff1d(self.active, leaving[drop : drop + 1])
            yield np.union1d(kept, entering[add : add + 1])
