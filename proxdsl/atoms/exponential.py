"""f(z) = exp(z) - y z: the exponential, and the loss of Poisson regression."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_nonnegative
from proxdsl.atoms.logarithms import EDGE, infinite_where, x_log_x
from proxdsl.atoms.observations import paired
from proxdsl.atoms.registry import function, same_shape
from proxdsl.errors import ModelError
from proxdsl.expression import Atom, Expression, scaled
from proxdsl.tape import assume, derive


class Exp(Atom):
    """exp(x)"""

    formula = "exp(x)"
    sign, monotone, asymptotic = 1, "increasing", True

    def value(self, xp: Any, x: Array) -> Array:
        return xp.exp(x)

    def gradient(self, xp: Any, x: Array) -> Array:
        return xp.exp(x)

    def curvature(self, xp: Any, x: Array) -> Array:
        return xp.exp(x)

    def conjugate(self, xp: Any, v: Array) -> Array:
        return x_log_x(xp, v) - v

    def squared(self, x: Expression) -> Expression:
        return exp(scaled(x, 2.0))

    def level_bounds(self, bound: Array) -> tuple[Array, Array]:
        return -np.inf, derive(np.log, bound)


class Poisson(Atom):
    """exp(x) - counts x"""

    formula = "exp(x) - y*x"
    asymptotic = True  # where a count is zero

    def __init__(self, counts: Array) -> None:
        self.counts = counts

    def value(self, xp: Any, x: Array) -> Array:
        return xp.exp(x) - self.counts * x

    def gradient(self, xp: Any, x: Array) -> Array:
        return xp.exp(x) - self.counts

    def curvature(self, xp: Any, x: Array) -> Array:
        return xp.exp(x)

    def conjugate(self, xp: Any, v: Array) -> Array:
        mean = v + self.counts
        return infinite_where(xp, mean < -EDGE * self.counts, Exp().conjugate(xp, xp.abs(mean)))


@function("exp", kind="elementwise", shape=same_shape)
def exp(x: Expression) -> Expression:
    """eˣ"""
    return x.through(Exp())


@function("poisson_loss", kind="loss", shape=same_shape)
def poisson_loss(z: Expression, y: Expression) -> Expression:
    """eᶻ − y·z, for counts or rates y ≥ 0."""
    z, counts, shape = paired(z, y)
    if not assume(is_nonnegative, counts):
        raise ModelError("the counts `y` of `poisson_loss` must not be negative")
    return z.through(Poisson(counts), shape)
