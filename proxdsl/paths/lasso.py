"""Reads a model as a lasso, whose path is made of straight lines."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import dense, filled, is_uniform
from proxdsl.calculus import Objective
from proxdsl.emit.replay import Family
from proxdsl.errors import ModelError
from proxdsl.methods.support_search.sparse_model import SparseModel
from proxdsl.operators import Composed, Diagonal, Matrix, Stacked
from proxdsl.paths.least_angle import Lasso
from proxdsl.paths.walk import share_g, task_at

MOST_GRAM_COLUMNS = 4000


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
    noise, blur = lasso.noise / independence, lasso.blur / math.sqrt(independence)
    return lasso._replace(operator=Matrix(factor.T), target=target, noise=noise, blur=blur)
