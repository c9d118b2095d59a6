"""Moreau's identity: v is the prox of a function plus the prox of its conjugate."""

from __future__ import annotations

from typing import Any

from proxdsl.arrays import Array, ratio
from proxdsl.expression import Atom


class DualBall(Atom):
    """The conjugate of radius · norm: each block's dual norm is at most its radius."""

    formula = "||x_g|| <= radius for each block g"
    sign, even = 1, True

    def __init__(self, norm: Atom, radius: Array) -> None:
        self.norm, self.radius, self.blocks = norm, radius, norm.blocks
        self.radial, self.monotone = norm.radial, norm.monotone

    def value(self, xp: Any, x: Array) -> Array:
        return 0.0 * self.blocks.total(x)

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        x = v - self.norm.prox(xp, v, self.radius)
        # The subtraction cancels where v dwarfs the ball, and the bound must hold all the same.
        return x * self.blocks.spread(xp.minimum(ratio(self.radius, self.norm.gauge(xp, x)), 1.0))

    def conjugate(self, xp: Any, v: Array) -> Array:
        return self.radius * self.norm.value(xp, v)
