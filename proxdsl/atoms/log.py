"""f(x) = -log x for x > 0, and the logarithms of exponentials that are atoms of their own."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import Array, are_equal, dense, filled, is_positive, ratio
from proxdsl.atoms.exponential import Exp
from proxdsl.atoms.logarithms import TINY
from proxdsl.atoms.logistic import logistic
from proxdsl.atoms.registry import function, same_shape
from proxdsl.atoms.softmax import log_sum_exp
from proxdsl.expression import Atom, Expression, constant, negated, total
from proxdsl.operators import Diagonal, Operator
from proxdsl.operators.algebra import column_sums, factors_of, is_one, is_summation
from proxdsl.tape import assume, derive


class Barrier(Atom):
    """A function on x >= 0 that falls for ever, and whose slope at 0 is infinite."""

    monotone, asymptotic = "decreasing", True

    def flat(self, xp: Any, v: Array) -> Array:
        return xp.maximum(v, 0.0)

    def interior(self) -> Array:
        return 1.0


class NegativeLog(Barrier):
    """-log x"""

    formula = "-log(x)"

    def value(self, xp: Any, x: Array) -> Array:
        return xp.where(x > 0, -xp.log(xp.maximum(x, TINY)), xp.inf)

    def gradient(self, xp: Any, x: Array) -> Array:
        return -1 / x

    def curvature(self, xp: Any, x: Array) -> Array:
        return 1 / (x * x)

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        # The roots of x² - v x - step. The smaller in size comes from their product.
        larger = (xp.abs(v) + xp.hypot(v, 2 * xp.sqrt(step))) / 2
        return xp.where(v > 0, larger, ratio(step, larger))

    def conjugate(self, xp: Any, v: Array) -> Array:
        return self.value(xp, -v) - 1

    def level_bounds(self, bound: Array) -> tuple[Array, Array]:
        return derive(np.exp, derive(op.neg, bound)), np.inf


@function("log", kind="elementwise", shape=same_shape)
def log(x: Expression) -> Expression:
    """The natural logarithm. `log(1 + exp(z))` and `log(sum(exp(z)))` are convex."""
    if not x.parts:
        return Expression(x.shape, {}, derive(np.log, derive(dense, x.offset)), x.spelled)
    if (found := x.lone(Exp)) and (plain := log_of_exp(x, found[0].argument, found[1])):
        return plain
    return negated(x.through(NegativeLog()))


def log_of_exp(x: Expression, z: Expression, operator: Operator) -> Expression | None:
    """log x, if x is `operator` on exp(z): a positive multiple plus a constant, or a sum."""
    others = [factor for factor in factors_of(operator) if not isinstance(factor, Diagonal)]
    weights = column_sums(operator)
    if not assume(is_positive, weights):
        return None
    if not others and x.offset is not None:
        if not assume(is_positive, floor := x.flat_offset()):
            return None
        if is_one(weights) and assume(are_equal, floor, 1.0):
            return logistic(z.reshaped(x.shape))
        z = plus_log(z.reshaped(x.shape), derive(op.truediv, weights, floor))
        return plus_log(logistic(z), floor)
    if not others:
        return plus_log(z, weights).reshaped(x.shape)
    if x.offset is None and x.size == 1:
        return log_sum_exp(plus_log(z, weights)).reshaped(x.shape)
    if x.offset is not None or len(others) > 1 or not is_summation(others[0]):
        return None
    stretch: Any = others[0].inner  # type: ignore[attr-defined]
    z = plus_log(z, weights).reshaped(stretch.shape)
    return log_sum_exp(z, axis=stretch.axes[0]).reshaped(x.shape)


def plus_log(z: Expression, factors: Array) -> Expression:
    """z plus the logarithm of one factor, or of a flat array of them."""
    if is_one(factors):
        return z
    return total([z, constant(derive(np.log, derive(filled, factors, z.size))).reshaped(z.shape)])
