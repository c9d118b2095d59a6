"""Passes a convex model on to the methods for composed plans, when its own makes no headway."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from proxdsl.arrays import Array
from proxdsl.certify import State
from proxdsl.methods.choice import METHODS, Choice
from proxdsl.methods.interior import INTERIOR
from proxdsl.methods.method import Method
from proxdsl.methods.splitting import SPLITTING
from proxdsl.model import Model
from proxdsl.model.binder import has_finite_entries
from proxdsl.split import Task, composed_plan

PATIENCE = 400  # first-order steps, besides those that the Newton steps' matrices would cost
SMALL = 300  # entries of x


def relayed(
    first: Callable[[], Iterator[State]],
    task: Task,
    choice: Choice,
    tol: float,
    model: Callable[[], Model] | None,
) -> Iterator[State]:
    """The first method's states, then if need be another's. If that fails too, the first goes on.

    The caller stops at the first state that is not "running".
    """
    operator, tried = task.objective.operator, {choice.method.name}
    patience = -1 if choice.method.composed else PATIENCE + 2 * min(operator.height, operator.width)
    # Splitting is seldom a match for a method of g + h, unless that crawls on a small model.
    last_straw = 10 * patience if operator.width <= SMALL else -1
    could_prove = task.objective.loss.has_conjugate and not choice.method.composed
    general = (
        [m for m in METHODS.values() if m.composed]
        if choice.method.composed
        else [INTERIOR, SPLITTING]
    )
    best, best_at = math.inf, 0
    try:
        for count, state in enumerate(first()):
            is_slow = count in (patience, last_straw) and state.status == "running"
            is_unproven = state.status == "optimal" and state.gap is None and could_prove
            if is_slow or is_unproven or state.status == "stalled":
                is_lost = state.status == "stalled" or count == last_straw
                left = untried(tried, general if is_lost else [INTERIOR])
                # A point with no proof of its worth may have run off along a flat direction.
                start = state.x if state.gap is not None and state.gap < 1 else None
                for other in reliefs(task, left, start, tol, model):
                    if not is_refuted(other, task, state, tol):
                        yield other
            if state.gap is not None and state.gap < best / 2:
                best, best_at = state.gap, count
            if count > best_at + 5 * last_straw > best_at and state.status == "running":
                state.status = "stalled"  # it only crawls, and the others have had their turn
            yield state
    except FloatingPointError:  # perhaps no start was found in a barrier's domain
        if has_finite_entries(operator):
            yield from reliefs(task, untried(tried, general), None, tol, model)
        raise


def is_refuted(other: State, task: Task, known: State, tol: float) -> bool:
    """Whether a point of g + h is better than another method's "optimal" one.

    That method may have taken for dependent some columns which the first could tell apart.
    """
    if other.status != "optimal" or task.objective.links or known.value is None:
        return False
    own = other.source[0]
    worse_by = own.sense * (own.value(other.value) - task.value(known.value))
    return worse_by > 10 * tol * abs(other.value or 0.0) and not other.leans_on_rounding


def untried(tried: set[str], methods: list[Method]) -> list[Method]:
    """Those that have not had their turn, which they now get."""
    left = [method for method in methods if method.name not in tried]
    tried.update(method.name for method in left)
    return left


def reliefs(
    task: Task, methods: list[Method], start: Array, tol: float, model: Callable[[], Model] | None
) -> Iterator[State]:
    """The states of these methods, but for those in which they stall."""
    if methods and not task.objective.links:
        if not (model and (bound := model()).is_convex):
            return
        task, start = composed_plan(bound).task, None
    for method in methods:
        if not isinstance(iterate := method.prepare(task.objective), str):
            for other in iterate(start, tol):
                other.source = task, method.name
                if other.status != "stalled":
                    yield other
