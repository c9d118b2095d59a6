"""The default values of a weight: down from the least that zeroes the penalised variables."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from proxdsl.arrays import Array
from proxdsl.certify import State
from proxdsl.compiler import StillCompiling, waiting_until
from proxdsl.errors import ModelError
from proxdsl.paths.dual_norm import OtherForm, Top, by_dual_norm
from proxdsl.paths.search import Search, no_grid, out_of_time
from proxdsl.paths.walk import Step, Walk, task_at
from proxdsl.result import SOLVED
from proxdsl.solving import read_array
from proxdsl.split import Task

SPACING = np.linspace(0.0, 1.0, 100)


def default_values(walk: Walk, given: object) -> tuple[Array, Top]:
    """`given` is the value that the data held, if any. It is only a first guess."""
    family, guess = walk.family, 1.0
    with suppress(ModelError):
        guess = abs(float(read_array({"value": given}, "value"))) or guess
    task = task_at(family, guess)
    try:
        with waiting_until(walk.is_late):
            top = top_of(walk, task, guess)
    except StillCompiling:
        raise out_of_time() from None
    if not top.weight:
        raise no_grid(family, "the penalised variables are zero whatever it is")
    return top.weight * (0.01 if is_wide(task) else 0.001) ** SPACING, top


def top_of(walk: Walk, task: Task, guess: float) -> Top:
    try:
        return by_dual_norm(walk.family, task, guess)
    except OtherForm:
        return Search(walk, guess).top()


def is_wide(task: Task) -> bool:
    """Whether features outnumber rows. A composed loss is a link with data in its offset."""
    objective = task.objective
    losses = (link.operator.height for link in objective.links if np.any(link.offset))
    rows = objective.operator.height or max(losses, default=0)
    intercepts = len(objective.intercepts) or sum(not slot.shape for slot in task.slots)
    return sum(slot.operator.width for slot in task.slots) - intercepts > rows > 0


def from_top(steps: Iterator[Step], top: Top, tol: float) -> Iterator[Step]:
    """The steps, with exact zeros in the first: there, other points are within `tol` too."""
    first = next(steps)
    state = first.state
    if state.status in SOLVED and first.task.slots is top.task.slots:
        proof = state.bound, state.floor, None, state.rounding
        zeroed = State(top.x, state.status, top.value, *proof)
        value = first.objective()
        is_near = top.value - value <= tol * abs(value)
        as_good = is_near if zeroed.gap is None else zeroed.is_within(tol)
        if as_good or state.status == "stationary":
            first = first._replace(state=zeroed)
    yield first
    yield from steps
