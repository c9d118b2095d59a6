"""Tells when the rounds have stopped getting anywhere, or are heading off for ever."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Function, Objective, Weighted
from proxdsl.certify import State, is_unbounded
from proxdsl.certify.absorb import restrict
from proxdsl.certify.divergence import fades
from proxdsl.kernels.penalty import FOLD, KNEE, LEFT, LOWER, RADIUS, RIDGE, RIGHT, UPPER
from proxdsl.methods.working_set.restricted import Restricted

PATIENCE = 12  # rounds without progress


def is_attained(problem: Restricted, x: Array) -> bool:
    """Whether x is a least point, and not just far along a way on which the loss fades."""
    objective = problem.objective
    if not objective.penalty.convex:
        return not plateau_fades(problem, x)
    # Were a lone intercept to go off, the whole loss would fade, and its relative gap would not.
    is_lone = int(np.count_nonzero(objective.penalty.flat(x))) <= problem.first
    is_lone = is_lone and objective.loss.value(problem.scores) != 0  # unless it has underflowed
    return (is_lone and isinstance(objective.loss, Weighted)) or not fades(objective, x)


def plateau_fades(problem: Restricted, x: Array) -> bool:
    """Whether the loss falls for ever with the entries that a folded penalty no longer holds."""
    table, w, objective = problem.small_penalty().table, x[problem.entries], problem.objective
    is_open = np.isinf(np.where(w > 0, table[UPPER], table[LOWER])) & (table[RIDGE] == 0)
    on_plateau = np.abs(w) >= table[KNEE] + table[RADIUS] * table[FOLD]
    is_free = is_open & on_plateau & (np.where(w > 0, table[RIGHT], -table[LEFT]) == table[FOLD])
    entries = np.sort(problem.entries[is_free & (w != 0)])
    scores = problem.scores_at(problem.on_set(x))
    curvatures = objective.loss.curvature(scores)
    if not len(entries) or np.min(curvatures) > 1e-3 * np.max(curvatures):
        return False
    operator, free = restrict(objective.operator, entries), x[entries]
    linear = None if objective.linear is None else objective.linear[entries]
    offset = scores - operator.apply(free)
    fit = Objective(objective.loss, operator, offset, linear, Function(), range(0))
    return is_unbounded(fit, free, 0 * free)


class Progress:
    def __init__(self, objective: Objective) -> None:
        self.objective, self.idle = objective, 0
        self.earlier: Array = None
        self.value = self.gap = math.inf

    def judged(self, state: State, rounds: int) -> State:
        if state.status != "running":
            return state
        if self.earlier is None:
            self.earlier = state.x
        value = math.nan if state.value is None else state.value
        gap = math.inf if state.gap is None else state.gap
        better = value < self.value - 1e-14 * abs(value) or gap < self.gap / 2
        self.idle = 0 if better else self.idle + 1
        self.value, self.gap = min(self.value, value), min(self.gap, gap)
        stuck = self.idle > PATIENCE or rounds > 10_000
        if stuck or (rounds >= 8 and rounds % 4 == 0):
            if is_unbounded(self.objective, state.x, self.earlier):
                state.status = "unbounded"
            elif stuck:
                state.status = "stalled"
            self.earlier = state.x
        return state
