"""f(z) = log(1 + exp(slope · z)): the loss of logistic regression."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_array, ratio, sign_of
from proxdsl.atoms.logarithms import complement_x_log_x, x_log_x
from proxdsl.atoms.observations import label_signs, paired
from proxdsl.atoms.registry import function, same_shape
from proxdsl.expression import Atom, Expression
from proxdsl.operators import Diagonal
from proxdsl.operators.algebra import times
from proxdsl.tape import assume, derive


class Logistic(Atom):
    """log(1 + exp(slope x)). The slope holds the labels, so that x is the plain score."""

    sign, asymptotic = 1, True

    def __init__(self, slope: Array) -> None:
        self.slope, self.is_steep = slope, bool(np.all(slope))

    def value(self, xp: Any, x: Array) -> Array:
        z = self.slope * x
        return xp.maximum(z, 0.0) + xp.log1p(xp.exp(-xp.abs(z)))

    def gradient(self, xp: Any, x: Array) -> Array:
        return self.slope / (1 + xp.exp(xp.minimum(-self.slope * x, 709.0)))

    def curvature(self, xp: Any, x: Array) -> Array:
        odds = xp.exp(-xp.abs(self.slope * x))
        return odds * (self.slope / (1 + odds)) ** 2

    def conjugate(self, xp: Any, v: Array) -> Array:
        if self.is_steep:
            chance = v / self.slope
        else:
            chance = xp.where(self.slope == 0, xp.where(v == 0, 0.5, -1.0), ratio(v, self.slope))
        return x_log_x(xp, chance) + complement_x_log_x(xp, chance)

    @property
    def formula(self) -> str:  # type: ignore[override]
        if is_array(self.slope):
            return "log(1 + exp(s*x)), with a factor s for each entry"
        return "log(1 + exp(x))" if self.slope == 1 else f"log(1 + exp({self.slope:g}*x))"

    @property
    def monotone(self) -> str:  # type: ignore[override]
        return {1: "increasing", -1: "decreasing"}.get(assume(sign_of, self.slope), "")

    @property
    def note(self) -> str:  # type: ignore[override]
        if set(np.unique(self.slope)) not in ({0, -1}, {0, 1}):
            return ""
        return (
            "`logistic` has its argument multiplied by 0/1 labels, so the rows labelled 0 have no "
            "effect. For logistic regression, write `logistic_loss(z, y)`."
        )


@function("logistic", kind="elementwise", shape=same_shape)
def logistic(z: Expression) -> Expression:
    """log(1 + eᶻ)"""
    slope: Array = 1.0
    while z.is_affine and z.origin and type(z.origin[1]) is Diagonal:  # as in `-y*(X@w)`
        slope, z = times(slope, z.origin[1].scale), z.origin[0]
    return z.through(Logistic(slope))


@function("logistic_loss", kind="loss", shape=same_shape)
def logistic_loss(z: Expression, y: Expression) -> Expression:
    """log(1 + exp(−z)) where y is 1, and log(1 + exp(z)) elsewhere. Labels: 0/1, ±1 or bool."""
    z, labels, shape = paired(z, y)
    return z.through(Logistic(derive(op.neg, derive(label_signs, labels))), shape)
