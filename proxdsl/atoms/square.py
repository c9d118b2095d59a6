"""f(x) = x², and the sum of squares."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_array
from proxdsl.atoms.registry import function, same_shape
from proxdsl.expression import Atom, Expression, negated, scaled, summed
from proxdsl.operators import Identity
from proxdsl.operators.algebra import split_scale
from proxdsl.tape import derive


class Square(Atom):
    """x²"""

    formula = "x^2"
    sign, monotone, even, quadratic = 1, "outward", True, True

    def value(self, xp: Any, x: Array) -> Array:
        return x * x

    def gradient(self, xp: Any, x: Array) -> Array:
        return 2 * x

    def curvature(self, xp: Any, x: Array) -> Array:
        return 2.0

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return v / (1 + 2 * step)

    def conjugate(self, xp: Any, v: Array) -> Array:
        return v * v / 4

    def level_bounds(self, bound: Array) -> tuple[Array, Array]:
        root = derive(np.sqrt, bound)
        return derive(op.neg, root), root


@function("square", kind="elementwise", shape=same_shape)
def square(x: Expression) -> Expression:
    """x². The square of a norm, of `abs` or of `pos` is smooth, and is treated so."""
    if x.offset is None and (found := x.lone(Atom)):
        application, operator = found
        scale, rest = split_scale(operator)
        squared = getattr(application.atom, "squared", None)
        if isinstance(rest, Identity) and squared and (plain := squared(application.argument)):
            plain = plain.reshaped((x.size,)) if is_array(scale) else plain
            return scaled(plain, derive(op.mul, scale, scale)).reshaped(x.shape)
    return upright(x).through(Square())


def upright(x: Expression) -> Expression:
    """For an even function: `X@w - y` in place of `y - X@w`."""
    if x.parts:
        scale = split_scale(next(iter(x.parts.values())))[0]
        if type(scale) is float and scale < 0:
            return negated(x)
    return x


@function("sumsq", "sum_squares", kind="norm")
def sumsq(x: Expression) -> Expression:
    """The sum of the squares of all entries."""
    return summed(square(x))
