"""Newton steps for second-order cones, with Nesterov and Todd's scaling W.

A cone's rows z have -z = s in {s: s[0] >= ‖s[1:]‖}, and their dual y is in the same cone. A step
fixes dz - W²·dy. W² is a diagonal plus one outer product less another, and each product has
a node of its own in the Newton system, joined to the rows by `spokes`.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.hinges import Rates
from proxdsl.kernels.interior.indices import span
from proxdsl.kernels.interior.nodes import multiply
from proxdsl.kernels.interior.state import (
    CHANGE,
    FORCE,
    GIVEN,
    IMAGE,
    PULL,
    STEP,
    UNIT,
    VALUE,
    WEIGHT,
    Cones,
    Matrix,
)
from proxdsl.kernels.primitives import clear, scale_into

# The rows of the table of entries. SCALING is W's own vector, and MEETING is W·y.
SLACK, DUAL, D_SLACK, D_DUAL, SCALING, MEETING, SPARE, OTHER = 0, 1, 2, 3, 4, 5, 6, 7
ROWS = 8
# The rows of the table of cones. SIDE is -1 at the apex, 1 inside, and 0 on the edge.
OWN_UNIT, STRETCH, SLACK_LIFT, DUAL_LIFT, SIDE = 0, 1, 2, 3, 4
CONE_ROWS = 5
CAUTION = 1.03  # an iterate that comes nearer to a cone's edge is slow to get away


def tail_product(x: Array, y: Array, head: int, end: int) -> float:
    total = 0.0
    for i in span(head + 1, end):
        total += x[i] * y[i]
    return total


def measure(x: Array, head: int, end: int, lift: float) -> float:
    """The root of x's determinant, once its head is lifted."""
    length = np.sqrt(tail_product(x, x, head, end))
    top = x[head] + lift
    return np.sqrt(max(top - length, 1e-17 * top) * (top + length))


def scaled(w: Array, x: Array, head: int, end: int, stretch: float, way: float, out: Array) -> None:
    """W·x if `way` is 1, and W⁻¹·x if it is -1."""
    along, factor = way * tail_product(w, x, head, end), stretch if way > 0 else 1 / stretch
    share = way * (x[head] + along / (1 + w[head]))
    out[head] = factor * (w[head] * x[head] + along)
    for i in span(head + 1, end):
        out[i] = factor * (x[i] + share * w[i])


def begin_cones(cones: Cones, at: Array, price: float) -> None:
    nodes, heads, t, c, value = cones.nodes, cones.heads, cones.table, cones.each, at[VALUE]
    for row in range(ROWS):
        clear(t[row])
    for row in range(CONE_ROWS):
        clear(c[row])
    for k in range(len(heads) - 1):
        c[OWN_UNIT, k] = at[UNIT, nodes[heads[k]]]
        head, end, rate = heads[k], heads[k + 1], price / c[OWN_UNIT, k] ** 2
        for i in span(head, end):
            t[SLACK, i], t[DUAL, i] = -value[nodes[i]], 0.0
        length = np.sqrt(tail_product(t[SLACK], t[SLACK], head, end))
        margin = c[OWN_UNIT, k] + length / 2
        t[DUAL, head] = rate * (max(value[nodes[head]], 0.0) + c[OWN_UNIT, k])
        t[SLACK, head] = max(t[SLACK, head], length) + margin


def weigh_cones(cones: Cones, at: Array) -> tuple[float, float, float]:
    """Gives the gap, y·z, and the worst miss in a unit."""
    nodes, heads, t, c, spokes = cones.nodes, cones.heads, cones.table, cones.each, cones.spokes
    value, weight = at[VALUE], at[WEIGHT]
    for node in cones.spare:
        weight[node] = 1.0
    s, y, w = t[SLACK], t[DUAL], t[SCALING]
    gap = total = worst = 0.0
    for k in range(len(heads) - 1):
        head, end = heads[k], heads[k + 1]
        s_size, y_size = (
            measure(s, head, end, c[SLACK_LIFT, k]),
            measure(y, head, end, c[DUAL_LIFT, k]),
        )
        s_top, y_top = s[head] + c[SLACK_LIFT, k], y[head] + c[DUAL_LIFT, k]
        own = s_top * y_top + tail_product(s, y, head, end)
        norm = np.sqrt(2 + 2 * max(own / (s_size * y_size), 1.0))
        for i in span(head, end):
            w[i] = (s[i] / s_size - y[i] / y_size) / norm
            total += y[i] * value[nodes[i]]
            worst = max(worst, abs(value[nodes[i]] + s[i]) / (c[OWN_UNIT, k] + s_top))
        squares = tail_product(w, w, head, end)
        w[head], stretch, gap = np.sqrt(1 + squares), np.sqrt(s_size / y_size), gap + own
        c[STRETCH, k], spread = stretch, 1 + 2 * squares
        scaled(w, y, head, end, stretch, 1.0, t[MEETING])
        corner = 0.5 / spread
        top = np.sqrt(spread - corner)
        plus, minus = 2 * w[head] / top, np.sqrt(2 + 2 * corner) / top
        for i in span(head, end):
            weight[nodes[i]] += 1 / (stretch**2 * (corner if i == head else 1.0))
            spokes[i] = stretch * (top if i == head else plus * w[i])
            spokes[len(nodes) + i] = 0.0 if i == head else stretch * minus * w[i]
    return gap, total, worst


def aim_cones(cones: Cones, at: Array, level: float, bend: float) -> None:
    nodes, heads, t, c = cones.nodes, cones.heads, cones.table, cones.each
    w, meeting, wanted, other = t[SCALING], t[MEETING], t[SPARE], t[OTHER]
    for k in range(len(heads) - 1):
        head, end, stretch = heads[k], heads[k + 1], c[STRETCH, k]
        scaled(w, t[D_SLACK], head, end, stretch, -1.0, wanted)
        scaled(w, t[D_DUAL], head, end, stretch, 1.0, other)
        top = level - bend * (wanted[head] * other[head] + tail_product(wanted, other, head, end))
        for i in span(head + 1, end):
            wanted[i] = -bend * (wanted[head] * other[i] + other[head] * wanted[i])
        # Divide by the meeting point, in the cone's own algebra.
        top = meeting[head] * top - tail_product(meeting, wanted, head, end)
        wanted[head] = top / measure(meeting, head, end, 0.0) ** 2
        for i in span(head + 1, end):
            wanted[i] = (wanted[i] - wanted[head] * meeting[i]) / meeting[head]
        scaled(w, wanted, head, end, stretch, 1.0, other)
        for i in span(head, end):
            at[PULL, nodes[i]] -= at[WEIGHT, nodes[i]] * (at[VALUE, nodes[i]] + other[i])


def cone_changes(cones: Cones, at: Array, width: int, matrix: Matrix) -> None:
    """Their rows' changes come from x's, since their diagonal is only a part of their weight."""
    clear(at[GIVEN, width:])
    scale_into(1.0, at[STEP, :width], at[GIVEN])
    for node in cones.spare:
        at[GIVEN, node] = at[CHANGE, node] = 0.0
    multiply(matrix, at[GIVEN], at[IMAGE])
    for node in cones.nodes:
        at[CHANGE, node] = at[IMAGE, node]


def closing_speed(x: Array, dx: Array, head: int, end: int) -> float:
    """1 over the step at which x leaves the cone."""
    size = measure(x, head, end, 0.0)
    top = (x[head] * dx[head] - tail_product(x, dx, head, end)) / size
    share, squares = (top + dx[head]) / (x[head] + size), 0.0
    for i in span(head + 1, end):
        squares += (dx[i] - share * x[i]) ** 2
    return (np.sqrt(squares) - top) / size


def follow_cones(cones: Cones, at: Array, rates: Rates) -> Rates:
    """Complete the direction, and add to the hinges' `rates`."""
    nodes, heads, t = cones.nodes, cones.heads, cones.table
    value, change, step = at[VALUE], at[CHANGE], at[STEP]
    primal, dual, by_primal, by_dual, by_both = rates
    for k in range(len(heads) - 1):
        head, end = heads[k], heads[k + 1]
        for i in span(head, end):
            ds, dy = -(value[nodes[i]] + t[SLACK, i]) - change[nodes[i]], step[nodes[i]]
            t[D_SLACK, i], t[D_DUAL, i] = ds, dy
            by_primal, by_dual = by_primal + ds * t[DUAL, i], by_dual + dy * t[SLACK, i]
            by_both += ds * dy
        primal = max(primal, CAUTION * closing_speed(t[SLACK], t[D_SLACK], head, end))
        dual = max(dual, CAUTION * closing_speed(t[DUAL], t[D_DUAL], head, end))
    return primal, dual, by_primal, by_dual, by_both


def advance_cones(cones: Cones, at: Array, length: float, dual_length: float) -> None:
    t = cones.table
    for i in range(len(cones.nodes)):
        t[SLACK, i] += length * t[D_SLACK, i]
        t[DUAL, i] += dual_length * t[D_DUAL, i]
        at[FORCE, cones.nodes[i]] += t[DUAL, i]


def growths(x: Array, dx: Array, head: int, end: int) -> tuple[float, float]:
    """The relative rates of x's larger and smaller eigenvalue, x[0] ± ‖x[1:]‖."""
    length = np.sqrt(tail_product(x, x, head, end))
    widening = tail_product(x, dx, head, end) / length if length else 0.0
    smaller = max(x[head] - length, 1e-17 * x[head])
    return (dx[head] + widening) / (x[head] + length), (dx[head] - widening) / smaller


def heading_of(t: Array, head: int, end: int) -> tuple[bool, bool]:
    """Whether the last step was bound to leave some of s, and some of y.

    Each one's larger eigenvalue is complementary to the other's smaller one.
    """
    s_larger, s_smaller = growths(t[SLACK], t[D_SLACK], head, end)
    y_larger, y_smaller = growths(t[DUAL], t[D_DUAL], head, end)
    has_slack = s_larger > y_smaller
    return has_slack, not has_slack or y_larger > s_smaller


def pin_cones(cones: Cones, at: Array, price: float, give: float, guess: bool) -> int:
    """Split s - rate·y into parts in opposite cones, which are complementary.

    The lifts take them just inside, for W. A `guess` first drops whichever of them is vanishing.
    """
    nodes, heads, t, c, value = cones.nodes, cones.heads, cones.table, cones.each, at[VALUE]
    changed, both = 0, t[SPARE]
    for k in range(len(heads) - 1):
        head, end, unit = heads[k], heads[k + 1], c[OWN_UNIT, k]
        rate = c[STRETCH, k] ** 2 if guess or c[SIDE, k] == 0 else unit**2 / price
        has_slack, has_dual = heading_of(t, head, end) if guess else (True, True)
        for i in span(head, end):
            slack = t[SLACK, i] if guess else -value[nodes[i]]
            both[i] = has_slack * slack - has_dual * rate * t[DUAL, i]
        length = np.sqrt(tail_product(both, both, head, end))
        side = 1.0 if both[head] >= length else -1.0 if both[head] <= -length else 0.0
        changed += side != c[SIDE, k]
        top = (both[head] + length) / 2
        for i in span(head, end):
            kept = both[i] if side > 0 else 0.0
            if side == 0:
                kept = top if i == head else top * both[i] / length
            t[SLACK, i], t[DUAL, i] = kept, (kept - both[i]) / rate
            at[FORCE, nodes[i]] += t[DUAL, i]
        s_top, y_top = t[SLACK, head], t[DUAL, head]
        c[SIDE, k] = side
        c[SLACK_LIFT, k] = s_top * give if side == 0 else unit * (give if side < 0 else 0.1)
        c[DUAL_LIFT, k] = y_top * give if side == 0 else price / unit * (give if side > 0 else 0.1)
    return changed


def hold_cones(cones: Cones, at: Array) -> None:
    """The weights and pulls of a step that keeps each cone on its side."""
    weigh_cones(cones, at)
    for i, node in enumerate(cones.nodes):
        at[PULL, node] -= at[WEIGHT, node] * (at[VALUE, node] + cones.table[SLACK, i])


def push_cones(cones: Cones, at: Array) -> None:
    """The duals' part of such a step."""
    for i, node in enumerate(cones.nodes):
        cones.table[DUAL, i] += at[STEP, node]


def mark_apexes(cones: Cones, reach: float, exact: Array) -> None:
    """As `mark_kinks`."""
    for k in range(len(cones.heads) - 1):
        is_near = cones.table[SLACK, cones.heads[k]] < reach * cones.each[OWN_UNIT, k]
        if cones.each[SIDE, k] < 0 if np.isnan(reach) else is_near:
            for i in span(cones.heads[k], cones.heads[k + 1]):
                exact[cones.nodes[i]] = 0.0
