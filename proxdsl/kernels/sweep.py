"""One sweep of coordinate and block updates over the small problem."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import EPSILON, Array
from proxdsl.atoms.euclidean import shrinkage
from proxdsl.compiler import inlined
from proxdsl.kernels.penalty import (
    LEFT,
    LENGTH,
    LOWER,
    RIDGE,
    RIGHT,
    UPPER,
    Penalty,
    entry_change,
    length_of,
    separable_prox,
    smooth_slope,
)
from proxdsl.kernels.primitives import clear, inner
from proxdsl.kernels.quadratic import (
    COUPLED,
    GRAM,
    SPARSE,
    Quadratic,
    cost,
    diagonal,
    hessian_row,
    image,
    images,
    push,
    pushes,
)
from proxdsl.kernels.small import Point, Scratch

BOUND, STEPS, BEND = range(3)
# A sweep's scope: the non-zero blocks, all, or all but the entries that would keep their sign.
SUPPORT, EVERYTHING, CROSSINGS = range(3)


class Blocks(NamedTuple):
    """What is known of H's diagonal blocks, without the gain. It is kept while H is."""

    hessians: Array  # row j holds its row of its own block
    # A bound on each entry's curvature, or its block's, and 0 until that is needed; and the
    # number of prox steps in an update of the block, which is 1 for a multiple of the identity.
    # With a Gram matrix, also H times the kernel's last move.
    notes: Array


def sweep(
    q: Quadratic,
    h: Penalty,
    at: Point,
    blocks: Blocks,
    spare: Scratch,
    scope: int,
    negligible: float,
    scale: float,
) -> tuple[float, int]:
    """Update the blocks in `scope`. Gives the largest violation, and the work done.

    A violation is relative to the penalty's slope, or with none, to the objective's `scale`.
    A `negligible` one is left alone.
    """
    worst, work, w, table = 0.0, 0, at.w, h.table
    for b in range(len(h.edges) - 1):
        first, last = h.edges[b], h.edges[b + 1]
        if table[LENGTH, first] > 0:
            if scope != SUPPORT or length_of(w, first, last) > 0:
                size, price = last - first, cost(q, first)
                reading = 10 if q.form == GRAM else price
                violation = update_block(q, table, at, blocks, spare, first, last, negligible)
                work += size * (reading + (violation > negligible) * (price + 10 * size + 250))
                worst = max(worst, violation)
            continue
        for j in range(first, last):
            old = w[j]
            if old == 0 and scope == SUPPORT:
                continue
            work += 30 if q.form == GRAM else cost(q, j)
            gradient = at.slopes[j] + smooth_slope(table, j, old) + image(q, j, at.state)
            if old == 0 and table[LEFT, j] <= -gradient <= table[RIGHT, j]:
                continue
            if blocks.notes[BOUND, j] == 0 and q.storage == SPARSE and q.form != COUPLED:
                blocks.notes[BOUND, j] = max(diagonal(q, j), 1e-150)
            elif blocks.notes[BOUND, j] == 0:
                prepare_block(q, blocks, spare, j, j + 1)
            curvature = q.gain * blocks.notes[BOUND, j] + table[RIDGE, j]
            step = 1 / curvature
            new = separable_prox(table, j, old - step * gradient, step)
            unit = max(table[RIGHT, j], -table[LEFT, j]) or math.sqrt(curvature * scale)
            move = abs(new - old)
            if scope == CROSSINGS and old * new > 0:
                worst = max(worst, move * curvature / unit)
            elif move > EPSILON * abs(new) and (move * curvature > negligible * unit or new == 0):
                w[j] = new
                push(q, j, new - old, at.state)
                work, worst = work + cost(q, j) + 200, max(worst, move * curvature / unit)
    return worst, work


@inlined
def prox_entries(table: Array, first: int, v: Array, step: float) -> None:
    for i in range(len(v)):
        v[i] = separable_prox(table, first + i, v[i], step)


@inlined
def update_block(
    q: Quadratic,
    table: Array,
    at: Point,
    blocks: Blocks,
    spare: Scratch,
    first: int,
    last: int,
    negligible: float,
) -> float:
    """Set the block to zero if that is best, and otherwise take prox steps on its own Hessian.

    Gives its violation.
    """
    size, members, weight = last - first, spare.positions[first:last], table[LENGTH, first]
    pull, x, new = spare.vectors[0, :size], spare.vectors[1, :size], spare.vectors[2, :size]
    block, bent, kinked, ridge = at.w[first:last], spare.vectors[3, :size], False, 0.0
    at_zero = length_of(block, 0, size) == 0
    images(q, members, at.state, pull)
    if at_zero:
        clear(bent)
    else:
        if blocks.notes[BOUND, first] == 0:
            prepare_block(q, blocks, spare, first, last)
        block_product(blocks, first, block, bent)
    for i in range(size):  # minus the gradient, were the block zero
        j = first + i
        pull[i] = q.gain * bent[i] - pull[i] - at.slopes[j] - smooth_slope(table, j, 0.0)
        x[i], new[i], ridge = block[i], pull[i], max(ridge, table[RIDGE, j])
        kinked |= table[LEFT, j] != table[RIGHT, j]
        kinked |= table[LOWER, j] > -math.inf or table[UPPER, j] < math.inf
    if kinked:
        prox_entries(table, first, new, 1.0)
    vanishes = length_of(new, 0, size) <= weight
    if vanishes and at_zero:
        return 0.0
    if blocks.notes[BOUND, first] == 0:
        prepare_block(q, blocks, spare, first, last)
    step = 1 / (q.gain * blocks.notes[BOUND, first] + ridge)
    steps = 0 if vanishes else int(blocks.notes[STEPS, first])
    for turn in range(steps):
        if turn:
            block_product(blocks, first, x, bent)
        for i in range(size):
            new[i] = x[i] + step * (pull[i] - q.gain * bent[i] - table[RIDGE, first + i] * x[i])
        if kinked:
            prox_entries(table, first, new, step)
        factor = shrinkage(np, length_of(new, 0, size), step * weight)
        for i in range(size):
            x[i] = factor * new[i]
    if vanishes:
        clear(x)
    for i in range(size):
        new[i] = x[i] - block[i]
    unit = weight + max(table[RIGHT, first], -table[LEFT, first])
    violation = length_of(new, 0, size) / (step * unit * max(steps, 1))
    if violation > negligible or vanishes:
        for i in range(size):
            block[i] = x[i]
        pushes(q, members, new, at.state)
    return violation


@inlined
def block_product(blocks: Blocks, first: int, x: Array, out: Array) -> None:
    size = len(x)
    if blocks.notes[STEPS, first] == 1:
        for i in range(size):
            out[i] = blocks.notes[BOUND, first] * x[i]
    else:
        for i in range(size):
            row, total = blocks.hessians[first + i], 0.0
            for k in range(size):
                total += row[k] * x[k]
            out[i] = total


def prepare_block(q: Quadratic, blocks: Blocks, spare: Scratch, first: int, last: int) -> None:
    """Fill in the block's Hessian, and a bound on its largest eigenvalue."""
    # The lanes of one column are alike and apart, unless the rows' weights differ by lane.
    alike = last - first == q.lanes and (q.form == GRAM or len(q.weights) <= 1)
    size = 1 if alike else last - first
    hessian, trace, largest = blocks.hessians[first : first + size], 0.0, 0.0
    for i in range(size):
        later = spare.positions[first + i : first + size]
        hessian_row(q, first + i, later, hessian[i, i:], spare.zeros)
        trace += hessian[i, i]
        for j in range(i):
            hessian[i, j] = hessian[j, i]
    # The largest row sum of H² bounds that eigenvalue's square, more tightly than H's would.
    for i in range(size if size > 1 else 0):
        total = 0.0
        for j in range(size):
            total += abs(inner(hessian[i, :size], hessian[j]))
        largest = max(largest, total)
    bound = max(math.sqrt(largest) if size > 1 else trace, 1e-150)
    # A fixed number keeps the sweep a smooth map, which extrapolation needs more than exact blocks.
    unevenness = size * bound / max(trace, 1e-150)
    steps = 1 if unevenness < 1.000001 else 2 if unevenness < 2 else 3 if unevenness < 4 else 4
    for j in range(first, last):
        blocks.notes[BOUND, j], blocks.notes[STEPS, j] = bound, steps


def shift_lanes(h: Penalty, w: Array) -> None:
    """Move each run of lanes together to where its penalty is least, or its sum is zero.

    Single entries would only crawl that way. A group's steps never leave it.
    """
    table, lanes = h.table, h.lanes
    for first in range(0, len(w), lanes):
        if table[LENGTH, first] > 0 or length_of(w, first, first + lanes) == 0:
            continue
        total, slope, bend = 0.0, 0.0, 0.0
        for j in range(first, first + lanes):
            slope += smooth_slope(table, j, w[j]) + table[RIGHT if w[j] > 0 else LEFT, j]
            total, bend = total + w[j], bend + table[RIDGE, j]
        best, least = 0.0, 0.0
        for k in range(lanes + 1):  # to where an entry is zero, or by a Newton step
            shift = -w[first + k] if k < lanes else -slope / bend if bend > 0 else -total / lanes
            change = 0.0
            for j in range(first, first + lanes):
                is_inside = table[LOWER, j] <= w[j] + shift <= table[UPPER, j]
                change += entry_change(table, j, w[j], w[j] + shift) if is_inside else math.inf
            is_level = k == lanes and table[LEFT, first] == table[RIGHT, first]
            if change < least or (is_level and change == least):
                best, least = shift, change
        for j in range(first, first + lanes):
            w[j] += best
