"""A function shifted, scaled, or with a ridge added."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, dot, is_array, is_zero
from proxdsl.calculus.function import Function


class Changed(Function):
    """A function made from `inner`, with its traits."""

    def __init__(self, inner: Function) -> None:
        self.inner, self.separable, self.kinked = inner, inner.separable, inner.kinked
        self.convex, self.has_conjugate = inner.convex, inner.has_conjugate
        self.asymptotic = inner.asymptotic

    def even_out(self, curvatures: Array) -> Array:
        return self.inner.even_out(curvatures)

    def flat(self, v: Array) -> Array:
        return self.inner.flat(v)

    def gauge(self, v: Array) -> float:
        return self.inner.gauge(v)

    def diameter(self) -> Array:
        return self.inner.diameter()


class Shifted(Changed):
    """inner(x - centre)"""

    def __init__(self, inner: Function, centre: Array) -> None:
        super().__init__(inner)
        self.centre = centre

    def value(self, x: Array) -> float:
        return self.inner.value(x - self.centre)

    def prox(self, v: Array, step: Array) -> Array:
        return self.centre + self.inner.prox(v - self.centre, step)

    def conjugate(self, v: Array) -> float:
        return self.inner.conjugate(v) + dot(v, self.centre)


class Scaled(Changed):
    """inner(scale * x), for a non-zero scale: a scalar, unless `inner` is separable."""

    def __init__(self, inner: Function, scale: Array) -> None:
        super().__init__(inner)
        self.scale = scale

    def value(self, x: Array) -> float:
        return self.inner.value(self.scale * x)

    def prox(self, v: Array, step: Array) -> Array:
        return self.inner.prox(self.scale * v, step * self.scale**2) / self.scale

    def flat(self, v: Array) -> Array:
        return self.inner.flat(v / self.scale) * self.scale

    def gauge(self, v: Array) -> float:
        return self.inner.gauge(v / self.scale)

    def conjugate(self, v: Array) -> float:
        return self.inner.conjugate(v / self.scale)

    def diameter(self) -> Array:
        return self.inner.diameter() / np.abs(self.scale)


class Ridged(Changed):
    """inner(x) + Σ ridge (x - centre)² / 2, for a positive ridge that `inner` takes as a step.

    Its conjugate is finite everywhere and comes from the prox alone.
    """

    def __init__(self, inner: Function, ridge: Array, centre: Array) -> None:
        super().__init__(inner)
        self.ridge, self.centre, self.kinked, self.has_conjugate = ridge, centre, False, True

    def value(self, x: Array) -> float:
        away, ridge = x - self.centre, self.ridge
        squares = (ridge * away) @ away if is_array(ridge) else ridge * (away @ away)
        return self.inner.value(x) + squares / 2

    def prox(self, v: Array, step: Array) -> Array:
        shrink = 1 / (1 + step * self.ridge)
        return self.inner.prox(self.centre + shrink * (v - self.centre), shrink * step)

    def maximiser(self, v: Array) -> Array:
        """The x at which v·x - f(x) is greatest."""
        plain = is_array(self.centre) and is_zero(v)
        return self.inner.prox(
            self.centre if plain else self.centre + v / self.ridge, 1 / self.ridge
        )

    def flat(self, v: Array) -> Array:
        return 0.0

    def gauge(self, v: Array) -> float:
        return 0.0

    def conjugate(self, v: Array) -> float:
        best = self.maximiser(v)
        return v @ best - self.value(best)
