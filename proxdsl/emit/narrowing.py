"""The loop on a few columns of a wide matrix at a time, which spares most passes over it."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify
from proxdsl.emit.loop import proximal_gradient
from proxdsl.emit.start import is_inside
from proxdsl.operators import Composed, Matrix, Select


def is_worth_narrowing(objective: Objective) -> bool:
    """Whether the matrix is large, and h holds entries at zero block by block."""
    operator, penalty = objective.operator, objective.penalty
    if not (operator.explicit and operator.width >= 500 and operator.height >= 50):
        return False
    probe = np.zeros(operator.width)
    probe[0] = 1.0
    is_in_blocks = 10 * np.count_nonzero(penalty.even_out(probe)) < operator.width
    is_held = 10 * np.count_nonzero(penalty.flat(np.ones(operator.width))) < operator.width
    scores = objective.scores(0 * probe)
    is_plain = objective.linear is None and objective.loss.has_conjugate and penalty.convex
    return bool(is_plain and is_in_blocks and is_held and is_inside(objective.loss, scores))


def on_growing_columns(objective: Objective, tol: float) -> Iterator[State]:
    """Take in the columns whose entries most want to move, until the whole problem is proven."""
    width, loss, penalty = objective.operator.width, objective.loss, objective.penalty
    x, chosen = np.zeros(width), np.zeros(width, bool)
    scores = objective.offset + np.zeros(objective.operator.height)
    for _ in range(30):
        u = loss.gradient(scores)
        gradient = objective.gradient(u)
        wish = penalty.even_out(np.abs(penalty.prox(-gradient, 1.0)))
        wish[chosen], wish[objective.intercepts] = 0.0, 0.0
        is_complete = not wish.any()
        if is_complete and chosen.any():
            state = certify(objective, x, tol, 20, (scores, u, gradient))
            if state.status == "optimal":
                yield state
                return
        count = min(max(100, int(np.count_nonzero(x))), width - 1)
        chosen |= (wish >= np.partition(wish, -count)[-count]) & (wish > 0)
        chosen[objective.intercepts] = True
        if not (np.isfinite(wish).all() and 0 < 2 * np.count_nonzero(chosen) < width):
            break
        narrow = narrowed(objective, np.flatnonzero(chosen))
        is_close = 10 * np.count_nonzero(wish) <= count
        states = itertools.islice(proximal_gradient(narrow, x, tol / 2), 2000 if is_close else 25)
        state = deque(states, maxlen=1)[0]
        if state.status == "unbounded" or state.x[~chosen].any():
            x = np.zeros(width)
            break
        x, scores = state.x, narrow.scores(state.x)
        if is_complete and state.status != "optimal":
            break
    yield from proximal_gradient(objective, x, tol)


def narrowed(objective: Objective, index: Array) -> Objective:
    """The objective as if the operator had only these columns, and the rest were zero."""
    whole = objective.operator
    operator = Composed([Matrix(whole.columns(index)), Select(index, whole.width)])
    parts = objective.offset, objective.linear, objective.penalty, objective.intercepts
    return Objective(objective.loss, operator, *parts, (), objective.linear_sizes)
