"""A program's iterate, and the Newton system at it.

Variables and equations get a trace of a proximal term around the current point. It keeps every
pivot away from zero, and does not move the optimum.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.methods.interior.compiled import (
    CHANGES,
    LARGEST_PRODUCT,
    MINIMUM_DEGREE,
    RIGHT_SIDE,
    TAKE_PRODUCT,
    UNKNOWNS,
)
from proxdsl.methods.interior.curves import Tangent, tangent_to
from proxdsl.methods.interior.matrix import NodeMatrix
from proxdsl.methods.interior.parts import Cones, Hinges, Nodes
from proxdsl.methods.interior.program import Program
from proxdsl.methods.interior.system import System

ROUGH_GIVE = 1e-4
ROUGH_UNTIL = 1e-5  # the share of the first gap


class Newton:
    def __init__(self, program: Program, budget: float) -> None:
        self.program, self.cones = program, Cones(program) if program.cones else None
        self.width, size = program.width, program.width + program.height
        self.at = at = Nodes(size)
        self.hinges = hinges = Hinges(program, at)
        self.offset, self.cost = program.gathered(program.offsets), program.gathered(program.costs)
        # A node with just one square on it has the same weight at every step.
        self.steady = np.zeros(size, bool)
        self.steady[hinges.nodes[hinges.is_soft & (hinges.sides == 0)]] = True
        counts = np.bincount(hinges.nodes, minlength=size)
        self.steady &= counts == 1
        self.matrix = NodeMatrix(program, self.steady)
        if self.matrix.block.size and not counts[: self.width].all():
            self.matrix.centre((counts == 0) & (self.cost == 0))
        MINIMUM_DEGREE.for_work(size + len(self.matrix.entries) + self.matrix.block.size / 20)
        self.system = System(self.matrix, self.width, self.steady, budget)
        self.parts: list[Hinges | Cones] = [hinges]
        if self.cones:
            self.cones.at, self.cones.spokes = at, self.matrix.entries[self.cones.live]
            self.parts.append(self.cones)
        self.pairs = sum(part.pairs for part in self.parts)
        self.tangents, self.is_careful, self.is_rough = list[Tangent](), False, False
        corner, is_curved = self.system.corner, bool(self.cones or program.curves)
        if corner and is_curved:
            corner.rough = None
        inputs = [own for c in program.curves for own in (c.inputs, c.scales) if own is not None]
        self.bent = np.unique(np.concatenate(inputs)) if inputs else None
        self.image, self.given, self.diagonal, self.floor, self.reached = np.zeros((5, size))
        self.residual = np.zeros(self.width)
        self.gap = self.first_gap = self.total = self.miss = self.imbalance = np.inf
        self.give = 0.0  # the proximal terms' weight, in natural units
        self.lag, self.crawls, self.has_squares = 0.0, 0, bool(hinges.is_soft.any())

    def set_units(self, units: Array, price: float) -> None:
        self.at.unit, self.at.price = units, price or 1.0
        self.floor = np.where(self.steady, 0.0, price / units**2)
        self.floor[self.width :] *= 1e-20
        if self.system.corner:
            self.system.corner.set_units(units, price)

    @property
    def may_be_rough(self) -> bool:
        return bool((corner := self.system.corner) and corner.rough) and not self.is_careful

    def error(self) -> float:
        """How far the iterate is from an optimum, in natural units."""
        level = (self.gap + self.lag) / max(self.pairs, 1) / self.at.price
        return level + self.miss + self.imbalance

    def is_diverging(self) -> bool:
        size = self.first_gap + self.at.price
        return self.crawls > 4 or self.gap > 1e6 * size or abs(self.total) > 1e7 * size

    def has_outgrown(self) -> bool:
        """Whether the last finite iterate is far larger than its units."""
        return bool((self.reached > 100 * self.at.unit).any())

    def arrays(self) -> list[Array]:
        """All that the iterate consists of."""
        return [self.at.value, self.hinges.table, *(self.cones.own[2:] if self.cones else ())]

    def restore(self, saved: list[Array]) -> None:
        for array, before in zip(self.arrays(), saved, strict=True):
            array[:] = before
        self.advance(0.0, 0.0, self.at.value)

    def advance(self, length: float, dual_length: float, change: Array) -> None:
        """Take the step, and judge the new point."""
        at, give, left = self.at, self.give, self.gap / self.first_gap
        # Early steps can do with a rough factor, if a larger proximal term keeps it in range.
        self.is_rough = self.may_be_rough and not (left < ROUGH_UNTIL or self.crawls)
        give = ROUGH_GIVE * (30 * left if left < 1 / 30 else 1.0) if self.is_rough else give
        at.value += length * change
        at.force[:] = self.cost
        for part in self.parts:
            part.advance(length, dual_length)
        total, gap, miss = self.balance(give), 1e-300, 0.0
        for part in self.parts:
            own = part.weigh(give)
            gap, total, miss = gap + own[0], total + own[1], max(miss, own[2])
        self.gap, self.total, self.miss = gap, total, miss
        self.judge_forces()

    def balance(self, give: float = 0.0) -> float:
        """From x and the parts' forces: the rows' values, and the force left on each variable.

        It begins the weights anew, and gives the objective but for the parts' share.
        """
        at, n = self.at, self.width
        np.multiply(self.floor, give, out=at.weight)
        total = float(self.cost[:n] @ at.value[:n]) if self.program.costs else 0.0
        if self.program.curves:
            self.tangents = [tangent_to(curve, at) for curve in self.program.curves]
        for tangent in self.tangents:
            total += tangent.place(self.matrix.entries, self.offset)
            tangent.weigh()
        UNKNOWNS(n, at.value, at.force, self.given)
        self.matrix.times(self.given, self.image)
        TAKE_PRODUCT(n, self.image, self.offset, at.force, at.value, self.residual)
        if self.cones:
            self.residual[self.cones.spare[: self.cones.pairs]] = 0.0
        return total

    def judge_forces(self) -> None:
        """The worst force that is left, and for the curves the objective that theirs could gain."""
        at, left = self.at, self.residual
        if (bent := self.bent) is not None:
            left = np.abs(left)
            reach = np.minimum(left[bent] / at.weight[bent], at.unit[bent] + np.abs(at.value[bent]))
            self.lag = left[bent] @ reach + sum(tangent.breach() for tangent in self.tangents)
            left[bent] = 0.0
        self.imbalance = LARGEST_PRODUCT(left, at.unit) / at.price

    def factor(self, roughly: bool = False) -> None:
        np.divide(-1.0, self.at.weight, out=self.diagonal)
        self.diagonal[: self.width] = self.at.weight[: self.width]
        self.system.factor(self.diagonal, roughly)

    def direction(self) -> tuple[Array, Array]:
        """For the parts' pulls: the change of each value, and x's change with the rows' forces'."""
        n, change = self.width, np.empty(len(self.diagonal))
        RIGHT_SIDE(self.residual, self.diagonal, self.at.pull, change)
        CHANGES(n, self.diagonal, step := self.system.solve(change), change)
        if cones := self.cones:  # their rows' diagonal is only a part of their weight
            self.given[:n], self.given[n:] = step[:n], 0.0
            self.given[cones.spare] = change[cones.spare] = 0.0
            change[cones.nodes] = self.matrix.times(self.given, self.image)[cones.nodes]
        return change, step
