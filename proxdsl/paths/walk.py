"""Solves a family's tasks in turn, each from the answer to the one before."""

from __future__ import annotations

import math
from collections.abc import Iterator
from time import perf_counter
from typing import Any, NamedTuple

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.emit.replay import Family
from proxdsl.errors import ModelError, SolveError
from proxdsl.methods import Options, choose, drive
from proxdsl.methods.method import helpful_start
from proxdsl.model import bind
from proxdsl.model.binder import has_finite_entries
from proxdsl.solving import Data, by_name, read_point, solve_outline
from proxdsl.split import Task, split

SOLVED = ("optimal", "stationary")


class Step(NamedTuple):
    """One finished point."""

    at: float
    task: Task
    state: State
    method: str
    iterations: int

    def variables(self) -> dict[str, Array]:
        return {slot.name: slot.unpack(self.state.x) for slot in self.task.slots}

    def objective(self) -> float:
        """The value of the task's objective."""
        state, objective = self.state, self.task.objective
        if state.value is None:
            return objective.value(state.x, objective.scores(state.x))
        return state.value


def placed(error: Any, place: str) -> Exception:
    """The error again, saying where it arose."""
    return type(error)(f"{place}, {error.args[0]}", *error.args[1:])


def tasks_at(family: Family, values: list[float]) -> list[Task]:
    tasks = []
    try:
        for value in values:
            tasks.append(family.task(value))
    except (ModelError, SolveError) as error:
        elsewhere = (
            isinstance(error, ModelError) and family.vary not in f"{error.args[:1]} {error.span}"
        )
        if elsewhere and not tasks:  # no value would have done
            raise
        raise placed(error, f"at {family.vary} = {value:.6g}") from None
    return tasks


def share_g(one: Objective, other: Objective) -> bool:
    """Whether the two differ only in h."""
    return (
        one.loss is other.loss
        and one.operator is other.operator
        and one.offset is other.offset
        and one.linear is other.linear
        and one.links == other.links
    )


class Walk:
    """`max_iter` holds for each point, and `time_limit` for all together."""

    def __init__(self, family: Family, options: Options, began: float) -> None:
        self.family, self.options, self.began = family, options, began
        self.deadline = math.inf if options.time_limit is None else began + options.time_limit
        self.finite: object = None  # the operator that is known to be finite

    def steps(self, values: list[float], start: Data | None = None) -> Iterator[Step]:
        """The points in this order, until the time is up. `start` holds variables by name."""
        tasks, done = tasks_at(self.family, values), 0
        x = None if start is None else self.start_from(start, values[0], tasks[0])
        while True:
            for step in self.stretch(values[done:], tasks[done:], x):
                yield step
                done += 1
                if done == len(tasks) or perf_counter() >= self.deadline:
                    return
            x = step.state.x
            if tasks[done].slots is not step.task.slots:  # another plan, with another x
                x = self.start_from(step.variables(), values[done], tasks[done])

    def stretch(self, values: list[float], tasks: list[Task], x: Array | None) -> Iterator[Step]:
        """As many of the points as one run of one method gives, and at least one."""
        most, deadline, done = self.options.max_iter, self.deadline, 0
        try:
            method, states = self.set_out(tasks, x)
            count = 0
            for state in states:
                count += 1
                if state.status in SOLVED:
                    yield Step(values[done], tasks[done], state, method, count)
                    done, count = done + 1, 0
                elif state.status != "running":
                    break
                elif count == most or perf_counter() >= deadline:
                    yield self.cut_short(Step(values[done], tasks[done], state, method, count))
                    return
            else:
                return
        except FloatingPointError:
            pass
        yield self.afresh(values[done], tasks[done])

    def set_out(self, tasks: list[Task], x: Array | None) -> tuple[str, Iterator[State]]:
        """A method, and its states for as many of the tasks as it can take in one run."""
        first, tol = tasks[0].objective, self.options.tol
        method, iterate, _ = choose(first, self.options.method)
        if not (method.notices_bad_data or first.operator is self.finite):
            if not has_finite_entries(first.operator):
                raise FloatingPointError
            self.finite = first.operator
        if method.follow is None:
            return method.name, iterate(x, tol)
        alike = [first]
        for task in tasks[1:]:
            if not share_g(first, task.objective):
                break
            alike.append(task.objective)
        while len(alike) > 1 and isinstance(method.prepare(alike[-1]), str):
            alike.pop()
        return method.name, method.follow(alike, x, tol) if len(alike) > 1 else iterate(x, tol)

    def cut_short(self, step: Step) -> Step:
        """The point at which a limit was reached, with its gap."""
        late = 0 if perf_counter() >= self.deadline else None
        limits = Options(self.options.tol, max_iter=1, time_limit=late)
        result = drive(step.task, step.method, iter([step.state]), limits, self.began)
        step.state.status, step.state.gap = result.status, result.gap
        return step

    def afresh(self, value: float, task: Task) -> Step:
        """The usual solve. It says what is wrong, unless only the warm start was."""
        family = self.family
        options = self.options._replace(start=None, callback=None, verbose=False)
        try:
            result = solve_outline(family.outline, family.data_at(value), options, self.began)
        except SolveError as error:
            raise placed(error, f"at {family.vary} = {value:.6g}") from None
        objective = task.sense * result.value - task.constant
        state = State(self.packed(result, value), result.status, objective)
        state.gap = result.gap
        return Step(value, task, state, result.method, result.iterations)

    def packed(self, point: Data, value: float) -> Array:
        plan = split(bind(self.family.outline, self.family.data_at(value)))
        return plan.pack(read_point(plan, by_name(point)))

    def start_from(self, point: Data, value: float, task: Task) -> Array | None:
        return helpful_start(task.objective, self.packed(point, value))
