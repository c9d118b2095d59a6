"""One sweep of coordinate and block updates over the small problem."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import EPSILON, Array, clip
from proxdsl.atoms.euclidean import shrinkage
from proxdsl.atoms.kink import soft_threshold
from proxdsl.kernels.primitives import inner
from proxdsl.kernels.quadratic import (
    GRAM,
    LEFT,
    LOWER,
    RIGHT,
    UPPER,
    Small,
    cost,
    fill_hessian,
    length_of,
    push,
    slope,
)


class Workspace(NamedTuple):
    hessians: Array  # row j holds its row of its own block's Hessian, once that is needed
    curvatures: Array  # each block's largest, or 0 until then
    positions: Array  # 0, 1, 2, ...
    zeros: Array  # a state
    vectors: Array  # a few spare rows as long as a block


def separable_prox(q: Small, j: int, v: float, step: float) -> float:
    shrunk = soft_threshold(np, v, step * q.table[LEFT, j], step * q.table[RIGHT, j])
    return clip(np, shrunk, q.table[LOWER, j], q.table[UPPER, j])


def sweep(
    q: Small, space: Workspace, w: Array, state: Array, everything: bool, scale: float
) -> tuple[float, int]:
    """Update all blocks, or the non-zero ones. Gives the largest violation, and the work done.

    A violation is relative to the penalty's slope, or with none, to the objective's `scale`.
    """
    worst, work = 0.0, 0
    for b in range(len(q.weights)):
        first, last = q.edges[b], q.edges[b + 1]
        single = last - first == 1 and q.weights[b] == 0
        at_zero = w[first] == 0 if single else length_of(w, first, last) == 0
        if at_zero and not everything:
            continue
        work += (last - first) * (10 if q.form == GRAM else cost(q, first))
        if single:
            moved = update_coordinate(q, space, b, w, state)
        else:
            moved = update_block(q, space, b, w, state, at_zero)
        if moved > 0:
            work += (last - first) * (cost(q, first) + 10 * (last - first))
            unit = q.weights[b] + max(q.table[RIGHT, first], -q.table[LEFT, first])
            curvature = space.curvatures[b]
            worst = max(worst, moved * curvature / (unit or math.sqrt(curvature * scale)))
    return worst, work


def update_coordinate(q: Small, space: Workspace, b: int, w: Array, state: Array) -> float:
    j = q.edges[b]
    old = w[j]
    gradient = slope(q, j, old, state)
    if old == 0 and q.table[LEFT, j] <= -gradient <= q.table[RIGHT, j]:
        return 0.0
    if space.curvatures[b] == 0:
        prepare_block(q, space, b)
    step = 1 / space.curvatures[b]
    new = separable_prox(q, j, old - step * gradient, step)
    if abs(new - old) <= EPSILON * abs(new):
        return 0.0
    w[j] = new
    push(q, j, new - old, state)
    return abs(new - old)


def update_block(
    q: Small, space: Workspace, b: int, w: Array, state: Array, at_zero: bool
) -> float:
    """Nearly minimise over one block, by accelerated prox steps on its own small Hessian."""
    first, size, weight = q.edges[b], q.edges[b + 1] - q.edges[b], q.weights[b]
    pull, x, y, new = space.vectors[0], space.vectors[1], space.vectors[2], space.vectors[3]
    block, hessian = w[first : first + size], space.hessians[first : first + size]
    for i in range(size):  # minus the gradient, were the block zero
        pull[i] = -slope(q, first + i, block[i], state)
        pull[i] += 0.0 if at_zero or space.curvatures[b] == 0 else inner(block, hessian[i])
    if space.curvatures[b] == 0 and not at_zero:
        prepare_block(q, space, b)
        for i in range(size):
            pull[i] += inner(block, hessian[i])
    for i in range(size):
        new[i] = separable_prox(q, first + i, pull[i], 1.0)
        x[i] = 0.0
    if length_of(new, 0, size) > weight:
        if space.curvatures[b] == 0:
            prepare_block(q, space, b)
        step, opening = 1 / space.curvatures[b], 0.0
        for i in range(size):
            x[i] = y[i] = block[i]
        for turn in range(BLOCK_TURNS):
            for i in range(size):
                descent = y[i] + step * (pull[i] - inner(y[:size], hessian[i]))
                new[i] = separable_prox(q, first + i, descent, step)
            factor, moved = shrinkage(np, length_of(new, 0, size), step * weight), 0.0
            for i in range(size):
                new[i] *= factor
                moved += (new[i] - y[i]) ** 2
                x[i], y[i] = new[i], new[i] + turn / (turn + 3) * (new[i] - x[i])
            opening = opening or moved
            if moved <= BLOCK_STOP * opening:
                break
    moved = 0.0
    for i in range(size):
        if x[i] != block[i]:
            push(q, first + i, x[i] - block[i], state)
            moved, block[i] = moved + (x[i] - block[i]) ** 2, x[i]
    return math.sqrt(moved)


BLOCK_TURNS = 8
BLOCK_STOP = 0.02


def prepare_block(q: Small, space: Workspace, b: int) -> None:
    """Fill in the block's Hessian, and a bound on its largest eigenvalue."""
    first, size = q.edges[b], q.edges[b + 1] - q.edges[b]
    hessian = space.hessians[first : first + size]
    fill_hessian(q, space.positions[first : first + size], hessian, space.zeros)
    for i in range(size):
        for j in range(i):
            hessian[i, j] = hessian[j, i]
    # The largest row sum of H² bounds the square of that eigenvalue, and more tightly than H's.
    largest = 0.0
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += abs(inner(hessian[i, :size], hessian[j]))
        largest = max(largest, total)
    bound = hessian[0, 0] if size == 1 else math.sqrt(largest)
    space.curvatures[b] = max(bound, 1e-150)
