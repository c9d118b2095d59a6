"""Factors of a dense symmetric block whose pivots have known signs, in SciPy's BLAS and LAPACK.

Each reads the upper half of a `block`, and `factor` says whether it succeeded. `solve` works in
place. With `scales`, they factor the block times those on both sides.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.methods.interior.compiled import COPY_DOUBLE, COPY_SINGLE

DUST = 1e-12  # in place of zeros, whose fill would fade into subnormal numbers, which are slow


class Definite:
    """Cholesky's factor, where all pivots have the same `sign`."""

    def __init__(self, sign: float) -> None:
        from scipy.linalg import blas, lapack

        self.sign, self.potrf, self.trsv = sign, lapack.dpotrf, blas.dtrsv

    def factor(self, block: Array, scales: Array) -> bool:
        self.root, failed = self.potrf(self.sign * block.T, 1, 0, 1)
        return not failed

    def solve(self, right: Array) -> None:
        self.trsv(self.root, right, 1, 0, 1, 0, 0, 1)
        self.trsv(self.root, right, 1, 0, 1, 1, 0, 1)
        if self.sign < 0:
            np.negative(right, out=right)


class Pivoted:
    """Bunch and Kaufman's factor. It chooses pivots by size, so it needs natural scales."""

    def __init__(self, size: int) -> None:
        from scipy.linalg import lapack

        self.sytrf, self.sytrs = lapack.dsytrf, lapack.dsytrs
        self.root = np.zeros((size, size), order="F")

    def factor(self, block: Array, scales: Array) -> bool:
        COPY_DOUBLE(block, scales, 1.0, 0, 0, self.root.T, 0.0)
        _, self.swaps, failed = self.sytrf(self.root, 1, 48 * len(block), 1)
        self.scales = scales
        return not failed

    def solve(self, right: Array) -> None:
        right *= self.scales
        self.sytrs(self.root, self.swaps, right, 1, 1)
        right *= self.scales


class Rough:
    """Cholesky's in single precision, for `count` pivots of this `sign` and then the opposite ones.

    With A = L·Lᵀ, W = B·L⁻ᵀ and C + W·Wᵀ = M·Mᵀ, the block sign·[A, Bᵀ; B, -C] has the factors
    [L, 0; W, M] and sign·[Lᵀ, Wᵀ; 0, -Mᵀ].
    """

    def __init__(self, sign: float, count: int, size: int) -> None:
        from scipy.linalg import blas, lapack

        self.sign, self.count, self.blas, self.potrf = sign, count, blas, lapack.spotrf
        shapes = (count, count), (size - count, count), (size - count, size - count)
        self.parts = [np.zeros(shape, np.float32, order="F") for shape in shapes]

    def factor(self, block: Array, scales: Array) -> bool:
        (L, W, M), count, self.scales = self.parts, self.count, scales
        COPY_SINGLE(block, scales, self.sign, 0, 0, L.T, DUST)
        failed = self.potrf(L, 1, 0, 1)[1]
        if M.size and not failed:
            COPY_SINGLE(block, scales, self.sign, 0, count, W.T, DUST)
            COPY_SINGLE(block, scales, -self.sign, count, count, M.T, DUST)
            self.blas.strsm(1.0, L, W, 1, 1, 1, 0, 1)
            self.blas.ssyrk(1.0, W, 1.0, M, 0, 1, 1)
            failed = self.potrf(M, 1, 0, 1)[1]
        return not failed and bool(np.isfinite(L.trace() + M.trace()))

    def solve(self, right: Array) -> None:
        (L, W, M), trsv, gemv = self.parts, self.blas.strsv, self.blas.sgemv
        own = (right * self.scales).astype(np.float32)
        head, tail = own[: self.count], own[self.count :]
        trsv(L, head, lower=1, overwrite_x=1)
        if M.size:
            np.subtract(gemv(1.0, W, head), tail, out=tail)
            trsv(M, tail, lower=1, overwrite_x=1)
            trsv(M, tail, lower=1, trans=1, overwrite_x=1)
            head -= gemv(1.0, W, tail, trans=1)
        trsv(L, head, lower=1, trans=1, overwrite_x=1)
        np.multiply(own, self.sign * self.scales, out=right)
