"""Solves the small problem: sweeps, Anderson extrapolation, and Newton steps when they pay."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, clip
from proxdsl.compiler import allocating
from proxdsl.kernels.cholesky import extend, solve_back, solve_forward
from proxdsl.kernels.face import CREDIT, ROWS, STALE, WANTED, WASTE, Face, follow, survey
from proxdsl.kernels.newton import newton_step
from proxdsl.kernels.penalty import LEFT, LENGTH, LOWER, RIGHT, UPPER, Penalty
from proxdsl.kernels.primitives import axpy, clear, inner
from proxdsl.kernels.quadratic import GRAM, WEIGHTED, Quadratic, image
from proxdsl.kernels.small import Point, Scratch, try_point
from proxdsl.kernels.sweep import (
    BEND,
    BOUND,
    CROSSINGS,
    EVERYTHING,
    SUPPORT,
    Blocks,
    shift_lanes,
    sweep,
)

MEMORY = 5  # sweeps between extrapolations


class Goal(NamedTuple):
    """Reach a violation of `rough`; then go on towards `fine` for up to `spare_work`."""

    rough: float
    fine: float
    scale: float  # of the objective
    spare_work: float
    share: float = 0.0  # of the first sweep's violation, which will do in place of either


def minimise(
    q: Quadratic,
    h: Penalty,
    blocks: Blocks,
    face: Face,
    w: Array,
    slopes: Array,
    goal: Goal,
    most_work: float,
    gram_price: float,
) -> tuple[float, float, float]:
    """Improve w in place. Gives the violations in the first and last sweeps, and the work done.

    It stops early, with an infinite work, once a Gram matrix would have been cheaper.
    """
    size, ledger = len(w), face.ledger
    room, layers = max(size, int(ledger[ROWS])) + size // 8 + 16, q.lanes + (q.form >= WEIGHTED)
    states = aligned_zeros(2 * layers, q.length)
    at = Point(w, slopes, states[:layers])
    spare = Scratch(np.arange(room), np.arange(room), states[layers:], np.empty((6, room)))
    past, products = np.empty((2 * MEMORY + 3, size)), np.empty((MEMORY + 1, MEMORY))
    marks = np.arange(size)
    opening, violation, best, deadline = -1.0, math.inf, math.inf, math.inf
    work, turn, futile, exact = 0.0, 0, 0, False
    marked_work, marked_violation, remaining = 0.0, 0.0, 0.0
    is_curved = h.table[LENGTH, size - 1] > 0
    while True:
        if violation <= goal.rough:
            deadline = min(deadline, work + goal.spare_work)
        enough = max(goal.fine if work < deadline else goal.rough, goal.share * opening)
        everything = turn == 0 or violation <= enough
        # With a true factor in hand, the first Newton step will move the whole face anyway.
        is_ready = work == 0 and q.form == GRAM and ledger[ROWS] > 0 and ledger[STALE] == 0
        scope = CROSSINGS if is_ready else EVERYTHING if everything else SUPPORT
        violation, spent = sweep(q, h, at, blocks, spare, scope, goal.fine / 1e3, goal.scale)
        ledger[CREDIT] += 10.0 * size * size * is_ready
        if h.lanes:
            shift_lanes(h, w)
        spent += 4 * size + 500
        work, opening = work + spent, violation if opening < 0 else opening
        ledger[CREDIT] += spent
        done = everything and violation <= enough
        if (done and (exact or violation > 100 * goal.fine)) or futile > 3 or not work < most_work:
            break
        if work > gram_price and violation > enough:
            work = math.inf
            break
        if turn == 0 and work > marked_work:
            pace = math.log(max(marked_violation / max(violation, 1e-300), 1.001))
            remaining = (work - marked_work) * math.log(max(violation / enough, 1.0)) / pace
            remaining, marked_work, marked_violation = min(remaining, 20 * work), work, violation
        for j in range(size):
            past[turn, j] = w[j]
        turn, exact = turn + 1, False
        if turn > MEMORY:
            if mixed(h, blocks, spare, past, products, w):
                try_point(q, h, at, spare, past[-1])
            turn = 0
        if not (done or turn % 3 == 0 or ledger[ROWS] > 0):
            continue
        # A Newton step is due once the sweeps since the last have cost as much as it will.
        # A last one, which makes the coefficients exact, may add a little to the whole.
        count, kept_price, fresh_price = survey(q, h, w, face, marks)
        afresh = fresh_price <= max(kept_price, ledger[WASTE] + ledger[CREDIT] * ledger[STALE])
        afresh = afresh or (ledger[STALE] > 0 and fresh_price < (goal.spare_work if done else 2e4))
        price = fresh_price if afresh else kept_price
        budget = ledger[CREDIT] + ledger[WASTE] * afresh
        if done:
            budget = work / 4 + min(3 * goal.spare_work, 1e6)
        elif is_curved:  # the factor won't last, so it must pay within this solve
            budget = min(budget, 1e6 + remaining * (2 if ledger[ROWS] else 1))
        if count == 0 or price > budget:
            if done:
                break
            continue
        if work + price > gram_price:
            work = work if violation <= max(goal.rough, enough) else math.inf
            break
        if count > len(face.factor):
            ledger[WANTED] = count
            break
        if afresh:
            ledger[ROWS] = ledger[STALE] = ledger[WASTE] = 0.0
        else:
            ledger[WASTE] += (ledger[CREDIT] + price) * ledger[STALE]
        rows, is_whole = follow(q, h, w, face, spare, marks, count, violation < 3e-3)
        if not is_whole:  # so that a limit or a Ctrl-C can be heeded
            ledger[CREDIT], work = max(ledger[CREDIT], price), max(work, most_work)
            break
        exact = ledger[STALE] == 0 or done
        if not newton_step(q, h, at, face, spare, rows) and not (afresh or done):
            ledger[STALE], ledger[WASTE] = 1.0, ledger[WASTE] + fresh_price / 2
        elif afresh or ledger[STALE] == 0:
            futile, best = 0 if violation < best else futile + 1, min(best, violation)
        work, ledger[CREDIT], turn = work + price, 0.0, 0
    for j in range(size if q.form == GRAM else 0):
        blocks.notes[BEND, j] = image(q, j, at.state)
    return opening, violation, work


@allocating
def aligned_zeros(count: int, length: int) -> Array:
    """Rows of at least this length, which start on cache lines."""
    length += -length % 8
    memory = np.zeros(count * length + 8)
    skip = -np.int64(memory.ctypes.data) % 64 // 8
    return memory[skip : skip + count * length].reshape(count, length)


def mixed(
    h: Penalty, blocks: Blocks, spare: Scratch, past: Array, products: Array, w: Array
) -> bool:
    """Put the mix of the last iterates whose moves most nearly cancel in the last row of `past`."""
    moves, roots, trial = past[MEMORY + 1 :], past[2 * MEMORY + 1], past[2 * MEMORY + 2]
    for j in range(len(w)):
        roots[j] = math.sqrt(blocks.notes[BOUND, j])
    mix = products[MEMORY]
    for a in range(MEMORY):
        for j in range(len(w)):
            moves[a, j] = (past[a + 1, j] - past[a, j]) * roots[j]
        for c in range(a + 1):
            products[a, c] = inner(moves[c], moves[a])
        mix[a] = 1.0
    extend(products, 0, MEMORY, 1e-10, spare.positions, spare.vectors[0])
    solve_forward(products, MEMORY, products[MEMORY:], spare.positions, spare.vectors[0])
    solve_back(products, MEMORY, mix, mix, spare.positions, spare.vectors[0])
    total = 0.0
    for a in range(MEMORY):
        total += mix[a]
    if not 0 < total < math.inf:
        return False
    clear(trial)
    for a in range(MEMORY):
        axpy(mix[a] / total, past[a + 1], trial)
    for j in range(len(w)):
        kinked = h.table[LEFT, j] != h.table[RIGHT, j]
        if w[j] == 0 or (kinked and w[j] * trial[j] < 0):
            trial[j] = 0.0
        elif w[j] == past[0, j] == past[MEMORY - 1, j]:
            trial[j] = w[j]
        trial[j] = clip(np, trial[j], h.table[LOWER, j], h.table[UPPER, j])
    return True
