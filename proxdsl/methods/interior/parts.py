"""The nodes, hinges and cones of a program, as the kernels' tables."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior import cones, hinges, state
from proxdsl.kernels.interior.state import Cones, Hinges
from proxdsl.methods.interior.program import Program

NO_NODES = np.zeros(0, np.uint64)
NO_CONES = Cones(
    NO_NODES,
    np.zeros(1, int),
    np.zeros((cones.ROWS, 0)),
    np.zeros((cones.CONE_ROWS, 0)),
    NO_NODES,
    np.zeros(0),
)


class Nodes:
    """The table of nodes, and its rows by name."""

    def __init__(self, program: Program) -> None:
        self.table = table = np.zeros((state.NODE_ROWS, program.width + program.height))
        self.value, self.force = table[state.VALUE], table[state.FORCE]
        self.weight, self.unit = table[state.WEIGHT], table[state.UNIT]
        self.offset, self.cost = table[state.OFFSET], table[state.COST]
        add_up(program.offsets, self.offset)
        add_up(program.costs, self.cost)


def add_up(pairs: list[tuple[Array, Array]], whole: Array) -> None:
    for nodes, values in pairs:
        whole[nodes] += values


def positions(lists: list[Array], size: int) -> Array:
    """A program's nodes, whose rows count from the end, as the kernels index them."""
    return (np.concatenate(lists) % size).view(np.uint64) if lists else NO_NODES


def hinges_of(program: Program) -> Hinges:
    nodes = positions([hinge.nodes for hinge in program.hinges], program.width + program.height)
    table, guarded, start = np.zeros((hinges.ROWS, len(nodes))), [], 0
    for place, (own_nodes, *fields) in enumerate(program.hinges):
        own = slice(start, start := start + len(own_nodes))
        for row, field in enumerate(fields):
            table[row, own] = field
        if place in program.guarded:
            guarded.append(np.arange(own.start, own.stop))
    saved = np.empty((hinges.DIRECTION_ROWS, len(nodes)))
    return Hinges(nodes, table, saved, positions(guarded, len(nodes)))


def add_cones(program: Program) -> tuple[Cones, slice]:
    """Give each cone its two spare nodes. Its spokes are to be these entries of the matrix."""
    if not program.cones:
        return NO_CONES, slice(0)
    members, counts = map(np.concatenate, zip(*program.cones, strict=True))
    plus, minus = program.variables(len(counts)), program.rows(len(counts))
    hubs = np.concatenate([plus.repeat(counts), minus.repeat(counts)])
    live = program.changing(np.concatenate([members, members]), hubs)
    size, heads = program.width + program.height, np.concatenate([[0], counts.cumsum()])
    tables = np.zeros((cones.ROWS, len(members))), np.zeros((cones.CONE_ROWS, len(counts)))
    spare = positions([plus, minus], size)
    return Cones(positions([members], size), heads, *tables, spare, NO_CONES.spokes), live


def follow_data(table: Array) -> None:
    """Make a table of pinned hinges fit new ends and a new softness."""
    side, softness = table[hinges.SIDE], table[hinges.SOFTNESS]
    dual = np.where(side, np.copysign(np.inf, side), table[hinges.DUAL])
    table[hinges.DUAL] = dual.clip(table[hinges.LOW], table[hinges.HIGH])
    held = (softness > 0) & (side == 0)
    table[hinges.STIFFNESS, held] = 1 / softness[held]
