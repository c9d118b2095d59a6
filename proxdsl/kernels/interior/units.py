"""A natural size for each node, and a natural price: the objective that goes with those sizes.

Newton steps don't depend on units. The first point, the regularisation and the tests for
progress do, and take them from here. Sizes and hints are logarithms, and NaN if there is none.
"""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import allocating
from proxdsl.kernels.interior.hinges import CENTRE, HIGH, LOW, SOFTNESS, sides_of
from proxdsl.kernels.interior.spreading import Edges, edges_of, spread_sizes
from proxdsl.kernels.interior.state import COST, OFFSET, Hinges, Matrix

# A constant this far below another is likely a zero with rounding error, unless the other is so
# large that it likely stands for infinity, as a bound does sooner.
NOISE, HUGE, LOOSE = 27.0, 30.0, 23.0
# The rows of a table with a column for each hinge, and then one for each node.
CONSTANT, ROOT, SLOPE, HINT = range(4)


@allocating
def natural_sizes(
    h: Hinges,
    at: Array,
    m: Matrix,
    shape: tuple[int, int, bool],
    ties: Array,
    unitless: Array,
    prices: Array,
    sizes: Array,
) -> tuple[float, bool]:
    """Fill in the `sizes`. Gives the price, and whether any constant fixed their scale.

    `shape` is the number of variables, that of live entries, and whether the block is tall. `ties`
    are pairs of nodes that share a unit, and `prices` those that the curves suggest.
    """
    width, live, is_tall = shape
    edges, (nodes, clues) = edges_of(m, live, is_tall, ties, len(sizes)), clues_of(h, at, unitless)
    sizes[:] = np.nan
    is_anchored = follow_constants(h, edges, nodes, clues, sizes)
    total, count = 0.0, 0
    for k in range(2 * len(nodes) + len(prices)):
        if k < 2 * len(nodes):
            size = sizes[nodes[k // 2]]
            own = size + clues[SLOPE, k // 2] if k % 2 else 2 * (size - clues[ROOT, k // 2])
        else:
            own = np.log(prices[k - 2 * len(nodes)])
        if math.isfinite(own):
            total, count = total + own, count + 1
    price = total / max(count, 1)
    for turn in range(4):  # what the constants left open, from ever weaker clues
        for k in range(len(nodes)):
            constant = clues[CONSTANT, k] if clues[CONSTANT, k] < HUGE else np.nan
            plain = 0.0 if len(h.nodes) <= k < len(h.nodes) + width else np.nan
            own = (price / 2 + clues[ROOT, k], constant, price - clues[SLOPE, k], plain)[turn]
            clues[HINT, k] = own if np.isnan(sizes[nodes[k]]) else np.nan
        hint(edges, nodes, clues[HINT], sizes)
    for k in range(len(sizes)):
        sizes[k] = 1.0 if np.isnan(sizes[k]) else np.exp(sizes[k])
    return np.exp(price), is_anchored


@allocating
def clues_of(h: Hinges, at: Array, unitless: Array) -> tuple[Array, Array]:
    """The table of clues, and the node of each of its columns."""
    t, first, size = h.table, len(h.nodes), at.shape[1]
    nodes, clues = np.empty(first + size, np.uint64), np.full((4, first + size), np.nan)
    for k in range(size):
        nodes[first + k] = k
        if at[OFFSET, k]:
            clues[CONSTANT, first + k] = np.log(abs(at[OFFSET, k]))
        if at[COST, k]:
            clues[SLOPE, first + k] = np.log(abs(at[COST, k]))
    for node in unitless:
        clues[CONSTANT, first + np.int64(node)] = 0.0
    for j in range(first):
        nodes[j] = node = h.nodes[j]
        clues[CONSTANT, first + np.int64(node)] = np.nan
        if t[CENTRE, j] != at[OFFSET, node]:
            clues[CONSTANT, j] = np.log(abs(t[CENTRE, j] - at[OFFSET, node]))
        if t[SOFTNESS, j] > 0:
            clues[ROOT, j] = np.log(t[SOFTNESS, j]) / 2
        elif sides_of(t, j) == 2:
            clues[SLOPE, j] = np.log((t[HIGH, j] - t[LOW, j]) / 2)
    return nodes, clues


@allocating
def follow_constants(h: Hinges, edges: Edges, nodes: Array, clues: Array, sizes: Array) -> bool:
    """A loose bound says little, so it counts only once the firmer constants have had their say.

    Tells whether any constant was of use.
    """
    constants, hints, top = clues[CONSTANT], clues[HINT], -np.inf
    is_loose = np.zeros(len(nodes), np.bool_)
    for k in range(len(nodes)):
        is_loose[k] = k < len(h.nodes) and sides_of(h.table, k) == 1
        if constants[k] < (LOOSE if is_loose[k] else HUGE):
            top = max(top, constants[k] - 3 * is_loose[k])
    for heeds_loose in (False, True):
        has_more = False
        for k in range(len(nodes)):
            is_sound = top - NOISE < constants[k] < (LOOSE if is_loose[k] else HUGE)
            hints[k] = constants[k] if is_sound and (heeds_loose or not is_loose[k]) else np.nan
            has_more |= is_sound and is_loose[k] == heeds_loose
        if has_more:
            hint(edges, nodes, hints, sizes)
    return top > -np.inf


@allocating
def hint(edges: Edges, nodes: Array, hints: Array, sizes: Array) -> None:
    """Spread those of the hints that are finite. They are used up."""
    hinted, count = np.empty(len(nodes), np.uint64), 0
    for k in range(len(nodes)):
        if math.isfinite(hints[k]):
            hinted[count], hints[count], count = nodes[k], hints[k], count + 1
    spread_sizes(edges, hinted[:count], hints, sizes)
