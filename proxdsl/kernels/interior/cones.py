"""Newton steps for second-order cones, with Nesterov and Todd's scaling W.

A cone's rows z have -z = s in {s: s[0] >= ‖s[1:]‖}, and their dual y is in the same cone. A step
fixes dz - W²·dy. W² is a diagonal plus one outer product less another, and each product has
a node of its own in the Newton system, joined to the rows by `spokes`.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.hinges import note
from proxdsl.kernels.interior.indices import span

# The rows of the table of entries. SCALING is W's own vector, and MEETING is W·y.
SLACK, DUAL, D_SLACK, D_DUAL, SCALING, MEETING, SPARE, OTHER = 0, 1, 2, 3, 4, 5, 6, 7
ROWS = 8
# The rows of the table of cones. SIDE is -1 at the apex, 1 inside, and 0 on the edge.
UNIT, STRETCH, SLACK_LIFT, DUAL_LIFT, SIDE, EARLIER_STRETCH = 0, 1, 2, 3, 4, 5
CONE_ROWS = 6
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


def begin(nodes: Array, heads: Array, t: Array, c: Array, value: Array, price: float) -> None:
    for k in range(len(heads) - 1):
        head, end, rate = heads[k], heads[k + 1], price / c[UNIT, k] ** 2
        for i in span(head, end):
            t[SLACK, i], t[DUAL, i] = -value[nodes[i]], 0.0
        length = np.sqrt(tail_product(t[SLACK], t[SLACK], head, end))
        margin = c[UNIT, k] + length / 2
        t[DUAL, head] = rate * (max(value[nodes[head]], 0.0) + c[UNIT, k])
        t[SLACK, head] = max(t[SLACK, head], length) + margin


def weigh(
    nodes: Array, heads: Array, t: Array, c: Array, value: Array, weight: Array, spokes: Array
) -> tuple[float, float, float]:
    """Gives the gap, y·z, and the worst miss in a unit."""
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
            worst = max(worst, abs(value[nodes[i]] + s[i]) / (c[UNIT, k] + s_top))
        squares = tail_product(w, w, head, end)
        w[head], stretch, gap = np.sqrt(1 + squares), np.sqrt(s_size / y_size), gap + own
        c[EARLIER_STRETCH, k], c[STRETCH, k], spread = c[STRETCH, k], stretch, 1 + 2 * squares
        scaled(w, y, head, end, stretch, 1.0, t[MEETING])
        corner = 0.5 / spread
        top = np.sqrt(spread - corner)
        plus, minus = 2 * w[head] / top, np.sqrt(2 + 2 * corner) / top
        for i in span(head, end):
            weight[nodes[i]] += 1 / (stretch**2 * (corner if i == head else 1.0))
            spokes[i] = stretch * (top if i == head else plus * w[i])
            spokes[len(nodes) + i] = 0.0 if i == head else stretch * minus * w[i]
    return gap, total, worst


def aim(
    nodes: Array,
    heads: Array,
    t: Array,
    c: Array,
    value: Array,
    weight: Array,
    pull: Array,
    level: float,
    bend: float,
) -> None:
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
            pull[nodes[i]] -= weight[nodes[i]] * (value[nodes[i]] + other[i])


def closing_speed(x: Array, dx: Array, head: int, end: int) -> float:
    """1 over the step at which x leaves the cone."""
    size = measure(x, head, end, 0.0)
    top = (x[head] * dx[head] - tail_product(x, dx, head, end)) / size
    share, squares = (top + dx[head]) / (x[head] + size), 0.0
    for i in span(head + 1, end):
        squares += (dx[i] - share * x[i]) ** 2
    return (np.sqrt(squares) - top) / size


def follow(
    nodes: Array, heads: Array, t: Array, value: Array, change: Array, step: Array, facts: Array
) -> None:
    """Complete the direction, and add to the `facts` about it."""
    primal = dual = by_primal = by_dual = by_both = 0.0
    for k in range(len(heads) - 1):
        head, end = heads[k], heads[k + 1]
        for i in span(head, end):
            ds, dy = -(value[nodes[i]] + t[SLACK, i]) - change[nodes[i]], step[nodes[i]]
            t[D_SLACK, i], t[D_DUAL, i] = ds, dy
            by_primal, by_dual = by_primal + ds * t[DUAL, i], by_dual + dy * t[SLACK, i]
            by_both += ds * dy
        primal = max(primal, closing_speed(t[SLACK], t[D_SLACK], head, end))
        dual = max(dual, closing_speed(t[DUAL], t[D_DUAL], head, end))
    note(facts, primal * CAUTION, dual * CAUTION, by_primal, by_dual, by_both)


def pin(
    nodes: Array,
    heads: Array,
    t: Array,
    c: Array,
    value: Array,
    price: float,
    give: float,
    guess: bool,
) -> int:
    """Split s - rate·y into parts in opposite cones, which are complementary.

    The lifts take them just inside, for W. A `guess` takes its rate from the W one step back.
    """
    changed, both = 0, t[SPARE]
    for k in range(len(heads) - 1):
        head, end, unit = heads[k], heads[k + 1], c[UNIT, k]
        rate = c[STRETCH, k] ** 2 if c[SIDE, k] == 0 else unit**2 / price
        rate = c[EARLIER_STRETCH, k] ** 2 if guess else rate
        for i in span(head, end):
            both[i] = (t[SLACK, i] if guess else -value[nodes[i]]) - rate * t[DUAL, i]
        length = np.sqrt(tail_product(both, both, head, end))
        side = 1.0 if both[head] >= length else -1.0 if both[head] <= -length else 0.0
        changed += side != c[SIDE, k]
        top = (both[head] + length) / 2
        for i in span(head, end):
            kept = both[i] if side > 0 else 0.0
            if side == 0:
                kept = top if i == head else top * both[i] / length
            t[SLACK, i], t[DUAL, i] = kept, (kept - both[i]) / rate
        s_top, y_top = t[SLACK, head], t[DUAL, head]
        c[SIDE, k] = side
        c[SLACK_LIFT, k] = s_top * give if side == 0 else unit * (give if side < 0 else 0.1)
        c[DUAL_LIFT, k] = y_top * give if side == 0 else price / unit * (give if side > 0 else 0.1)
    return changed
