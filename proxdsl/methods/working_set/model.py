"""The least point of the quadratic model on the working set, by the kernel."""

from __future__ import annotations

import math

from proxdsl.arrays import Array
from proxdsl.kernels.minimise import Goal
from proxdsl.methods.working_set import compiled
from proxdsl.methods.working_set.restricted import Restricted

MOST_COMPILED_WORK, MOST_INTERPRETED_WORK = 1e9, 5e6  # in one call: about a fifth of a second
ROUNDED = 5e-7  # the share of a violation that a step on a float32 Hessian may leave


def minimum(problem: Restricted, goal: Goal) -> tuple[Array, float, float]:
    """The least point, and the violations before and after."""
    hessian, w, penalty = problem.hessian, problem.w.copy(), problem.penalty
    if not len(w):
        return w, 0.0, 0.0
    widest = 1 if penalty.weights is None else penalty.blocks.largest * problem.design.lanes
    quadratic, blocks, face = hessian.prepared(widest)
    is_compiled, allowed = compiled.MINIMISE.is_compiled, hessian.work_allowed()
    before, after, work = compiled.MINIMISE(
        quadratic,
        problem.small_penalty(),
        blocks,
        face,
        w,
        problem.slopes(problem.loss_gradient()),
        goal,
        MOST_COMPILED_WORK if is_compiled else MOST_INTERPRETED_WORK,
        allowed,
    )
    if hessian.is_rounded():
        after = max(after, ROUNDED * before)
    hessian.note_work(work)
    work = work if work < math.inf else allowed
    problem.work += work
    compiled.MINIMISE.allowance -= work / 200
    return w, before, after


def is_overdue(problem: Restricted) -> bool:
    """Whether it is time to report a state, so that limits and callbacks are heeded."""
    return problem.work >= MOST_COMPILED_WORK
