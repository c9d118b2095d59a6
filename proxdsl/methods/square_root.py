"""One Euclidean norm of a residual r, beside a penalty that the working set takes.

The optimum also minimises ‖r‖²/(2σ) + h for the right σ: that at which ‖r‖ is σ times the norm's
weight, or else is its bound. On one support ‖r‖² is linear in σ², so a secant soon lands on it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.atoms.euclidean import Length
from proxdsl.atoms.square import Square
from proxdsl.calculus import Ball, Function, Objective, Weighted
from proxdsl.certify import State, certify_composed
from proxdsl.expression import Whole
from proxdsl.methods.method import Iteration, Method
from proxdsl.methods.working_set import WORKING_SET, rounds_for
from proxdsl.operators import Operator

MOST_SOLVES = 25
LEAST_SHARE = 1e-7  # of the first σ². Below it the fit is all but exact, and sweeps are slow


def prepare(objective: Objective) -> Iteration | str:
    function: Any = objective.links[0].function if len(objective.links) == 1 else None
    norm: Any = function.inner if isinstance(function, Ball) else function
    if not (
        isinstance(norm, Weighted)
        and isinstance(norm.atom, Length)
        and isinstance(norm.atom.blocks, Whole)
        and norm.all_count
    ):
        return "the one composed term is not a Euclidean norm"
    if objective.operator.height or objective.linear is not None:
        return "the model has smooth terms beside the norm"
    ones = np.ones(objective.operator.width)
    if norm is not function and not max(map(objective.penalty.gauge, (ones, -ones))) > 0:
        return "the bound is not on a fit whose penalty is a norm"
    squared = partial(with_squares, objective, intercepts_of(objective))
    if isinstance(reason := WORKING_SET.prepare(squared(1.0)), str):
        return reason
    weight = float(np.sum(norm.weight))
    # The wanted ‖r‖² is `fixed` + `rate`·σ².
    fixed, rate = (0.0, weight**2) if norm is function else ((function.bound / weight) ** 2, 0.0)
    return lambda start, tol, earlier=None: iterate(objective, squared, fixed, rate, start, tol)


def intercepts_of(objective: Objective) -> range:
    """An unpenalised variable whose columns in the norm are orthogonal.

    Unless the working set knows it, a constant column of the data may take its part.
    """
    operator = objective.links[0].operator
    for function, place in getattr(objective.penalty, "pieces", ()):
        if type(function) is Function and isinstance(place, slice):
            entries = range(operator.width)[place]
            if len(entries) == 1 or has_one_in_each_row(operator, entries):
                return entries
    return range(0)


def has_one_in_each_row(operator: Operator, entries: range) -> bool:
    """Whether these columns only repeat their entries, as those of `b` in `X@W + b` do."""
    x, marks = np.zeros(operator.width), np.sqrt(np.arange(2.0, 2 + len(entries))) + math.pi
    x[entries] = marks
    return len(entries) < operator.height and bool(np.isin(np.abs(operator.apply(x)), marks).all())


def with_squares(objective: Objective, intercepts: range, sigma: float) -> Objective:
    link, loss = objective.links[0], Weighted(Square(), 0.5 / sigma)
    return Objective(loss, link.operator, link.offset, None, objective.penalty, intercepts)


def iterate(
    objective: Objective,
    squared: Callable[[float], Objective],
    fixed: float,
    rate: float,
    start: Array | None,
    tol: float,
) -> Iterator[State]:
    link, h = objective.links[0], objective.penalty
    x = h.prox(np.zeros(link.operator.width) if start is None else start, 1e-300)
    r = link.image(x)
    if rate:
        first = (r @ r) / rate
    else:  # the σ that would hold x where it is
        first = h.gauge(-link.operator.adjoint(r)) ** 2 * min(fixed / (r @ r), 1.0)
    s, low, high, before, state = first, 0.0, math.inf, None, State(x)
    rounds = None
    for _ in range(MOST_SOLVES if 0 < first < math.inf else 0):
        if rounds is None:
            rounds = rounds_for(squared(math.sqrt(s)), x if x.any() else None, tol / 10)
        else:
            rounds.reweigh(squared(math.sqrt(s)))
        for count, last in enumerate(rounds.states()):
            if count > 200:
                break
            if last.status == "running" and count % 8 == 7:
                yield State(last.x)
        x, state = last.x.copy(), State(last.x)
        r = link.image(x)
        squares, wanted = r @ r, fixed + rate * s
        if abs(squares - wanted) <= tol * wanted or (fixed and not h.value(x)):
            state = certify_composed(objective, x, [r / math.sqrt(s)], tol)
        if last.status != "optimal":
            break
        yield state
        if state.status != "running":
            return
        is_too_large = squares < wanted if rate else squares > wanted
        low, high = (low, s) if is_too_large else (s, high)
        guess = squares / rate if rate else s * fixed / squares
        if before is not None and s != before[0]:
            slope = (squares - before[1]) / (s - before[0]) - rate
            secant = s - (squares - wanted) / slope if slope else guess
            guess = secant if max(low, s / 100) < secant < high else guess
        before, s = (s, squares), guess if low < guess < high else (low + high) / 2
        if not LEAST_SHARE * first < s < math.inf:
            break
    yield State(x, "stalled")


SQUARE_ROOT = Method(
    "square_root",
    "working sets on the squared norm, at the scale that makes it the same problem",
    prepare,
    composed=True,
)
