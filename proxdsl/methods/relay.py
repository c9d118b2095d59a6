"""Passes a convex model on to the methods for composed plans, when its own makes no headway."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from proxdsl.arrays import Array
from proxdsl.certify import State
from proxdsl.methods.choice import METHODS, Choice
from proxdsl.methods.interior import INTERIOR
from proxdsl.model import Model
from proxdsl.model.binder import has_finite_entries
from proxdsl.split import Task, composed_plan

PATIENCE = 400  # first-order steps, besides those that the Newton steps' matrices would cost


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
    operator, has_tried = task.objective.operator, False
    patience = -1 if choice.method.composed else PATIENCE + 2 * min(operator.height, operator.width)
    try:
        for count, state in enumerate(first()):
            is_slow = count == patience and state.status == "running"
            if (is_slow or state.status == "stalled") and not has_tried:
                has_tried = True
                yield from reliefs(task, choice, state.x, tol, model)
            yield state
    except FloatingPointError:  # perhaps no start was found in a barrier's domain
        if has_finite_entries(operator):
            yield from reliefs(task, choice, None, tol, model)
        raise


def reliefs(
    task: Task, choice: Choice, x: Array, tol: float, model: Callable[[], Model] | None
) -> Iterator[State]:
    """The states of the methods that are left, but for those in which they stall."""
    start, methods = None, [INTERIOR]
    if choice.method.composed:
        start = x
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
