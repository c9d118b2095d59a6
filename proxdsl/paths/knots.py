"""`values="knots"`: reads a model as a lasso, and certifies each breakpoint of its path."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from time import perf_counter

import numpy as np

from proxdsl.arrays import Array, dense, filled, is_uniform
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify
from proxdsl.emit.replay import Family
from proxdsl.errors import ModelError, NotConverged
from proxdsl.methods import Options
from proxdsl.methods.support_search.sparse_model import SparseModel
from proxdsl.operators import Composed, Diagonal, Matrix, Stacked
from proxdsl.paths.batches import adjoint_each, apply_each
from proxdsl.paths.least_angle import Cycling, Lasso, LeastAngle
from proxdsl.paths.walk import Step, Walk, share_g, task_at

METHOD = "least_angle"
BATCH = 32  # knots whose certificates share their products with the operator
MOST_GRAM_COLUMNS, MOST_ROUNDS = 4000, 50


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
        state = State(state.x, "optimal", state.value, best.bound, best.floor)
        if state.gap is not None and state.gap <= walk.options.tol:
            return state
    raise unresolved(f"at {walk.family.vary} = {weight:.6g}, a knot can't be proven")


def unresolved(what: str) -> NotConverged:
    return NotConverged(
        f"{what}: the columns are too nearly dependent. The knots before it are this error's "
        "`.result`. Pass numbers as `values`, or drop the columns that nearly repeat others."
    )


def not_a_lasso(family: Family, reason: str) -> ModelError:
    return ModelError(
        f'`values="knots"` needs a lasso, whose path is made of straight lines, but {reason}',
        family.outline.program.objective.span,
        "Leave out `values` for a grid of weights, or pass the numbers to try.",
    )


def entrywise(family: Family, objective: Objective) -> SparseModel:
    model = SparseModel(objective)
    readable = model.read(objective.penalty, np.arange(model.size)) and model.atom is None
    if not readable or objective.links:
        raise not_a_lasso(family, "its penalty is not a sum of absolute values of the variables")
    return model


def as_lasso(family: Family, objective: Objective) -> Lasso:
    """The problem whose slopes are those at the weight 1."""
    loss, operator, size = objective.loss, objective.operator, objective.operator.width
    if not (loss.quadratic and loss.separable):
        raise not_a_lasso(family, "its loss is not a sum of squares")
    h, other = entrywise(family, objective), task_at(family, 0.25).objective
    lighter = entrywise(family, other)
    same = [(h.ridge, lighter.ridge), (h.centre, lighter.centre)]
    same += [(h.left, 4 * lighter.left), (h.right, 4 * lighter.right)]
    if not (share_g(objective, other) and all(np.array_equal(*pair) for pair in same)):
        cause = f"`{family.vary}` is not just a factor of all its absolute values"
        raise not_a_lasso(family, cause)
    if not all(np.all((bound == 0) | np.isinf(bound)) for bound in (h.lower, h.upper)):
        raise not_a_lasso(family, "it has bounds other than signs")

    origin = np.zeros(operator.height)
    roots = np.sqrt(filled(loss.curvature(origin), operator.height))
    linear = np.zeros(size) if objective.linear is None else objective.linear
    left, right = np.where(h.lower < 0, h.left, -np.inf), np.where(h.upper > 0, h.right, np.inf)
    if operator.height and is_uniform(roots) and roots[0] > 0:
        unit = roots[0]  # dividing the objective by its square leaves the operator as it is
    else:
        unit, operator = 1.0, Composed([Diagonal(operator.height, roots), operator])
    target = -(roots / unit) * objective.offset
    if h.ridge.any():
        rows = np.sqrt(h.ridge) / unit
        ridge = Diagonal(size, rows)
        operator = Stacked([operator, ridge]) if operator.height else ridge
        target = np.concatenate([target, rows * h.centre])
    return Lasso(operator, target, linear / unit**2, left / unit**2, right / unit**2)


def shortened(lasso: Lasso) -> Lasso:
    """A tall problem with its Gram matrix's Cholesky factor as the operator, if that is safe."""
    operator, width = lasso.operator, lasso.operator.width
    if not (operator.explicit and 2 * width < operator.height and width <= MOST_GRAM_COLUMNS):
        return lasso
    columns = operator.columns(np.arange(width))
    gram = dense(columns.T @ columns)
    try:
        factor = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        return lasso
    independence = np.min(np.diag(factor) ** 2 / np.diag(gram))
    if not (independence > 1e-4 and math.isfinite(independence)):
        return lasso
    target = np.linalg.solve(factor, operator.adjoint(lasso.target))
    return lasso._replace(
        operator=Matrix(factor.T), target=target, noise=lasso.noise / independence
    )
