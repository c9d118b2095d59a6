"""Solves a family's tasks in turn, each from the answer to the one before."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from functools import partial
from threading import Event
from time import perf_counter
from typing import Any, NamedTuple

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.emit.replay import Family
from proxdsl.errors import ModelError, SolveError
from proxdsl.methods import Options, choose, drive
from proxdsl.methods.interior import INTERIOR
from proxdsl.methods.method import helpful_start
from proxdsl.methods.punctual import Run, punctual
from proxdsl.methods.sharpening import sharpened
from proxdsl.model.binder import has_finite_entries
from proxdsl.result import SOLVED
from proxdsl.solving import Data, by_name, read_point, solve_outline
from proxdsl.split import Task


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


def task_at(family: Family, value: float) -> Task:
    try:
        return family.task(value)
    except ModelError as error:
        # A fault that no value would mend, such as missing data, is not this value's.
        if not (family.builds or family.vary in f"{error.cause} {error.span}"):
            raise
        raise placed(error, f"at {family.vary} = {value:.6g}") from None
    except SolveError as error:
        raise placed(error, f"at {family.vary} = {value:.6g}") from None


def share_g(one: Objective, other: Objective) -> bool:
    """Whether the two differ only in h."""
    return (
        one.loss is other.loss
        and one.operator is other.operator
        and one.offset is other.offset
        and one.linear is other.linear
        and one.links == other.links
    )


class Queue:
    """The values still to solve. A task may hold a matrix of its own, so it is made late."""

    def __init__(self, family: Family, values: list[float]) -> None:
        self.family, self.values, self.tasks = family, deque(values), deque[Task]()
        self.relieved = False  # `interior` has had to take over, as it will at later values

    def peek(self) -> tuple[float, Task]:
        if not self.tasks:
            self.tasks.append(task_at(self.family, self.values[0]))
        return self.values[0], self.tasks[0]

    def pop(self) -> tuple[float, Task]:
        return self.values.popleft(), self.tasks.popleft()

    def sharing_g(self) -> list[Objective]:
        """The next objective, and those after it that differ from it only in h."""
        first, alike, known = self.peek()[1].objective, [], list(self.tasks)
        for place, value in enumerate(self.values):
            if place == len(known):
                known.append(task_at(self.family, value))
                self.tasks.append(known[-1])
            if not share_g(first, known[place].objective):
                break
            alike.append(known[place].objective)
        return alike


class Walk:
    """`max_iter` holds for each point, and `time_limit` for all together.

    Another thread can end it by setting `stop`.
    """

    def __init__(
        self, family: Family, options: Options, began: float, stop: Event | None = None
    ) -> None:
        self.family, self.options, self.began, self.stop = family, options, began, stop
        self.deadline = math.inf if options.time_limit is None else began + options.time_limit
        self.finite: object = None  # the operator that is known to be finite

    def is_late(self) -> bool:
        return perf_counter() >= self.deadline or (self.stop is not None and self.stop.is_set())

    def steps(self, values: list[float], start: Data | None = None) -> Iterator[Step]:
        """The points in this order, until the time is up. `start` holds variables by name."""
        queue = Queue(self.family, values)
        earlier = None if start is None else self.start_from(start, *queue.peek())
        while True:
            for step in self.stretch(queue, earlier):
                yield step
                if not queue.values or self.is_late():
                    return
            earlier, (value, task) = step.state, queue.peek()
            if task.slots is not step.task.slots:  # another plan, with another x
                earlier = self.start_from(step.variables(), value, task)

    def stretch(self, queue: Queue, earlier: State | None) -> Iterator[Step]:
        """As many of the points as one run of one method gives, and at least one."""
        most, count, set_out = self.options.max_iter, 0, partial(self.set_out, queue, earlier)
        if self.stop or self.deadline < math.inf:
            first, x = queue.peek()[1].objective, earlier and earlier.x
            set_out = partial(punctual, set_out, first, x, self.is_late)
        try:
            method, states = set_out()
            for state in states:
                count += 1
                if state.status in SOLVED:
                    yield Step(*queue.pop(), state, method, count)
                    count = 0
                elif state.status != "running":
                    break
                elif count == most or self.is_late():
                    yield self.cut_short(Step(*queue.pop(), state, method, count))
                    return
            else:
                return
        except FloatingPointError:
            pass
        step = self.afresh(*queue.pop())
        queue.relieved = bool(step.task.objective.links) and step.method == INTERIOR.name
        yield step

    def set_out(self, queue: Queue, earlier: State | None) -> Run:
        """A method, and its states for as many of the tasks as it can take in one run."""
        task, tol, x = queue.peek()[1], self.options.tol, earlier and earlier.x
        first = task.objective
        if queue.relieved and not isinstance(relief := INTERIOR.prepare(first), str):
            method, iterate = INTERIOR, relief
        else:
            method, iterate, _ = choose(first, self.options.method)
        if not (method.notices_bad_data or first.operator is self.finite):
            if not has_finite_entries(first.operator):
                raise FloatingPointError
            self.finite = first.operator
        if method.composed:
            resumed = earlier if earlier and earlier.duals is not None else None
            return method.name, sharpened(iterate(x, tol, resumed), iterate, task, tol)
        if method.follow:
            alike = queue.sharing_g()
            while len(alike) > 1 and isinstance(method.prepare(alike[-1]), str):
                alike.pop()
            if len(alike) > 1:
                return method.name, method.follow(alike, x, tol)
        return method.name, sharpened(iterate(x, tol), iterate, task, tol)

    def cut_short(self, step: Step) -> Step:
        """The point at which a limit was reached, with its gap."""
        late = 0 if self.is_late() else None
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
        plan = self.family.plan(value)
        return plan.pack(read_point(plan, by_name(point)))

    def start_from(self, point: Data, value: float, task: Task) -> State | None:
        x = helpful_start(task.objective, self.packed(point, value))
        return None if x is None else State(x)
