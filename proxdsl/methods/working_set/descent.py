"""Solving the problem on the working set: one quadratic model, or a sequence of them."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import EPSILON, Array, filled
from proxdsl.kernels.minimise import Goal
from proxdsl.methods.working_set.restricted import ROUNDED, Restricted


class QuadraticDescent:
    """A quadratic loss is its own model."""

    def __init__(self, problem: Restricted) -> None:
        self.problem = problem
        self.curvatures = problem.objective.loss.curvature(problem.scores)

    def improve(self, gradient: Array | None, goal: Goal) -> float:
        """Move the problem's point towards the goal. Gives the violation that is left."""
        problem = self.problem
        for known in (gradient, None):  # again, if the Hessian's first form fell short
            problem.x, before, violation = problem.model_minimum(self.curvatures, goal, known)
            problem.scores = problem.scores_at(problem.x)
            spares_a_pass = goal.fine < violation <= ROUNDED * before and not problem.columns.narrow
            if (violation <= goal.rough and not spares_a_pass) or problem.is_overdue():
                break
        return violation


class NewtonDescent:
    """Proximal Newton steps with a line search, damped where the loss is too flat."""

    def __init__(self, problem: Restricted) -> None:
        self.problem, self.damping = problem, 0.0
        self.curvatures: Array = None

    def improve(self, gradient: Array | None, goal: Goal) -> float:
        expected = 1.0
        for _ in range(8):
            self.update_curvatures()
            # Solve each model about as well as it can be expected to fit.
            forcing = max(goal.fine, 0.01 * min(expected, 1.0) ** 2)
            inner = Goal(max(forcing, goal.rough / 10), forcing, goal.scale, 0.0)
            x, before, after = self.problem.model_minimum(self.curvatures, inner)
            whole = self.search(x)
            expected = max(after, before * min(1.0, max(before, 0.03)) if whole else before)
            if expected <= goal.rough or self.problem.is_overdue():
                break
        return expected

    def update_curvatures(self) -> None:
        """Take the loss's curvature, unless the last is still close: its Hessian is kept."""
        loss, scores, old = self.problem.objective.loss, self.problem.scores, self.curvatures
        new = filled(loss.curvature(scores), len(scores))
        if old is None and not new.all():
            self.damping = 0.1
        if self.damping:  # borrow some of the curvature that the loss has at zero
            central = np.nan_to_num(loss.curvature(0 * scores), posinf=0.0)
            new = np.maximum(new, self.damping * central)
        if old is None or (np.abs(new - old) > 0.02 * (new + 0.1 * new.mean())).any():
            self.curvatures = new

    def search(self, x: Array) -> bool:
        """Move as far towards x as lowers the objective. Tells whether that is all the way."""
        problem, objective = self.problem, self.problem.objective
        scores, before = problem.scores_at(x), objective.value(problem.x, problem.scores)
        halvings = 0
        while halvings < 60:
            if objective.value(x, scores) <= before + 16 * EPSILON * abs(before):
                problem.x, problem.scores = x, scores
                break
            halvings += 1
            x = problem.x + (x - problem.x) / 2
            scores = problem.scores + (scores - problem.scores) / 2
        if halvings > 1:
            self.damping = min(max(self.damping, 1e-6) * 2.0**halvings, 1.0)
        else:
            self.damping /= 10
        return not halvings
