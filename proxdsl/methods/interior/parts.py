"""The hinges and the cones of a program, each with its own share of the iterate."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior import cones, hinges
from proxdsl.methods.interior import compiled
from proxdsl.methods.interior.program import Program


class Nodes:
    """What the parts share, with an entry for each node.

    `value` is x or A·x + b, and `force` the sum of the dual variables on the node. Under a change
    of the value, the force changes by `weight`·change - `pull`.
    """

    def __init__(self, size: int) -> None:
        self.value, self.force, self.weight, self.pull = np.zeros((4, size))
        self.unit, self.price = np.ones(size), 1.0


class Hinges:
    def __init__(self, program: Program, at: Nodes) -> None:
        self.at, listed = at, program.hinges
        self.nodes = np.concatenate([np.zeros(0, int), *(h.nodes for h in listed)]) % len(at.value)
        self.table = table = np.zeros((hinges.ROWS, len(self.nodes)))
        guarded, start = [np.zeros(0, int)], 0
        for place, hinge in enumerate(listed):
            own = slice(start, start := start + len(hinge.nodes))
            for row, field in enumerate(hinge[1:]):
                table[row, own] = field
            if place in program.guarded:
                guarded.append(np.arange(own.start, own.stop))
        self.guarded = np.concatenate(guarded)
        self.sides = np.isfinite(table[hinges.LOW]).astype(int) + np.isfinite(table[hinges.HIGH])
        self.pairs, self.is_soft = int(self.sides.sum()), table[hinges.SOFTNESS] > 0

    def begin(self) -> None:
        at = self.at
        self.table[hinges.UNIT :] = 0.0
        self.table[hinges.UNIT] = at.unit[self.nodes]
        compiled.BEGIN_HINGES(self.nodes, self.table, at.value, at.price)

    def weigh(self, give: float) -> tuple[float, float, float]:
        at = self.at
        return compiled.WEIGH_HINGES(self.nodes, self.table, at.value, at.weight, give / at.price)

    def aim(self, level: float, bend: float) -> None:
        compiled.AIM_HINGES(self.nodes, self.table, self.at.value, self.at.pull, level, bend)

    def correct(self, level: float, length: float, dual_length: float) -> None:
        compiled.CORRECT_HINGES(self.nodes, self.table, self.at.pull, level, length, dual_length)

    def follow(self, change: Array, step: Array, facts: Array) -> None:
        compiled.FOLLOW_HINGES(self.nodes, self.table, change, facts)

    def advance(self, length: float, dual_length: float) -> None:
        compiled.ADVANCE_HINGES(self.nodes, self.table, length, dual_length, self.at.force)
        if len(self.guarded):  # their slacks keep more digits than they do
            self.at.value[self.nodes[self.guarded]] = self.table[hinges.OVER, self.guarded]

    def pin(self, change: Array, give: float, guess: bool) -> int:
        at = self.at
        return compiled.PIN_HINGES(
            self.nodes, self.table, at.value, change, at.force, at.price, give, guess
        )

    def follow_data(self) -> None:
        """Make a pinned table fit new ends and a new softness."""
        t, side = self.table, self.table[hinges.SIDE]
        t[hinges.DUAL] = np.where(side, np.copysign(np.inf, side), t[hinges.DUAL])
        t[hinges.DUAL] = t[hinges.DUAL].clip(t[hinges.LOW], t[hinges.HIGH])
        held = self.is_soft & (side == 0)
        t[hinges.STIFFNESS, held] = 1 / t[hinges.SOFTNESS, held]

    def hold(self) -> None:
        """The weights and pulls of a step that keeps each hinge on its side."""
        compiled.HOLD_HINGES(self.nodes, self.table, self.at.value, self.at.weight, self.at.pull)

    def mark_exact(self, exact: Array) -> None:
        held = (self.table[hinges.SIDE] == 0) & ~self.is_soft
        held[self.guarded] = False
        exact[self.nodes[held]] = self.table[hinges.CENTRE, held]


class Cones:
    """It adds two spare nodes for each cone to the program, so it comes before the matrix."""

    at: Nodes
    spokes: Array

    def __init__(self, program: Program) -> None:
        members, counts = map(np.concatenate, zip(*program.cones, strict=True))
        self.pairs, self.heads = len(counts), np.append(0, counts.cumsum())
        plus, minus = program.variables(len(counts)), program.rows(len(counts))
        hubs = np.append(plus.repeat(counts), minus.repeat(counts))
        self.live = program.changing(np.append(members, members), hubs)
        size = program.width + program.height
        self.nodes, self.spare = members % size, np.append(plus, minus % size)
        self.table = np.zeros((cones.ROWS, len(members)))
        self.each = np.zeros((cones.CONE_ROWS, len(counts)))
        self.own = self.nodes, self.heads, self.table, self.each

    def begin(self) -> None:
        self.table[:] = self.each[:] = 0.0
        self.each[cones.UNIT] = self.at.unit[self.nodes[self.heads[:-1]]]
        compiled.BEGIN_CONES(*self.own, self.at.value, self.at.price)

    def weigh(self, give: float) -> tuple[float, float, float]:
        self.at.weight[self.spare] = 1.0
        return compiled.WEIGH_CONES(*self.own, self.at.value, self.at.weight, self.spokes)

    def aim(self, level: float, bend: float) -> None:
        compiled.AIM_CONES(*self.own, self.at.value, self.at.weight, self.at.pull, level, bend)

    def follow(self, change: Array, step: Array, facts: Array) -> None:
        compiled.FOLLOW_CONES(*self.own[:3], self.at.value, change, step, facts)

    def advance(self, length: float, dual_length: float) -> None:
        self.table[cones.SLACK] += length * self.table[cones.D_SLACK]
        self.table[cones.DUAL] += dual_length * self.table[cones.D_DUAL]
        self.at.force[self.nodes] += self.table[cones.DUAL]

    def pin(self, change: Array, give: float, guess: bool) -> int:
        changed = compiled.PIN_CONES(*self.own, self.at.value, self.at.price, give, guess)
        self.at.force[self.nodes] += self.table[cones.DUAL]
        return changed

    def push(self, step: Array) -> None:
        self.table[cones.DUAL] += step[self.nodes]

    def hold(self) -> None:
        at, nodes = self.at, self.nodes
        self.weigh(0.0)
        at.pull[nodes] -= at.weight[nodes] * (at.value[nodes] + self.table[cones.SLACK])

    def mark_exact(self, exact: Array) -> None:
        exact[self.nodes[(self.each[cones.SIDE] < 0).repeat(np.diff(self.heads))]] = 0.0
