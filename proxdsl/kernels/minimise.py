"""Solves the small problem: sweeps, Anderson extrapolation, and Newton steps when they pay."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, clip
from proxdsl.kernels.cholesky import back_solve, factorise
from proxdsl.kernels.newton import find_support, newton_step
from proxdsl.kernels.primitives import axpy, clear, inner
from proxdsl.kernels.quadratic import LEFT, LOWER, RIGHT, UPPER, Small, Workspace, try_point
from proxdsl.kernels.sweep import sweep

MEMORY = 5  # sweeps between extrapolations


class Goal(NamedTuple):
    """Reach a violation of `rough`; then go on towards `fine` for up to `spare_work`."""

    rough: float
    fine: float
    scale: float  # of the objective
    spare_work: float


def minimise(
    q: Small, w: Array, goal: Goal, most_work: float, credit: float
) -> tuple[float, float, float, float]:
    """Improve w in place. `credit` is the work done since the last Newton step, in earlier calls.

    Gives the violations in the first and last sweeps, the work done, and the credit that is left.
    """
    size, widest = len(w), 1
    for b in range(len(q.weights)):
        widest = max(widest, q.edges[b + 1] - q.edges[b])
    kinked = False
    for j in range(size):
        bounded = q.table[LOWER, j] > -math.inf or q.table[UPPER, j] < math.inf
        kinked = kinked or bounded or q.table[LEFT, j] != q.table[RIGHT, j]
    space = Workspace(
        np.empty((size, widest)),
        np.zeros(len(q.weights)),
        np.arange(size + MEMORY),
        np.arange(size),
        np.zeros(q.length),
        np.empty((4, size + MEMORY)),
        kinked,
    )
    state, support = np.zeros(q.length), np.arange(size)
    past, products = np.empty((2 * MEMORY + 3, size)), np.empty((MEMORY + 1, MEMORY))
    opening, violation, best, deadline = -1.0, math.inf, math.inf, math.inf
    work, at_last_newton, turn, futile, exact = 0.0, -credit, 0, 0, False
    while True:
        if violation <= goal.rough:
            deadline = min(deadline, work + goal.spare_work)
        enough = goal.fine if work < deadline else goal.rough
        everything = turn == 0 or violation <= enough
        violation, spent = sweep(q, space, w, state, everything, goal.scale)
        work, opening = work + spent + 4 * size + 500, violation if opening < 0 else opening
        done = everything and violation <= enough
        if (done and (exact or violation > goal.fine)) or futile > 3 or not work < most_work:
            return opening, violation, work, work - at_last_newton
        for j in range(size):
            past[turn, j] = w[j]
        turn, exact = turn + 1, False
        if turn > MEMORY:
            extrapolate(q, space, past, products, w, state)
            turn = 0
        if done or turn % 3 == 0:
            # A Newton step is due once the sweeps since the last have cost as much as it will.
            # A last one, which makes the coefficients exact, may add a little to the whole.
            count, price = find_support(q, w, support)
            if count and price <= (work / 4 + 1e6 if done else work - at_last_newton):
                newton_step(q, space, support[:count], np.empty((count, count)), w, state)
                futile, best = 0 if violation < best else futile + 1, min(best, violation)
                work = at_last_newton = work + price
                turn, exact = 0, True
            elif done:
                return opening, violation, work, work - at_last_newton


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
    factorise(products, MEMORY, 1e-10, space.positions, space.vectors[0])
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
    try_point(q, space, trial, w, state)
