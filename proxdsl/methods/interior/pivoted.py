"""The Newton system by a sparse LU with pivoting, for when the plain elimination loses all digits.

That one squares the condition of the operators, which for a long `diff(x, 3)` is 1e12 already.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.state import Iterate, Matrix

MOST_NODES, MOST_DENSE = 2000, 8  # beyond both, the pivots' fill may be far too much


def can_pivot(state: Iterate) -> bool:
    is_thin = len(state.corner.scales) <= MOST_DENSE > state.matrix.block.size
    return state.at.shape[1] <= MOST_NODES or is_thin


class Pivoted:
    """Pivots are chosen by size, so the nodes are scaled by their natural `scales`."""

    def __init__(self, matrix: Matrix, scales: Array) -> None:
        self.matrix, self.scales = matrix, scales

    def renew(self, diagonal: Array) -> None:
        from scipy import sparse
        from scipy.sparse.linalg import splu

        matrix, scales = self.matrix, self.scales
        down, across = matrix.block.nonzero()
        first = np.concatenate([matrix.first.view(int), matrix.along[down]])
        second = np.concatenate([matrix.second.view(int), matrix.across[across]])
        entries = np.append(matrix.entries, matrix.block[down, across])
        entries *= scales[first] * scales[second]
        half = sparse.coo_array((entries, (first, second)), shape=(len(scales), len(scales)))
        whole = (half + half.T + sparse.diags_array(diagonal * scales**2)).tocsc()
        try:  # on NaN, SuperLU calls BLAS with sizes that it complains of
            self.lu = splu(whole) if np.isfinite(whole.data).all() else None
        except RuntimeError:  # singular
            self.lu = None

    def solve(self, right: Array) -> Array:
        return self.scales * self.lu.solve(self.scales * right) if self.lu else right * np.nan
