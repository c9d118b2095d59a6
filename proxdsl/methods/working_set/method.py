"""Working sets, for a loss that is a sum over rows and a penalty that separates into blocks.

Each round reads all of A once, to prove the point optimal or to find the blocks that want to
leave zero. The problem is then solved on the chosen blocks alone.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify, is_unbounded
from proxdsl.emit import proximal_gradient
from proxdsl.emit.start import feasible_start
from proxdsl.kernels.minimise import Goal
from proxdsl.methods.method import Iteration, Method
from proxdsl.methods.working_set.descent import NewtonDescent, QuadraticDescent
from proxdsl.methods.working_set.growth import Growth
from proxdsl.methods.working_set.restricted import Restricted
from proxdsl.methods.working_set.structure import UNPENALISED, BlockPenalty, Declined

PATIENCE = 12  # rounds without progress


def prepare(objective: Objective) -> Iteration | str:
    if not (objective.loss.separable and objective.loss.has_conjugate):
        return "the loss is not a sum over rows"
    if not (objective.operator.explicit and objective.operator.height):
        return "g has no matrix whose columns can be read"
    try:
        return partial(iterate, objective, BlockPenalty(objective))
    except Declined as reason:
        return str(reason)


def iterate(
    objective: Objective, penalty: BlockPenalty, start: Array | None, tol: float
) -> Iterator[State]:
    if start is not None or "lower" in penalty.found or not objective.loss.quadratic:
        start = feasible_start(objective, np.zeros(penalty.size) if start is None else start)
    run = Run(Restricted(objective, penalty, start), tol)
    for rounds in itertools.count(1):
        state = run.progress.judged(run.look(rounds), rounds)
        if state.status == "stalled":  # the plain loop is slower, but asks less of the loss
            yield from proximal_gradient(objective, state.x, tol)
            return
        yield state
        if state.status != "running":
            return
        run.step(rounds, scale=max(abs(state.value or 0.0), 1e-300))


class Run:
    """One solve. Violations are relative to the penalty's slopes, as the kernel gives them."""

    def __init__(self, problem: Restricted, tol: float) -> None:
        self.problem, self.tol, objective = problem, tol, problem.objective
        self.descent = (QuadraticDescent if objective.loss.quadratic else NewtonDescent)(problem)
        self.growth, self.progress = Growth(problem), Progress(objective, problem.x)
        self.fine, self.violation = 0.4 * tol, math.inf  # wanted, and reached, within the set
        self.misses = 0  # rounds in which the set was right, and still the point was not proven

    def look(self, rounds: int) -> State:
        """The pass over A: how urgent each block is, and a certificate if one is likely."""
        problem, objective, idle = self.problem, self.problem.objective, self.progress.idle
        u = problem.dual_point()
        self.gradient = objective.gradient(u)
        if rounds == 1 and not math.isfinite(self.gradient.sum()):
            raise FloatingPointError("the data are so large that their products overflow")
        self.urgency = problem.penalty.urgency(self.gradient)
        self.inside = self.urgency[problem.blocks]
        self.urgency[problem.blocks] = 0.0
        self.worst = worst = self.urgency.max()

        # The value is proven long before the coefficients settle, so wait for those.
        settled = self.violation <= self.fine or (rounds == 1 and worst <= 1)
        complete = worst <= 1 + self.fine
        if not (idle > 2 or (settled and (complete or worst > UNPENALISED))):
            return State(problem.x, value=objective.value(problem.x, problem.scores))
        effort = 200 * 2 ** min(self.misses, 5) if complete or idle else 0
        return certify(objective, problem.x, self.tol, effort, (problem.scores, u, self.gradient))

    def step(self, rounds: int, scale: float) -> None:
        """Renew the set, and solve on it: only roughly, while it is likely to grow."""
        problem, growth, worst = self.problem, self.growth, self.worst
        problem.work = 0.0
        if worst > 1:
            complete = growth.grow(self.urgency, self.inside, may_drop=rounds < 30)
        else:
            complete, problem.level, self.misses = True, 1.0, self.misses + 1
            self.fine /= 10 if self.violation <= self.fine else 1
        # Rounding could also carry dependent columns far away, unless a penalty holds them.
        if self.misses > 1 or self.progress.idle or rounds > 20 or worst > UNPENALISED:
            problem.hessian.stop_rounding()
        rough = self.fine if complete else max(self.fine, 0.07 * min(worst - 1, 1.0))
        goal, gradient = Goal(rough, self.fine, scale, growth.round_work), self.gradient
        if problem.level > 1:
            self.descent.improve(gradient, goal._replace(spare_work=0.0))
            self.violation = math.inf
            if not growth.has_room():
                return
            problem.level, gradient = 1.0, None
        self.violation = self.descent.improve(gradient, goal)


class Progress:
    """Tells when the rounds have stopped getting anywhere, and why."""

    def __init__(self, objective: Objective, x: Array) -> None:
        self.objective, self.earlier, self.idle = objective, x, 0
        self.value = self.gap = math.inf

    def judged(self, state: State, rounds: int) -> State:
        if state.status != "running":
            return state
        value = math.nan if state.value is None else state.value
        gap = math.inf if state.gap is None else state.gap
        better = value < self.value - 1e-14 * abs(value) or gap < self.gap / 2
        self.idle = 0 if better else self.idle + 1
        self.value, self.gap = min(self.value, value), min(self.gap, gap)
        stuck = self.idle > PATIENCE or rounds > 10_000
        if stuck or (rounds >= 8 and rounds % 4 == 0):
            if is_unbounded(self.objective, state.x, self.earlier):
                state.status = "unbounded"
            elif stuck:
                state.status = "stalled"
            self.earlier = state.x
        return state


WORKING_SET = Method(
    "working_set",
    "coordinate, block and Newton steps on a growing set of columns",
    prepare,
    notices_bad_data=True,
)
