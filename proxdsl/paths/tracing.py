"""From a text with its data to a path."""

from __future__ import annotations

from time import perf_counter
from typing import Any

import numpy as np

from proxdsl.emit.replay import Family
from proxdsl.methods import Options
from proxdsl.model import Outline
from proxdsl.operators import Identity
from proxdsl.paths.grid import default_values
from proxdsl.paths.path import Path
from proxdsl.paths.walk import Walk, tasks_at
from proxdsl.result import Result
from proxdsl.solving import Data, read_array


def trace(
    outline: Outline, data: Data, vary: str, values: Any, options: Options, began: float
) -> Path:
    options.check()
    with np.errstate(all="ignore"):
        family = Family(outline, data, vary)
        if values is None:
            values = default_values(family)
        values = np.array(read_array({"values": values}, "values")).ravel()
        order = np.argsort(-values, kind="stable")
        ordered = values[order].tolist()
        tasks = tasks_at(family, ordered)
        count, slots = len(values), tasks[0].slots
        variables = {slot.name: np.empty((count, *slot.shape)) for slot in slots}
        objectives, gaps, iterations = np.empty(count), np.empty(count), np.empty(count, int)
        statuses, methods = [""] * count, [""] * count
        steps = Walk(family, options, began).steps(ordered, tasks, None)
        for row, (task, end, method, rounds) in zip(order.tolist(), steps, strict=True):
            if isinstance(end, Result):
                for name, table in variables.items():
                    table[row] = end[name]
                objectives[row] = end.value
            else:
                for slot in task.slots:
                    table = variables[slot.name]
                    if table.ndim == 2 and type(slot.operator) is Identity:
                        np.add(end.x[slot.start : slot.start + slot.shape[0]], 0.0, table[row])
                    else:
                        table[row] = slot.unpack(end.x)
                value = end.value
                if value is None:
                    value = task.objective.value(end.x, task.objective.scores(end.x))
                objectives[row] = task.value(value)
            gaps[row] = np.nan if end.gap is None else end.gap
            statuses[row], methods[row], iterations[row] = end.status, method, rounds
    seconds = perf_counter() - began
    return Path(vary, values, variables, objectives, gaps, statuses, methods, iterations, seconds)
