"""Three ways to invert a design's Hessian. The first two raise LinAlgError where they can't."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.linalg import LinAlgError

from proxdsl.arrays import EPSILON, Array, ratio
from proxdsl.methods.direct.design import LARGEST_DENSE_ORDER, Design, gram

Inverse = Callable[[Array], Array]
BLOCK = 48


def cholesky(matrix: Array) -> Inverse:
    """NumPy has no triangular solve, and SciPy's would wake a second pool of BLAS threads."""
    lower = np.linalg.cholesky(matrix)
    edges = [slice(start, start + BLOCK) for start in range(0, len(lower), BLOCK)]
    blocks = [(at, np.linalg.inv(lower[at, at])) for at in edges]

    def solve(right: Array) -> Array:
        x = right.copy()
        for at, inverse in blocks:
            x[at] = inverse @ (x[at] - lower[at, : at.start] @ x[: at.start])
        for at, inverse in reversed(blocks):
            x[at] = inverse.T @ (x[at] - lower[at.stop :, at].T @ x[at.stop :])
        return x

    return solve


def unit_scales(squares: Array, shifts: Array) -> Array:
    """What brings columns to length one, but for those that centring left as rounding error."""
    if not np.isfinite(squares).all():
        raise FloatingPointError("the data are not finite, or so large that their squares overflow")
    return ratio(1.0, np.sqrt(squares + 1e-14 * shifts))[:, None]


def well_conditioned(matrix: Array, shifts: Array) -> Inverse:
    """The inverse by Cholesky's method, if that keeps enough digits. It overwrites the matrix."""
    scales = unit_scales(matrix.diagonal(), shifts)
    matrix *= scales
    matrix *= scales.T
    solve = cholesky(matrix)
    probes = np.cos(np.outer(np.arange(1, len(matrix) + 1) ** 2, [1.0, 2.0]))  # as good as random
    if not np.linalg.norm(solve(probes)) < 1e9:
        raise LinAlgError("ill-conditioned")
    return lambda gradient: scales * solve(scales * gradient)


def by_columns(design: Design) -> Inverse:
    """The normal equations."""
    features, size = design.features, len(design.ridge)
    if size > LARGEST_DENSE_ORDER + 64 or np.sum(design.ridge == 0) > design.height:
        raise LinAlgError("too wide")
    hessian = gram(design.matrix, design.ones, design.means, design.weights)
    if size > features:
        border = design.adjoint(design.weights[:, None] * design.ones)
        hessian = np.block([[hessian, border[:features]], [border.T]])
    hessian.flat[:: size + 1] += design.ridge
    return well_conditioned(hessian, design.shifts())


def by_rows(design: Design) -> Callable[[Array, Array], tuple[Array, Array]]:
    """Woodbury's identity, with a Schur complement for the entries that have no ridge.

    It takes the loss's gradient as the scores, apart from the rest: as one sum, a small ridge
    would cancel all its digits. Beside the step it gives the dual point, for the same reason.
    """
    free, features = np.flatnonzero(design.ridge == 0), design.features
    if len(free) >= design.height or design.height >= features:
        raise LinAlgError("not a wide ridge")
    give, roots = ratio(1.0, design.ridge)[:, None], np.sqrt(design.weights)[:, None]
    kernel = gram(design.matrix.T, design.means.T, design.ones.T, give[:features, 0])
    kernel *= roots
    kernel *= roots.T
    kernel.flat[:: design.height + 1] += 1.0
    if not np.isfinite(kernel.diagonal()).all():
        raise LinAlgError("overflow")
    solve = cholesky(kernel)
    loose = roots * design.columns(free[free < features])
    solved = solve(loose)
    complement = well_conditioned(loose.T @ solved, design.shifts()[free])

    def inverse(scores: Array, rest: Array) -> tuple[Array, Array]:
        dual = solve(roots * (design.apply(give * rest) - scores))
        unridged = complement(rest[free] - loose.T @ dual)
        u = -roots * (dual + solved @ unridged)
        step = give * (rest + design.adjoint(u))
        step[free] = unridged
        return step, u.ravel()

    return inverse


class Spectrum:
    """The SVD of the design with its ridge as further rows, for any rank and condition."""

    def __init__(self, design: Design) -> None:
        size, ridged = len(design.ridge), np.flatnonzero(design.ridge)
        rows = np.zeros((design.height + len(ridged), size))
        rows[: design.height] = design.columns(np.arange(design.features))
        rows[: design.height] *= np.sqrt(design.weights)[:, None]
        rows[design.height + np.arange(len(ridged)), ridged] = np.sqrt(design.ridge[ridged])
        scales = unit_scales(np.einsum("ij,ij->j", rows, rows), design.shifts())
        self.scales = np.where(scales == 0, 1.0, scales)
        rows *= self.scales.T
        small = np.linalg.qr(rows, mode="r") if len(rows) > size else rows
        _, values, basis = np.linalg.svd(small, full_matrices=False)
        # A direction is empty if rounding explains it: the factorisation's, or the data's own.
        uncentred = np.sqrt(basis**2 @ (design.shifts() * self.scales[:, 0] ** 2))
        kept = values > 4 * EPSILON * (np.sqrt(max(rows.shape)) * values[0] + uncentred)
        self.largest, self.values, self.basis = values[0], values[kept, None], basis[kept]

    def inverse(self, gradient: Array) -> Array:
        along = self.basis @ (self.scales * gradient)
        return self.scales * (self.basis.T @ (along / self.values**2))

    def misses(self, linear: Array, sizes: Array) -> bool:
        """Whether a linear term tilts some direction along which the squares are constant.

        `sizes` are those of the terms that it was added up from.
        """
        tilt = self.scales * linear
        outside = np.linalg.norm(tilt - self.basis.T @ (self.basis @ tilt))
        # What rounding leaves of a term that is the Hessian's product with a point.
        point = np.linalg.norm(self.inverse(linear) / self.scales)
        noise = EPSILON * (np.linalg.norm(tilt) + self.largest**2 * point)
        given = 16 * EPSILON * np.linalg.norm(self.scales * sizes)
        return bool(outside > min(1e3 * noise, 1e-6 * np.linalg.norm(tilt)) + given)
