"""Runs the folds, side by side where that pays, and refits at the best value."""

from __future__ import annotations

import math
from contextlib import nullcontext
from itertools import islice
from threading import Event
from time import perf_counter
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.display.progress import Progress
from proxdsl.emit.replay import Family
from proxdsl.errors import ModelError, NotConverged, SolveError
from proxdsl.methods import Options
from proxdsl.model import Outline, bind, check_matrices
from proxdsl.parallel import OneBlasThread
from proxdsl.paths.grid import default_values
from proxdsl.paths.knots import knots
from proxdsl.paths.tracing import collect, watched
from proxdsl.paths.validation.curve import CrossValidation
from proxdsl.paths.validation.design import Design
from proxdsl.paths.validation.judge import Judge
from proxdsl.paths.validation.rows import Rows, folds_of
from proxdsl.paths.validation.threads import side_by_side, workers_for
from proxdsl.paths.varying import family_of, read_values, strongest_first, wants_knots
from proxdsl.paths.walk import Walk, placed, task_at
from proxdsl.result import SOLVED, Result
from proxdsl.solving import Data, solve_outline

LEAST_TABLE = 2**20  # entries of a fold's path that are scored together


def validate(
    outline: Outline,
    data: Data,
    options: Options,
    began: float,
    vary: str,
    values: Any,
    names: Any,
    folds: Any,
) -> CrossValidation:
    options.check()
    with np.errstate(all="ignore"):  # as in a solve
        family = family_of(outline, data, vary, options.method)
        walk = Walk(family, Options(time_limit=options.time_limit), began)
        values, order = candidates(walk, values, data.get(vary))
        ordered = values[order].tolist()
        first = family.data_at(ordered[0])
        check_matrices(outline, first, bind(outline, first))  # so that errors number all the rows
        rows = Rows(outline, family.data, names, vary)
        pairs = folds_of(folds, rows)
        with Progress(vary, len(pairs) * len(values), not options.verbose) as progress:
            folding = Folding(Design(outline, rows, vary, ordered[0]), ordered, options, progress)
            scores = folding.scores(pairs, began)
        mean = scores.mean(axis=1)
        if np.isnan(mean).all():
            raise NotConverged(
                f"no value of `{vary}` was solved in every fold, so none can be chosen. "
                "Raise `time_limit` or `max_iter`."
            )
        stderr = np.sqrt(((scores - mean[:, None]) ** 2).mean(axis=1) / (len(pairs) - 1))
        best = int(np.argmin(np.where(np.isnan(mean), np.inf, mean)))  # of equals, the strongest
        one_se = int(np.argmax(mean <= mean[best] + np.nan_to_num(stderr[best])))
        result = refit(family, ordered[: best + 1], options, began, len(pairs))
    given = np.argsort(order)
    curve = scores[given], mean[given], stderr[given]
    seconds = perf_counter() - began
    return CrossValidation(
        vary, values, *curve, ordered[best], ordered[one_se], result, pairs, seconds
    )


def candidates(walk: Walk, values: Any, given: Any) -> tuple[Array, Array]:
    """The values to try, and their order from the strongest. Defaults come from all the rows."""
    if wants_knots(values):
        values = np.array([step.at for step in knots(walk)])
    elif values is None:
        values = default_values(walk, given)[0]
    else:
        values = read_values(values)
        return values, strongest_first(walk.family, values)
    return values, np.arange(len(values))


class Folding:
    def __init__(
        self, design: Design, values: list[float], options: Options, progress: Progress
    ) -> None:
        self.design, self.values, self.options, self.progress = design, values, options, progress
        self.abandoned = Event()  # another fold has failed, or the user has interrupted

    def scores(self, pairs: list[tuple[Array, Array]], began: float) -> Array:
        options = self.options
        alone = options.callback is not None or options.verbose
        workers = 1 if alone else workers_for(self.design.rows.size, len(pairs))
        if options.time_limit is not None:  # each fold, and the refit, gets an equal share
            left = max(began + options.time_limit - perf_counter(), 0.0)
            options = options._replace(time_limit=left / (math.ceil(len(pairs) / workers) + 1))

        def fold(number: int) -> Array:
            try:
                with np.errstate(all="ignore"):  # each thread has its own setting
                    return self.fold(number, *pairs[number], options)
            except ModelError as error:  # its span is in the weighed text, which is not the user's
                raise placed(
                    ModelError(error.cause, None, error.mend), f"in fold {number + 1}"
                ) from None
            except SolveError as error:
                raise placed(error, f"in fold {number + 1}") from None

        with OneBlasThread() if workers > 1 else nullcontext():
            return np.column_stack(side_by_side(fold, len(pairs), workers, self.abandoned.set))

    def fold(self, number: int, train: Array, test: Array, options: Options) -> Array:
        design, values = self.design, self.values
        if (label := design.rows.lacking_class(train)) is not None:
            cause = f"no training row is of the class {label}"
            raise ModelError(cause, mend="Use stratified folds, or merge the rare classes.")
        if options.verbose:
            print(f"fold {number + 1}: {len(train)} training rows, {len(test)} held out")
        data = design.training_data(train)
        family = family_of(design.outline, data, design.vary, options.method)
        walk = Walk(family, options, perf_counter(), self.abandoned)
        steps = watched(walk.steps(values, options.start), walk, self.progress)
        judge, scores = Judge(design, data, len(train), test), np.full(len(values), np.nan)
        # A part of the path at a time: for sparse data, all of it may be far larger than they are.
        width = sum(variable.size for variable in design.roles.once.variables.values())
        count = 1 + max(LEAST_TABLE, design.rows.size // 4) // width
        for first in range(0, len(values), count):
            some = np.array(values[first : first + count])
            path = collect(islice(steps, count), walk, some, np.arange(len(some)))
            if (solved := np.isin(path.statuses, SOLVED)).any():
                scores[first : first + count] = np.where(solved, judge.scores(path), np.nan)
        return scores


def refit(
    family: Family, values: list[float], options: Options, began: float, folds: int
) -> Result:
    """The usual solve at the last value. A nonconvex model comes down its path, as folds did."""
    options = options._replace(callback=None, verbose=False)
    if options.time_limit is not None:  # it keeps its share, even if the folds ran over
        left = began + options.time_limit - perf_counter()
        options = options._replace(time_limit=max(left, options.time_limit / (folds + 1)))
    began = perf_counter()
    if not task_at(family, values[-1]).objective.penalty.convex:
        for step in Walk(family, options, began).steps(values, options.start):
            last = step
        options = options._replace(start=last.variables())
    return solve_outline(family.outline, family.data_at(values[-1]), options, began)
