"""A bound on the duality gap that is read off the working set, at little cost.

Take a dual point u, and let e be the part of -Aᵀu that no subgradient of h at x takes. The
optimum x* is better than x by at most the loss's Fenchel-Young gap at u, plus e·(x* - x). Where h
has slopes, that is at most a `share` of h(x*), and h(x*) is at most the objective at x less the
least that the loss can be. Where h ignores an entry, u is moved until e is rounding error there.

Where this argument gives nothing, the general certificate takes over.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Weighted
from proxdsl.certify import State
from proxdsl.certify.absorb import ROUNDING
from proxdsl.methods.working_set import compiled
from proxdsl.methods.working_set.restricted import Restricted

MOST_FREE = 200  # entries that h ignores


class Evidence(NamedTuple):
    x: Array
    value: float
    dual: Array
    share: float
    ceiling: float  # of h(x*)
    rest: float

    def state(self, urgency: float, tol: float) -> State:
        """What is proven, if no block outside the set is more urgent than this."""
        gap = self.rest + max(self.share, urgency - 1) * self.ceiling
        if not gap < math.inf:
            return State(self.x, value=self.value)
        state = State(self.x, "running", self.value, self.value - gap)
        if state.gap is not None and state.gap <= tol:
            state.status = "optimal"
        return state


class Prover:
    def __init__(self, problem: Restricted) -> None:
        self.problem, loss = problem, problem.objective.loss
        self.floor = -math.inf  # of g
        if problem.objective.linear is None:
            positive = isinstance(loss, Weighted) and loss.atom.sign > 0
            self.floor = 0.0 if positive else -loss.conjugate(np.zeros(len(problem.scores)))
        self.set_free(np.arange(problem.first * problem.design.lanes))

    def set_free(self, places: Array) -> None:
        """Note the entries that h ignores, if they make up a few whole columns."""
        problem, lanes = self.problem, self.problem.design.lanes
        self.columns, self.entries = problem.columns, problem.entries[places]
        self.rows: Array = None
        self.inverted: Array = None  # the weights under which `inverse` holds
        columns = places[::lanes] // lanes
        whole = lanes == 1 or np.array_equal(problem.design.entries(columns), places)
        if whole and 0 < len(places) <= MOST_FREE:
            only_ones = len(columns) == problem.first
            self.rows = problem.design.ones[None] if only_ones else problem.columns.some(columns)
            self.squares = self.rows * self.rows * (ROUNDING**2 * problem.design.height)

    def stray(self, u: Array) -> tuple[Array, bool]:
        """The slopes along the free columns, and whether they are only rounding error."""
        lanes = u.reshape(len(self.squares[0]), -1)
        stray = self.rows @ lanes
        return stray.ravel(), bool((stray * stray <= self.squares @ (lanes * lanes)).all())

    def balanced(self, u: Array) -> tuple[Array, bool]:
        """u after the free entries' own Newton step, and whether that leaves them no slope."""
        if self.rows is None or self.problem.objective.linear is not None:
            return u, not len(self.entries)
        hessian, rows = self.problem.hessian, self.rows
        assert hessian
        curvature = hessian.curvature

        def response(step: Array) -> Array:
            return curvature.times((rows.T @ step.reshape(len(rows), -1)).ravel())

        for attempt in range(3):
            stray, is_rounding = self.stray(u)
            if is_rounding or attempt == 2:
                break
            if self.inverted is not curvature.weights:
                columns = [response(unit).reshape(rows.shape[1], -1) for unit in np.eye(len(stray))]
                matrix = np.array([(rows @ column).ravel() for column in columns]) / curvature.gain
                self.inverse, self.inverted = damped_inverse(matrix), curvature.weights
            step = self.inverse @ stray / curvature.gain
            u = u - response(step)
            if self.problem.objective.loss.quadratic and len(rows) == self.problem.first:
                self.problem.move_intercept(-step, u)  # the step is exact, so the point follows
        return u, is_rounding

    def evidence(self, u: Array) -> Evidence:
        problem, loss = self.problem, self.problem.objective.loss
        (table, edges), free = problem.small_penalty(), np.empty(len(problem.w), int)
        for _ in range(2):
            u, is_balanced = self.balanced(u)
            w, slopes, fit = problem.w, problem.slopes(u), loss.value(problem.scores)
            value, share, rest, count = compiled.ASSESS(table, edges, w, slopes, abs(fit), free)
            if self.are_free(free[:count]):
                break
            self.set_free(free[:count])
        value += fit if problem.objective.linear is None else fit + problem.tilt() @ w
        if not (is_balanced and self.floor > -math.inf):
            rest = math.inf
        elif u is not problem.known_gradient:
            rest += np.maximum(fit + loss.conjugate(u) - u @ problem.scores, 0.0)
        return Evidence(problem.point(), value, u, share, value - self.floor, rest)

    def are_free(self, places: Array) -> bool:
        if len(places) != len(self.entries):
            return False
        if len(places) == self.problem.first * self.problem.design.lanes:
            return True
        same = self.columns is self.problem.columns
        return same and np.array_equal(self.problem.entries[places], self.entries)


def damped_inverse(matrix: Array) -> Array:
    if len(matrix) == 1:
        return 1 / (matrix + 1e-300)
    roots = np.sqrt(np.abs(matrix.diagonal())) + 1e-150
    sizes = np.outer(roots, roots)
    return np.linalg.inv(matrix / sizes + 1e-12 * np.eye(len(matrix))) / sizes
