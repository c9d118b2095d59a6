"""Runs any method: its limits, history, progress and outcome."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from proxdsl.certify import State, certify
from proxdsl.compiler import hurried
from proxdsl.display import progress
from proxdsl.display.progress import GapBar, Log
from proxdsl.errors import Infeasible, ModelError, NotConverged, Unbounded
from proxdsl.methods.duals import conflict, multipliers
from proxdsl.model import Model
from proxdsl.result import Record, Result
from proxdsl.split import Task

NUMBER = (float, int, np.floating, np.integer)


class Options(NamedTuple):
    tol: float = 1e-6
    method: str = "auto"
    max_iter: int | None = None
    time_limit: float | None = None
    start: Any = None
    callback: Callable[[Result], Any] | None = None
    verbose: bool = False

    def check(self) -> None:
        tol, _, count, seconds, _, callback, _ = self
        if not (isinstance(tol, NUMBER) and 0 < tol < 1):
            raise self.refusal("tol", "a number between 0 and 1")
        if count is not None and not (isinstance(count, NUMBER) and count >= 1 and count % 1 == 0):
            raise self.refusal("max_iter", "a whole number from 1")
        if seconds is not None and not (isinstance(seconds, NUMBER) and seconds >= 0):
            raise self.refusal("time_limit", "a number of seconds")
        if callback is not None and not callable(callback):
            raise self.refusal("callback", "a function that takes the result so far")

    def refusal(self, name: str, wanted: str) -> ModelError:
        return ModelError(
            f"`{name}` must be {wanted}, not {getattr(self, name)!r:.40}",
            mend="Change it or leave it out. Data of this name go in the mapping.",
        )


def drive(
    task: Task,
    method: str,
    states: Iterator[State],
    options: Options,
    began: float,
    model: Callable[[], Model] | None = None,
) -> Result:
    """`model` binds the task's model again, in case its multipliers are asked for."""
    history: list[Record] = []
    first = task, method

    def result(state: State, status: str) -> Result:
        value = state.value
        if value is None:
            x = task.objective.tightened(state.x)
            value = task.objective.value(x, task.objective.scores(x))
        variables = {slot.name: slot.unpack(state.x) for slot in task.slots}
        duals = multipliers(task, state, model) if status == "optimal" else None
        facts = task.value(value), status, state.gap, method, iteration, perf_counter() - began
        return Result(variables, *facts, history, duals, state if task.objective.links else None)

    watch: Log | GapBar | None = Log(options.tol) if options.verbose else None
    try:
        for iteration, state in enumerate(states, start=1):
            task, method = getattr(state, "source", None) or first
            status, seconds = state.status, perf_counter() - began
            if state.value is not None:
                history.append(Record(iteration, seconds, task.value(state.value), state.gap))
            if seconds >= progress.PATIENCE and not watch and iteration > 1 and status == "running":
                watch = GapBar(options.tol)
            if watch:
                watch.show(method, iteration, history, state.x)
            answer = options.callback is not None and options.callback(result(state, status))
            stop = answer is True or answer is np.True_  # not whatever a logging call may return
            if status != "running":
                break
            out_of_time = options.time_limit is not None and seconds >= options.time_limit
            if stop or out_of_time or iteration == options.max_iter:
                status = "stopped" if stop else "time_limit" if out_of_time else "iteration_limit"
                if state.gap is None and not task.objective.links:
                    with hurried():
                        state = certify(task.objective, state.x, options.tol, effort=1)
                break
    finally:
        if watch:
            watch.close()
    if options.verbose:
        print(f"{status} after {iteration} iteration{'s' * (iteration > 1)}")
    if status == "infeasible":
        raise Infeasible(conflict(task, state))
    if status == "unbounded":
        raise Unbounded(
            "the objective improves for ever along some direction, so there is no optimum. "
            "Add a penalty or a bound; for a classifier, this means that the classes are separable."
        )
    if status == "stalled":
        reached = "no dual point was found" if state.gap is None else f"the gap is {state.gap:.1e}"
        if state.gap is not None and state.gap <= options.tol:
            reached = "a constraint is still broken by more than `tol` of its terms"
        raise NotConverged(
            f"{method} stopped making progress after {iteration} iterations: {reached}, and `tol` "
            f"is {options.tol:g}. The last point is this error's `.result`. Loosen `tol`, or look "
            "for nearly dependent columns.",
            result(state, "not_converged"),
        )
    return result(state, status)
