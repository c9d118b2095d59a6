"""From a text with its data to a path."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from proxdsl.arrays import Array, check_fits
from proxdsl.display.progress import LOG_HEADING, Progress, log_line
from proxdsl.errors import ModelError, NotConverged, from_plain
from proxdsl.methods import Options
from proxdsl.model import Outline, bind
from proxdsl.paths.grid import default_values, from_top
from proxdsl.paths.knots import knots
from proxdsl.paths.path import Path, Point
from proxdsl.paths.varying import family_of, read_values, strongest_first, wants_knots
from proxdsl.paths.walk import Step, Walk
from proxdsl.solving import Data, solve_outline


def trace(
    outline: Outline, data: Data, options: Options, began: float, vary: str, values: Any
) -> Path:
    options.check()
    with np.errstate(all="ignore"):  # as in a solve
        family = family_of(outline, data, vary, options.method)
        walk = Walk(family, options, began)
        if wants_knots(values):
            return along_knots(walk)
        if values is None:
            values, top = default_values(walk, data.get(vary))
            order = np.arange(len(values))
            steps = from_top(walk.steps(values.tolist(), options.start), top, options.tol)
        else:
            values = read_values(values)
            order = strongest_first(family, values)
            steps = walk.steps(values[order].tolist(), options.start)
        with Progress(vary, len(values), not options.verbose) as progress:
            return collect(watched(steps, walk, progress), walk, values, order)


def along_knots(walk: Walk) -> Path:
    found: list[Step] = []

    def so_far() -> Path:
        values = np.array([step.at for step in found])
        return collect(found, walk, values, np.arange(len(found)), straight=True)

    with Progress(walk.family.vary, None, not walk.options.verbose) as progress:
        try:
            for step in watched(knots(walk), walk, progress):
                found.append(step)
        except NotConverged as error:
            raise NotConverged(str(error), so_far() if found else None) from None
    return so_far()


def watched(steps: Iterator[Step], walk: Walk, progress: Progress) -> Iterator[Step]:
    """The steps, each shown to whoever asked, until the callback returns True."""
    callback, verbose = walk.options.callback, walk.options.verbose
    if verbose:
        print(f"{walk.family.vary:>12} {LOG_HEADING}")
    for step in steps:
        yield step
        progress.advance()
        if not (verbose or callback):
            continue
        point = as_point(step, perf_counter() - walk.began)
        if verbose:
            count = sum(map(np.count_nonzero, point.values()))
            print(f"{step.at:12.6g} {log_line(point.value, point.gap, count, point.seconds)}")
        if callback and ((answer := callback(point)) is True or answer is np.True_):
            return


def as_point(step: Step, seconds: float) -> Point:
    state, value = step.state, step.task.value(step.objective())
    return Point(
        step.variables(),
        value,
        state.status,
        state.gap,
        step.method,
        step.iterations,
        seconds,
        [],
        at=step.at,
    )


def collect(
    steps: Iterable[Step], walk: Walk, values: Array, order: Array, straight: bool = False
) -> Path:
    """The path whose rows, in this order, are the steps. Every path is made here."""
    count, rows, family = len(values), order.tolist(), walk.family
    objectives, gaps, iterations = [np.nan] * count, [np.nan] * count, [0] * count
    statuses, methods = [""] * count, [""] * count
    tables: dict[str, Array] = {}
    done = 0
    for step in steps:
        row, task, state = rows[done], step.task, step.state
        tables = tables or {slot.name: empty_table(count, slot.shape) for slot in task.slots}
        for slot in task.slots:
            tables[slot.name][row] = slot.unpack(state.x)
        objectives[row], statuses[row] = task.value(step.objective()), state.status
        methods[row], iterations[row] = step.method, step.iterations
        if state.gap is not None:
            gaps[row] = state.gap
        done += 1
    for row in rows[done:]:
        statuses[row] = "time_limit" if perf_counter() >= walk.deadline else "stopped"
        for table in tables.values():
            table[row] = np.nan
    # Only constraints make it worth keeping the data alive.
    kept = family.data if family.outline.program.constraints else {}
    return Path(
        family.vary,
        values,
        tables,
        np.array(objectives),
        np.array(gaps),
        statuses,
        methods,
        np.array(iterations),
        perf_counter() - walk.began,
        straight,
        _duals_at=partial(duals_at, family.outline, kept, family.vary, walk.options.tol),
    )


def duals_at(
    outline: Outline, data: Data, vary: str, tol: float, at: float, value: float, point: Data
) -> list[Array] | None:
    """A path keeps no multipliers, so they come from one more solve, which starts at the point."""
    if not outline.program.constraints:
        return []
    data = {**data, vary: at}
    with np.errstate(all="ignore"):
        model = bind(outline, data)
        now, at_zero = (
            model.value({v: v.pack(scale * point[v.name].ravel()) for v in model.variables})
            for scale in (1.0, 0.0)
        )
    if abs(now - value) > 1e-6 * (abs(value) + np.nan_to_num(abs(at_zero), posinf=0.0)):
        raise ModelError(
            "the data have changed in place since this path, so its duals are lost",
            mend="Read `.duals` before changing the arrays.",
        )
    return solve_outline(outline, data, Options(tol, start=point), perf_counter()).duals


def empty_table(count: int, shape: tuple[int, ...]) -> Array:
    try:
        check_fits((count, *shape))
    except ValueError as error:
        raise from_plain(error) from None
    return np.empty((count, *shape))
