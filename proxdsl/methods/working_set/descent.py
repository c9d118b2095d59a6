"""Solving the problem on the working set: one quadratic model, or a sequence of them."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import EPSILON, Array, filled
from proxdsl.kernels.minimise import Goal
from proxdsl.methods.working_set import compiled
from proxdsl.methods.working_set.curvature import Curvature
from proxdsl.methods.working_set.restricted import ROUNDED, Restricted

PYTHON_PER_STEP = 2e5  # in multiplications


class Descent:
    """A quadratic loss is its own model."""

    def __init__(self, problem: Restricted) -> None:
        self.problem, self.loss = problem, problem.objective.loss
        self.foreseen: Array = None  # the loss's gradient according to the last model
        self.has_domain = False  # whether the loss is infinite somewhere
        self.careful = False  # whether every step must be seen to lower the objective
        self.begin()

    def begin(self) -> None:
        problem = self.problem
        diagonal = self.loss.curvature(problem.scores)
        problem.set_curvature(Curvature(self.loss, problem.scores, diagonal, problem.design.lanes))

    def dual_point(self) -> Array:
        return self.problem.loss_gradient() if self.foreseen is None else self.foreseen

    def improve(self, goal: Goal, error: float, accuracy: float) -> float:
        """Move the point towards the goal, from about this relative `error` in the loss's
        gradient to `accuracy`. Gives the violation that is left.
        """
        problem = self.problem
        for _ in range(4):  # again, if the Hessian's first form fell short
            w, before, violation = problem.model_minimum(goal)
            problem.move(w)
            spares_a_pass = goal.fine < violation <= ROUNDED * before and not problem.has_all()
            if (violation <= goal.rough and not spares_a_pass) or problem.is_overdue():
                break
        return violation


class NewtonDescent(Descent):
    """Proximal Newton steps with a line search, damped where the loss is too flat.

    The model's own gradient at its least point is a dual point, whose gap is of second order in
    the model's error. So the last step need not be checked by another.
    """

    def begin(self) -> None:
        self.damping, self.rate = 0.0, 0.3  # the rate is the last step's error over its size
        self.has_domain = not np.isnan(self.loss.interior(len(self.problem.scores))).all()
        self.renew_model()

    def improve(self, goal: Goal, error: float, accuracy: float) -> float:
        problem, violation = self.problem, math.inf
        accuracy = max(accuracy, goal.rough if goal.rough > goal.fine else 0.0)
        for _ in range(10):
            self.renew_model()
            # Solve each model about as well as it can be expected to fit.
            expected = error * self.rate
            rough = goal.rough if expected <= accuracy else max(goal.rough, min(0.02, expected / 5))
            w, _, violation = problem.model_minimum(Goal(rough, rough, goal.scale, 0.0))
            error = self.step(w)
            if (error <= accuracy and violation <= goal.rough) or problem.is_overdue():
                break
        return violation if error <= accuracy else max(violation, error)

    def renew_model(self) -> None:
        """Take the loss's curvature, unless the last is close enough for what a new one costs."""
        problem, hessian, scores = self.problem, self.problem.hessian, self.problem.scores
        if hessian and self.modelled is scores:
            return
        self.modelled: Array = scores
        diagonal = filled(self.loss.curvature(scores), len(scores))
        if hessian is None:
            self.damping = 0.0 if diagonal.all() else 0.1
        elif (
            max(self.damping, hessian.curvature.damping) < 1e-3
            or self.damping == hessian.curvature.damping
        ):
            factor, drift = hessian.curvature.drift(diagonal)
            step_work = PYTHON_PER_STEP + 4 * len(problem.w) * problem.design.per_column
            if max(drift, self.rate / 4) < min(0.02 + 0.03 * hessian.price() / step_work, 0.2):
                problem.rescale(factor)
                return
        lanes = problem.design.lanes
        problem.set_curvature(Curvature(self.loss, scores, diagonal, lanes, self.damping))

    def step(self, w: Array) -> float:
        """Move as far towards w as lowers the objective. Gives the error that is left."""
        problem, hessian = self.problem, self.problem.hessian
        assert hessian
        scores = problem.scores_at(w)
        change, gradient = scores - problem.scores, self.loss.gradient(scores)
        bent = hessian.curvature.times(change)
        foreseen = problem.loss_gradient() + bent
        surprise = gradient - foreseen
        miss, size = math.sqrt(surprise @ surprise), math.sqrt(gradient @ gradient) or 1e-300
        self.rate = min(miss / (math.sqrt(bent @ bent) or 1e-300), 1.0)
        # If the slope at the end of the step is nearly as foreseen, it needs no search.
        trusted = self.rate < 0.7 and surprise @ change <= 0.3 * (bent @ change)
        trusted = trusted and not (self.has_domain or self.careful)
        halvings = 0 if trusted or miss <= 1e-12 * size else self.halvings(w, scores)
        if halvings > 1:
            self.damping = min(max(self.damping, 1e-6) * 2.0**halvings, 1.0)
        else:
            self.damping = self.damping / 10 if self.damping > 1e-12 else 0.0
        if halvings:
            share = 0.5**halvings if halvings < 60 else 0.0
            w, self.foreseen, self.rate = problem.w + share * (w - problem.w), None, 1.0
            problem.move(problem.within_bounds(w))
            return 1.0
        problem.move(w, scores, gradient)
        self.foreseen = foreseen
        return min(miss / size, 1.0)

    def halvings(self, w: Array, scores: Array) -> int:
        problem = self.problem
        before = self.value(problem.w, problem.scores)
        for count in range(60):
            if self.value(w, scores) <= before + 16 * EPSILON * abs(before):
                return count
            w, scores = (w + problem.w) / 2, (scores + problem.scores) / 2
        return 60

    def value(self, w: Array, scores: Array) -> float:
        problem = self.problem
        table, edges = problem.small_penalty()
        value = (
            self.loss.value(scores)
            + compiled.ASSESS(table, edges, w, w, 1.0, np.empty(len(w), int))[0]
        )
        return value if problem.objective.linear is None else value + problem.tilt() @ w
