"""Solves the Newton system [D, Aᵀ; A, -E], whose diagonal alone tells each pivot's sign.

One elimination serves every structure. Nodes of low degree go first, one by one, and what is left
is dense. A banded model leaves nothing; a tall one leaves its variables, and a wide one its rows;
an intercept or a budget leaves one node.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, memory_size
from proxdsl.kernels.interior.factor import SLOT, SOURCE, SPLIT, START
from proxdsl.kernels.interior.ordering import FULL, TRAILING
from proxdsl.methods.interior.ceilings import Declined
from proxdsl.methods.interior.compiled import ELIMINATE, LOCATE, MINIMUM_DEGREE, SUBSTITUTE
from proxdsl.methods.interior.matrix import NodeMatrix

DENSE_SPEED = 40  # how many operations a matrix product does in the time of one sparse one


class System:
    """The first `width` nodes are variables. A factor may take `budget` sparse operations."""

    def __init__(self, matrix: NodeMatrix, width: int, steady: Array, budget: float) -> None:
        self.matrix, size, first, second = matrix, matrix.size, matrix.first, matrix.second
        degrees = np.bincount(first, minlength=size) + np.bincount(second, minlength=size)
        roles = TRAILING * (degrees > 16 + 2 * size**0.5)
        roles[matrix.along], roles[matrix.across] = FULL, TRAILING
        order, starts, self.below = MINIMUM_DEGREE(
            first, second, roles, float(budget), matrix.along
        )
        leading, full = len(order), np.flatnonzero(roles[order] == FULL)
        rest = size - leading
        if not len(starts) or (len(full) + rest / 3) * rest**2 > DENSE_SPEED * budget:
            raise Declined("its Newton steps would cost too much")
        if 8 * (len(full) + 3 * rest) * rest > memory_size() / 2:
            raise Declined("its Newton steps would need too much memory")

        # The trailing nodes: the dense block's, the others of their kind, then the other kind.
        roles[matrix.across] = FULL
        variables, rows = (
            np.flatnonzero(roles[:width] == TRAILING),
            width + np.flatnonzero(roles[width:] == TRAILING),
        )
        self.sign = 1.0 if matrix.is_tall else -1.0
        alike, unlike = (variables, rows) if matrix.is_tall else (rows, variables)
        self.order, self.alike = (
            np.concatenate([order, matrix.across, alike, unlike]),
            rest - len(unlike),
        )
        position, self.places = np.empty(size, int), np.empty(len(first), int)
        position[self.order] = np.arange(size)
        self.columns = np.full((4, leading + 1), -1)
        self.columns[START] = starts
        LOCATE(first, second, position, starts, self.below, self.places, self.columns[SPLIT])
        self.columns[SOURCE, position[matrix.along]] = np.arange(len(matrix.along))

        # The lines: those that never change, then those of variables, then those of rows.
        kinds = 1 + (order[full] >= width)
        if steady.any() and len(full):
            moving = np.zeros(size, bool)
            moving[first[position[second] < leading]] = moving[
                second[position[first] < leading]
            ] = True
            moving[first[: matrix.fixed.start]] = moving[second[: matrix.fixed.start]] = True
            kinds[(steady & ~moving)[order[full]] & (self.columns[SOURCE, full] >= 0)] = 0
        self.columns[SLOT, full[np.argsort(kinds, kind="stable")]] = np.arange(len(full))
        self.ends = np.bincount(kinds, minlength=3).cumsum().tolist()
        self.lines = np.empty((len(full), rest))
        self.steady_part: Array = None
        self.stored, self.pivots = np.empty(len(self.below) + rest * rest), np.empty(size)
        self.corner = self.root = self.stored[len(self.below) :].reshape(rest, rest)
        self.pivots[leading:], self.pivots[leading + self.alike :] = self.sign, -self.sign
        self.diagonal = np.empty(size)
        self.refinements = 0

    def factor(self, diagonal: Array) -> None:
        matrix, steady = self.matrix, 0 if self.steady_part is None else self.ends[0]
        self.diagonal = diagonal
        ELIMINATE(
            diagonal, matrix.entries, self.places, self.order, self.columns, self.below,
            matrix.block, self.lines, steady, self.stored, self.pivots,
        )  # fmt: skip
        if not len(self.corner):
            return
        from scipy.linalg import blas

        # LAPACK sees the transpose, so the upper half here is its lower half.
        corner, (steady, variables, rows) = self.corner.T, self.ends
        if steady:
            if self.steady_part is None:
                self.steady_part = blas.dsyrk(self.sign, self.lines[:steady].T, lower=1)
            corner += self.steady_part
        for sign, start, stop in ((-1.0, steady, variables), (1.0, variables, rows)):
            if start < stop:
                blas.dsyrk(sign, self.lines[start:stop].T, 1.0, corner, lower=1, overwrite_c=1)
        self.root = signed_root(corner, self.alike, self.sign).T

    def solve(self, right: Array) -> Array:
        answer = self.substitute(right)
        for _ in range(self.refinements):
            left = self.matrix.times(answer, np.empty(len(right))) + self.diagonal * answer
            answer += self.substitute(right - left)
        return answer

    def substitute(self, right: Array) -> Array:
        answer = np.empty(len(right))
        SUBSTITUTE(
            right, self.order, self.columns, self.below, self.lines, self.stored, self.pivots,
            self.root, answer,
        )  # fmt: skip
        return answer


def signed_root(lower: Array, count: int, sign: float) -> Array:
    """L, such that L·S·Lᵀ has this lower half. S is `sign` for `count` entries, then the other."""
    if count in (0, len(lower)):
        return cholesky(lower, sign if count else -sign)
    from scipy.linalg import blas

    root = np.empty(lower.shape, order="F")
    first = root[:count, :count] = cholesky(lower[:count, :count], sign)
    side = blas.dtrsm(sign, first, lower[count:, :count], side=1, lower=1, trans_a=1)
    root[count:, :count] = side
    root[count:, count:] = cholesky(
        blas.dsyrk(-sign, side, 1.0, lower[count:, count:], lower=1), -sign
    )
    return root


def cholesky(lower: Array, sign: float) -> Array:
    """The factor of `sign` times a matrix, whose diagonal is raised as far as rounding needs."""
    from scipy.linalg import lapack

    root, failed = lapack.dpotrf(lower if sign > 0 else -lower, 1, 0, sign < 0)
    for boost in 10.0 ** np.arange(-15, 3, 1.5) if failed else ():
        raised = sign * lower
        np.fill_diagonal(raised, np.abs(raised.diagonal()) * (1 + boost) + 1e-300)
        root, failed = lapack.dpotrf(raised, 1, 0, 1)
        if not failed:
            break
    return root
