"""Proximal gradient with Barzilai and Borwein's steps: each is as long as the last one's secant.

They beat momentum unless the problem is badly conditioned, and then FISTA takes over.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.emit.loop import Referee, bregman, proximal_gradient
from proxdsl.emit.metric import Metric
from proxdsl.emit.start import feasible_start
from proxdsl.methods.method import Iteration, Method
from proxdsl.methods.secant.faces import has_faces
from proxdsl.methods.secant.finish import Finisher

MEMORY = 10  # a step must improve on the worst of this many points
PATIENCE = 25  # steps in which the moves must shrink
MOST_STEPS = 250


def prepare(objective: Objective) -> Iteration | str:
    loss = objective.loss
    if not (loss.convex and objective.penalty.convex and loss.has_conjugate):
        return "the model is not convex, or its loss has no conjugate"
    if not objective.operator.height:
        return "g has no curvature"
    return partial(iterate, objective)


def iterate(objective: Objective, start: Array | None, tol: float) -> Iterator[State]:
    x = feasible_start(objective, np.zeros(objective.operator.width) if start is None else start)
    metric, loss = Metric(objective, objective.scores(x)), objective.loss
    states = secant_steps(objective, metric, x, tol)
    if not (loss.separable and objective.operator.explicit and has_faces(objective.penalty)):
        yield from states
        return
    finisher = Finisher(objective, 2 / metric.diagonal, tol)
    for state in states:
        exact = None
        if state.status in ("running", "optimal"):
            exact = finisher.consider(state.x, final=state.status == "optimal")
        yield exact or state
        if exact:
            return


def secant_steps(objective: Objective, metric: Metric, x: Array, tol: float) -> Iterator[State]:
    loss, scores, referee = objective.loss, objective.scores(x), Referee(objective, x, tol)
    step = 1.0
    heights = [0.0]  # how far the objective at recent points is above that at x, at least
    for iteration in range(1, MOST_STEPS):
        u = loss.gradient(scores)
        gradient = objective.gradient(u)
        while True:
            new = metric.descend(x, gradient, step)
            move = new - x
            drift, squared_length = objective.operator.apply(move), metric.inner(move, move)
            excess, decrease = bregman(loss, scores, u, drift), squared_length / step
            # The prox's optimality bounds the rise of the objective, without a value of h.
            rise = excess - decrease
            if rise <= max(heights) - decrease / 100 or step < 1e-200:
                break
            step *= min(0.5, max(1e-3, decrease / (2 * excess)))
        x, scores = new, scores + drift
        state = referee.judge(x, iteration, decrease, metric.inner(x, x) / step)
        yield state
        if state.status != "running":
            return
        if iteration > referee.best_at + PATIENCE or not math.isfinite(rise):
            break
        heights = [0.0, *(height - rise for height in heights[: MEMORY - 1])]
        step = min(squared_length / (2 * excess), 100 * step, 1e100) if excess > 0 else step
    yield from proximal_gradient(objective, x, tol)


SECANT = Method(
    "secant",
    "proximal gradient with Barzilai-Borwein steps, and Newton steps on the penalty's face",
    prepare,
)
