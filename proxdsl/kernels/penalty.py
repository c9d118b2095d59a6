"""The small problem's penalty, as a table with a column for each entry.

An entry has a kink at zero, bounds and a ridge, and the kink may fold as MCP's and SCAD's do.
Each block of entries has a weight on its length.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, clip
from proxdsl.atoms.kink import soft_threshold
from proxdsl.atoms.sparsity import folded_bend, folded_slope, folded_value
from proxdsl.compiler import inlined

# The ridge is RIDGE/2 · (w - CENTRE)². FOLD is the part of the kink's slopes that fades.
LEFT, RIGHT, LOWER, UPPER, RIDGE, CENTRE, LENGTH, FOLD, KNEE, RADIUS = range(10)
IGNORED = np.array([0.0, 0.0, -np.inf, np.inf, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0])


class Penalty(NamedTuple):
    table: Array
    edges: Array  # block b is edges[b] to edges[b + 1]
    lanes: int = 0  # if not 0, the loss ignores a shift of each run of so many entries


@inlined
def length_of(w: Array, first: int, last: int) -> float:
    total = 0.0
    for j in range(first, last):
        total += w[j] * w[j]
    return math.sqrt(total)


@inlined
def separable_prox(table: Array, j: int, v: float, step: float) -> float:
    """The prox of the kink, unfolded, and the bounds."""
    shrunk = soft_threshold(np, v, step * table[LEFT, j], step * table[RIGHT, j])
    return clip(np, shrunk, table[LOWER, j], table[UPPER, j])


@inlined
def smooth_slope(table: Array, j: int, w_j: float) -> float:
    """The derivative of the ridge, and of what the fold takes off the kink."""
    slope, lam = table[RIDGE, j] * (w_j - table[CENTRE, j]), table[FOLD, j]
    if lam == 0:
        return slope
    relief = lam - folded_slope(np, abs(w_j), lam, table[KNEE, j], table[RADIUS, j])
    return slope - math.copysign(relief, w_j)


@inlined
def smooth_bend(table: Array, j: int, w_j: float) -> float:
    """The derivative of `smooth_slope`."""
    return table[RIDGE, j] + folded_bend(abs(w_j), table[FOLD, j], table[KNEE, j], table[RADIUS, j])


def entry_change(table: Array, j: int, old: float, new: float) -> float:
    """The change in an entry's penalty, without the cancellation of two values."""
    change, lam = (
        table[RIDGE, j] * (new - old) * ((new + old) / 2 - table[CENTRE, j]),
        table[FOLD, j],
    )
    change += (table[RIGHT, j] - lam) * (max(new, 0.0) - max(old, 0.0))
    change += (table[LEFT, j] + lam) * (min(new, 0.0) - min(old, 0.0))
    if lam > 0:
        change += folded_value(np, abs(new), lam, table[KNEE, j], table[RADIUS, j])
        change -= folded_value(np, abs(old), lam, table[KNEE, j], table[RADIUS, j])
    return change


def assess(
    table: Array, edges: Array, w: Array, slopes: Array, scale: float, free: Array
) -> tuple[float, float, float, int]:
    """The penalty's rise from zero, and its part of the duality gap if the loss has these `slopes`.

    Divided by 1 + `share`, the slopes are within what the penalty's conjugate allows, and its
    Fenchel-Young gap is at most `share` times its whole value, plus `rest`. Gives the rise,
    `share`, `rest`, and the number of entries that the penalty ignores: those are listed in
    `free`, and left out. `scale` is about the size of the objective.
    """
    value, share, rest, count = 0.0, 0.0, 0.0, 0
    for b in range(len(edges) - 1 if len(w) else 0):
        first, last = edges[b], edges[b + 1]
        weight = table[LENGTH, first]
        length = length_of(w, first, last) if weight > 0 else 0.0
        value, squares = value + weight * length, 0.0
        for j in range(first, last):
            w_j, lower, upper, ridge = w[j], table[LOWER, j], table[UPPER, j], table[RIDGE, j]
            v = -slopes[j] - smooth_slope(table, j, w_j)
            own = weight * w_j / length if length > 0 else 0.0
            if w_j != 0:
                value += entry_change(table, j, 0.0, w_j)
            least = -math.inf if w_j <= lower else table[RIGHT if w_j > 0 else LEFT, j]
            most = math.inf if w_j >= upper else table[LEFT if w_j < 0 else RIGHT, j]
            e = soft_threshold(np, v - own, least, most)  # what no subgradient takes
            side = table[RIGHT, j] if e > 0 else -table[LEFT, j]
            reach = upper - w_j if e > 0 else w_j - lower
            if weight > 0:
                squares, rest = squares + (own + e) ** 2, rest - e * w_j
            elif table[LEFT, j] == table[RIGHT, j] == ridge and -lower == upper == math.inf:
                free[count], count = j, count + 1
            elif e != 0:
                # A bound or a ridge limits what e can gain, and may do so better than the kink.
                limit = abs(e) * min(reach, abs(e) / (2 * ridge) if ridge > 0 else math.inf)
                if side > 0 and abs(e) * scale < limit * side * len(w):
                    inwards = e * w_j < 0 and abs(e) < side
                    share, rest = max(share, 0.0 if inwards else abs(e) / side), rest - e * w_j
                else:
                    rest += limit
        if weight > 0:
            share = max(share, math.sqrt(squares) / weight - 1)
    return value, share, rest, count
