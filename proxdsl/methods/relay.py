"""Passes a convex model on to the methods for composed plans, when its own makes no headway."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from proxdsl.certify import State
from proxdsl.methods.choice import METHODS, Choice
from proxdsl.methods.interior import INTERIOR
from proxdsl.model import Model
from proxdsl.split import Task, composed_plan

PATIENCE = 400  # first-order steps, besides those that the Newton steps' matrices would cost


def relayed(
    states: Iterator[State],
    task: Task,
    choice: Choice,
    tol: float,
    model: Callable[[], Model] | None,
) -> Iterator[State]:
    """The states, and then if need be another method's. If that fails too, the first goes on."""
    operator, has_tried = task.objective.operator, False
    for count, state in enumerate(states):
        is_slow = count > PATIENCE and count == PATIENCE + 1 + 2 * min(
            operator.height, operator.width
        )
        is_slow = is_slow and state.status == "running" and not choice.method.composed
        if (is_slow or state.status == "stalled") and not has_tried:
            has_tried = True
            for other in reliefs(task, choice, state, tol, model):
                yield other
                if other.status != "running":
                    return
        yield state


def reliefs(
    task: Task, choice: Choice, state: State, tol: float, model: Callable[[], Model] | None
) -> Iterator[State]:
    """The states of the methods that are left, but for those in which they stall."""
    start, methods = None, [INTERIOR]
    if choice.method.composed:
        start = state.x
        methods = [m for m in METHODS.values() if m.composed and m is not choice.method]
    elif model and (bound := model()).is_convex:
        task = composed_plan(bound).task
    else:
        return
    for method in methods:
        if not isinstance(iterate := method.prepare(task.objective), str):
            for other in iterate(start, tol):
                other.source = task, method.name
                if other.status != "stalled":
                    yield other
