"""`values="knots"`: each breakpoint of a lasso's path, with its certificate."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from time import perf_counter

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify
from proxdsl.errors import ModelError, NotConverged
from proxdsl.methods import Options
from proxdsl.paths.batches import adjoint_each, apply_each
from proxdsl.paths.lasso import as_lasso, not_a_lasso, shortened
from proxdsl.paths.least_angle import Cycling, LeastAngle
from proxdsl.paths.walk import Step, Walk, share_g, task_at

METHOD = "least_angle"
BATCH = 32  # knots whose certificates share their products with the operator
MOST_ROUNDS = 50  # of a solve that lends its bound


def knots(walk: Walk) -> Iterator[Step]:
    """The breakpoints from the largest weight down to 0, or the first `max_iter` of them."""
    family, options = walk.family, walk.options
    if options.method not in ("auto", METHOD) or options.start is not None:
        cause = '`values="knots"` has a method and a start of its own'
        raise ModelError(cause, mend="Leave out `method` and `start`.")
    unit = task_at(family, 1.0)
    lasso = as_lasso(family, unit.objective)
    try:
        found = LeastAngle(shortened(lasso)).knots()
    except FloatingPointError:
        walk.afresh(1.0, unit)  # which names the bad data
        raise not_a_lasso(family, "the squares of its data overflow") from None
    found = islice(found, options.max_iter and int(options.max_iter))
    batch = []
    try:
        for knot in found:
            batch.append(knot)
            if perf_counter() >= walk.deadline:
                break
            if len(batch) == BATCH:
                yield from certified(walk, unit.objective, batch)
                batch = []
    except Cycling:
        yield from certified(walk, unit.objective, batch)
        raise unresolved("a tie between knots can't be resolved") from None
    yield from certified(walk, unit.objective, batch)


def certified(walk: Walk, g: Objective, batch: list[tuple[float, Array]]) -> Iterator[Step]:
    """The gradients are taken anew, so the proofs owe nothing to the path's own updates."""
    if not batch:
        return
    weights, points = zip(*batch, strict=True)
    scores = apply_each(g.operator, np.array(points)) + g.offset
    duals = np.array([g.loss.gradient(row) for row in scores])
    gradients = adjoint_each(g.operator, duals) + (0.0 if g.linear is None else g.linear)
    tasks = [task_at(walk.family, weight) for weight in weights]
    for weight, task, x, *known in zip(
        weights, tasks, points, scores, duals, gradients, strict=True
    ):
        if not share_g(g, task.objective):  # a weight of zero may have a plan of its own
            known = []
        for effort in 0, 200:  # an exact fit at the weight 0 is proven without any
            state = certify(task.objective, x, walk.options.tol, effort, tuple(known))
            if state.status == "optimal":
                break
        if state.status != "optimal":
            state = with_borrowed_bound(walk, weight, state)
        yield Step(weight, task, state, METHOD, 1)


def with_borrowed_bound(walk: Walk, weight: float, state: State) -> State:
    """The same point, proven by a solve's bound. Another optimum would not lie on the path."""
    solver = Walk(walk.family, Options(walk.options.tol / 2, max_iter=MOST_ROUNDS), 0.0)
    with suppress(NotConverged):
        best = next(solver.steps([weight])).state
        state = State(state.x, "optimal", state.value, best.bound, best.floor, None, best.rounding)
        if state.is_within(walk.options.tol):
            return state
    raise unresolved(f"at {walk.family.vary} = {weight:.6g}, a knot can't be proven")


def unresolved(what: str) -> NotConverged:
    return NotConverged(
        f"{what}: the columns are too nearly dependent. The knots before it are this error's "
        "`.result`. Pass numbers as `values`, or drop the columns that nearly repeat others."
    )
