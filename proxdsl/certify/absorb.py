"""Moving a point, or a dual point u, so that chosen entries of Ax or Aᵀu take chosen values."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import EPSILON, Array, dense, filled, ratio
from proxdsl.calculus import Objective
from proxdsl.operators import Adjoint, Composed, Matrix, Operator, Select

ROUNDING = 64 * EPSILON


def restrict(operator: Operator, index: Array) -> Operator:
    """The operator's columns at these sorted positions."""
    if len(index) == operator.width:
        return operator
    if operator.explicit and (len(index) < 5 or operator.height * len(index) < 2**22):
        return Matrix(operator.columns(index))
    if not operator.explicit and (far := operator.far) and far.may_fetch(len(index)):
        return Matrix(operator.columns(index))
    return Composed([operator, Adjoint(Select(index, operator.width))])


def sum_sizes(operator: Operator, u: Array) -> Array:
    """For each entry of Aᵀu, a bound on the size of what it adds up."""
    return np.sqrt(operator.height * operator.squared_adjoint(u * u))


def absorb(
    objective: Objective, scores: Array, block: Operator, wanted: Array, slack: Array, effort: int
) -> Array:
    """A change of u, small in the loss's own metric, that changes blockᵀu by `wanted` ± `slack`.

    It is the best that `effort` steps find: the caller must check it.
    """
    hessian = objective.loss.hessian(scores)
    curvatures = filled(objective.loss.curvature(scores), block.height)
    diagonal = block.squared_adjoint(curvatures)
    change, residual = np.zeros(block.height), wanted
    direction = ratio(residual, diagonal)
    progress = residual @ direction
    rank = min(block.height, block.width)
    entries = block.height * block.width
    factorable = objective.loss.separable and entries < 2**24 and entries * rank < 4e7 * effort
    factorable = factorable and not block.far
    for _ in range(min(effort, 5 + rank // 10) if factorable else effort):  # conjugate gradients
        image = block.apply(direction)
        push = hessian(image)
        if not image @ push > 0:
            break
        length = progress / (image @ push)
        change, residual = change + length * push, residual - length * block.adjoint(push)
        if (np.abs(residual) <= slack / 4).all():
            return change
        preconditioned = ratio(residual, diagonal)
        progress, before = residual @ preconditioned, progress
        direction = preconditioned + progress / before * direction
    if not factorable or not np.isfinite(diagonal).all():
        return change
    roots, lengths = np.sqrt(curvatures), ratio(1.0, np.sqrt(diagonal))
    balanced = roots[:, None] * dense(block.columns(np.arange(block.width))) * lengths
    return roots * np.linalg.lstsq(balanced.T, wanted * lengths, rcond=8 * EPSILON)[0]


def least_change(operator: Operator, units: Array, sizes: Array, wanted: Array) -> Array:
    """The shortest move, in these units, that changes the rows which have `sizes` by `wanted`."""
    from scipy.sparse.linalg import LinearOperator, lsqr

    balanced = LinearOperator(
        (operator.height, operator.width),
        lambda z: ratio(operator.apply(units * z), sizes),
        lambda u: units * operator.adjoint(ratio(u, sizes)),
        dtype=float,
    )
    return units * lsqr(balanced, ratio(wanted, sizes), 0, 1e-12, 1e-12, 0, 100)[0]
