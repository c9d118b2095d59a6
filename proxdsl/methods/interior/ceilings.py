"""Each atom's epigraph, in hinges, cones and curves.

A rule takes the rows that hold the atom's argument. It gives rows, each with the block that it
belongs to. Once a variable for each block is subtracted from its rows, the program's constraints
say that the variable is at least the atom's value.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled, is_array
from proxdsl.atoms.entropy import DivergenceFrom, JointDivergence
from proxdsl.atoms.euclidean import Length
from proxdsl.atoms.exponential import Exp
from proxdsl.atoms.hinge import SquaredPos
from proxdsl.atoms.huber import Huber
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.largest import Largest, LargestSize
from proxdsl.atoms.p_norm import PNorm
from proxdsl.atoms.power import HighPower
from proxdsl.atoms.ranked import Ranked, Slope
from proxdsl.atoms.softmax import LogSumExp, Softmax
from proxdsl.atoms.square import Square
from proxdsl.atoms.tv import TotalVariation
from proxdsl.expression import Atom, Groups
from proxdsl.methods.interior.program import Program

Ceiling = tuple[Array, Array]
MOST_RANKED = 200_000  # entries times distinct weights


class Declined(Exception):
    """The model has something that the method can't write down."""


def ceiling(p: Program, atom: Atom, rows: Array) -> Ceiling:
    for kind in type(atom).__mro__:
        if kind in RULES:
            return RULES[kind](p, atom, rows)
    if not (atom.elementwise and hasattr(atom, "gradient")):
        raise Declined(f"it has no Newton step for {atom.formula}")
    return one_each(p, p.curve(atom, curve_inputs(p, atom, rows)))


def tops(p: Program, atom: Atom, rows: Array) -> Array:
    """New variables that are at least the atom's values."""
    own, blocks = ceiling(p, atom, rows)
    variables = p.variables(blocks_of(atom, len(rows))[1])
    p.add(own, variables[blocks], -1.0)
    return variables


def blocks_of(atom: Atom, size: int) -> tuple[Array, int]:
    """Each entry's block, and their number."""
    if isinstance(atom.blocks, Groups):
        return atom.blocks.labels, atom.blocks.count
    return (np.arange(size), size) if atom.elementwise else (np.zeros(size, int), 1)


def one_each(p: Program, rows: Array) -> Ceiling:
    return p.at_most_zero(rows), np.arange(len(rows))


def curve_inputs(p: Program, atom: Atom, rows: Array) -> Array:
    """Variables for a smooth atom's argument, on which its curvature stays finite."""
    if isinstance(atom, HighPower):
        return p.positive(tops(p, Kink(0.0 if atom.one_sided else -1.0, 1.0), rows))
    return p.copy(rows, positive=atom.interior() is not None)


def of_kink(p: Program, atom: Kink, rows: Array) -> Ceiling:
    size = len(rows)
    if not (is_array(atom.left) or is_array(atom.right)) and (atom.left, atom.right) == (0, 1):
        sides = p.rows(size), rows
    else:
        z = p.copy(rows)
        sides = p.multiples(z, atom.left), p.multiples(z, atom.right)
    return p.at_most_zero(np.concatenate(sides)), np.arange(2 * size) % size


def of_largest(p: Program, atom: Largest, rows: Array) -> Ceiling:
    return p.at_most_zero(rows), blocks_of(atom, len(rows))[0]


def of_largest_size(p: Program, atom: LargestSize, rows: Array) -> Ceiling:
    sides, entries = of_kink(p, Kink(-1.0, 1.0), rows)
    return sides, blocks_of(atom, len(rows))[0][entries]


def of_length(p: Program, atom: Length, rows: Array) -> Ceiling:
    labels, count = blocks_of(atom, len(rows))
    return p.cone(rows, labels, count), np.arange(count)


def differences(p: Program, variables: Array) -> Array:
    return p.add(p.multiples(variables[1:]), variables[:-1], -1.0)


def of_variation(p: Program, atom: TotalVariation, rows: Array) -> Ceiling:
    row = p.rows(1)
    if len(rows) > 1:
        jumps = tops(p, Kink(-1.0, 1.0), differences(p, p.copy(rows)))
        p.add(row.repeat(len(jumps)), jumps, atom.edges)
    return one_each(p, row)


def of_ranked(p: Program, atom: Ranked | Slope, rows: Array) -> Ceiling:
    """The sum of the k largest entries is the least k·level + Σ pos(z - level)."""
    size, row = len(rows), p.rows(1)
    drops = -np.diff(atom.weights, append=0.0)
    ranks = np.flatnonzero(drops[:-1])
    if len(ranks) * size > MOST_RANKED:
        raise Declined("its sorted weights are too many to write out")
    z = tops(p, Kink(-1.0, 1.0), rows) if isinstance(atom, Slope) else p.copy(rows)
    p.add(row.repeat(size), z, drops[-1])
    if len(ranks):
        levels = p.variables(len(ranks))
        above = p.add(p.multiples(np.tile(z, len(ranks))), levels.repeat(size), -1.0)
        p.add(row.repeat(len(ranks)), levels, (ranks + 1) * drops[ranks])
        p.add(row.repeat(len(above)), tops(p, Kink(0.0, 1.0), above), drops[ranks].repeat(size))
    return one_each(p, row)


def of_huber(p: Program, atom: Huber, rows: Array) -> Ceiling:
    """It is the least a² + 2M·|z - a|."""
    inside = p.variables(len(rows))
    beyond = tops(p, Kink(-1.0, 1.0), p.add(rows, inside, -1.0))
    return one_each(p, p.add(p.curve(Square(), inside), beyond, 2 * atom.threshold))


def of_squared_pos(p: Program, atom: SquaredPos, rows: Array) -> Ceiling:
    above = p.variables(len(rows))
    p.at_most_zero(p.add(rows, above, -1.0))
    return one_each(p, p.curve(Square(), above))


def of_log_sum_exp(p: Program, atom: LogSumExp, rows: Array) -> Ceiling:
    """It is the least s - 1 + Σ exp(z - s)."""
    labels, count = blocks_of(atom, len(rows))
    shifts, sums = p.variables(count), p.rows(count, -1.0)
    below = p.copy(p.add(rows, shifts[labels], -1.0))
    p.add(sums[labels], tops(p, Exp(), p.multiples(below)))
    if isinstance(atom, Softmax):
        return one_each(
            p, p.add(sums, below.reshape(count, -1)[np.arange(count), atom.labels], -1.0)
        )
    return one_each(p, p.add(sums, shifts))


def of_p_norm(p: Program, atom: PNorm, rows: Array) -> Ceiling:
    """‖z‖ <= s where Σ s·|z/s|ᵖ <= s."""
    labels, count = blocks_of(atom, len(rows))
    power, sizes, shares = (
        HighPower(atom.p, False),
        p.positive(p.variables(count)),
        p.variables(len(rows)),
    )
    p.at_most_zero(p.add(p.curve(power, curve_inputs(p, power, rows), sizes[labels]), shares, -1.0))
    p.add(p.at_most_zero(p.multiples(sizes, -1.0))[labels], shares)
    return one_each(p, p.multiples(sizes))


def of_divergence(p: Program, atom: JointDivergence, rows: Array) -> Ceiling:
    first, second = p.copy(rows, positive=True).reshape(2, -1)
    return one_each(p, p.curve(DivergenceFrom(filled(1.0, len(first))), first, second))


RULES: dict[type, Any] = {
    Kink: of_kink,
    Largest: of_largest,
    LargestSize: of_largest_size,
    Length: of_length,
    TotalVariation: of_variation,
    Ranked: of_ranked,
    Slope: of_ranked,
    Huber: of_huber,
    SquaredPos: of_squared_pos,
    LogSumExp: of_log_sum_exp,
    PNorm: of_p_norm,
    JointDivergence: of_divergence,
}
