"""Reads h as a sum over blocks: a kink, bounds and a ridge on each entry, and a length."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled, is_array, is_zero, pick
from proxdsl.atoms.euclidean import Length
from proxdsl.atoms.kink import Kink
from proxdsl.calculus import Boxed, Chain, Function, Objective, Pieces, Ridged, Weighted
from proxdsl.expression import Groups
from proxdsl.methods.working_set.partition import GroupPartition, Partition

# The parameters of an entry that h ignores, in the order of the kernel's table.
FREE = {"left": 0.0, "right": 0.0, "ridge": 0.0, "lower": -np.inf, "upper": np.inf}
LARGEST_BLOCK = 200
UNPENALISED = 1e100  # a block with no slope to overcome is more urgent than this


class Declined(Exception):
    """The penalty is not of this form."""


class BlockPenalty:
    """The penalty's parameters. Each is one for every entry of x, or a scalar for all."""

    def __init__(self, objective: Objective) -> None:
        self.size = size = objective.operator.width
        self.intercept = objective.intercepts[0] if len(objective.intercepts) == 1 else None
        self.found: dict[str, list[tuple[Any, Array]]] = {}
        self.groups: list[tuple[Any, Array, Array]] = []  # (place, labels, weights)
        self.pieces = 0  # other than the intercept
        self.read(objective.penalty, slice(0, size))
        self.parameters = [self.merged(name, default) for name, default in FREE.items()]
        self.pull = self.merged("pull", 0.0)  # ridge × centre
        self.blocks = GroupPartition(size, self.groups) if self.groups else Partition(size)
        if self.blocks.largest > LARGEST_BLOCK:
            raise Declined(f"a group has more than {LARGEST_BLOCK} entries")
        left, right, _, lower, upper = self.parameters
        if "lower" in self.found:  # at zero, a bound of zero is an infinite slope
            left, right = np.where(lower < 0, left, -np.inf), np.where(upper > 0, right, np.inf)
        self.at_zero = Kink(left - 1e-150, right + 1e-150)

    def read(self, f: Function, place: Any) -> None:
        if isinstance(f, Weighted) and isinstance(f.atom, Kink):
            self.note(place, left=f.weight * f.atom.left, right=f.weight * f.atom.right)
            self.pieces += 1
        elif isinstance(f, Weighted) and isinstance(f.atom, Length):
            blocks = f.atom.blocks
            labels, count = (blocks.labels, blocks.count) if isinstance(blocks, Groups) else (0, 1)
            self.groups.append((place, labels, filled(f.weight, count)))
            self.pieces += 1
        elif isinstance(f, Pieces):
            whole = isinstance(place, slice) and place == slice(0, self.size)
            for piece, within in f.pieces:
                self.read(piece, within if whole else np.arange(self.size)[place][within])
        elif isinstance(f, Ridged):
            self.note(place, ridge=f.ridge, pull=f.ridge * f.centre)
            self.read(f.inner, place)
        elif isinstance(f, Boxed):
            self.note(place, lower=f.lower, upper=f.upper)
            self.read(f.inner, place)
        elif isinstance(f, Chain) and f.first.separable:
            self.read(f.first, place)
            self.read(f.second, place)
            self.pieces -= 1
        elif type(f) is Function:
            self.pieces += not (isinstance(place, slice) and place.start == self.intercept)
        else:
            raise Declined("h is not a sum of absolute values, group norms, bounds and a ridge")

    def note(self, place: Any, **parameters: Array) -> None:
        for name, value in parameters.items():
            self.found.setdefault(name, []).append((place, value))

    def merged(self, name: str, default: float) -> Array:
        pieces = self.found.get(name)
        if not pieces:
            return default
        if self.pieces == 1 and not is_array(pieces[0][1]):
            return pieces[0][1]  # the intercept's is never read
        whole = np.full(self.size, default)
        for place, value in pieces:
            whole[place] = value
        return whole

    def urgency(self, gradient: Array) -> Array:
        """For each block, the factor by which the gradient exceeds what holds it at zero."""
        v, blocks = -gradient if is_zero(self.pull) else self.pull - gradient, self.blocks
        if isinstance(blocks, GroupPartition):
            kinked = "left" in self.found or "lower" in self.found
            rest = self.at_zero.prox(np, v, 1.0) if kinked else v
            urgency = Length(blocks.groups).gauge(np, rest) * blocks.inverse_weights
            if len(loose := blocks.loose):
                slopes = Kink(pick(self.at_zero.left, loose), pick(self.at_zero.right, loose))
                urgency[-len(loose) :] = slopes.gauge(np, v[loose])
        else:
            urgency = self.at_zero.gauge(np, v)
        if self.intercept is not None:
            urgency[blocks.owner(self.intercept)] = 0.0
        return urgency

    def table(self, index: Array, w: Array, slopes: Array, unit: float, level: float) -> Array:
        """The kernel's table at w, where g has these slopes.

        It is for the objective divided by `unit`, with the kinks `level` times as steep.
        """
        left, right, ridge, lower, upper = (pick(values, index) for values in self.parameters)
        if "ridge" in self.found:
            slopes = slopes + ridge * w - pick(self.pull, index)
        table, steep = np.empty((7, len(index))), level / unit
        rows = left * steep, right * steep, ridge / unit, lower, upper, slopes / unit, w
        for row, values in enumerate(rows):
            table[row] = values
        return table
