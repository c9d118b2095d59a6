"""The block-diagonal map under which each group of columns is orthonormal."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import EPSILON, Array, dense
from proxdsl.operators.matrix import Matrix


class Whitening(Matrix):
    """R with ‖R_g w_g‖ = ‖X_g w_g‖ for each group g.

    `backward` undoes it. Where a group's columns are dependent, some outputs are always zero:
    `used` is 0 there, and those columns of `backward` span the directions that X ignores.
    """

    def __init__(self, design: Array, labels: Array) -> None:
        from scipy import sparse

        self.design, self.labels, self.used = design, labels, np.ones(len(labels))
        order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
        starts = np.cumsum(sizes) - sizes
        rows, columns, forward, backward = [], [], [], []
        for size in np.unique(sizes[sizes > 0]):
            alike = order[starts[sizes == size, None] + np.arange(size)]
            batches = 1 + alike.size * design.shape[0] // 2**20
            for members in np.array_split(alike, min(batches, len(alike))):
                block = dense(design[:, members.ravel()]).reshape(-1, *members.shape)
                roots, inverses, self.used[members] = group_roots(block.transpose(1, 0, 2))
                rows.append(np.repeat(members, size, axis=1).ravel())
                columns.append(np.tile(members, size).ravel())
                forward.append(roots.ravel())
                backward.append(inverses.ravel())
        places, shape = (np.concatenate(rows), np.concatenate(columns)), (len(labels),) * 2
        self.backward = sparse.csc_array((np.concatenate(backward), places), shape=shape)
        super().__init__(sparse.csc_array((np.concatenate(forward), places), shape=shape))


def group_roots(blocks: Array) -> tuple[Array, Array, Array]:
    """R, its inverse and its non-zero rows, for a stack of groups of one size."""
    count, height, size = blocks.shape
    # Columns of unit length, so that the rank does not depend on their units.
    lengths = np.sqrt(np.einsum("gij,gij->gj", blocks, blocks))
    lengths[lengths == 0] = 1.0
    triangles = np.zeros((count, size, size))
    triangles[:, : min(height, size)] = np.linalg.qr(blocks / lengths[:, None], mode="r")
    _, singular, basis = np.linalg.svd(triangles)
    used = singular > 8 * max(height, size) * EPSILON
    roots = (singular * used)[:, :, None] * basis * lengths[:, None]
    inverses = basis / np.where(used, singular, 1.0)[:, :, None] / lengths[:, None]
    return roots, inverses.transpose(0, 2, 1), used
