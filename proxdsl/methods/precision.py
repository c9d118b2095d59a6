"""-log det X plus a linear term and a kink on each entry: a sparse precision matrix."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from proxdsl.arrays import Array, filled, is_zero
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.log_det import NegativeLogDet
from proxdsl.calculus import Function, Objective, Weighted
from proxdsl.certify import State, certify
from proxdsl.certify.absorb import ROUNDING
from proxdsl.compiler import Kernel
from proxdsl.emit import proximal_gradient
from proxdsl.expression.core import triangle_positions
from proxdsl.kernels.precision import sweep_columns
from proxdsl.methods.method import Iteration, Method
from proxdsl.operators import Select

KERNEL = Kernel(sweep_columns, allowance=2_500)
ENTRIES_PER_CALL = 2 * 10**8  # of the covariance, read once for each column
MOST_SWEEPS = 500


def prepare(objective: Objective) -> Iteration | str:
    loss, penalty, operator = objective.loss, objective.penalty, objective.operator
    if not (isinstance(loss, Weighted) and isinstance(loss.atom, NegativeLogDet)):
        return "g is not a log-determinant"
    order = loss.atom.order
    plain = isinstance(operator, Select) and operator.width == order * (order + 1) // 2
    if not (plain and np.array_equal(getattr(operator, "index", 0), triangle_positions(order))):
        return "the log-determinant is not that of the only variable"
    if objective.linear is None or not is_zero(objective.offset):
        return "g is not a log-determinant of the variable plus a linear term"
    if type(penalty) is Function:
        penalty = Weighted(Kink(0.0, 0.0), 0.0)
    if not (isinstance(penalty, Weighted) and isinstance(penalty.atom, Kink)):
        return "h is not a sum of absolute values"
    # Each stored entry off the diagonal stands for two.
    shares = loss.weight * operator.adjoint(np.ones(operator.height))
    low, high = (
        operator.apply((objective.linear + penalty.weight * slope) / shares).reshape(order, order)
        for slope in (penalty.atom.left, penalty.atom.right)
    )
    return partial(iterate, objective, loss.weight, low, high)


def iterate(
    objective: Objective, weight: float, low: Array, high: Array, start: Array | None, tol: float
) -> Iterator[State]:
    """`low` and `high` bound the covariance matrix, which is the dual point."""
    x = np.zeros(objective.operator.width) if start is None else start
    if is_singular(low, high):
        yield State(x, "unbounded")
        return
    counts = objective.operator.adjoint(np.ones(objective.operator.height))
    wanted = tol
    for precision, covariance, change in ascend(low, high):
        if precision is not None:
            x = objective.operator.adjoint(precision.ravel()) / counts
        if change > wanted:
            yield State(x)
            continue
        u = -weight * covariance.ravel()
        state = certify(objective, x, tol, 0, (objective.scores(x), u, objective.gradient(u)))
        yield state
        if state.status != "running":
            return
        wanted = change / 10
    # The box holds no positive definite matrix that is easy to find, or the ascent has stalled.
    yield from proximal_gradient(objective, filled(x, len(counts)), tol)


def is_singular(low: Array, high: Array) -> bool:
    """Whether the box plainly holds no positive definite matrix, so that no dual point exists."""
    variances = high.diagonal()
    if variances.min() <= 0 or not np.array_equal(low, high):
        return bool(variances.min() <= 0)
    values = np.linalg.eigvalsh(high / np.sqrt(np.outer(variances, variances)))
    return bool(values[0] <= ROUNDING * values[-1])


def ascend(low: Array, high: Array) -> Iterator[tuple[Array, Array, float]]:
    """After each sweep: the precision, a covariance within the box, and how far that moved.

    Within a long sweep there are no matrices, so that a limit can be heeded.
    """
    deviations = np.sqrt(high.diagonal())
    units = np.outer(deviations, deviations)
    if np.array_equal(low, high):
        yield np.linalg.inv(high / units) / units, high, 0.0
        return
    lower, upper = low / units, high / units
    covariance = inner_point(lower, upper)
    if covariance is None:
        return
    coefficients, room, change = np.zeros_like(units), np.empty(len(units)), 0.1
    for _ in range(MOST_SWEEPS):
        sweep, accuracy, change = KERNEL.for_work(units.size), min(change, 0.1) / 30, 0.0
        for first in range(0, len(units), stride := 1 + ENTRIES_PER_CALL // units.size):
            if first:
                yield None, None, np.inf
            some = first, min(first + stride, len(units))
            own = sweep(covariance, coefficients, lower, upper, room, accuracy, *some)
            change = max(change, own)
        unexplained = 1 - np.einsum("ij,ij->i", coefficients, covariance)
        if not (unexplained.min() > 0 and change < 2):
            return
        precision = (np.eye(len(units)) - coefficients) / (unexplained[:, None] * units)
        precision *= (precision != 0).T  # an entry is zero if either of its regressions says so
        yield precision, np.clip(covariance * units, low, high), change
        if change < 1e-15:
            return


def inner_point(low: Array, high: Array) -> Array | None:
    """A positive definite matrix in the box: its centre, shrunk towards the identity."""
    centre = (low + high) / 2
    np.fill_diagonal(centre, 0.0)
    nearest = np.clip(0.0, low, high)
    used = centre != 0
    point = centre * np.max(nearest[used] / centre[used], initial=0.0)
    np.fill_diagonal(point, 1.0)
    try:
        return point if np.linalg.cholesky(point).diagonal().min() > 1e-6 else None
    except np.linalg.LinAlgError:
        return None


PRECISION = Method("precision", "a lasso for each column of the inverse, in turn", prepare)
