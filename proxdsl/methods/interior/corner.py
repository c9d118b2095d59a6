"""The dense block that is left of the Newton system, in SciPy's BLAS and LAPACK alone."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array


class Corner:
    """The upper half of `block` is for these `nodes`, before the updates by the full `lines`.

    `counts` are those of the lines that never change, of variables' lines, and of rows'.
    """

    def __init__(
        self, block: Array, nodes: Array, is_variable: Array, lines: Array, counts: Array
    ) -> None:
        from scipy.linalg import blas, lapack

        self.blas, self.lapack, self.lower, self.nodes = blas, lapack, block.T, nodes
        self.is_variable, variables = is_variable, np.count_nonzero(is_variable)
        self.is_mixed, self.sign = 0 < variables < len(nodes), 1.0 if is_variable[0] else -1.0
        first, second, _ = counts.cumsum().tolist()
        self.steady_lines, self.steady_part = lines[:first].T, np.zeros(0)
        self.root, self.is_single = np.zeros(0, int), False
        self.gains_from_single = self.is_mixed and len(nodes) > 400
        signed = (-1.0, lines[first:second].T), (1.0, lines[second:].T)
        self.updates = [(sign, own) for sign, own in signed if own.size]

    def set_units(self, units: Array, price: float) -> None:
        """Pivots are chosen by size, so in natural units."""
        if self.is_mixed:
            self.scales = np.where(self.is_variable, units[self.nodes], price / units[self.nodes])
            self.scales /= np.sqrt(price)
            self.squares = np.multiply.outer(self.scales, self.scales).T

    def kept_lines(self) -> int:
        return self.steady_lines.shape[1] if self.steady_part.size else 0

    def factor(self, single: bool) -> None:
        lower, self.is_single = self.lower, single
        if self.steady_lines.size:
            if not self.steady_part.size:
                self.steady_part = self.blas.dsyrk(self.sign, self.steady_lines, lower=1)
            lower += self.steady_part
        for sign, lines in self.updates:
            self.blas.dsyrk(sign, lines, 1.0, lower, 0, 1, 1)
        boost = 1e-15
        while self.decompose() and boost < 1e3:  # rounding has made it singular
            diagonal = np.where(self.is_variable, 1.0, -1.0) * (np.abs(lower.diagonal()) + 1e-300)
            np.fill_diagonal(lower, diagonal * (1 + boost))
            boost *= 30

    def decompose(self) -> int:
        """Cholesky's factor if all nodes are of one kind, or else Bunch and Kaufman's."""
        if self.is_mixed:
            kind, sytrf = ("f", self.lapack.ssytrf) if self.is_single else ("d", self.lapack.dsytrf)
            self.root = self.root if self.root.dtype == kind else np.empty_like(self.lower, kind)
            np.multiply(self.lower, self.squares, out=self.root)
            self.root, self.swaps, failed = sytrf(self.root, 1, 48 * len(self.nodes), 1)
        else:
            self.root, failed = self.lapack.dpotrf(self.sign * self.lower, 1, 0, 1)
        return failed

    def solve(self, right: Array) -> None:
        """In place."""
        if self.is_mixed:
            sytrs = self.lapack.ssytrs if self.is_single else self.lapack.dsytrs
            answer = sytrs(self.root, self.swaps, right * self.scales, 1, 1)[0]
            np.multiply(answer, self.scales, out=right)
            return
        self.blas.dtrsv(self.root, right, 1, 0, 1, 0, 0, 1)
        self.blas.dtrsv(self.root, right, 1, 0, 1, 1, 0, 1)
        if self.sign < 0:
            np.negative(right, out=right)
