"""The dense block that is left of the Newton system."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.methods.interior.dense import Definite, Pivoted, Rough

LEAST_ROUGH = 400  # nodes, from which single precision gains more than its refinement costs


class Corner:
    """The upper half of `block` is for these `nodes`, before the updates by the full `lines`.

    Its variables lie together, and so do its rows. `counts` are those of the lines that never
    change, of variables' lines, and of rows'.
    """

    def __init__(
        self, block: Array, nodes: Array, is_variable: Array, lines: Array, counts: Array
    ) -> None:
        from scipy.linalg import blas

        self.syrk, self.block, self.nodes, self.is_variable = blas.dsyrk, block, nodes, is_variable
        self.sign, size = 1.0 if is_variable[0] else -1.0, len(nodes)
        alike = int(np.count_nonzero(is_variable == is_variable[0]))
        self.exact = Definite(self.sign) if alike == size else Pivoted(size)
        self.rough = Rough(self.sign, alike, size) if size > LEAST_ROUGH else None
        self.solve = self.exact.solve  # by the latest factor, in place
        first, second, _ = counts.cumsum().tolist()
        self.steady_lines, self.steady_part = lines[:first].T, np.zeros(0)
        signed = (-1.0, lines[first:second].T), (1.0, lines[second:].T)
        self.updates = [(sign, own) for sign, own in signed if own.size]

    def set_units(self, units: Array, price: float) -> None:
        own = units[self.nodes] / price**0.5
        self.scales = np.where(self.is_variable, own, 1 / own)

    def kept_lines(self) -> int:
        return self.steady_lines.shape[1] if self.steady_part.size else 0

    def factor(self, roughly: bool) -> None:
        block, lower = self.block, self.block.T
        if self.steady_lines.size:
            if not self.steady_part.size:
                self.steady_part = self.syrk(self.sign, self.steady_lines, lower=1)
            lower += self.steady_part
        for sign, lines in self.updates:
            self.syrk(sign, lines, 1.0, lower, 0, 1, 1)
        if roughly and self.rough:
            if self.rough.factor(block, self.scales):
                self.solve = self.rough.solve
                return
            self.rough = None  # later steps are worse conditioned still
        self.solve, boost = self.exact.solve, 1e-15
        while not self.exact.factor(block, self.scales) and boost < 1e3:  # singular by rounding
            diagonal = np.where(self.is_variable, 1.0, -1.0) * (np.abs(block.diagonal()) + 1e-300)
            np.fill_diagonal(block, diagonal * (1 + boost))
            boost *= 30
