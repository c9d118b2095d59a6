"""Keeps a time limit while a method waits for the compiler."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.compiler import IS_LATE, StillCompiling
from proxdsl.emit.start import feasible_start


def punctual(
    set_out: Callable[[], Iterator[State]],
    objective: Objective,
    start: Array | None,
    is_late: Callable[[], bool],
) -> Iterator[State]:
    """A method's states. If the time runs out during a wait, they end with the point so far."""
    states, last = None, None
    while True:
        token = IS_LATE.set(is_late)
        try:
            states = states or set_out()
            last = next(states)
        except StopIteration:
            return
        except StillCompiling:
            break
        finally:
            IS_LATE.reset(token)
        yield last
    if last is None:
        x = np.zeros(objective.operator.width) if start is None else start
        yield State(feasible_start(objective, x))
    else:  # on a path, a finished state belongs to the point before
        yield last if last.status == "running" else State(last.x)
