"""Solves a family's tasks in turn, each from the answer to the one before."""

from __future__ import annotations

from collections.abc import Iterator
from time import perf_counter
from typing import NamedTuple

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.emit.replay import Family
from proxdsl.errors import ModelError, SolveError
from proxdsl.methods import Options, choose, drive
from proxdsl.model.binder import has_finite_entries
from proxdsl.result import Result
from proxdsl.solving import solve_outline
from proxdsl.split import Task

SOLVED = ("optimal", "stationary")


class Step(NamedTuple):
    """One finished point: a state of the task's x, or a result where the usual solve gave one."""

    task: Task
    outcome: State | Result
    method: str
    iterations: int


def naming(error: Exception, vary: str, value: float) -> Exception:
    """The error, saying at which point of the path it arose."""
    place = f"at {vary} = {value:.6g}"
    if isinstance(error, ModelError):
        return ModelError(f"{place}, {error.cause}", error.span, error.mend)
    return type(error)(f"{place}, {error.args[0]}", *error.args[1:])


def tasks_at(family: Family, values: list[float]) -> list[Task]:
    tasks = []
    for value in values:
        try:
            tasks.append(family.task(value))
        except (ModelError, SolveError) as error:
            raise naming(error, family.vary, value) from None
    return tasks


def share_g(one: Objective, other: Objective) -> bool:
    return (
        one.loss is other.loss
        and one.operator is other.operator
        and one.offset is other.offset
        and one.linear is other.linear
    )


class Walk:
    def __init__(self, family: Family, options: Options, began: float) -> None:
        self.family, self.options, self.began = family, options, began
        self.checked: object = None  # the operator that is known to be finite

    def steps(self, values: list[float], tasks: list[Task], start: Array | None) -> Iterator[Step]:
        done, options = 0, self.options
        most = options.max_iter
        deadline = None if options.time_limit is None else self.began + options.time_limit
        while done < len(tasks):
            if done and tasks[done].slots is not tasks[done - 1].slots:
                start = None
            try:
                method, stretch, states = self.set_out(tasks[done:], start)
                for task in stretch:
                    for count, state in enumerate(states, start=1):
                        late = deadline is not None and perf_counter() >= deadline
                        if state.status != "running" or count == most or late:
                            break
                    start = state.x
                    if state.status in SOLVED:
                        yield Step(task, state, method, count)
                        done += 1
                        continue
                    if state.status != "running":
                        raise FloatingPointError
                    limits = Options(options.tol, max_iter=1, time_limit=0 if late else None)
                    yield Step(task, drive(task, method, iter([state]), limits, 0), method, count)
                    done += 1
                    break
            except FloatingPointError:
                yield self.afresh(values[done], tasks[done])
                done, start = done + 1, None

    def set_out(
        self, tasks: list[Task], start: Array | None
    ) -> tuple[str, list[Task], Iterator[State]]:
        """A method, as many of the tasks as it can take in one go, and its states for them."""
        first, tol = tasks[0].objective, self.options.tol
        method, iterate, _ = choose(first, self.options.method)
        if not (method.notices_bad_data or first.operator is self.checked):
            if not has_finite_entries(first.operator):
                raise FloatingPointError
            self.checked = first.operator
        count = 1
        if method.follow:
            while count < len(tasks) and share_g(first, tasks[count].objective):
                count += 1
            while count > 1 and isinstance(method.prepare(tasks[count - 1].objective), str):
                count -= 1
            if count > 1:
                objectives = [task.objective for task in tasks[:count]]
                return method.name, tasks[:count], method.follow(objectives, start, tol)
        return method.name, tasks[:1], iterate(start, tol)

    def afresh(self, value: float, task: Task) -> Step:
        """The usual solve, which says what is wrong if anything is."""
        family = self.family
        options = self.options._replace(start=None, callback=None, verbose=False)
        try:
            result = solve_outline(family.outline, family.data_at(value), options, self.began)
        except (ModelError, SolveError) as error:
            raise naming(error, family.vary, value) from None
        return Step(task, result, result.method, result.iterations)
