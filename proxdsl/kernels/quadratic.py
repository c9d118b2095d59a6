"""The Hessian H of the small problem, and its products with a move d.

Entry j of d belongs to column j // lanes and to the output, or lane, j % lanes. H is held as the
columns' Gram matrix or as the columns themselves. A `state` stands for H d in whichever form that
is, so every loop above this file is written once for all forms.
"""

from __future__ import annotations

from typing import NamedTuple

from proxdsl.arrays import Array
from proxdsl.compiler import inlined
from proxdsl.kernels.primitives import (
    POSITIONS,
    axpy,
    clear,
    combine,
    inner,
    products,
    sparse_axpy,
    sparse_inner,
    sparse_weighted_axpy,
    sparse_weighted_inner,
    weighted_axpy,
    weighted_inner,
)

DENSE, COARSE, SPARSE = range(3)
# How the rows of the data count. A Gram matrix has that built in.
GRAM, PLAIN, WEIGHTED, COUPLED = range(4)


class Quadratic(NamedTuple):
    """H is `gain` times a Gram matrix, or times Cᵀ W C for the columns C.

    W weighs each lane by its row of `weights`, or all by the only one. COUPLED lanes are those
    of a softmax: W is diag(h) - h pᵀ in each row of the data, and `weights` holds h, then p.
    A state has a row for each lane, and a last one for Σ p · C d. Other weights use that as room.
    """

    form: int
    storage: int  # which of the next three holds the rows of the Gram matrix, or the columns
    dense: Array
    coarse: Array  # in float32
    values: Array  # as in CSC, with `rows` and `starts`
    rows: Array
    starts: Array
    weights: Array
    gain: float
    lanes: int
    length: int  # of a column, or of a row of the Gram matrix


@inlined
def locate(q: Quadratic, j: int) -> tuple[int, int]:
    """The column and the lane of an entry."""
    return (j, 0) if q.lanes == 1 else (j // q.lanes, j % q.lanes)


@inlined
def image(q: Quadratic, j: int, state: Array) -> float:
    """Entry j of H d."""
    column, lane = locate(q, j)
    if q.form == GRAM:
        return q.gain * state[lane, column]
    if q.storage == SPARSE:
        first, last = q.starts[column], q.starts[column + 1]
        total = sparse_inner(q.values[first:last], q.rows[first:last], state[lane])
    elif q.storage == COARSE:
        total = inner(q.coarse[column, : q.length], state[lane])
    else:
        total = inner(q.dense[column, : q.length], state[lane])
    if q.form == COUPLED:
        total -= weighted_image(q, column, q.weights[lane], state[q.lanes])
    return q.gain * total


def weighted_image(q: Quadratic, column: int, weights: Array, y: Array) -> float:
    if q.storage == SPARSE:
        first, last = q.starts[column], q.starts[column + 1]
        return sparse_weighted_inner(q.values[first:last], q.rows[first:last], weights, y)
    if q.storage == COARSE:
        return weighted_inner(q.coarse[column, : q.length], weights, y)
    return weighted_inner(q.dense[column, : q.length], weights, y)


@inlined
def push(q: Quadratic, j: int, change: float, state: Array) -> None:
    """Add `change` to entry j of d."""
    column, lane = locate(q, j)
    if q.form >= WEIGHTED:
        for part in range(1 + (q.form == COUPLED)):
            weights = q.weights[min(lane + part * q.lanes, len(q.weights) - 1)]
            weighted_push(q, column, change, weights, state[q.lanes if part else lane])
    elif q.storage == SPARSE:
        first, last = q.starts[column], q.starts[column + 1]
        sparse_axpy(change, q.values[first:last], q.rows[first:last], state[lane])
    elif q.storage == COARSE:
        axpy(change, q.coarse[column, : q.length], state[lane])
    else:
        axpy(change, q.dense[column, : q.length], state[lane])


@inlined
def weighted_push(q: Quadratic, column: int, change: float, weights: Array, y: Array) -> None:
    if q.storage == SPARSE:
        first, last = q.starts[column], q.starts[column + 1]
        sparse_weighted_axpy(change, q.values[first:last], q.rows[first:last], weights, y)
    elif q.storage == COARSE:
        weighted_axpy(change, q.coarse[column, : q.length], weights, y)
    else:
        weighted_axpy(change, q.dense[column, : q.length], weights, y)


def images(q: Quadratic, members: Array, state: Array, out: Array) -> None:
    """`image` for several entries."""
    is_plain = q.form != GRAM and q.form != COUPLED and q.storage != SPARSE
    if not (is_plain and are_whole_columns(q, members)):
        for a in range(len(members)):
            out[a] = image(q, members[a], state)
        return
    if q.storage == COARSE:
        dense_images(q, q.coarse, members, state, out)
    else:
        dense_images(q, q.dense, members, state, out)
    for a in range(len(members)):
        out[a] *= q.gain


@inlined
def are_whole_columns(q: Quadratic, members: Array) -> bool:
    """Whether the entries come in runs of all the lanes, of which there aren't too many."""
    if q.lanes == 1:
        return True
    if q.lanes > len(POSITIONS) or len(members) % q.lanes:
        return False
    for a in range(0, len(members), q.lanes):
        for lane in range(q.lanes):
            if members[a + lane] != members[a] + lane or members[a] % q.lanes:
                return False
    return True


@inlined
def dense_images(q: Quadratic, columns: Array, members: Array, state: Array, out: Array) -> None:
    """Several columns share one reading of the state, or several lanes one of a column."""
    if q.lanes == 1:
        products(columns, members, 0, state[0, : q.length], out)
        return
    for a in range(0, len(members), q.lanes):
        products(
            state, POSITIONS[: q.lanes], 0, columns[members[a] // q.lanes, : q.length], out[a:]
        )


def pushes(q: Quadratic, members: Array, changes: Array, state: Array) -> None:
    """`push` for several entries."""
    if q.storage == SPARSE or q.lanes > 1 or (q.form == WEIGHTED and len(members) < 3):
        for a in range(len(members)):
            push(q, members[a], changes[a], state)
        return
    total = state[int(q.form == WEIGHTED), : q.length]
    if q.storage == COARSE:
        combine(changes, q.coarse, members, 0, total)
    else:
        combine(changes, q.dense, members, 0, total)
    if q.form == WEIGHTED:
        weighted_axpy(1.0, total, q.weights[0], state[0])
        clear(total)


@inlined
def cost(q: Quadratic, j: int) -> int:
    """About how many multiplications a `push` takes."""
    column = locate(q, j)[0]
    stored = 4 * (q.starts[column + 1] - q.starts[column]) if q.storage == SPARSE else q.length
    return 20 + stored * (3 if q.form == COUPLED else 1)


@inlined
def diagonal(q: Quadratic, j: int) -> float:
    """H[j, j] without the gain, for columns that are sparse and not COUPLED."""
    column, lane = locate(q, j)
    total, weights = 0.0, q.weights[min(lane, len(q.weights) - 1) :]
    for k in range(q.starts[column], q.starts[column + 1]):
        total += q.values[k] ** 2 * (weights[0, q.rows[k]] if q.form == WEIGHTED else 1.0)
    return total


def hessian_row(q: Quadratic, j: int, members: Array, out: Array, zeros: Array) -> None:
    """H[j, members] without the gain. The state `zeros` is left so."""
    column, lane = locate(q, j)
    if q.form == GRAM:
        for a in range(len(members)):
            other, its_lane = locate(q, members[a])
            entry = q.coarse[column, other] if q.storage == COARSE else q.dense[column, other]
            out[a] = entry if its_lane == lane else 0.0
        return
    push(q, j, 1 / q.gain, zeros)
    images(q, members, zeros, out)
    for row in (lane, q.lanes if q.form == COUPLED else lane):
        if q.storage == SPARSE:
            for k in range(q.starts[column], q.starts[column + 1]):
                zeros[row, q.rows[k]] = 0.0
        else:
            clear(zeros[row])
