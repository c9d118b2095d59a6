"""What the searches share: convex subproblems, the best point so far, and prox-gradient steps."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

import numpy as np

from proxdsl.arrays import EPSILON, Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.emit.metric import Metric
from proxdsl.methods.method import Iteration
from proxdsl.methods.support_search.sparse_model import SparseModel

T = TypeVar("T")
# Work that reports the best point while it goes on, so that the user's limits can stop it.
Work = Generator[State, None, T]
Solver = Callable[[Objective], Iteration]

ROUGH = 1e-3  # the tolerance of a subproblem that only leads to a start


class Point(State):
    """A feasible point with its value, and the status of the subproblem that gave it."""

    value: float


class Descent:
    def __init__(self, model: SparseModel, solver: Solver, tol: float) -> None:
        self.model, self.solver, self.tol = model, solver, tol
        self.best = Point(model.origin(), value=model.value(model.origin()))
        self.noise = (64 * EPSILON) ** 2 * abs(self.best.value)
        self.everything = np.arange(model.size)

    def solve(
        self, x: Array, index: Array, slopes: Array = 0.0, rough: bool = False
    ) -> Work[Point]:
        """From x, minimise over these entries with Σ slopes · |x| in place of the atom."""
        solved, status = np.zeros(len(x)), "optimal"
        if len(index):
            iterate = self.solver(self.model.convex(index, slopes))
            for state in iterate(x[index], ROUGH if rough else min(self.tol, 1e-9)):
                proven = state.status == "stalled" and (state.gap or np.inf) <= self.tol
                solved[index], status = state.x, "optimal" if proven else state.status
                yield State(self.best.x)
        # Separable classes only bring the loss down to zero, which another point may still beat.
        bottomless = status == "unbounded" and not self.model.objective.loss.asymptotic
        return Point(solved, status, -np.inf if bottomless else self.model.value(solved))

    def improves(self, value: float, point: Point) -> bool:
        return value < point.value - self.margin(point)

    def margin(self, point: Point) -> float:
        return min(self.tol, 1e-9) * abs(point.value) + self.noise

    def note(self, point: Point) -> State:
        """Keep the best point, and report it."""
        if point.value < self.best.value:
            self.best = point
        return State(self.best.x, value=self.best.value)

    def jumps(self, point: Point) -> Iterator[Array]:
        """The longest prox-gradient step that lowers the objective, if there is one."""
        objective, x = self.model.objective, point.x
        scores = objective.scores(x)
        gradient = objective.gradient(objective.loss.gradient(scores))
        metric = Metric(objective, scores)
        for step in 0.5 ** np.arange(30):
            moved = metric.descend(x, gradient, step)
            if self.improves(self.model.value(moved), point):
                yield moved
                return
            if np.array_equal(moved != 0, x != 0):
                return

    def entry_slope(self, x: Array, costs: Array) -> float:
        """The least t at which t · Σ costs · |x| holds the atom's entries where they are."""
        gradient, costly = self.model.derivatives(x)[0], costs > 0
        return float(np.max(np.abs(gradient[costly]) / costs[costly], initial=0.0))
