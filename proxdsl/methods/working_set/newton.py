"""Proximal Newton steps, for a loss that is not quadratic.

The model's own gradient at its least point is a dual point, whose gap is of second order in the
model's error. So the last step need not be checked by another.
"""

from __future__ import annotations

import math

from proxdsl.arrays import EPSILON, Array, filled
from proxdsl.kernels.minimise import Goal
from proxdsl.methods.working_set.curvature import Curvature
from proxdsl.methods.working_set.descent import Descent
from proxdsl.methods.working_set.model import is_overdue

PYTHON_PER_STEP = 3e5  # in multiplications


class NewtonDescent(Descent):
    """Steps are searched where they surprise, and damped where the loss is too flat."""

    def begin(self) -> None:
        scores = self.problem.scores
        self.has_domain = self.loss.has_domain(len(scores))
        self.error, self.rate = 1.0, 0.3  # the last step's, and that over the step's own size
        self.age, self.is_flat = 0, False  # of the model, in steps; whether a row has no curvature
        self.step_work = 0.0  # the kernel's, in the last step
        diagonal = filled(self.loss.curvature(scores), len(scores))
        self.damping = 0.0 if diagonal.all() else 0.1
        self.take_model(diagonal)

    def improve(self, goal: Goal, error: float, accuracy: float) -> float:
        problem, violation, earlier, churn = self.problem, math.inf, 0.0, 0.3
        for number in range(12):
            wanted = min(accuracy, goal.rough / 2) if self.is_strict else accuracy
            if self.modelled is not problem.scores and self.error > min(wanted, 1e-3) / 30:
                self.renew_model(error, min(wanted, 5e-4))
            # Solve each model about as well as it can be expected to fit.
            if self.is_flat:  # a few rows that cross a corner can upset a column
                share = 0.3 * max(self.rate, churn)
            else:
                share = 0.0 if error * self.rate <= wanted else 0.3 * self.rate
            spare_work, before = 0.0 if share else goal.spare_work, problem.work
            inner = Goal(goal.rough, goal.rough, goal.scale, spare_work, share)
            w, opening, violation = self.model_minimum(inner)
            self.step_work = problem.work - before
            churn, earlier = min(opening / earlier, 1.0) if earlier else churn, opening
            error = self.error = self.step(w)
            if number == 0:
                self.first_step = error / max(self.rate, 1e-9)
            if (error <= wanted and violation <= goal.rough) or is_overdue(problem):
                break
            error = max(error, min(violation, 1.0) * share)
        return violation if error <= wanted else max(violation, error)

    def may_leap(self) -> bool:
        is_fresh = not self.regret or self.regret < self.model_price()
        return is_fresh and not (self.is_strict or self.has_domain or self.is_careful)

    def leap(self, goal: Goal) -> float:
        """One step on the model as it is, for the proof alone to judge. Gives the violation."""
        problem = self.problem
        if problem.hessian.is_mostly_new():
            self.take_model(filled(self.loss.curvature(problem.scores), len(problem.scores)))
        w, _, violation = self.model_minimum(goal)
        scores, move = problem.scores_at(w), w - problem.w
        bent = problem.hessian.curvature.times(scores - problem.scores)
        self.foreseen = problem.loss_gradient() + bent
        is_one_move = problem.penalty.weights is None  # groups may be finished by their lengths
        bends = problem.hessian.exact_product(move, self.foreseen) if is_one_move else None
        slopes = None if bends is None else problem.slopes(problem.loss_gradient()) + bends
        problem.move(w, scores)
        problem.know(self.foreseen, slopes)
        self.error = 1e-3  # not known, so the next careful step looks at the curvature
        return violation

    def renew_model(self, error: float, wanted: float) -> None:
        """Take the loss's curvature, unless the last is close enough for what a new one costs."""
        problem, old = self.problem, self.problem.hessian.curvature
        diagonal = filled(self.loss.curvature(problem.scores), len(problem.scores))
        factor, drift = old.drift(diagonal)
        is_as_damped = self.damping <= old.damping < max(2 * self.damping, 1e-3)
        if is_as_damped and self.is_worth_keeping(drift, error, wanted):
            self.modelled, self.age = problem.scores, self.age + 1
            problem.rescale(1.0 if self.is_flat else factor)
        else:
            self.take_model(diagonal)
            self.rate = min(self.rate, 2 * error)

    def take_model(self, diagonal: Array) -> None:
        problem, lanes = self.problem, self.problem.design.lanes
        problem.hessian.renew(Curvature(self.loss, problem.scores, diagonal, lanes, self.damping))
        self.modelled, self.age, self.regret = problem.scores, 0, 0.0
        # Where the loss has no curvature, the model's gradient strays outside all that it can be.
        self.is_flat = not diagonal.all()
        self.is_strict |= self.is_flat

    def is_worth_keeping(self, drift: float, error: float, wanted: float) -> bool:
        """Whether the further steps that an old model needs cost less than a new one."""
        price = self.problem.hessian.price()
        if self.age and self.rate > 0.6:  # rows that have all but faded hardly show in the drift
            return False
        if not drift <= 0.2 or (self.is_flat and drift and price < self.step_work):
            return False
        stale = min(max(drift, self.rate if self.age else 0.0, 1e-9), 0.9)
        fresh = min(max(2 * error, 1e-9), stale)
        lost = self.step_price() * (1 - math.log(stale) / math.log(fresh))
        steps = math.log(min(wanted / max(error, 1e-300), 1.0)) / math.log(stale)
        self.regret += lost * (steps > 1)  # one step is needed with any model
        return self.regret + lost * max(steps - 1, 0.0) < self.model_price()

    def step_price(self) -> float:
        problem = self.problem
        passes = 4 * len(problem.w) * problem.columns.per_column + 2 * problem.columns.pass_work
        return PYTHON_PER_STEP + 100 * len(problem.scores) + passes + self.step_work

    def model_price(self) -> float:
        return self.problem.hessian.price() + PYTHON_PER_STEP / 2 + 20 * len(self.problem.scores)

    def step(self, w: Array) -> float:
        """Move as far towards w as lowers the objective. Gives the error that is left."""
        problem = self.problem
        scores = problem.scores_at(w)
        change, gradient = scores - problem.scores, self.loss.gradient(scores)
        bent = problem.hessian.curvature.times(change)
        foreseen = problem.loss_gradient() + bent
        surprise = gradient - foreseen
        miss, size = math.sqrt(surprise @ surprise), math.sqrt(gradient @ gradient) or 1e-300
        self.rate = min(1.0, miss / (math.sqrt(bent @ bent) or 1e-300))
        # If the slope at the end of the step is nearly as foreseen, it needs no search.
        is_foreseen = self.rate < 0.7 and surprise @ change <= 0.3 * (bent @ change)
        is_safe = not (self.has_domain or self.is_careful) and (is_foreseen or miss < 1e-12 * size)
        halvings = 0 if is_safe else self.halvings(w, scores)
        if halvings > 1:
            self.damping = min(max(self.damping, 1e-6) * 2.0**halvings, 1.0)
        else:
            self.damping = self.damping / 10 if self.damping > 1e-12 else 0.0
        if not halvings:
            problem.move(w, scores, gradient)
            self.foreseen = foreseen
            return min(1.0, miss / size)
        self.foreseen, self.rate = None, 1.0
        w = problem.w + (w - problem.w) / 2**halvings if halvings < 60 else problem.w
        problem.move(problem.within_bounds(w))
        return 1.0

    def halvings(self, w: Array, scores: Array) -> int:
        problem = self.problem
        before = sum(problem.values(problem.w, problem.scores))
        for count in range(60):
            if sum(problem.values(w, scores)) <= before + 16 * EPSILON * abs(before):
                return count
            w, scores = (w + problem.w) / 2, (scores + problem.scores) / 2
        return 60
