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
from proxdsl.methods.interior.compiled import BACKWARD, ELIMINATE, FORWARD, LOCATE, MINIMUM_DEGREE
from proxdsl.methods.interior.corner import Corner
from proxdsl.methods.interior.matrix import NodeMatrix

DENSE_SPEED = 40  # how many operations a matrix product does in the time of one sparse one


class System:
    """The first `width` nodes are variables. A factor may take `budget` sparse operations."""

    def __init__(self, matrix: NodeMatrix, width: int, steady: Array, budget: float) -> None:
        self.matrix, size, first, second = matrix, matrix.size, matrix.first, matrix.second
        degrees = np.bincount(first, minlength=size) + np.bincount(second, minlength=size)
        roles = TRAILING * (degrees > 16 + 2 * size**0.5)
        roles[matrix.along], roles[matrix.across] = FULL, TRAILING
        order, starts, below = MINIMUM_DEGREE(first, second, roles, float(budget), matrix.along)
        leading, full = len(order), (roles[order] == FULL).nonzero()[0]
        rest = size - leading
        if not len(starts) or (len(full) + rest / 3) * rest**2 > DENSE_SPEED * budget:
            raise Declined("its Newton steps would cost too much")
        if 8 * (len(full) + 3 * rest) * rest > max(2**24, memory_size() / 2):
            raise Declined("its Newton steps would need too much memory")

        roles[matrix.across] = FULL
        others = (roles == TRAILING).nonzero()[0]  # those of the block's kind come first
        trailing = np.concatenate([matrix.across, others if matrix.is_tall else others[::-1]])
        self.order, position = np.concatenate([order, trailing]), np.empty(size, int)
        position[self.order] = np.arange(size)
        self.places, self.columns = np.empty(len(first), int), np.full((4, leading + 1), -1)
        self.columns[START] = starts
        LOCATE(first, second, position, starts, below, self.places, self.columns[SPLIT])
        self.columns[SOURCE, position[matrix.along]] = np.arange(len(matrix.along))

        # The lines: those that never change, then those of variables, then those of rows.
        kinds = 1 + (order[full] >= width)
        if len(full) and steady[matrix.along].any():
            is_still = steady & ~are_moved(matrix, position < leading)
            kinds[is_still[order[full]] & (self.columns[SOURCE, full] >= 0)] = 0
        self.columns[SLOT, full[kinds.argsort(kind="stable")]] = np.arange(len(full))
        lines, stored = np.empty((len(full), rest)), np.zeros(len(below) + rest * rest)
        self.corner = None
        if rest:
            block = stored[len(below) :].reshape(rest, rest)
            counts = np.bincount(kinds, minlength=3)
            self.corner = Corner(block, trailing, trailing < width, lines, counts)
        unsigned = self.order.view(np.uint64)
        self.parts = unsigned, self.columns, below, lines, stored, np.empty(leading)
        self.diagonal, self.ordered = np.empty((2, size))
        self.trailing, self.refinements = self.ordered[leading:], 0
        # How many more solves a step can afford, beside what its dense products cost.
        products = (len(full) - np.count_nonzero(kinds == 0) + rest / 3) * rest**2 / DENSE_SPEED
        solving = (len(full) + rest) * rest / 2 + 4 * len(below) + 20 * size + 20_000
        self.spare_solves = min(int(products / solving), 4)

    def factor(self, diagonal: Array, roughly: bool) -> None:
        matrix, corner, self.diagonal = self.matrix, self.corner, diagonal
        kept = corner.kept_lines() if corner else 0
        ELIMINATE(diagonal, matrix.entries, self.places, matrix.block, kept, *self.parts)
        if corner:
            corner.factor(roughly)

    def solve(self, right: Array) -> Array:
        answer = self.substitute(right)
        for _ in range(self.refinements):
            left = self.matrix.times(answer, np.empty(len(right))) + self.diagonal * answer
            answer += self.substitute(right - left)
        return answer

    def substitute(self, right: Array) -> Array:
        FORWARD(right, *self.parts, self.ordered)
        if self.corner:
            self.corner.solve(self.trailing)
        BACKWARD(answer := np.empty(len(right)), *self.parts, self.ordered)
        return answer


def are_moved(matrix: NodeMatrix, is_leading: Array) -> Array:
    """The nodes whose line of the factor depends on another's, or on entries that change."""
    moved, is_live = np.zeros(matrix.size, bool), np.arange(len(matrix.first)) < matrix.fixed.start
    moved[matrix.first[is_leading[matrix.second] | is_live]] = True
    moved[matrix.second[is_leading[matrix.first] | is_live]] = True
    return moved
