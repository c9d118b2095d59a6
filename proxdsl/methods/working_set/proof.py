"""The duality gap, read off the working set at little cost.

The dual point is the loss's gradient, moved until it has no slope along the entries that h
ignores, and then shrunk until h's conjugate is finite. Blocks outside the set are zero, and add
nothing to the gap unless they ask for more shrinking.

Where that gives no gap, the general certificate takes over.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import EPSILON, Array, ratio
from proxdsl.calculus import Weighted
from proxdsl.certify import State
from proxdsl.certify.absorb import ROUNDING
from proxdsl.methods.working_set import compiled
from proxdsl.methods.working_set.descent import Descent

MOST_FREE = 200  # entries that h ignores


class Evidence(NamedTuple):
    x: Array
    value: float
    dual: Array
    slopes: Array  # on the set, for that dual point
    gap: float  # as far as the set goes
    share: float  # by which the dual point had to shrink for that
    ceiling: float  # the gap of the dual point 0
    misfit: float  # the loss's part of the gap

    def state(self, urgency: float, tol: float) -> State:
        """What is proven, if no block outside the set is more urgent than this."""
        excess = urgency - 1 - self.share
        gap = self.gap if excess <= 0 else self.gap + excess * self.ceiling  # it is convex
        if not gap < math.inf:
            return State(self.x, value=self.value)
        state = State(self.x, "running", self.value, self.value - gap)
        if state.gap is not None and state.gap <= tol:
            state.status = "optimal"
        return state


class Prover:
    def __init__(self, descent: Descent) -> None:
        self.descent, self.problem, loss = descent, descent.problem, descent.loss
        problem = self.problem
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
        if whole and 0 < len(places) <= MOST_FREE and problem.columns.may_read(columns):
            only_ones = len(columns) == problem.first
            self.rows = problem.design.ones[None] if only_ones else problem.columns.some(columns)
            self.squares = self.rows * self.rows * (ROUNDING**2 * problem.design.height)
            self.is_lone = only_ones and lanes == 1
            # Only a loss that fades can gain much from a slope that is small beside all of u.
            if only_ones or problem.objective.loss.quadratic:
                self.squares[:] = self.squares.mean(axis=1, keepdims=True)

    def stray(self, u: Array) -> tuple[Array, bool]:
        """The slopes along the free columns, and whether they are only rounding error."""
        if self.is_lone:
            stray = self.rows.dot(u)
            return stray, bool(stray[0] ** 2 <= self.squares[0, 0] * u.dot(u) < math.inf)
        lanes = u.reshape(self.rows.shape[1], -1)
        stray, noise = self.rows @ lanes, self.squares @ (lanes * lanes)
        # At the edge of its domain, a loss may have an infinite slope.
        return stray.ravel(), bool(((stray * stray <= noise) & (noise < math.inf)).all())

    def balanced(self, u: Array) -> tuple[Array, bool]:
        """u after the free entries' own Newton step, and whether that leaves them no slope."""
        if self.rows is None or self.problem.objective.linear is not None:
            return u, not len(self.entries)
        rows = self.rows

        def response(step: Array) -> Array:
            return curvature.times((rows.T @ step.reshape(len(rows), -1)).ravel())

        for attempt in range(3):
            stray, is_rounding = self.stray(u)
            if is_rounding or attempt == 2:
                break
            curvature = self.descent.local_curvature()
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
        (table, edges, _), free = problem.small_penalty(), np.empty(len(problem.w), int)
        for _ in range(2):
            u, is_balanced = self.balanced(u)
            w, slopes, fit = problem.w, problem.slopes(u), loss.value(problem.scores)
            value, share, rest, count = compiled.ASSESS(table, edges, w, slopes, abs(fit), free)
            if self.are_free(free[:count]):
                break
            self.set_free(free[:count])
        value += problem.penalty.at_zero
        gap = max(share * value + rest, 0.0) / (1 + share)  # in this order, max keeps a NaN
        if problem.objective.linear is not None:
            misfit, fit = math.inf, problem.values(w, problem.scores)[0]
        elif not is_balanced:
            misfit = math.inf
        elif u is problem.known_gradient and share * (fit - self.floor) < 1e-13 * abs(fit + value):
            misfit = share * (fit - self.floor)
        else:
            shrunk = u * (1 / (1 + share)) if share > EPSILON else u
            misfit = max(fit + loss.conjugate(shrunk) - shrunk @ problem.scores, 0.0)
        value += fit
        return Evidence(
            problem.point(), value, u, slopes, gap + misfit, share, value - self.floor, misfit
        )

    def are_free(self, places: Array) -> bool:
        if len(places) != len(self.entries):
            return False
        if len(places) == self.problem.first * self.problem.design.lanes:
            return True
        same = self.columns is self.problem.columns
        return same and np.array_equal(self.problem.entries[places], self.entries)


def damped_inverse(matrix: Array) -> Array:
    if len(matrix) == 1:
        return ratio(1.0, matrix)
    units = ratio(1.0, np.sqrt(np.abs(matrix.diagonal())))
    units = np.outer(units, units)
    return np.linalg.inv(matrix * units + 1e-12 * np.eye(len(matrix))) * units
