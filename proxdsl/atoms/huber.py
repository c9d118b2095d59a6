"""f(r) = r² where |r| <= M, and 2M|r| - M² beyond: Huber's robust loss."""

from __future__ import annotations

from typing import Any

from proxdsl.arrays import Array, clip, is_positive
from proxdsl.atoms.logarithms import EDGE
from proxdsl.atoms.registry import Scalar, function, same_shape
from proxdsl.atoms.square import upright
from proxdsl.errors import ModelError
from proxdsl.expression import Atom, Expression
from proxdsl.tape import assume


class Huber(Atom):
    """x², continued along its tangents beyond ±threshold."""

    formula = "x^2 if |x| <= M, else 2*M*|x| - M^2"
    sign, monotone, even = 1, "outward", True

    def __init__(self, threshold: Array) -> None:
        self.threshold = threshold

    def capped(self, xp: Any, x: Array) -> Array:
        return clip(xp, x, -self.threshold, self.threshold)

    def value(self, xp: Any, x: Array) -> Array:
        inside = self.capped(xp, x)
        return inside * (2 * x - inside)

    def gradient(self, xp: Any, x: Array) -> Array:
        return 2 * self.capped(xp, x)

    def curvature(self, xp: Any, x: Array) -> Array:
        return 2.0 * (xp.abs(x) <= self.threshold)

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        shrunk = v / (1 + 2 * step)
        inside = self.capped(xp, shrunk)
        return xp.where(inside == shrunk, shrunk, v - 2 * step * inside)

    def gauge(self, xp: Any, v: Array) -> Array:
        return xp.abs(v) / (2 * self.threshold)

    def conjugate(self, xp: Any, v: Array) -> Array:
        return xp.where(self.gauge(xp, v) > 1 + EDGE, xp.inf, v * v / 4)


@function("huber", kind="elementwise", shape=same_shape)
def huber(r: Expression, M: Scalar = 1.0) -> Expression:
    """r² where abs(r) ≤ M, and 2M·abs(r) − M² beyond."""
    if not assume(is_positive, M):
        raise ModelError("the threshold `M` of `huber` must be positive")
    return upright(r).through(Huber(M))
