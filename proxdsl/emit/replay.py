"""Plans a text that keeps coming back by running the statements that its last plan took.

Only code is kept, never data. The code checks all that the plan assumed, and if the new data
break any of it, the text is planned afresh. For a path the statements run in two stages: those
that don't depend on the varied number run once, so its tasks share all the objects that they can.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from proxdsl.emit.statements import Printer, Program
from proxdsl.model import Model, Outline, bind
from proxdsl.split import Plan, Task, split
from proxdsl.tape import recording

Data = Mapping[str, Any]
Build = Callable[[Data], Task]
Planner = Callable[[Model], Plan]

PLAIN_RUNS = 2  # before a text and its shapes are worth the millisecond that recording takes
MOST_PLANS = 3  # that are kept for the paths of one text, or recorded in one path


class Recipe:
    def __init__(self) -> None:
        self.runs = 0
        self.build: Build | None = None
        self.stages: dict[tuple[str, Planner], tuple[Callable[[Data], Build], ...]] = {}


def recipe_for(outline: Outline, data: Data) -> Recipe:
    shapes: list[Any] = [
        (name, type(value), getattr(value, "shape", None)) for name, value in data.items()
    ]
    return _recipe(outline, tuple(shapes))


@lru_cache(maxsize=256)
def _recipe(outline: Outline, shapes: tuple[Any, ...]) -> Recipe:
    return Recipe()


def replayed(outline: Outline, data: Data) -> Task | None:
    """The task for these data, or None if it must be planned in full."""
    recipe = recipe_for(outline, data)
    recipe.runs += 1
    if recipe.runs == PLAIN_RUNS + 1:
        recipe.build, task = record(outline, data)
        return task
    if recipe.build is None:
        return None
    try:
        return recipe.build(data)
    except Exception:  # planning in full says what is wrong, if anything is
        return None


class Family:
    """The tasks of one model as the number called `vary` changes."""

    def __init__(self, outline: Outline, data: Data, vary: str, planner: Planner = split) -> None:
        self.outline, self.vary, self.planner = outline, vary, planner
        self.data = {name: value for name, value in data.items() if name != vary}
        self.recipe = recipe_for(outline, self.data)
        self.untried = list(self.recipe.stages.get((vary, planner), ()))
        self.builds: list[Build] = []
        self.recorded = 0

    def data_at(self, value: float) -> Data:
        return {**self.data, self.vary: value}

    def plan(self, value: float) -> Plan:
        return self.planner(bind(self.outline, self.data_at(value)))

    def task(self, value: float) -> Task:
        varied = {self.vary: value}
        for build in self.builds:
            try:
                return build(varied)
            except Exception:  # as in `replayed`
                continue
        if self.untried:
            with suppress(Exception):
                self.builds.append(self.untried.pop()(self.data))
        elif self.recorded < MOST_PLANS:
            stage, _ = record(self.outline, self.data_at(value), self.vary, self.planner)
            earlier = self.recipe.stages.get((self.vary, self.planner), ())
            self.recipe.stages[self.vary, self.planner] = (*earlier, stage)[-MOST_PLANS:]
            self.untried.append(stage)
            self.recorded += 1
        else:
            return self.plan(value).task
        return self.task(value)


class TwoStages(Printer):
    """Keeps the statements that depend on `vary` apart, in `later`."""

    def __init__(self, vary: str, program: Program, results: Data, reserved: Data) -> None:
        self.vary, self.later = vary, list[str]()
        super().__init__(program, results, reserved)

    def block(self, names: Collection[str]) -> list[str]:
        return self.later if self.vary in names else self.lines

    def keep(self, value: Any, stem: str, text: str) -> None:
        self.assign(value, self.fresh(stem), text)  # inlined, it might be made at each point


def record(
    outline: Outline, data: Data, vary: str | None = None, planner: Planner = split
) -> tuple[Any, Task]:
    """The task, and a function from data to it; with `vary`, to a function of that entry."""
    with recording() as tape:
        task = planner(bind(outline, data)).task
    results = task._asdict()
    program = Program(tape, data, list(task))
    namespace = {name: getattr(sys.modules[origin], name) for origin, name in program.definitions}
    namespace |= {"np": np, "require": require, "Task": Task, "build": None}
    given = program, results, namespace
    printer = Printer(*given) if vary is None else TwoStages(vary, *given)
    printer.define("the task", *results)
    ending = [f"return Task({', '.join(results)})"]
    if isinstance(printer, TwoStages):
        ending = [*function_of_data([*printer.later, *ending]), "return build"]
    exec("\n".join(function_of_data([*printer.lines, *ending])), namespace)
    return namespace["build"], task


def function_of_data(body: list[str]) -> list[str]:
    return ["def build(data):", *(f"    {line}" for line in body)]


def require(holds: bool, need: str) -> None:
    if not holds:
        raise ValueError(need)
