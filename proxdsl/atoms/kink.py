"""f(x) = max(left x, right x): the absolute value and its lopsided relatives."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import (
    Array,
    are_equal,
    clip,
    dense,
    is_array,
    is_nonnegative,
    is_sparse,
    is_zero,
    ratio,
)
from proxdsl.atoms.registry import Scalar, call, function, same_shape
from proxdsl.atoms.square import square
from proxdsl.errors import ModelError
from proxdsl.expression import Atom, Expression, constant, negated, scaled, summed
from proxdsl.expression.arithmetic import checked_axis
from proxdsl.tape import assume, derive


def soft_threshold(xp: Any, v: Array, low: Array, high: Array) -> Array:
    """What is left of v outside [low, high]."""
    return v - clip(xp, v, low, high)


class Kink(Atom):
    """Slope `left` <= 0 below zero and `right` >= 0 above it; Kink(-1, 1) is |x|."""

    sign, homogeneous = 1, True

    def __init__(self, left: Array, right: Array) -> None:
        self.left, self.right = left, right

    def value(self, xp: Any, x: Array) -> Array:
        return xp.maximum(self.left * x, self.right * x)

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return soft_threshold(xp, v, step * self.left, step * self.right)

    def flat(self, xp: Any, v: Array) -> Array:
        if not (is_array(self.left) or is_array(self.right)) and self.left < 0 < self.right:
            return 0.0
        return xp.where(xp.where(v > 0, self.right, self.left) == 0, v, 0.0)

    def gauge(self, xp: Any, v: Array) -> Array:
        return xp.maximum(v * ratio(1.0, self.left), v * ratio(1.0, self.right))

    @property
    def formula(self) -> str:  # type: ignore[override]
        if is_array(self.left) or is_array(self.right):
            return "max(left*x, right*x)"
        return "|x|" if self.left == -self.right else f"max({self.left:g}*x, {self.right:g}*x)"

    @property
    def monotone(self) -> str:  # type: ignore[override]
        if assume(is_zero, self.left):
            return "increasing"
        return "decreasing" if assume(is_zero, self.right) else "outward"

    def level_bounds(self, bound: Array) -> tuple[Array, Array]:
        return derive(reach, bound, self.left, -1.0), derive(reach, bound, self.right, 1.0)

    def squared(self, x: Expression) -> Expression | None:
        if assume(are_equal, self.right, derive(op.neg, self.left)):
            return square(scaled(x, self.right))
        if assume(is_zero, self.left):
            return call("squared_pos", scaled(x, self.right))
        return call("squared_pos", scaled(x, self.left)) if assume(is_zero, self.right) else None


def reach(bound: Array, slope: Array, side: float) -> Array:
    """How far to one side x may go until `slope * x` is `bound`."""
    return np.where(slope == 0, side * np.inf, np.divide(bound, slope))[()]


@function("abs", kind="elementwise", shape=same_shape)
def absolute(x: Expression) -> Expression:
    """|x|"""
    if not x.parts:
        return constant(derive(magnitude, x.offset))
    return x.through(Kink(-1.0, 1.0))


def magnitude(value: Any) -> Any:
    return abs(value.copy() if is_sparse(value) else dense(value))


@function("pos", kind="elementwise", shape=same_shape)
def pos(x: Expression) -> Expression:
    """max(x, 0)"""
    return x.through(Kink(0.0, 1.0))


@function("neg", kind="elementwise", shape=same_shape)
def neg(x: Expression) -> Expression:
    """max(-x, 0)"""
    return pos(negated(x))


@function("pinball", kind="elementwise", shape=same_shape)
def pinball(r: Expression, tau: Scalar) -> Expression:
    """max(tau·r, (tau − 1)·r), the loss of quantile regression."""
    left = derive(op.sub, tau, 1.0)
    if not (assume(is_nonnegative, tau) and assume(is_nonnegative, derive(np.negative, left))):
        raise ModelError("`tau` is a quantile, so it must be between 0 and 1")
    return r.through(Kink(left, tau))


@function("norm1", kind="norm")
def norm1(x: Expression, *, axis: int | None = None) -> Expression:
    """The sum of the absolute values of all entries, or along `axis`."""
    return summed(absolute(x), None if axis is None else checked_axis(x, axis))
