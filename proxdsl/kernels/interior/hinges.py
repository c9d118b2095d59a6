"""Newton steps for hinges: max over LOW <= u <= HIGH of u·(z - CENTRE) - SOFTNESS·u²/2.

With no softness that is a kink, a bound (one end infinite) or an equation (both). With some, it
is a square, a squared hinge or Huber's loss. At its optimum, z - CENTRE - SOFTNESS·u is
OVER - UNDER, where OVER·(HIGH - u) and UNDER·(u - LOW) are zero. A Newton step has
du = STIFFNESS·(dz - REST), and each hinge adds to its node's weight and pull accordingly.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import inlined
from proxdsl.kernels.interior.state import (
    CHANGE,
    FORCE,
    IS_STEADY,
    PULL,
    SAVED,
    UNIT,
    VALUE,
    WEIGHT,
    Hinges,
)
from proxdsl.kernels.primitives import clear, scale_into

# The rows of the table. RISE is HIGH - u and FALL is u - LOW, kept apart to keep their digits.
LOW, HIGH, CENTRE, SOFTNESS, OWN_UNIT = 0, 1, 2, 3, 4
DUAL, RISE, OVER, FALL, UNDER = 5, 6, 7, 8, 9
STIFFNESS, REST, D_DUAL, D_OVER, D_UNDER, SIDE = 10, 11, 12, 13, 14, 15
ROWS = 16
DIRECTION_ROWS = 4  # from REST on
FAR = 10.0  # units from a bound, beyond which it starts with less force
DOUBT, FEW_DOUBTS = 0.3, 6  # a step, as a share of what it has left, and a count of such hinges

Rates = tuple[float, float, float, float, float]


@inlined
def sides_of(t: Array, j: int) -> int:
    return int(t[LOW, j] > -np.inf) + int(t[HIGH, j] < np.inf)


def survey_hinges(h: Hinges, at: Array, counts: Array) -> tuple[int, bool]:
    """Count each node's hinges, and mark the steady nodes. Gives the number of complementary pairs,
    and whether any hinge is soft.
    """
    pairs, has_squares = 0, False
    for j in range(len(h.nodes)):
        node, sides, is_soft = h.nodes[j], sides_of(h.table, j), h.table[SOFTNESS, j] > 0
        at[IS_STEADY, node] = is_soft and sides == 0 and counts[node] == 0
        counts[node] += 1
        pairs, has_squares = pairs + sides, has_squares or is_soft
    return pairs, has_squares


def begin_hinges(h: Hinges, at: Array, price: float) -> None:
    """A point inside, near the nodes' values, at which each product is about the price or more."""
    nodes, t, value = h.nodes, h.table, at[VALUE]
    for row in range(STIFFNESS, ROWS):
        clear(t[row])
    for j in range(len(nodes)):
        t[OWN_UNIT, j] = at[UNIT, nodes[j]]
        away, low, high = value[nodes[j]] - t[CENTRE, j], t[LOW, j], t[HIGH, j]
        unit, softness = t[OWN_UNIT, j], t[SOFTNESS, j]
        u, margin = 0.0, unit
        if low > -np.inf and high < np.inf:
            u, margin = (low + high) / 2, 2 * price / (high - low)
        elif low > -np.inf:
            u = low + (max(away, 0.0) + margin) * price / (unit * max(unit, -away / FAR))
        elif high < np.inf:
            u = high - (max(-away, 0.0) + margin) * price / (unit * max(unit, away / FAR))
        elif softness > 0:
            u = away / softness
        away -= softness * u
        t[DUAL, j], t[RISE, j], t[FALL, j], t[OVER, j], t[UNDER, j] = u, 1.0, 1.0, 0.0, 0.0
        if high < np.inf:
            t[RISE, j], t[OVER, j] = high - u, max(away, 0.0) + margin
        if low > -np.inf:
            t[FALL, j], t[UNDER, j] = u - low, max(-away, 0.0) + margin


def weigh_hinges(h: Hinges, at: Array, give: float) -> tuple[float, float, float]:
    """Gives the gap, the hinges' value at u, and the worst miss in a unit. Equations `give`."""
    nodes, t, value, weight = h.nodes, h.table, at[VALUE], at[WEIGHT]
    gap = total = worst = 0.0
    for j in range(len(nodes)):
        over, under, u, softness = t[OVER, j], t[UNDER, j], t[DUAL, j], t[SOFTNESS, j]
        away, yielding = value[nodes[j]] - t[CENTRE, j], over / t[RISE, j] + under / t[FALL, j]
        if yielding + softness == 0:
            yielding = give * t[OWN_UNIT, j] ** 2
        t[STIFFNESS, j] = 1 / (softness + yielding)
        weight[nodes[j]] += t[STIFFNESS, j]
        gap += over * t[RISE, j] + under * t[FALL, j]
        total += u * (away - softness * u / 2)
        worst = max(
            worst, abs(away - softness * u - over + under) / (t[OWN_UNIT, j] + over + under)
        )
    return gap, total, worst


def aim_hinges(h: Hinges, at: Array, level: float, bend: float) -> None:
    """Aim each product at `level`, less `bend` times what the last direction adds to it."""
    nodes, t, value, pull = h.nodes, h.table, at[VALUE], at[PULL]
    for j in range(len(nodes)):
        du, over, under = bend * t[D_DUAL, j], 0.0, 0.0
        if t[HIGH, j] < np.inf:
            over = (level + du * t[D_OVER, j]) / t[RISE, j]
        if t[LOW, j] > -np.inf:
            under = (level - du * t[D_UNDER, j]) / t[FALL, j]
        away = value[nodes[j]] - t[CENTRE, j] - t[SOFTNESS, j] * t[DUAL, j]
        t[D_OVER, j], t[D_UNDER, j] = over - t[OVER, j], under - t[UNDER, j]
        t[REST, j] = over - under - away
        pull[nodes[j]] += t[STIFFNESS, j] * t[REST, j]


def correct_hinges(h: Hinges, at: Array, level: float, length: float, dual_length: float) -> None:
    """Aim again, so that after steps of these lengths no product is far from `level`."""
    nodes, t, pull = h.nodes, h.table, at[PULL]
    scale_into(1.0, at[CHANGE], at[SAVED])
    for row in range(len(h.saved)):
        scale_into(1.0, t[REST + row], h.saved[row])
    for j in range(len(nodes)):
        du = t[D_DUAL, j]
        if t[HIGH, j] < np.inf:
            product = (t[OVER, j] + length * t[D_OVER, j]) * (t[RISE, j] - dual_length * du)
            more = evening(product, level) / t[RISE, j]
            t[D_OVER, j] += more - t[OVER, j] * du / t[RISE, j]
            t[REST, j] += more
        if t[LOW, j] > -np.inf:
            product = (t[UNDER, j] + length * t[D_UNDER, j]) * (t[FALL, j] + dual_length * du)
            more = evening(product, level) / t[FALL, j]
            t[D_UNDER, j] += more + t[UNDER, j] * du / t[FALL, j]
            t[REST, j] -= more
        pull[nodes[j]] += t[STIFFNESS, j] * t[REST, j]


def uncorrect_hinges(h: Hinges, at: Array) -> None:
    """Go back to the direction before the last correction."""
    scale_into(1.0, at[SAVED], at[CHANGE])
    for row in range(len(h.saved)):
        scale_into(1.0, h.saved[row], h.table[REST + row])


def evening(product: float, level: float) -> float:
    return max(min(max(product, level / 10), 10 * level) - product, -10 * level)


def follow_hinges(h: Hinges, at: Array) -> Rates:
    """Complete the direction. Gives 1 over the longest primal and dual steps, and then the gap's
    rate in each and in both.
    """
    nodes, t, change = h.nodes, h.table, at[CHANGE]
    primal = dual = by_primal = by_dual = by_both = 0.0
    for j in range(len(nodes)):
        du = t[D_DUAL, j] = t[STIFFNESS, j] * (change[nodes[j]] - t[REST, j])
        if t[HIGH, j] < np.inf:
            closing = du / t[RISE, j]
            d_over = t[D_OVER, j] = t[D_OVER, j] + t[OVER, j] * closing
            primal, dual = max(primal, -d_over / t[OVER, j]), max(dual, closing)
            by_primal, by_dual = by_primal + d_over * t[RISE, j], by_dual - du * t[OVER, j]
            by_both -= du * d_over
        if t[LOW, j] > -np.inf:
            closing = -du / t[FALL, j]
            d_under = t[D_UNDER, j] = t[D_UNDER, j] + t[UNDER, j] * closing
            primal, dual = max(primal, -d_under / t[UNDER, j]), max(dual, closing)
            by_primal, by_dual = by_primal + d_under * t[FALL, j], by_dual + du * t[UNDER, j]
            by_both += du * d_under
    return primal, dual, by_primal, by_dual, by_both


def advance_hinges(h: Hinges, at: Array, length: float, dual_length: float) -> None:
    """Take the step, and add each u to its node's force."""
    nodes, t, force = h.nodes, h.table, at[FORCE]
    for j in range(len(nodes)):
        du = dual_length * t[D_DUAL, j]
        t[DUAL, j] += du
        if t[HIGH, j] < np.inf:
            t[RISE, j] -= du
            t[OVER, j] += length * t[D_OVER, j]
        if t[LOW, j] > -np.inf:
            t[FALL, j] += du
            t[UNDER, j] += length * t[D_UNDER, j]
        force[nodes[j]] += t[DUAL, j]
    for j in h.guarded:  # their slacks keep more digits than they do
        at[VALUE, nodes[j]] = t[OVER, j]


@inlined
def heading_of(t: Array, j: int) -> tuple[float, bool]:
    """The side that the last step was bound for, by which of each pair shrank more, and whether
    both of a pair shrank so much that this is in doubt.
    """
    du, over, rise, under, fall = t[D_DUAL, j], 0.0, 0.0, 0.0, 0.0
    if t[HIGH, j] < np.inf:
        over, rise = -t[D_OVER, j] / t[OVER, j], du / t[RISE, j]
    if t[LOW, j] > -np.inf:
        under, fall = -t[D_UNDER, j] / t[UNDER, j], -du / t[FALL, j]
    rises, falls = rise - over, fall - under
    side = 0.0 if max(rises, falls) <= 0 else 1.0 if rises > falls else -1.0
    return side, max(min(over, rise), min(under, fall)) > DOUBT


def is_vertex_in_doubt(h: Hinges, width: int) -> bool:
    """A linear program forgives no wrong side. Where as many hinges would be held as there are
    variables, a few doubtful ones are likely to be right.
    """
    held = doubtful = 0
    for j in range(len(h.nodes)):
        side, is_doubtful = heading_of(h.table, j)
        held, doubtful = held + (side == 0), doubtful + is_doubtful
    return doubtful > (FEW_DOUBTS if held == width else 0)


def pin_hinges(h: Hinges, at: Array, price: float, give: float, guess: bool) -> int:
    """Hold u at an end (SIDE is ±1) or z at its kink (0). Gives how many hinges changed sides.

    A `guess` goes by the last step from the inside. Otherwise the last change is taken, and a
    hinge changes sides only if it has crossed over.
    """
    nodes, t, value, change, forces = h.nodes, h.table, at[VALUE], at[CHANGE], at[FORCE]
    changed = 0
    for j in range(len(nodes)):
        low, high, unit, side = t[LOW, j], t[HIGH, j], t[OWN_UNIT, j], t[SIDE, j]
        u = t[DUAL, j]
        if guess:
            side = heading_of(t, j)[0]
        elif side == 0:
            u += t[STIFFNESS, j] * (change[nodes[j]] - t[REST, j])
        force = max(abs(u), price / unit) if high - low == np.inf else high - low
        away = value[nodes[j]] - t[CENTRE, j] - t[SOFTNESS, j] * u
        if side == 0 and not low - 1e-13 * force <= u <= high + 1e-13 * force:
            side = 1.0 if u > high else -1.0
        elif not guess and side * away < -1e-13 * unit:
            side = 0.0
        changed += side != t[SIDE, j]
        if guess or side != t[SIDE, j]:
            held = 1 / (t[SOFTNESS, j] if t[SOFTNESS, j] > 0 else give * price / force**2)
            t[STIFFNESS, j] = held if side == 0 else give * price / unit**2
        t[SIDE, j], t[DUAL, j] = side, u if side == 0 else high if side > 0 else low
        forces[nodes[j]] += t[DUAL, j]
    return changed


def hold_hinges(h: Hinges, at: Array) -> None:
    """The weights and pulls of a step that keeps each hinge on its side."""
    nodes, t, value, weight, pull = h.nodes, h.table, at[VALUE], at[WEIGHT], at[PULL]
    for j in range(len(nodes)):
        away = value[nodes[j]] - t[CENTRE, j] - t[SOFTNESS, j] * t[DUAL, j]
        t[REST, j] = -away if t[SIDE, j] == 0 else 0.0
        weight[nodes[j]] += t[STIFFNESS, j]
        pull[nodes[j]] += t[STIFFNESS, j] * t[REST, j]


def mark_kinks(h: Hinges, at: Array, reach: float, exact: Array) -> None:
    """Give its very value to each node within `reach` units of a kink, or if that is NaN, to each
    that a pinned hinge holds.
    """
    t = h.table
    for j, node in enumerate(h.nodes):
        is_near = abs(at[VALUE, node] - t[CENTRE, j]) < reach * at[UNIT, node]
        if (t[SIDE, j] == 0 if np.isnan(reach) else is_near) and not t[SOFTNESS, j] > 0:
            exact[node] = t[CENTRE, j]
    for j in h.guarded:
        exact[h.nodes[j]] = np.nan
