"""The loop of every emitted module with composed terms."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Boxed, Function, Interval, Link, Objective, Weighted
from proxdsl.certify import State
from proxdsl.certify.composed import is_swamped
from proxdsl.certify.range import check_range
from proxdsl.certify.rays import box_of
from proxdsl.emit.splitting.anderson import Anderson
from proxdsl.emit.splitting.judge import Judge
from proxdsl.emit.splitting.saddle import Saddle
from proxdsl.operators import Select


def operator_splitting(
    objective: Objective, metric: Any, tol: float, start: Array = None, duals: Any = None
) -> Iterator[State]:
    """Primal-dual steps with Anderson's extrapolation. The last state is not "running"."""
    check_range(objective)
    saddle = Saddle(objective, metric)
    judge, anderson = Judge(saddle, tol), Anderson(2 * saddle.half, saddle.half)
    point = earlier = saddle.first_point(np.zeros(saddle.width) if start is None else start, duals)
    epoch_end = 10
    for iteration in itertools.count(1):
        new, move, weighted = saddle.step(point)
        point, state = anderson.next(point, move, weighted), None
        if iteration % 5 == 0:
            state = yield from judge.judge(new, saddle.residual(new, move, weighted), iteration)
        if iteration == epoch_end:  # the distance travelled in an epoch sets the next one's steps
            if state is None or state.status == "running":
                state = judge.without_optimum(new, earlier, iteration) or state
            if state and state.status == "unbounded":
                yield from if_feasible(objective, metric, tol, state)
                return
            if saddle.check_metric(new) | saddle.rebalance(new - earlier):
                point = new
                anderson.forget()
            earlier, epoch_end = new, iteration + max(10, iteration // 3)
        if state and state.status == "optimal" and is_swamped(objective, state.x):
            yield from if_feasible(objective, metric, tol, state)
            return
        yield state or State(saddle.primal(new))
        if state and state.status != "running":
            return


def if_feasible(objective: Objective, metric: Any, tol: float, verdict: State) -> Iterator[State]:
    """Solve the constraints alone: far out, a contradiction looks like rounding error."""
    width, links = objective.operator.width, objective.links
    confined = [part for part in metric.loss_parts if part.is_confined()]
    kept = [link for link in links if not isinstance(link.function, Weighted)]
    kept += [Link(Interval(0.0, np.inf), part.operator, part.offset, "") for part in confined]
    if kept:
        box = Boxed(Function(), *box_of(objective.penalty, width))
        bare = Objective(Function(), Select(np.arange(0), width), 0.0, None, box, range(0), kept)
        for state in operator_splitting(bare, metric.remade(bare), tol):
            yield State(state.x)
        if state.status != "optimal":
            verdict, ray = state, dict(zip(kept, state.duals or (), strict=False))
            verdict.duals = [ray.get(link, np.zeros(link.operator.height)) for link in links]
    yield verdict
