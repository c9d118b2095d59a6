"""The Newton system by a sparse LU with pivoting, for when the plain elimination loses all digits.

That one squares the condition of the operators, which for a long `diff(x, 3)` is 1e12 already.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.methods.interior.system import System

MOST_NODES, MOST_DENSE = 2000, 8  # beyond both, the pivots' fill may be far too much


def can_pivot(system: System) -> bool:
    return (
        system.matrix.size <= MOST_NODES
        or len(system.trailing) <= MOST_DENSE > system.matrix.block.size
    )


class PivotedSystem(System):
    """Pivots are chosen by size, so the nodes are scaled by their natural `scales`."""

    def __init__(self, plain: System, scales: Array) -> None:
        self.matrix, self.trailing, self.scales = plain.matrix, plain.trailing, scales
        self.corner, self.refinements, self.spare_solves = None, 0, 0

    def factor(self, diagonal: Array, roughly: bool) -> None:
        from scipy import sparse
        from scipy.sparse.linalg import splu

        matrix, scales, self.diagonal = self.matrix, self.scales, diagonal
        down, across = matrix.block.nonzero()
        first = np.concatenate([matrix.first, matrix.along[down]])
        second = np.concatenate([matrix.second, matrix.across[across]])
        entries = (
            np.append(matrix.entries, matrix.block[down, across]) * scales[first] * scales[second]
        )
        half = sparse.coo_array((entries, (first, second)), shape=(matrix.size, matrix.size))
        try:
            self.lu = splu((half + half.T + sparse.diags_array(diagonal * scales**2)).tocsc())
        except RuntimeError:  # singular, or not finite
            self.lu = None

    def substitute(self, right: Array) -> Array:
        return self.scales * self.lu.solve(self.scales * right) if self.lu else right * np.nan
