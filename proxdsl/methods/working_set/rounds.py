"""One solve, in rounds. Each reads all of A once, to prove the point optimal or to find the blocks
that want to leave zero. The problem is then solved on the chosen blocks alone.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from proxdsl.arrays import Array, ratio
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify
from proxdsl.emit import proximal_gradient
from proxdsl.emit.start import NO_STEP, feasible_start, is_inside
from proxdsl.kernels.minimise import Goal
from proxdsl.kernels.penalty import LOWER
from proxdsl.methods.working_set.descent import Descent
from proxdsl.methods.working_set.growth import FarGrowth, Growth
from proxdsl.methods.working_set.newton import NewtonDescent
from proxdsl.methods.working_set.progress import Progress, is_attained
from proxdsl.methods.working_set.proof import Evidence, Prover
from proxdsl.methods.working_set.restricted import Restricted
from proxdsl.methods.working_set.structure import UNPENALISED, BlockPenalty


class Rounds:
    """Violations are relative to the penalty's slopes, as the kernel gives them."""

    def __init__(
        self, objective: Objective, penalty: BlockPenalty, start: Array | None, tol: float
    ) -> None:
        self.problem = problem = Restricted(objective, penalty)
        loss, self.tol = objective.loss, tol
        if start is not None or LOWER in penalty.parameters or not loss.quadratic:
            self.begin_at(start)
        self.descent = (Descent if loss.quadratic else NewtonDescent)(problem)
        self.growth = (FarGrowth if problem.design.far else Growth)(problem)
        self.prover = Prover(self.descent)
        self.dual: Array = None  # the loss's gradient at the last look, and g's
        self.gradient: Array = None
        self.scale = 1.0  # of the objective
        self.is_attained = not loss.asymptotic
        self.reset()

    def reset(self) -> None:
        self.fine, self.violation = 0.4 * self.tol, math.inf  # wanted, and reached, within the set
        self.needed = self.fine  # for the proof; the rest is had only where it is cheap
        # Wanted of the loss's gradient. The gap needs far less, but users read the coefficients.
        self.accuracy = self.tol if self.growth.round_work < 1e6 else 0.03 * math.sqrt(self.tol)
        self.misses = 0  # rounds in which the set was right, and still the point was not proven

    def reweigh(self, objective: Objective) -> None:
        """Go on with another multiple of the same sum of squares, on the same set and factor."""
        problem, self.descent.loss = self.problem, objective.loss
        problem.objective = objective
        problem.rescale(objective.loss.curvature(problem.scores) / problem.hessian.first_gain)
        problem.move(problem.w, problem.scores)
        self.reset()
        if len(problem.blocks):
            goal = Goal(self.needed, self.fine, self.scale, float(self.growth.round_work))
            problem.work = 0.0
            self.violation = self.descent.improve(goal, 1.0, self.accuracy)

    def begin_at(self, start: Array | None) -> None:
        problem, objective = self.problem, self.problem.objective
        x = np.zeros(problem.penalty.size) if start is None else start
        if start is not None or LOWER in problem.penalty.parameters:
            problem.start_at(objective.penalty.prox(x, NO_STEP))
        loss, scores = objective.loss, problem.scores
        if loss.quadratic:
            return
        if loss.has_domain(len(scores)) or not is_inside(loss, scores):
            problem.start_at(feasible_start(objective, x))
        elif start is None and problem.first and loss.asymptotic and objective.linear is None:
            self.approach_intercept()

    def approach_intercept(self) -> None:
        """One step that is exact for an exponential, on which Newton's would overshoot far."""
        problem, loss, ones = self.problem, self.problem.objective.loss, self.problem.design.ones
        if problem.design.lanes > 1:
            return
        bend = np.sum(ones * ones * loss.curvature(problem.scores))
        step = -ratio(ones @ problem.loss_gradient(), bend)
        if (reach := abs(step) * np.abs(ones).max()) > 0.5:
            step *= math.log1p(reach) / reach
            if loss.value(problem.scores + step * ones) < loss.value(problem.scores):
                problem.move_intercept(np.array([step]), None)

    def states(self) -> Iterator[State]:
        progress = Progress(self.problem.objective)
        for rounds in itertools.count(1):
            state = progress.judged(self.look(rounds, progress.idle), rounds)
            if state.status == "stalled":  # the plain loop is slower, but asks less of the loss
                yield from proximal_gradient(self.problem.objective, state.x, self.tol)
                return
            yield state
            if state.status != "running":
                return
            self.step(rounds, progress.idle)

    def read(self, gradient: Array, penalty: BlockPenalty) -> None:
        """How urgent each block is, inside the set and outside it."""
        self.gradient, self.urgency = gradient, penalty.urgency(gradient)
        self.inside = self.urgency[self.problem.blocks]
        self.urgency[self.problem.blocks] = 0.0
        self.worst = np.maximum.reduce(self.urgency)

    def look(self, rounds: int, idle: int) -> State:
        """The pass over A, and a certificate if one is likely."""
        problem = self.problem
        # The value is proven long before the coefficients settle, so wait for those.
        settled = self.violation <= self.needed or idle > 2
        evidence = self.evidence() if settled else None
        u = evidence.dual if evidence else self.prover.balanced(self.descent.dual_point())[0]
        self.dual = u
        if problem.has_all():
            self.gradient, self.worst = None, 0.0
        else:
            self.read(problem.design.gradients([u])[0], problem.penalty)
        steepest = self.steepest_slope(u) if rounds == 1 else 0.0
        complete = self.worst <= 1 + self.fine
        if evidence is None and rounds == 1 and complete:  # the start may be the answer
            first = self.prover.evidence(u)
            evidence = first if first.dual is u and first.share <= self.fine else None
        if evidence is None:
            fit, cost = problem.values(problem.w, problem.scores)
            state = State(problem.point(), value=fit + cost)
            if cost > 0 and not self.misses:  # the gap is about the violation times h
                self.needed = self.fine * min(max(2 * abs(fit + cost) / cost, 1.0), 30.0)
        else:
            state = self.judge(evidence, self.worst)
        if steepest and not problem.w[problem.first * problem.design.lanes :].any():
            size = abs(state.value or 0.0)  # over the slope, it is about how far x will move
            if steepest < 1e-140 or 0 < size < max(1e-140 * steepest, 1e-290):
                raise FloatingPointError("the data are so small that their products underflow")
        hopeful = settled and (complete or idle > 2 or self.worst > UNPENALISED)
        if state.status == "running" and hopeful and (state.gap is None or self.misses or idle):
            effort = 200 * 2 ** min(self.misses, 5) if complete or idle else 0
            state = self.certified(state.x, u, effort)
        self.scale = max(abs(state.value or 0.0), 1e-300)
        return state

    def steepest_slope(self, u: Array) -> float:
        """But for the intercept's. Its square must not overflow; NaN in the data shows here too."""
        problem, count = self.problem, self.problem.first * self.problem.design.lanes
        sizes = np.abs(problem.slopes(u) if problem.has_all() else self.gradient)
        sizes[slice(count) if problem.has_all() else problem.entries[:count]] *= 0.0
        largest = np.maximum.reduce(sizes)
        if not largest < 1e150:
            raise FloatingPointError("the data are so large that their products overflow")
        return largest

    def evidence(self) -> Evidence:
        descent, evidence = self.descent, self.prover.evidence(self.descent.dual_point())
        for attempt in range(2):  # the model's gradient may be none that the loss can have
            if evidence.gap < math.inf or descent.is_strict or descent.foreseen is None:
                break
            descent.is_strict = attempt > 0
            self.problem.hessian.renew(descent.true_curvature())
            goal = Goal(self.needed, self.needed, self.scale, 0.0)
            self.violation = descent.improve(goal, self.accuracy, self.accuracy)
            evidence = self.prover.evidence(descent.dual_point())
        return evidence

    def certified(self, x: Array, u: Array, effort: int) -> State:
        problem = self.problem
        gradient = problem.design.gradients([u])[0] if self.gradient is None else self.gradient
        return certify(problem.objective, x, self.tol, effort, (problem.scores, u, gradient))

    def judge(self, evidence: Evidence, urgency: float) -> State:
        """What is proven, unless the value is only approached as the point goes off for ever."""
        objective = self.problem.objective
        state = evidence.state(urgency, self.tol if objective.penalty.convex else 30 * self.tol)
        if state.status != "optimal":
            return state
        if not (self.is_attained or is_attained(self.problem, state.x)):
            return State(state.x, "unbounded", state.value)
        if not objective.penalty.convex:
            return State(state.x, "stationary", state.value)
        self.is_attained = True  # the ways off to infinity are the same all along a path
        return state

    def step(self, rounds: int, idle: int) -> None:
        """Renew the set, and solve on it: only roughly, while it is likely to grow."""
        problem, growth, worst = self.problem, self.growth, self.worst
        problem.work, complete, level = 0.0, True, 1.0
        if worst > 1 + self.fine / 10:
            complete, level = growth.grow(self.urgency, self.inside, worst, may_drop=rounds < 30)
            problem.adopt(self.dual, self.gradient)
        elif self.violation <= self.needed:
            self.misses, self.accuracy = self.misses + 1, self.accuracy / 10
            self.needed = self.fine = min(self.fine, self.needed / 10)
        # Rounding could also carry dependent columns far away, unless a penalty holds them.
        if self.misses > 1 or idle or rounds > 20 or worst > UNPENALISED:
            problem.hessian.stop_rounding()
        self.descent.is_careful |= idle > 0
        error = min(max(worst - 1, self.accuracy if self.violation < 1 else 1.0), 1.0)
        rough = self.needed if complete else max(self.needed, 0.15 * error)
        goal = Goal(rough, self.fine, self.scale, float(growth.round_work))
        accuracy = self.accuracy if complete else max(self.accuracy, rough)
        if level > 1:
            problem.aim(problem.objective, problem.penalty, level)
            self.descent.improve(goal._replace(spare_work=0.0), error, accuracy)
            problem.aim(problem.objective, problem.penalty)
            self.violation = math.inf
            if not growth.has_room():
                return
        self.violation = self.descent.improve(goal, error, accuracy)
