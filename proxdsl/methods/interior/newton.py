"""Mehrotra's predictor and corrector on a program.

Variables and equations get a trace of a proximal term around the current point. It keeps every
pivot away from zero, and does not move the optimum.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.methods.interior.compiled import MINIMUM_DEGREE
from proxdsl.methods.interior.curves import Tangent
from proxdsl.methods.interior.matrix import NodeMatrix
from proxdsl.methods.interior.parts import Cones, Hinges, Nodes
from proxdsl.methods.interior.program import Program
from proxdsl.methods.interior.system import System

GIVE = 1e-10, 1e-8  # the proximal terms' weight in natural units, for bold and careful steps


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
        self.steady &= np.bincount(hinges.nodes, minlength=size) == 1
        self.matrix = NodeMatrix(program, self.steady)
        MINIMUM_DEGREE.for_work(size + len(self.matrix.entries) + self.matrix.block.size / 20)
        self.system = System(self.matrix, self.width, self.steady, budget)
        self.parts: list[Hinges | Cones] = [hinges]
        if self.cones:
            self.cones.at, self.cones.spokes = at, self.matrix.entries[self.cones.live]
            self.parts.append(self.cones)
        self.pairs = sum(part.pairs for part in self.parts)
        self.tangents, self.is_careful = list[Tangent](), False
        inputs = [own for c in program.curves for own in (c.inputs, c.scales) if own is not None]
        self.bent = np.unique(np.concatenate(inputs)) if inputs else None
        self.image, self.given, self.diagonal, self.floor, self.residual = np.zeros((5, size))
        self.gap = self.first_gap = self.total = self.miss = self.imbalance = np.inf
        self.lag, self.crawls, self.has_squares = 0.0, 0, bool(hinges.is_soft.any())

    def set_units(self, units: Array, price: float) -> None:
        self.at.unit, self.at.price = units, price
        self.floor = np.where(self.steady, 0.0, price / units**2)
        self.floor[self.width :] *= 1e-20
        if self.system.corner:
            self.system.corner.set_units(units, price)

    def error(self) -> float:
        """How far the iterate is from an optimum, in natural units."""
        return (
            (self.gap + self.lag) / max(self.pairs, 1) / self.at.price + self.miss + self.imbalance
        )

    def is_diverging(self) -> bool:
        size = self.first_gap + self.at.price
        return self.crawls > 4 or self.gap > 1e6 * size or abs(self.total) > 1e9 * size

    def arrays(self) -> list[Array]:
        """All that the iterate consists of."""
        return [self.at.value, self.hinges.table, *(self.cones.own[2:] if self.cones else ())]

    def restore(self, saved: list[Array]) -> None:
        for array, before in zip(self.arrays(), saved, strict=True):
            array[:] = before
        self.advance(0.0, 0.0, self.at.value)

    def step(self, together: bool = False) -> float:
        """One iteration. The primal and dual steps have lengths of their own, unless `together`."""
        # Unequal lengths leave a miss in each square, which only early steps have time to mend.
        is_early = not self.cones and self.gap > 1e-3 * self.first_gap
        together |= self.is_careful or bool(self.tangents) or (self.has_squares and not is_early)
        self.system.refinements = 0
        self.factor()
        level = 0.0
        if self.pairs:
            share = min(max(self.attempt(0.0, 0.0, together)[2] / self.gap, 0.0), 1.0) ** 3
            share = max(share, 0.1) if self.is_careful else share
            # The gap must not close ahead of the curves, or the steps jam against the edges.
            level = min(max(share * self.gap, self.lag / 10), self.gap) / self.pairs
        self.system.refinements = 3 if self.is_careful else int(self.gap < 1e-4 * self.first_gap)
        change, longest, gap = self.attempt(level, 1.0, together)
        if (
            self.pairs and min(longest) < 0.1
        ):  # some pair is too near its edge: go back to the middle
            change, longest, gap = self.attempt(
                max(level, self.gap / self.pairs / 2), 0.0, together
            )
        edge = min(max(1 - gap / self.gap / 10, 0.95), 0.999) if self.pairs else 1.0
        edge = min(edge, 0.85) if self.is_careful and self.pairs else edge
        length, dual_length = min(1.0, edge * longest[0]), min(1.0, edge * longest[1])
        if self.tangents:
            length = dual_length = self.trusted(change, length)
        self.crawls = self.crawls + 1 if min(length, dual_length) < 0.05 else 0
        self.advance(length, dual_length, change)
        return length

    def attempt(
        self, level: float, bend: float, together: bool
    ) -> tuple[Array, tuple[float, float], float]:
        """A direction, the longest primal and dual steps, and the gap after those or full ones."""
        self.at.pull[:] = 0.0
        for part in self.parts:
            part.aim(level, bend)
        (change, step), facts = self.direction(), np.zeros(5)
        for part in self.parts:
            part.follow(change, step, facts)
        primal, dual, by_primal, by_dual, by_both = facts.tolist()
        if together:
            primal = dual = max(primal, dual)
        longest = 1 / max(primal, 1e-300), 1 / max(dual, 1e-300)
        primal, dual = min(longest[0], 1.0), min(longest[1], 1.0)
        return change, longest, self.gap + primal * (by_primal + dual * by_both) + dual * by_dual

    def trusted(self, change: Array, length: float) -> float:
        """The step, shortened until the curves bend no more than Newton's model allows."""
        for _ in range(60 if self.tangents else 0):
            room = min(1.0, (self.gap / max(self.pairs, 1) / self.at.price) ** 0.5)
            excess, bend = np.sum([t.surprise(change, length, room) for t in self.tangents], axis=0)
            if excess <= (bend / length + length * self.gap) / 2 + 1e-14 * abs(self.total):
                break
            length /= 2
        return length

    def advance(self, length: float, dual_length: float, change: Array) -> None:
        """Take the step, and judge the new point."""
        at, n = self.at, self.width
        at.value[:n] += length * change[:n]
        at.force[:] = self.cost
        for part in self.parts:
            part.advance(length, dual_length)
        give = GIVE[self.is_careful]
        self.total, self.gap, self.miss = self.balance(give), 0.0, 0.0
        for part in self.parts:
            gap, total, miss = np.array(part.weigh(give))  # so that dividing by 0 gives NaN
            self.gap, self.total, self.miss = (
                self.gap + gap,
                self.total + total,
                max(self.miss, miss),
            )
        self.judge_forces()

    def balance(self, give: float = 0.0) -> float:
        """From x and the parts' forces: the rows' values, and the force left on each variable.

        It begins the weights anew, and gives the objective but for the parts' share.
        """
        at, n = self.at, self.width
        np.multiply(self.floor, give, out=at.weight)
        total = self.cost[:n] @ at.value[:n]
        self.tangents = [Tangent(curve, at) for curve in self.program.curves]
        for tangent in self.tangents:
            total += tangent.place(self.matrix.entries, self.offset)
            tangent.weigh()
        self.given[:n], self.given[n:] = at.value[:n], at.force[n:]
        np.add(self.matrix.times(self.given, self.image)[n:], self.offset[n:], out=at.value[n:])
        self.residual = self.image[:n] + at.force[:n]
        if self.cones:
            self.residual[self.cones.spare[: self.cones.pairs]] = 0.0
        return total

    def judge_forces(self) -> None:
        """The worst force that is left, and for the curves the objective that theirs could gain."""
        at, left = self.at, np.abs(self.residual)
        if (bent := self.bent) is not None:
            reach = np.minimum(left[bent] / at.weight[bent], at.unit[bent] + np.abs(at.value[bent]))
            self.lag = left[bent] @ reach + sum(tangent.breach() for tangent in self.tangents)
            left[bent] = 0.0
        self.imbalance = (left * at.unit[: self.width]).max() / at.price

    def factor(self) -> None:
        n, weight = self.width, self.at.weight
        self.diagonal[:n] = weight[:n]
        np.divide(-1.0, weight[n:], out=self.diagonal[n:])
        self.system.factor(self.diagonal)

    def direction(self) -> tuple[Array, Array]:
        """For the parts' pulls: the change of each value, and x's change with the rows' forces'."""
        n, right = self.width, self.at.pull
        right[:n] -= self.residual
        right[n:] *= -self.diagonal[n:]
        step = self.system.solve(right)
        change = step.copy()
        change[n:] = right[n:] - step[n:] * self.diagonal[n:]
        if cones := self.cones:  # their rows' diagonal is only a part of their weight
            self.given[:n], self.given[n:] = step[:n], 0.0
            self.given[cones.spare] = change[cones.spare] = 0.0
            change[cones.nodes] = self.matrix.times(self.given, self.image)[cones.nodes]
        return change, step
