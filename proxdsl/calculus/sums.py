"""Sums of functions whose joint prox is known."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, clip, filled, is_zero, pick
from proxdsl.calculus.changes import Changed
from proxdsl.calculus.function import Function


class Pieces(Function):
    """Σ functions[i](x[places[i]]), for places that cover x's `size` entries once."""

    def __init__(self, functions: list[Function], places: list[Any], size: int) -> None:
        self.functions, self.places, self.size = functions, places, size
        self.pieces = list(zip(functions, places, strict=True))
        for f in functions:  # the traits start as those of the function 0
            self.separable &= f.separable
            self.kinked &= f.kinked
            self.quadratic &= f.quadratic
            self.convex &= f.convex
            self.has_conjugate &= f.has_conjugate
            self.asymptotic |= f.asymptotic
            self.doubt = max(self.doubt, f.doubt)

    def assemble(self, piece: Callable[[Function, Any], Array]) -> Array:
        whole = np.empty(self.size)
        for function, place in self.pieces:
            whole[place] = piece(function, place)
        return whole

    def value(self, x: Array) -> float:
        return sum(f.value(x[at]) for f, at in self.pieces)

    def gradient(self, x: Array) -> Array:
        return self.assemble(lambda f, at: f.gradient(x[at]))

    def curvature(self, x: Array) -> Array:
        return self.assemble(lambda f, at: f.curvature(x[at]))

    def hessian(self, x: Array) -> Callable[[Array], Array]:
        products = {f: f.hessian(x[at]) for f, at in self.pieces}
        return lambda direction: self.assemble(lambda f, at: products[f](direction[at]))

    def interior(self, size: int) -> Array:
        positions = np.arange(size)
        return self.assemble(lambda f, at: f.interior(len(positions[at])))

    def prox(self, v: Array, step: Array) -> Array:
        return self.assemble(lambda f, at: f.prox(v[at], pick(step, at)))

    def even_out(self, curvatures: Array) -> Array:
        return self.assemble(lambda f, at: f.even_out(curvatures[at]))

    def flat(self, v: Array) -> Array:
        return self.assemble(lambda f, at: f.flat(v[at]))

    def gauge(self, v: Array) -> float:
        return max(f.gauge(v[at]) for f, at in self.pieces)

    def conjugate(self, v: Array) -> float:
        return sum(f.conjugate(v[at]) for f, at in self.pieces)

    def diameter(self) -> Array:
        return self.assemble(lambda f, at: f.diameter())


def pieces_of(function: Function) -> list[tuple[Function, Any]]:
    return function.pieces if isinstance(function, Pieces) else [(function, slice(None))]


class Boxed(Changed):
    """A separable convex function on lower <= x <= upper: its prox, then a clip."""

    def __init__(self, inner: Function, lower: Array, upper: Array) -> None:
        super().__init__(inner)
        self.lower, self.upper, self.has_conjugate = lower, upper, inner.kinked

    def value(self, x: Array) -> float:
        return self.inner.value(x)

    def prox(self, v: Array, step: Array) -> Array:
        return clip(np, self.inner.prox(v, step), self.lower, self.upper)

    def unblocked(self, v: Array) -> Array:
        """The entries of v that point to an open side of the box."""
        return np.where(np.isinf(np.where(v > 0, self.upper, self.lower)), v, 0.0)

    def flat(self, v: Array) -> Array:
        return self.inner.flat(self.unblocked(v))

    def gauge(self, v: Array) -> float:
        return self.inner.gauge(self.unblocked(v))

    def conjugate(self, v: Array) -> float:
        # A very long step ends at the kink or at a bound, whichever is best.
        best = self.prox(1e100 * (1 - 16 * EPSILON) * v, 1e100)
        return v @ best - self.value(best)

    def diameter(self) -> Array:
        return self.upper - self.lower


class Chain(Function):
    """first + second, where a rule proves that their proxes compose.

    If `first` has a conjugate it is homogeneous.
    """

    separable = kinked = False

    def __init__(self, first: Function, second: Function) -> None:
        self.first, self.second = first, second
        self.convex = first.convex and second.convex
        self.has_conjugate = first.has_conjugate and second.has_conjugate
        self.asymptotic = first.asymptotic or second.asymptotic

    def value(self, x: Array) -> float:
        return self.first.value(x) + self.second.value(x)

    def prox(self, v: Array, step: Array) -> Array:
        return self.second.prox(self.first.prox(v, step), step)

    def even_out(self, curvatures: Array) -> Array:
        return self.second.even_out(self.first.even_out(curvatures))

    def flat(self, v: Array) -> Array:
        return self.second.flat(filled(self.first.flat(v), len(v)))

    def gauge(self, v: Array) -> float:
        scale = 1.0
        for attempt in range(20):
            rest = self.first.prox(v, scale)  # what `first` can't take of v, `second` must
            gauge, stuck = self.second.gauge(rest), self.second.flat(rest)
            if self.first.separable and not is_zero(stuck):
                return max(gauge, self.first.gauge(np.where(stuck != 0, v, 0.0)))
            # A direction that is flat for both is rounding error, since v has no flat part.
            if is_zero(stuck) or not (size := self.first.value(stuck)) > 0:
                return max(gauge, scale) if attempt else gauge
            # Only `first` grows along `stuck`, so it must grow as fast as v does there.
            scale = max(scale, v @ stuck / size) * (1 + 4.0**attempt * 4 * EPSILON)
        return np.inf

    def conjugate(self, v: Array) -> float:
        rest = self.first.prox(v, 1.0)
        return self.second.conjugate(rest - self.second.flat(rest))

    def diameter(self) -> Array:
        return np.minimum(self.first.diameter(), self.second.diameter())
