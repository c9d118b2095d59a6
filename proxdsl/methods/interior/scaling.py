"""A natural size for each node, and a natural price: the objective that goes with those sizes.

Newton steps don't depend on units. The first point, the regularisation and the tests for
progress do, and take them from here.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.kernels.interior.hinges import CENTRE, HIGH, LOW, SOFTNESS
from proxdsl.methods.interior.compiled import SPREAD_SIZES, WEIGH_ENTRIES
from proxdsl.methods.interior.matrix import NodeMatrix
from proxdsl.methods.interior.parts import Hinges
from proxdsl.methods.interior.program import Program

SAMPLES = 4  # entries that are read in each line along the dense block's longer side
# A constant this far below another is likely a zero with rounding error, unless the other is so
# large that it likely stands for infinity, as a bound does sooner. All are logarithms.
NOISE, HUGE, LOOSE = 27.0, 30.0, 23.0


class Sizes:
    """The logarithms of the nodes' sizes, from the model's constants and along its entries."""

    def __init__(self, program: Program, matrix: NodeMatrix) -> None:
        self.logs = np.full(matrix.size, np.nan)
        rows, variables, entries = sampled_entries(matrix)
        count, (one, other) = len(entries), ties(program, matrix.size)
        rows, variables = np.concatenate([rows, *one]), np.concatenate([variables, *other])
        logs, weights = np.zeros(len(rows)), np.ones(len(rows))
        np.log(entries, out=logs[:count])
        rows, variables = rows.view(np.uint64), variables.view(np.uint64)
        WEIGH_ENTRIES(rows, variables, entries, matrix.size, weights)
        self.edges = rows, variables, logs, weights

    def hint(self, nodes: Array, hints: Array) -> None:
        if len(nodes):
            SPREAD_SIZES(*self.edges, nodes, hints, self.logs)

    def hint_unknown(self, nodes: Array, hints: Array) -> None:
        unknown = np.isnan(self.logs[nodes]) & np.isfinite(hints)
        self.hint(nodes[unknown], hints[unknown])


def natural_sizes(
    program: Program, matrix: NodeMatrix, offset: Array, cost: Array, hinges: Hinges
) -> tuple[Array, float, bool]:
    """The units, the price, and whether any constant of the model fixed their scale."""
    sizes, nodes, table = Sizes(program, matrix), hinges.nodes, hinges.table
    bare = offset.copy()
    for curve in program.curves:  # an exponential's argument has no unit
        if curve.is_exponential:
            bare[curve.inputs] = 1.0
    bare[nodes] = 0.0
    hinted = np.concatenate([nodes, shifted := bare.nonzero()[0]])
    hints = np.log(np.abs(np.concatenate([table[CENTRE] - offset[nodes], bare[shifted]])))
    # A loose bound says little, so it counts only once the firmer constants have had their say.
    is_firm = np.ones(len(hints), bool)
    is_firm[: len(nodes)] = hinges.sides != 1
    is_sound = hints < np.where(is_firm, HUGE, LOOSE)
    is_sound &= hints > (hints - 3 * ~is_firm).max(where=is_sound, initial=-np.inf) - NOISE
    is_firm &= is_sound
    sizes.hint(hinted[is_firm], hints[is_firm])
    if np.count_nonzero(is_firm) < (count := np.count_nonzero(is_sound)):
        sizes.hint(hinted[is_sound], hints[is_sound])

    is_soft, is_kink = hinges.is_soft, (hinges.sides == 2) & ~hinges.is_soft
    soft, roots = nodes[is_soft], np.log(table[SOFTNESS][is_soft]) / 2
    sloped = np.concatenate([costly := cost.nonzero()[0], nodes[is_kink]])
    slopes = np.log(np.concatenate([np.abs(cost[costly]), (table[HIGH] - table[LOW])[is_kink] / 2]))
    prices = [2 * (sizes.logs[soft] - roots), sizes.logs[sloped] + slopes]
    prices += [np.log(filled(c.weight, len(c.inputs))) for c in program.curves if c.outputs is None]
    known = (listed := np.concatenate(prices))[np.isfinite(listed)]
    price = known.sum() / len(known) if len(known) else 0.0
    if np.isnan(sizes.logs.sum()):
        sizes.hint_unknown(soft, price / 2 + roots)
        sizes.hint_unknown(hinted, np.where(hints < HUGE, hints, np.nan))
        sizes.hint_unknown(sloped, price - slopes)
        sizes.hint_unknown(np.arange(program.width), np.zeros(program.width))
        sizes.logs[np.isnan(sizes.logs)] = 0.0
    return np.exp(sizes.logs), float(np.exp(price)), bool(count)


def sampled_entries(matrix: NodeMatrix) -> tuple[Array, Array, Array]:
    """The rows, variables and sizes of the sparse entries and of some dense ones."""
    found = [own[matrix.fixed] for own in (matrix.first, matrix.second, matrix.entries)]
    if matrix.block.size:
        shape, count = matrix.block.shape, np.arange(SAMPLES * max(matrix.block.shape))
        longer, shorter = count // SAMPLES, count % min(shape)
        down, across = (longer, shorter) if shape[0] >= shape[1] else (shorter, longer)
        if not (values := matrix.block[down, across]).all():  # then each line's largest, too
            sizes = np.abs(matrix.block)
            down = np.concatenate([down, np.arange(shape[0]), sizes.argmax(axis=0)])
            across = np.concatenate([across, sizes.argmax(axis=1), np.arange(shape[1])])
            kept = sizes[down, across] > 0
            values = sizes[down := down[kept], across := across[kept]]
        ends = matrix.along[down], matrix.across[across]
        dense = [*(ends if matrix.is_tall else ends[::-1]), values]
        found = [np.concatenate(pair) for pair in zip(found, dense, strict=True)]
    return found[0], found[1], np.abs(found[2])


def ties(program: Program, size: int) -> tuple[list[Array], list[Array]]:
    """Pairs of nodes that share a unit: a cone's rows, and for want of better a curve's ends."""
    pairs = [
        (rows, rows[counts.cumsum() - counts].repeat(counts)) for rows, counts in program.cones
    ]
    for curve in program.curves:
        inputs = (curve.inputs, curve.scales) if curve.outputs is not None else ()
        pairs += [(curve.outputs, own) for own in inputs if own is not None]
    return [one % size for one, _ in pairs], [other % size for _, other in pairs]
