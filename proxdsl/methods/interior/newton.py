"""A program's iterate, and the calls to the kernels that move it."""

from __future__ import annotations

from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.compiler import Kernel
from proxdsl.kernels.interior.hinges import CENTRE, DUAL, SIDE
from proxdsl.kernels.interior.iterate import is_diverging
from proxdsl.kernels.interior.state import IS_STEADY, PROGRESS, PULL, REACHED, Iterate
from proxdsl.methods.interior import compiled
from proxdsl.methods.interior.host import Host
from proxdsl.methods.interior.matrix import NodeMatrix
from proxdsl.methods.interior.parts import NO_NODES, Nodes, add_cones, add_up, hinges_of, positions
from proxdsl.methods.interior.pivoted import Pivoted
from proxdsl.methods.interior.program import Program
from proxdsl.methods.interior.system import System
from proxdsl.parallel import OneBlasThread

WORK_PER_CALL = 2e6  # sparse operations: about a millisecond
SPIN = 0.2  # seconds for which an idle BLAS thread may keep its core
NO_TIES, NO_COPIES, NO_PRICES = np.zeros((2, 0), np.uint64), np.zeros((3, 0), int), np.zeros(0)


class Saved(NamedTuple):
    arrays: list[tuple[Array, Array]]  # each with its copy
    boost: float


class Newton:
    def __init__(self, program: Program, budget: float) -> None:
        self.program, (cones, spokes) = program, add_cones(program)
        self.width, size = program.width, program.width + program.height
        self.at, hinges, counts = Nodes(program), hinges_of(program), np.zeros(size, int)
        compiled.LAY_OUT.allowance -= size
        pairs, has_squares = compiled.SURVEY_HINGES(hinges, self.at.table, counts)
        self.progress = np.zeros(1, PROGRESS)
        self.now = now = self.progress[0]
        now["width"], now["pairs"] = self.width, pairs + len(cones.heads) - 1
        now["has_squares"], now["has_curves"] = has_squares, bool(program.curves)

        steady = self.at.table[IS_STEADY]
        self.matrix = matrix = NodeMatrix(program, steady)
        if matrix.block.size and not counts[: self.width].all():
            matrix.centre((counts == 0) & (self.at.cost == 0))
        compiled.LAY_OUT.allowance -= len(matrix.entries) + matrix.block.size / 20
        system = System(matrix, steady, self.width, budget, may_be_rough=not program.curves)
        if program.cones:
            cones = cones._replace(spokes=matrix.entries[spokes])
        parts = hinges, cones, matrix.parts, system.leading, system.corner
        self.state = self.whole = Iterate(now, self.at.table, *parts)  # unless it is thinned
        self.work = system.work
        self.host = Host(program.curves, self.at, self.state) if program.curves else None
        self.steps_per_call = 1 if self.host else 1 + int(WORK_PER_CALL / (system.work + 1e4))
        # SciPy's threads gain nothing on a short job, and fight any of NumPy's that still spin.
        is_brief = bool(program.blocks) or system.work < 5 * WORK_PER_CALL
        self.alone_until = perf_counter() + SPIN if is_brief and system.has_threads else 0.0

    def run(self, kernel: Kernel, *arguments: Any) -> Any:
        run = kernel.steered if self.host else kernel
        if perf_counter() > self.alone_until:
            return run(self.state, self.host, *arguments)
        with OneBlasThread():
            return run(self.state, self.host, *arguments)

    def natural_sizes(self) -> tuple[Array, float, bool]:
        """The units, the price, and whether any constant of the model fixed their scale."""
        program, matrix, units = self.program, self.matrix, np.empty(self.matrix.size)
        shape = self.width, matrix.live, matrix.is_tall
        clues = ties_of(program), NO_NODES, NO_PRICES
        if curves := program.curves:  # an exponential's argument has no unit
            unitless = positions([c.inputs for c in curves if c.is_exponential], matrix.size)
            weights = [filled(c.weight, len(c.inputs)) for c in curves if c.outputs is None]
            clues = clues[0], unitless, np.concatenate([NO_PRICES, *weights])
        given = self.state.hinges, self.at.table, matrix.parts, shape
        price, is_anchored = compiled.NATURAL_SIZES(*given, *clues, units)
        return units, price, is_anchored

    def begin(self, units: Array, price: float, is_anchored: bool) -> None:
        program, centred = self.program, self.state.cones.nodes
        if program.live:  # forget the tangents and the cones' scaling that earlier steps left
            self.at.offset[:] = self.matrix.entries[: self.matrix.live] = 0.0
            add_up(program.offsets, self.at.offset)
        if program.curves:
            inputs = [centred.view(int), *(curve.inputs for curve in program.curves)]
            centred = positions(inputs, self.matrix.size)
        self.run(compiled.BEGIN, units, price, is_anchored, centred)

    def begin_with_pivoting(self) -> None:
        """In units that are no smaller than the last iterate's values, at a price that keeps up."""
        at, now, width = self.at, self.now, self.width
        units = np.maximum(at.unit, np.abs(at.table[REACHED]))
        price = now["price"] * np.exp(np.log(units / at.unit)[:width].mean())
        price = float(np.fmax(price, abs(now["total"]) / len(units)))
        scales = np.append(units[:width], price / units[width:]) / price**0.5
        self.host, self.steps_per_call = Host(self.program.curves, at, self.state), 1
        self.host.pivoted = Pivoted(self.state.matrix, scales)
        self.begin(units, price, True)

    def has_outgrown(self) -> bool:
        """Whether the last finite iterate is far larger than its units."""
        return bool((np.abs(self.at.table[REACHED]) > 100 * self.at.unit).any())

    def is_in_trouble(self) -> bool:
        return bool(self.now["is_careful"] or is_diverging(self.now))

    def arrays(self) -> list[Array]:
        """All that the iterate consists of."""
        state = self.state
        return [self.at.value, state.hinges.table, state.cones.table, state.cones.each]

    def save(self) -> Saved:
        """What an attempt to settle the sides overwrites."""
        value, table, *cones = self.arrays()
        own = value, table[CENTRE], table[DUAL], table[SIDE], *cones
        return Saved([(array, array.copy()) for array in own], self.state.corner.facts["boost"])

    def restore(self, saved: Saved) -> None:
        for array, before in saved.arrays:
            array[:] = before
        self.state.corner.facts["boost"] = saved.boost  # wrong sides may have needed a huge one
        self.at.table[PULL] = 0.0
        self.run(compiled.ADVANCE, 0.0, 0.0)

    def read_point(self, reach: float = np.nan) -> Array:
        """The program's variables, on the kinks that are pinned, or else within `reach` units."""
        x, state, copies = self.at.value[: self.width].copy(), self.state, NO_COPIES
        if listed := self.program.copies:
            own = [(rows, equal, np.full(len(rows), sign)) for rows, equal, sign in listed]
            copies = np.concatenate(own, axis=1)
        compiled.READ_POINT(state.hinges, state.cones, state.matrix, state.at, copies, reach, x)
        return self.matrix.uncentred(x)


def ties_of(program: Program) -> Array:
    """Pairs of nodes that share a unit: a cone's rows, and for want of better a curve's ends."""
    pairs = [
        (rows, rows[counts.cumsum() - counts].repeat(counts)) for rows, counts in program.cones
    ]
    for curve in program.curves:
        inputs = (curve.inputs, curve.scales) if curve.outputs is not None else ()
        pairs += [(curve.outputs, own) for own in inputs if own is not None]
    size = program.width + program.height
    return (np.concatenate(pairs, axis=1) % size).view(np.uint64) if pairs else NO_TIES
