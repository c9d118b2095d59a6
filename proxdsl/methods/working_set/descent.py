"""Solving the problem on the working set, where a quadratic loss is its own model."""

from __future__ import annotations

from proxdsl.arrays import Array
from proxdsl.kernels.minimise import Goal
from proxdsl.methods.working_set import model, radial
from proxdsl.methods.working_set.curvature import Curvature
from proxdsl.methods.working_set.restricted import Restricted


class Descent:
    def __init__(self, problem: Restricted) -> None:
        self.problem, self.loss = problem, problem.objective.loss
        self.foreseen: Array = None  # the loss's gradient according to the last model
        self.first_step = 0.01  # of the last descent, relative to that gradient
        self.has_domain = False  # whether the loss is infinite somewhere
        self.is_strict = False  # whether the dual point must be the loss's true gradient
        self.is_careful = False  # whether every step must be seen to lower the objective
        self.by_lengths = False  # whether groups' directions need only what the gap does
        self.begin()

    def begin(self) -> None:
        self.problem.hessian.renew(self.true_curvature())

    def true_curvature(self) -> Curvature:
        scores = self.problem.scores
        return Curvature(self.loss, scores, self.loss.curvature(scores), self.problem.design.lanes)

    def local_curvature(self) -> Curvature:
        """A curvature along which the dual point may be moved a little."""
        return self.true_curvature() if self.is_strict else self.problem.hessian.curvature

    def dual_point(self) -> Array:
        is_foreseen = self.foreseen is not None and not self.is_strict
        return self.foreseen if is_foreseen else self.problem.loss_gradient()

    def model_minimum(self, goal: Goal) -> tuple[Array, float, float]:
        way = radial if self.by_lengths and radial.pays(self.problem) else model
        return way.minimum(self.problem, goal)

    def improve(self, goal: Goal, error: float, accuracy: float) -> float:
        """Move the point towards the goal, and the loss's gradient from about this relative `error`
        to `accuracy`. Gives the violation that is left.
        """
        problem = self.problem
        for _ in range(4):  # again, if the Hessian's first form fell short
            w, before, violation = self.model_minimum(goal)
            problem.move(w)
            is_rounding = goal.fine < violation <= model.ROUNDED * before
            spares_a_pass = is_rounding and not problem.has_all()
            if (violation <= goal.rough and not spares_a_pass) or model.is_overdue(problem):
                break
        return violation
