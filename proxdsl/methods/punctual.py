"""Keeps a time limit while a method waits for the compiler."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.compiler import StillCompiling, hurried, waiting_until
from proxdsl.emit.start import feasible_start

T = TypeVar("T")
Run = tuple[str, Iterator[State]]  # a method's name, and its states


def punctual(
    set_out: Callable[[], Run], objective: Objective, start: Array, is_late: Callable[[], bool]
) -> Run:
    """The same run. If the time is up during a wait, its states end with the point so far."""

    def in_time(call: Callable[[], T]) -> T:
        with waiting_until(is_late):
            return call()

    def first() -> State:
        x = np.zeros(objective.operator.width) if start is None else start
        with hurried():
            return State(feasible_start(objective, x))

    def until_late(states: Iterator[State]) -> Iterator[State]:
        last = None
        try:
            while state := in_time(lambda: next(states, None)):
                yield (last := state)
        except StillCompiling:
            last = last or first()
            # On a path, a finished state belongs to the point before.
            yield last if last.status == "running" else State(last.x)

    try:
        name, states = in_time(set_out)
    except StillCompiling:
        return "none", iter([first()])
    return name, until_late(states)
