"""The small problem: a quadratic in d = w - anchor, plus a penalty that separates into blocks.

The Hessian H is held as a Gram matrix or as columns: dense, dense in float32, or sparse. A
`state` vector stands for H d in whichever form that is, so every loop is written once for all.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from proxdsl.arrays import Array
from proxdsl.compiler import inlined
from proxdsl.kernels.primitives import (
    axpy,
    clear,
    combine,
    inner,
    products,
    sparse_axpy,
    sparse_inner,
)

GRAM, DENSE, COARSE, SPARSE = range(4)
# The rows of `Small.table`. Each coordinate has a kink at zero, bounds and a ridge.
LEFT, RIGHT, RIDGE, LOWER, UPPER, GRADIENT, ANCHOR = range(7)


class Small(NamedTuple):
    form: int
    matrix: Array  # the Gram matrix; or the columns as its rows, each followed by its mean
    coarse: Array  # such rows in float32
    values: Array  # sparse columns, as in CSC
    rows: Array
    starts: Array
    means: Array  # with columns C, H is CᵀC less the outer product of these
    length: int  # of a state: H d, or C d followed by means·d
    table: Array  # GRADIENT is the quadratic's at ANCHOR, with the ridge's
    edges: Array  # block b is edges[b] to edges[b + 1]
    weights: Array  # on the length of each block


class Workspace(NamedTuple):
    hessians: Array  # row j holds its row of its own block's Hessian, once that is needed
    curvatures: Array  # each block's largest, or 0 until then
    positions: Array  # 0, 1, 2, ...
    moved: Array  # room for a list of entries
    zeros: Array  # a state
    vectors: Array  # a few spare rows as long as w
    kinked: bool  # whether any coordinate has a kink or a bound


@inlined
def image(q: Small, j: int, state: Array) -> float:
    """Entry j of H d."""
    if q.form == GRAM:
        return state[j]
    if q.form == DENSE:
        total = inner(q.matrix[j, : q.length - 1], state)
    elif q.form == COARSE:
        total = inner(q.coarse[j, : q.length - 1], state)
    else:
        first, last = q.starts[j], q.starts[j + 1]
        total = sparse_inner(q.values[first:last], q.rows[first:last], state)
    return total - q.means[j] * state[q.length - 1]


@inlined
def push(q: Small, j: int, change: float, state: Array) -> None:
    """Add `change` to entry j of d."""
    if q.form == SPARSE:
        first, last = q.starts[j], q.starts[j + 1]
        sparse_axpy(change, q.values[first:last], q.rows[first:last], state)
        state[q.length - 1] += change * q.means[j]
    elif q.form == COARSE:
        axpy(change, q.coarse[j, : q.length], state)
    else:
        axpy(change, q.matrix[j, : q.length], state)


def images(q: Small, members: Array, state: Array, out: Array) -> None:
    """`image` for several entries."""
    if q.form == DENSE:
        products(q.matrix, members, q.length - 1, state, out)
    elif q.form == COARSE:
        products(q.coarse, members, q.length - 1, state, out)
    for a in range(len(members)):
        if q.form == GRAM or q.form == SPARSE:
            out[a] = image(q, members[a], state)
        else:
            out[a] -= q.means[members[a]] * state[q.length - 1]


def pushes(q: Small, members: Array, changes: Array, state: Array) -> None:
    """`push` for several entries."""
    if q.form == SPARSE:
        for a in range(len(members)):
            push(q, members[a], changes[a], state)
    elif q.form == COARSE:
        combine(changes, q.coarse, members, 0, state)
    else:
        combine(changes, q.matrix, members, 0, state)


@inlined
def cost(q: Small, j: int) -> int:
    """About how many multiplications a `push` takes."""
    return 20 + (4 * (q.starts[j + 1] - q.starts[j]) if q.form == SPARSE else q.length)


@inlined
def own_slope(q: Small, j: int, w_j: float) -> float:
    """Entry j of the quadratic's gradient, but for H d."""
    return q.table[GRADIENT, j] + q.table[RIDGE, j] * (w_j - q.table[ANCHOR, j])


@inlined
def length_of(w: Array, first: int, last: int) -> float:
    total = 0.0
    for j in range(first, last):
        total += w[j] * w[j]
    return math.sqrt(total)


def fill_hessian(q: Small, members: Array, out: Array, zeros: Array) -> None:
    """The upper triangle of H and the ridge on `members`. The state `zeros` is left so."""
    is_state = q.form <= DENSE  # row i of the matrix is the state of a unit step in i
    for a in range(len(members)):
        i = members[a]
        if not is_state:
            push(q, i, 1.0, zeros)
        images(q, members[a:], q.matrix[i] if is_state else zeros, out[a, a:])
        if not is_state:
            push(q, i, -1.0, zeros)
        # Centring a constant column leaves only rounding error, of either sign.
        out[a, a] = max(out[a, a], 1e-14 * q.means[i] ** 2) + q.table[RIDGE, i]


def try_point(q: Small, space: Workspace, trial: Array, w: Array, state: Array) -> bool:
    """Move w to the feasible `trial` if that lowers the objective."""
    count, change, moves, drift = 0, 0.0, space.vectors[0], space.zeros
    for b in range(len(q.weights)):
        first, last, squares = q.edges[b], q.edges[b + 1], 0.0
        for j in range(first, last):
            new, old = trial[j], w[j]
            if new != old:
                space.moved[count], moves[count] = j, new - old
                count, squares = count + 1, squares + (new - old) * (new + old)
                change += (new - old) * own_slope(q, j, (new + old) / 2)
                change += q.table[RIGHT, j] * (max(new, 0.0) - max(old, 0.0))
                change += q.table[LEFT, j] * (min(new, 0.0) - min(old, 0.0))
        if q.weights[b] > 0 and squares != 0:
            lengths = length_of(trial, first, last) + length_of(w, first, last)
            change += q.weights[b] * squares / lengths
    pushes(q, space.moved[:count], moves, drift)
    # The slope halfway gives a quadratic's change exactly.
    if q.form == GRAM:
        for a in range(count):
            change += moves[a] * (state[space.moved[a]] + drift[space.moved[a]] / 2)
    else:
        last = q.length - 1
        change += inner(drift[:last], state) + inner(drift[:last], drift) / 2
        change -= drift[last] * (state[last] + drift[last] / 2)
    better = -math.inf < change < 0
    if better:
        axpy(1.0, drift, state)
        for j in range(len(w)):
            w[j] = trial[j]
    clear(drift)
    return better
