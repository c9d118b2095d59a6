"""The form that the method solves: hinges, cones and curves on variables and on their rows.

Variables and rows are both *nodes*. Variables count up from 0 and rows down from -1, so one array
holds a value for each, and either kind can be added at any time.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, filled, is_array, pick
from proxdsl.expression import Atom
from proxdsl.operators import Operator
from proxdsl.operators.entries import Patch, patches

THINNEST_BLOCK = 4


class Hinge(NamedTuple):
    """For each node, max over low <= u <= high of u·(z - centre) - softness·u²/2."""

    nodes: Array
    low: Array
    high: Array
    centre: Array
    softness: Array


class Curve(NamedTuple):
    """A smooth atom of the `inputs`.

    It is in the objective with a `weight`, or else it adds to the rows `outputs`. With `scales` s
    it is the perspective s·atom(a/s), whose Hessian needs the spare rows `bends`. So does that of
    an atom which is not elementwise; it gives the rows' entries as its `hessian_root`.
    """

    atom: Atom
    inputs: Array
    weight: Array = None
    outputs: Array = None
    scales: Array = None
    bends: Array = None
    live: slice = slice(0)  # its entries in the matrix

    @property
    def is_exponential(self) -> bool:
        return self.atom.asymptotic and self.atom.interior() is None


class Program:
    def __init__(self, width: int) -> None:
        self.width, self.height = width, 0
        self.triples, self.blocks = list[Patch](), list[Patch]()
        self.live, self.live_count = list[tuple[Array, Array]](), 0  # entries that change
        self.offsets, self.costs = list[tuple[Array, Array]](), list[tuple[Array, Array]]()
        self.hinges, self.curves = list[Hinge](), list[Curve]()
        self.cones = list[tuple[Array, Array]]()  # rows one cone after another, and their counts
        self.guarded = list[int]()  # hinges that keep a curve's inputs positive
        self.copies = list[tuple[Array, Array, bool]]()  # as `copy` takes and gives them

    def variables(self, count: int) -> Array:
        self.width += count
        return np.arange(self.width - count, self.width)

    def rows(self, count: int, offset: Array = None) -> Array:
        self.height += count
        rows = np.arange(count - self.height - 1, -self.height - 1, -1)
        if offset is not None:
            self.offsets.append((rows, offset))
        return rows

    def image(self, operator: Operator, offset: Array) -> Array:
        """New rows for operator @ x + offset."""
        rows = self.rows(operator.height, offset)
        for own, columns, values in patches(operator) if len(rows) else ():
            patch = Patch(rows[own], columns, values)
            if values.ndim == 2 and min(values.shape) >= THINNEST_BLOCK:
                self.blocks.append(patch)
            else:
                self.triples.append(patch.triples())
        return rows

    def add(self, rows: Array, variables: Array, factor: Array = 1.0) -> Array:
        """Add a multiple of each variable to its row."""
        self.triples.append(Patch(rows, variables, filled(factor, len(rows))))
        return rows

    def multiples(self, variables: Array, factor: Array = 1.0) -> Array:
        return self.add(self.rows(len(variables)), variables, factor)

    def copy(self, rows: Array, positive: bool = False) -> Array:
        """New variables that equal these rows, which are used up."""
        variables = self.variables(len(rows))
        self.hinge(self.add(rows, variables, -1.0), -np.inf, np.inf)
        self.copies.append((rows, variables, positive))
        return self.positive(variables) if positive else variables

    def changing(self, first: Array, second: Array) -> slice:
        """Entries between these nodes that each Newton step sets anew."""
        self.live.append((first, second))
        self.live_count += len(first)
        return slice(self.live_count - len(first), self.live_count)

    def hinge(
        self, nodes: Array, low: Array, high: Array, centre: Array = 0.0, softness: Array = 0.0
    ) -> None:
        self.some_hinges(Hinge(nodes, low, high, centre, softness), low < high)

    def some_hinges(self, hinge: Hinge, wanted: Array) -> None:
        if is_array(wanted) and not wanted.all():
            hinge, wanted = Hinge(*(pick(field, wanted) for field in hinge)), wanted.any()
        if is_array(wanted) or wanted:
            self.hinges.append(hinge)

    def at_most_zero(self, rows: Array) -> Array:
        self.hinge(rows, 0.0, np.inf)
        return rows

    def positive(self, variables: Array) -> Array:
        """Keep these variables above zero at every step."""
        self.guarded.append(len(self.hinges))
        self.hinge(variables, -np.inf, 0.0)
        return variables

    def bounds(self, nodes: Array, lower: Array, upper: Array, most: Array = np.inf) -> None:
        """lower <= z <= upper, or with a finite `most`, that price for each unit beyond."""
        apart = lower < upper
        self.some_hinges(Hinge(nodes, -most, most, lower, 0.0), np.logical_not(apart))
        self.some_hinges(Hinge(nodes, -most, 0.0, lower, 0.0), apart & (lower > -np.inf))
        self.some_hinges(Hinge(nodes, 0.0, most, upper, 0.0), apart & (upper < np.inf))

    def cone(self, rows: Array, labels: Array, count: int) -> Array:
        """New rows that are at most minus the length of each group of these rows."""
        heads, owners = self.rows(count), np.concatenate([np.arange(count), labels])
        order = np.argsort(owners, kind="stable")
        self.cones.append((np.concatenate([heads, rows])[order], np.bincount(owners)))
        return heads

    def curve(self, atom: Atom, inputs: Array, scales: Array = None) -> Array:
        """New rows that hold the atom of these variables."""
        outputs, bends = self.rows(len(inputs)), None
        if scales is None:
            live = self.changing(outputs, inputs)
        else:
            bends = self.rows(len(inputs))
            rows = np.concatenate([outputs, outputs, bends, bends])
            live = self.changing(rows, np.concatenate([inputs, scales, inputs, scales]))
        self.curves.append(Curve(atom, inputs, None, outputs, scales, bends, live))
        return outputs

    def is_nothing(self, radius: Array) -> bool:
        return radius == 0

    def smooth(self, atom: Atom, inputs: Array, weight: Array) -> None:
        bends, live = None, slice(0)
        if not atom.elementwise:
            bends = self.rows(size := len(inputs))
            live = self.changing(bends.repeat(size), np.tile(inputs, size))
        self.curves.append(Curve(atom, inputs, weight, bends=bends, live=live))
