"""The proximal-gradient loop of every emitted module."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from proxdsl.arrays import EPSILON, Array
from proxdsl.calculus import Function, Objective
from proxdsl.certify import State, certify, is_unbounded
from proxdsl.certify.divergence import fades, slides
from proxdsl.emit.metric import Metric
from proxdsl.emit.start import feasible_start, is_inside


def proximal_gradient(
    objective: Objective, start: Array, tol: float, accelerate: bool = True
) -> Iterator[State]:
    """FISTA with backtracking and restarts, or ISTA. The last state is not "running"."""
    loss = objective.loss
    x = y = feasible_start(objective, start)
    x_scores = y_scores = objective.scores(x)
    metric, referee = Metric(objective, x_scores), Referee(objective, x, tol)
    step = momentum = 1.0
    for iteration in itertools.count(1):
        u = loss.gradient(y_scores)
        gradient = objective.gradient(u)
        while True:  # shorten the step until g's quadratic model lies above g
            new = metric.descend(y, gradient, step)
            move = new - y
            drift, squared_length = objective.operator.apply(move), metric.inner(move, move)
            bend = 2 * step * bregman(loss, y_scores, u, drift)
            if bend <= squared_length or step < 1e-200:
                break
            step *= min(0.7, max(1e-3, squared_length / bend))

        state = referee.judge(new, iteration, squared_length / step, metric.inner(new, new) / step)
        yield state
        if state.status != "running":
            return

        if not accelerate or metric.inner(move, new - x) < 0:  # the momentum points uphill
            momentum = 1.0
        next_momentum = (1 + math.sqrt(1 + 4 * momentum**2)) / 2
        push, momentum = (momentum - 1) / next_momentum, next_momentum
        new_scores = y_scores + drift
        if iteration % 50 == 0:  # drop the rounding errors that the updates gather
            x_scores, new_scores = objective.scores(x), objective.scores(new)
        y, y_scores = new + push * (new - x), new_scores + push * (new_scores - x_scores)
        x, x_scores = new, new_scores
        if push and not math.isfinite(loss.value(y_scores)):
            y, y_scores, momentum = x, x_scores, 1.0
        if iteration >= 16 and iteration & (iteration - 1) == 0 and not loss.quadratic:
            if not is_inside(loss, x_scores):  # rounding has taken it over a domain's edge
                yield State(x, "stalled")
                return
            before, metric = metric.diagonal, Metric(objective, x_scores)
            step *= math.exp(np.log(metric.diagonal / before).mean())  # the same, on average
        too_short = 8 * bend < squared_length and not push
        step = min(step * (8.0 if squared_length == 0 else 2.0 if too_short else 1.05), 1e100)


def bregman(loss: Function, scores: Array, u: Array, drift: Array) -> float:
    """How far the loss at scores + drift lies above its tangent at scores."""
    if loss.quadratic and loss.separable:
        return (loss.curvature(scores) * drift) @ drift / 2
    before, after = loss.value(scores), loss.value(scores + drift)
    excess = after - before - u @ drift
    if not abs(excess) <= 1e-10 * (abs(before) + abs(after)) or math.isinf(after):
        return excess if math.isfinite(excess) else math.inf
    return (loss.gradient(scores + drift) - u) @ drift / 2  # the values differ only by rounding


class Referee:
    """Decides when a certificate is worth its cost, and when the loop must end."""

    def __init__(self, objective: Objective, x: Array, tol: float) -> None:
        self.objective, self.tol, self.earlier = objective, tol, x
        self.value, self.resting = math.inf, 0
        self.next_check, self.next_effort, self.best, self.best_at = 0, 0.0, math.inf, 0
        # Where shrinking the gradient makes a dual point, a few more steps cost less than a search.
        plain = objective.linear is None and not len(objective.intercepts)
        self.patient = plain and objective.penalty.has_conjugate

    def judge(self, x: Array, iteration: int, decrease: float, size: float) -> State:
        """`decrease` and `size` are the squared lengths of the last move and of x, per step."""
        objective, tol = self.objective, self.tol
        self.resting = self.resting + 1 if decrease <= (4 * EPSILON) ** 2 * size else 0
        if decrease < self.best / 2:
            self.best, self.best_at = decrease, iteration
        idle = min(self.resting, iteration - self.best_at)
        stuck = idle > 30 or iteration > min(3 * self.best_at + 5000, 10**6)
        milestone = iteration & (iteration - 1) == 0
        if milestone or iteration % 10 == 0:
            self.value = objective.value(x, objective.scores(x))
        # A gap of tol leaves x off by sqrt(tol), so go further while that is cheap.
        near = decrease <= tol * min(1.0, tol * (1 + iteration / 100) ** 6) * abs(self.value)
        due = near and iteration >= self.next_check
        if not (due or stuck or self.resting == 1 or (milestone and iteration >= 256)):
            state = State(x, value=self.value if milestone or iteration % 10 == 0 else None)
        else:
            if self.patient and not self.resting:
                self.next_effort, self.patient = 1.5 * iteration + 10, False
            thorough = stuck or iteration >= self.next_effort
            effort = 50 + iteration if stuck else 20 + iteration // 4 if thorough else 1
            state = certify(objective, x, tol, effort)
            self.next_check = iteration + max(3, iteration // 20)
            self.next_effort = 1.5 * iteration if thorough else self.next_effort
            # No move at all may only mean that the step is lost in rounding.
            settled = self.resting > 30 or 0 < decrease <= (1e-5 * tol) ** 2 * abs(self.value)
            if state.status == "running" and settled and thorough:
                state = self.without_proof(
                    state, math.sqrt(max(decrease, EPSILON**2 * size) * size)
                )
        if state.status == "running" and (stuck or (milestone and iteration >= 32)):
            if is_unbounded(objective, x, self.earlier):
                state.status = "unbounded"
            elif stuck:
                state.status = "stalled"
            self.earlier = x
        return state

    def without_proof(self, state: State, residual: float) -> State:
        """The steps have stopped moving x. That must do where no dual point could be built.

        `residual` is what the gradient that is left could gain over a move as long as x. Unlike
        the move, it is not small just because the step is.
        """
        loss, penalty = self.objective.loss, self.objective.penalty
        if not math.isfinite(state.value or 0.0):
            return state
        if not (loss.convex and penalty.convex):
            return State(state.x, "stationary", state.value)
        provable = loss.has_conjugate and penalty.has_conjugate and self.objective.linear is None
        value = state.value or 0.0
        # Where the optimum is 0, the yardstick is how much the loss bends over a millionth of x.
        near = [loss.value(self.objective.scores(t * state.x)) for t in (1 - 1e-6, 1.0, 1 + 1e-6)]
        bend = near[0] - 2 * near[1] + near[2]
        is_small = residual <= self.tol * abs(value) + (bend if math.isfinite(bend) else 0.0)
        if provable or not is_small:
            return state
        has_no_optimum = slides(self.objective, state.x) or fades(self.objective, state.x)
        return State(state.x, "unbounded" if has_no_optimum else "optimal", value)
