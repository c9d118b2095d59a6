"""One sweep of coordinate and block updates over the small problem."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import EPSILON, Array, clip
from proxdsl.atoms.euclidean import shrinkage
from proxdsl.atoms.kink import soft_threshold
from proxdsl.compiler import inlined
from proxdsl.kernels.primitives import clear, inner, products
from proxdsl.kernels.quadratic import (
    GRAM,
    LEFT,
    LOWER,
    RIGHT,
    UPPER,
    Small,
    Workspace,
    cost,
    fill_hessian,
    image,
    images,
    length_of,
    own_slope,
    push,
    pushes,
)

# A fixed number keeps the sweep a smooth map, which extrapolation needs more than exact blocks.
STEPS_IN_A_BLOCK = 3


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
        at_zero = w[first] == 0 and (single or length_of(w, first, last) == 0)
        if at_zero and not everything:
            continue
        work += (last - first) * (10 if q.form == GRAM else cost(q, first))
        if single:
            moved = update_coordinate(q, space, b, w, state)
        else:
            moved = update_block(q, space, b, w, state, at_zero)
        if moved > 0:
            work += (last - first) * (cost(q, first) + 10 * (last - first) + 30)
            unit = q.weights[b] + max(q.table[RIGHT, first], -q.table[LEFT, first])
            curvature = space.curvatures[b]
            worst = max(worst, moved * curvature / (unit or math.sqrt(curvature * scale)))
    return worst, work


@inlined
def separable_prox(q: Small, j: int, v: float, step: float) -> float:
    shrunk = soft_threshold(np, v, step * q.table[LEFT, j], step * q.table[RIGHT, j])
    return clip(np, shrunk, q.table[LOWER, j], q.table[UPPER, j])


@inlined
def prox_entries(q: Small, space: Workspace, first: int, v: Array, step: float) -> None:
    if space.kinked:
        for i in range(len(v)):
            v[i] = separable_prox(q, first + i, v[i], step)


@inlined
def update_coordinate(q: Small, space: Workspace, b: int, w: Array, state: Array) -> float:
    j = q.edges[b]
    old = w[j]
    gradient = own_slope(q, j, old) + image(q, j, state)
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
    """Set the block to zero if that is best, and otherwise take prox steps on its own Hessian.

    Gives the length of the move, per step.
    """
    first, last, weight = q.edges[b], q.edges[b + 1], q.weights[b]
    size, members = last - first, space.positions[first:last]
    pull, x, new = space.vectors[0], space.vectors[1], space.vectors[2]
    block, hessian = w[first:last], space.hessians[first:last]
    if space.curvatures[b] == 0 and not at_zero:
        prepare_block(q, space, b)
    images(q, members, state, pull)
    if at_zero:
        clear(new[:size])
    else:
        products(hessian, space.positions[:size], size, block, new)
    for i in range(size):  # minus the gradient, were the block zero
        pull[i] = new[i] = new[i] - pull[i] - own_slope(q, first + i, block[i])
        x[i] = block[i]
    prox_entries(q, space, first, new[:size], 1.0)
    if length_of(new, 0, size) <= weight:
        if at_zero:
            return 0.0
        clear(x[:size])
    else:
        if space.curvatures[b] == 0:
            prepare_block(q, space, b)
        step = 1 / space.curvatures[b]
        for _ in range(STEPS_IN_A_BLOCK):
            products(hessian, space.positions[:size], size, x, new)
            for i in range(size):
                new[i] = x[i] + step * (pull[i] - new[i])
            prox_entries(q, space, first, new[:size], step)
            factor = shrinkage(np, length_of(new, 0, size), step * weight)
            for i in range(size):
                x[i] = factor * new[i]
    for i in range(size):
        new[i], block[i] = x[i] - block[i], x[i]
    pushes(q, members, new, state)
    return length_of(new, 0, size) / STEPS_IN_A_BLOCK


def prepare_block(q: Small, space: Workspace, b: int) -> None:
    """Fill in the block's Hessian, and a bound on its largest eigenvalue."""
    first, size = q.edges[b], q.edges[b + 1] - q.edges[b]
    hessian = space.hessians[first : first + size]
    fill_hessian(q, space.positions[first : first + size], hessian, space.zeros)
    bound = hessian[0, 0]
    if size > 1:
        for i in range(size):
            for j in range(i):
                hessian[i, j] = hessian[j, i]
        # The largest row sum of H² bounds that eigenvalue's square, more tightly than H's would.
        largest = 0.0
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += abs(inner(hessian[i, :size], hessian[j]))
            largest = max(largest, total)
        bound = math.sqrt(largest)
    space.curvatures[b] = max(bound, 1e-150)
