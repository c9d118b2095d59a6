"""The small problem: a quadratic in d = w - anchor, plus a penalty that separates into blocks.

The Hessian H is held as a Gram matrix, as dense columns or as sparse columns. A `state` vector
stands for H d in whichever form that is, so that every loop is written once for all three.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from proxdsl.arrays import Array
from proxdsl.kernels.primitives import axpy, clear, inner, sparse_axpy, sparse_inner

GRAM, DENSE, SPARSE = 0, 1, 2
# The rows of `Small.table`. Each coordinate has a kink at zero, bounds and a ridge.
LEFT, RIGHT, LOWER, UPPER, RIDGE, GRADIENT, ANCHOR = range(7)


class Small(NamedTuple):
    form: int
    matrix: Array  # the Gram matrix, or the columns as its rows
    values: Array  # sparse columns, as in CSC
    rows: Array
    starts: Array
    means: Array  # with columns C, H is CᵀC less the outer product of these
    length: int  # of a state
    table: Array  # GRADIENT is the quadratic's at ANCHOR, with the ridge's
    edges: Array  # block b is edges[b] to edges[b + 1]
    weights: Array  # on the length of each block


def image(q: Small, j: int, state: Array) -> float:
    """Entry j of H d."""
    if q.form == GRAM:
        return state[j]
    if q.form == DENSE:
        total = inner(q.matrix[j], state)
    else:
        first, last = q.starts[j], q.starts[j + 1]
        total = sparse_inner(q.values[first:last], q.rows[first:last], state)
    return total - q.means[j] * state[q.length - 1]


def push(q: Small, j: int, change: float, state: Array) -> None:
    """Add `change` to entry j of d."""
    if q.form == SPARSE:
        first, last = q.starts[j], q.starts[j + 1]
        sparse_axpy(change, q.values[first:last], q.rows[first:last], state)
    else:
        axpy(change, q.matrix[j], state)
    if q.form != GRAM:
        state[q.length - 1] += change * q.means[j]


def cost(q: Small, j: int) -> int:
    """About how many multiplications a `push` takes."""
    return 20 + (4 * (q.starts[j + 1] - q.starts[j]) if q.form == SPARSE else q.length)


def slope(q: Small, j: int, w_j: float, state: Array) -> float:
    """Entry j of the quadratic's gradient."""
    ridge = q.table[RIDGE, j] * (w_j - q.table[ANCHOR, j])
    return q.table[GRADIENT, j] + ridge + image(q, j, state)


def fill_hessian(q: Small, members: Array, out: Array, zeros: Array) -> None:
    """The upper triangle of H and the ridge on `members`. The state `zeros` is left so."""
    for a in range(len(members)):
        i = members[a]
        column = q.matrix[i] if q.form == GRAM else zeros
        if q.form != GRAM:
            push(q, i, 1.0, zeros)
        for b in range(a, len(members)):
            out[a, b] = image(q, members[b], column)
        if q.form != GRAM:
            push(q, i, -1.0, zeros)
        # Centring a constant column leaves only rounding error, of either sign.
        out[a, a] = max(out[a, a], 1e-14 * q.means[i] ** 2) + q.table[RIDGE, i]


def length_of(w: Array, first: int, last: int) -> float:
    return math.sqrt(inner(w[first:last], w[first:last]))


def try_point(q: Small, trial: Array, w: Array, state: Array, zeros: Array) -> bool:
    """Move w to the feasible `trial` if that lowers the objective."""
    for j in range(len(w)):
        if trial[j] != w[j]:
            push(q, j, trial[j] - w[j], zeros)
    axpy(0.5, zeros, state)  # the slope halfway gives a quadratic's change exactly
    change = 0.0
    for b in range(len(q.weights)):
        first, last = q.edges[b], q.edges[b + 1]
        squares = 0.0
        for j in range(first, last):
            new, old = trial[j], w[j]
            if new != old:
                change += (new - old) * slope(q, j, (new + old) / 2, state)
                change += q.table[RIGHT, j] * (max(new, 0.0) - max(old, 0.0))
                change += q.table[LEFT, j] * (min(new, 0.0) - min(old, 0.0))
                squares += (new - old) * (new + old)
        if q.weights[b] > 0 and squares != 0:
            lengths = length_of(trial, first, last) + length_of(w, first, last)
            change += q.weights[b] * squares / lengths
    better = change < 0
    if math.isfinite(change):
        axpy(0.5 if better else -0.5, zeros, state)
    clear(zeros)
    if better:
        for j in range(len(w)):
            w[j] = trial[j]
    return better
