"""Solves the small problem: sweeps, Anderson extrapolation, and Newton steps when they pay."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array, clip
from proxdsl.compiler import allocating
from proxdsl.kernels.cholesky import back_solve, factorise
from proxdsl.kernels.newton import find_support, newton_step
from proxdsl.kernels.primitives import axpy, clear, inner
from proxdsl.kernels.quadratic import LEFT, LOWER, RIGHT, UPPER, Small, try_point
from proxdsl.kernels.sweep import Workspace, sweep

MEMORY = 5  # sweeps between extrapolations


@allocating
def minimise(
    q: Small,
    w: Array,
    rough: float,
    fine: float,
    scale: float,
    spare_work: float,
    most_work: float,
    damping: float,
) -> tuple[float, float, float]:
    """Improve w in place until no violation exceeds `fine`, or `rough` once `spare_work` is spent.

    Gives the violations in the first and the last sweep, and the work done.
    """
    size, widest = len(w), 1
    for b in range(len(q.weights)):
        widest = max(widest, q.edges[b + 1] - q.edges[b])
    space = Workspace(
        np.empty((size, widest)),
        np.zeros(len(q.weights)),
        np.arange(size),
        np.zeros(q.length),
        np.empty((4, widest)),
    )
    state, members = np.zeros(q.length), np.arange(size)
    past, products = np.empty((2 * MEMORY + 3, size)), np.empty((MEMORY + 1, MEMORY))
    opening, violation, best = -1.0, math.inf, math.inf
    work, unrewarded, turn, futile, exact = 0.0, 0.0, 0, 0, False
    while True:
        goal = fine if work < spare_work else rough
        everything = turn == 0 or violation <= goal
        violation, spent = sweep(q, space, w, state, everything, scale)
        work, unrewarded = work + spent + 4 * size, unrewarded + spent + 4 * size
        opening = violation if opening < 0 else opening
        done = everything and violation <= goal
        if (done and (exact or violation > fine)) or futile > 3 or not work < most_work:
            return opening, violation, work
        for j in range(size):
            past[turn, j] = w[j]
        turn, exact = turn + 1, False
        if turn > MEMORY:
            extrapolate(q, space, past, products, w, state)
            turn = 0
        if done or turn % 3 == 0:
            # Newton's step is taken once the sweeps since the last one have cost as much.
            count, price = find_support(q, w, members)
            if count and price <= (NEWTON * unrewarded if not done else work + 2e5):
                newton_step(q, members[:count], w, state, space.zeros, damping)
                futile = 0 if violation < best else futile + 1
                work, unrewarded, turn, best = work + price, 0.0, 0, min(best, violation)
                exact = True
            elif done:
                return opening, violation, work


NEWTON = 1.0


def extrapolate(
    q: Small, space: Workspace, past: Array, products: Array, w: Array, state: Array
) -> None:
    """Try the mix of the last iterates whose moves most nearly cancel."""
    moves, roots, trial = past[MEMORY + 1 :], past[2 * MEMORY + 1], past[2 * MEMORY + 2]
    for b in range(len(q.weights)):
        for j in range(q.edges[b], q.edges[b + 1]):
            roots[j] = math.sqrt(space.curvatures[b])
    mix = products[MEMORY]
    for a in range(MEMORY):
        for j in range(len(w)):
            moves[a, j] = (past[a + 1, j] - past[a, j]) * roots[j]
        for c in range(a + 1):
            products[c, a] = inner(moves[c], moves[a])
        mix[a] = 1.0
    factorise(products, MEMORY, 1e-10)
    back_solve(products, MEMORY, mix)
    total = 0.0
    for a in range(MEMORY):
        total += mix[a]
    if not 0 < total < math.inf:
        return
    clear(trial)
    for a in range(MEMORY):
        axpy(mix[a] / total, past[a + 1], trial)
    for j in range(len(w)):
        kinked = q.table[LEFT, j] != q.table[RIGHT, j]
        if w[j] == 0 or (kinked and w[j] * trial[j] < 0):
            trial[j] = 0.0
        elif w[j] == past[0, j] == past[MEMORY - 1, j]:
            trial[j] = w[j]
        trial[j] = clip(np, trial[j], q.table[LOWER, j], q.table[UPPER, j])
    try_point(q, trial, w, state, space.zeros)
