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
    quadratic = objective.loss.quadratic
    if start is not None or "lower" in penalty.found or not quadratic:
        start = feasible_start(objective, np.zeros(penalty.size) if start is None else start)
    problem = Restricted(objective, penalty, start)
    descent = QuadraticDescent(problem) if quadratic else NewtonDescent(problem)
    growth, progress = Growth(problem), Progress(objective, problem.x)
    fine, violation, misses = 0.4 * tol, math.inf, 0
    for rounds in itertools.count(1):
        x, scores, u = problem.x, problem.scores, problem.dual_point()
        gradient = objective.gradient(u)
        if rounds == 1 and not math.isfinite(gradient.sum()):
            raise FloatingPointError("the data are so large that their products overflow")
        urgency = penalty.urgency(gradient)
        inside = urgency[problem.blocks]
        urgency[problem.blocks] = 0.0
        worst, solved = urgency.max(), violation <= fine and problem.level == 1

        # The value is proven long before the coefficients settle, so wait for those.
        hopeful = solved or (rounds == 1 and worst <= 1) or progress.idle > 2
        if hopeful and (worst <= 1 + fine or worst > UNPENALISED or progress.idle > 2):
            state = certify(
                objective,
                x,
                tol,
                50 if worst <= 1 + fine or progress.idle else 0,
                (scores, u, gradient),
            )
        else:
            state = State(x, value=objective.value(x, scores))
        yield progress.judged(state, rounds)
        if state.status != "running":
            return

        if worst > 1:
            complete = growth.grow(urgency, inside, may_drop=rounds < 30)
        else:
            complete, problem.level, fine = True, 1.0, fine / 10 if solved else fine
        misses += worst <= 1  # the set was right, and still the point was not
        # Rounding could carry dependent columns far away, unless a penalty holds them.
        if misses > 1 or progress.idle or rounds > 20 or worst > UNPENALISED:
            problem.hessian.stop_rounding()
        rough = fine if complete else max(fine, 0.07 * min(worst - 1, 1.0))
        scale = max(abs(state.value or 0.0), 1e-300)
        violation = descent.improve(gradient, Goal(rough, fine, scale, growth.round_work))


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
