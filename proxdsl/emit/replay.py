"""Plans a text that keeps coming back by running the statements that its last plan took.

Only code is kept, never data. The code checks all that the plan assumed, and if the new data
break any of it, the text is planned afresh.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from proxdsl.emit.statements import Printer, Program
from proxdsl.model import Outline, bind
from proxdsl.model.data import check_labels_agree
from proxdsl.split import Task, split
from proxdsl.tape import recording

PLAIN_RUNS = 2  # before a text and its shapes are worth the millisecond that recording takes


class Recipe:
    def __init__(self) -> None:
        self.runs = 0
        self.build: Callable[[Mapping[str, Any]], Task] | None = None


@lru_cache(maxsize=256)
def recipe_for(outline: Outline, shapes: tuple[Any, ...]) -> Recipe:
    return Recipe()


def replayed(outline: Outline, data: Mapping[str, Any]) -> Task | None:
    """The task for these data, or None if it must be planned in full."""
    shapes: list[Any] = [
        (name, type(value), getattr(value, "shape", None)) for name, value in data.items()
    ]
    recipe = recipe_for(outline, tuple(shapes))
    recipe.runs += 1
    if recipe.runs == PLAIN_RUNS + 1:
        recipe.build, task = record(outline, data)
        return task
    if recipe.build is None:
        return None
    check_labels_agree(data, outline.first_use)
    try:
        return recipe.build(data)
    except Exception:  # planning in full says what is wrong, if anything is
        return None


def record(outline: Outline, data: Mapping[str, Any]) -> tuple[Any, Task]:
    with recording() as tape:
        task = split(bind(outline, data)).task
    results = task._asdict()
    program = Program(tape, data, list(task))
    namespace = {name: getattr(sys.modules[origin], name) for origin, name in program.definitions}
    namespace |= {"np": np, "require": require, "Task": Task}
    printer = Printer(program, results, namespace)
    printer.define("the task", *results)
    body = [*printer.lines, f"return Task({', '.join(results)})"]
    exec("def build(data):" + "".join(f"\n    {line}" for line in body), namespace)
    return namespace["build"], task


def require(holds: bool, need: str) -> None:
    if not holds:
        raise ValueError(need)
