"""More digits for an objective whose constant cancels some of the rest, as in `sum(X@w - y)`.

`tol` is promised without that constant, but users read the value with it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

from proxdsl.arrays import Array
from proxdsl.certify import State
from proxdsl.split import Task

FINEST = 1e-13
PATIENCE = 500  # states, besides ten times those of the first run

# From a start and a tolerance.
Solve = Callable[[Array, float], Iterator[State]]


def sharpened(states: Iterator[State], again: Solve, task: Task, tol: float) -> Iterator[State]:
    """The states, but an optimal one is replaced if another run soon proves a closer one."""
    for count, state in enumerate(states):
        if state.status == "optimal" and (finer := finer_tol(state, task, tol)):
            start = None if state.source else state.x
            for other in islice(again(start, finer), PATIENCE + 10 * count):
                if other.status != "running":
                    state = other if other.status == "optimal" else state
                    break
                yield waiting(state)
        yield state


def finer_tol(state: State, task: Task, tol: float) -> float | None:
    if not (state.value and state.bound is not None) or state.leans_on_rounding:
        return None
    total = abs((state.source[0] if state.source else task).value(state.value))
    finer = max(tol * total / abs(state.value), FINEST)
    is_coarse = finer < tol and state.value - state.bound > finer * abs(state.value)
    return finer / 4 if is_coarse else None


def waiting(state: State) -> State:
    """The point so far, so that a limit can be heeded."""
    same = State(state.x, "running", state.value, state.bound)
    same.source = state.source
    return same
