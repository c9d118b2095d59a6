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
from proxdsl.methods.method import Iteration, Method
from proxdsl.methods.working_set.restricted import Restricted
from proxdsl.methods.working_set.structure import BlockPenalty, Declined

PATIENCE = 12  # rounds without progress
T = dict(first=2.5, grow=1.0, near=0.9, rough=0.03, spare=1.0, prune=1.5, all=3.0)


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
    height, width = objective.operator.height, objective.operator.width
    x = np.zeros(width) if start is None else start
    if start is not None or "lower" in penalty.found or not objective.loss.quadratic:
        x = feasible_start(objective, x)
    problem = Restricted(objective, penalty, x)
    # A round costs a pass over A and some Python. New columns should cost about as much.
    round_cost = height * width + 3e5
    batch = math.sqrt(T["first"] * round_cost / height) * penalty.count / width
    fine, violation, best, idle, earlier = tol / 10, math.inf, math.inf, 0, x
    for rounds in itertools.count(1):
        x, scores, u = problem.x, problem.scores, problem.dual_point()
        gradient = objective.gradient(u)
        urgency = penalty.urgency(gradient)
        inside = urgency[problem.blocks]
        urgency[problem.blocks] = 0.0
        if penalty.intercept is not None:
            urgency[penalty.blocks_of(np.array([penalty.intercept]))] = 0.0
        worst = urgency.max()
        if rounds == 1 and not math.isfinite(gradient.sum()):
            raise FloatingPointError("the data are so large that their products overflow")

        if worst <= 1 + tol / 10 or worst > 1e100 or idle > 2:
            effort = 50 if violation <= fine or idle > 2 else 0
            state = certify(objective, x, tol, effort, (scores, u, gradient))
            if state.status == "optimal" and violation > fine and len(problem.index) and not idle:
                state.status = "running"  # the value is proven, but the coefficients can be better
        else:
            state = State(x, value=objective.value(x, scores))
        assert state.value is not None
        idle = 0 if state.value < best - 1e-14 * abs(state.value) else idle + 1
        best = min(best, state.value)
        if state.status == "running" and (rounds % 4 == 0 or idle > PATIENCE):
            if is_unbounded(objective, x, earlier):
                state.status = "unbounded"
            elif idle > PATIENCE or rounds > 10_000:
                state.status = "stalled"
            earlier = x
        yield state
        if state.status != "running":
            return

        active = len(penalty.blocks_of(np.flatnonzero(x))) if rounds > 1 else 0
        if worst > 1:
            wanted = int(max(batch, T["grow"] * active, 2))
            chosen = np.flatnonzero(urgency > min(1.0, T["near"] * worst) * T["near"])
            if len(chosen) > wanted:
                chosen = chosen[np.argpartition(urgency[chosen], -wanted)[-wanted:]]
                chosen.sort()
            if len(problem.index) > max(100, height / 10) and rounds < 30:
                kept = (inside > T["near"]) | np.isin(
                    problem.blocks, penalty.blocks_of(np.flatnonzero(x))
                )
                if len(kept) > T["prune"] * kept.sum() > 0:
                    problem.keep(kept)
            problem.add(chosen)
            complete = len(chosen) < wanted
            rough = fine if complete else max(fine, T["rough"] * min(worst - 1, 1.0))
        else:
            rough = fine = fine / 100 if violation <= fine else fine
        scale = max(abs(state.value), 1e-300)
        violation = problem.improve(rough, fine, scale, T["spare"] * round_cost)


WORKING_SET = Method(
    "working_set",
    "coordinate, block and Newton steps on a growing set of columns",
    prepare,
    notices_bad_data=True,
)
