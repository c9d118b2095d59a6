"""Constraints met by searching for their one multiplier."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from proxdsl.arrays import EPSILON, Array, filled
from proxdsl.calculus.changes import Changed, Ridged
from proxdsl.calculus.function import Function


def find_multiplier(excess: Callable[[float], float], guess: float) -> float:
    """The t > 0 at which a decreasing function, positive at 0, comes down to zero."""
    from scipy.optimize import brentq

    low, high = 0.0, guess if 0 < guess < np.inf else 1.0
    while (left := excess(high)) > 0 and high < 1e150:
        low, high = high, 8 * high
    if not left < 0:
        return high
    return brentq(excess, low, high, xtol=1e-300, rtol=4 * EPSILON, maxiter=500, disp=False)


class Level(Changed):
    """The indicator of inner(x) <= bound, for a convex `inner` whose least value is 0, at 0."""

    def __init__(self, inner: Function, bound: Array) -> None:
        super().__init__(inner)
        self.bound, self.separable, self.kinked, self.has_conjugate = bound, False, False, False

    def prox(self, v: Array, step: Array) -> Array:
        if self.inner.value(v) <= self.bound:
            return v
        free = filled(self.inner.flat(v), len(v))
        if self.bound == 0:
            return free
        multiplier = find_multiplier(
            lambda t: self.inner.value(self.inner.prox(v, t * step)) - self.bound,
            guess=self.inner.gauge((v - free) / step),
        )
        return self.settle(self.inner.prox(v, multiplier * step))

    def settle(self, x: Array) -> Array:
        """Take out the search's rounding error, so that the bound holds."""
        return x * min(1.0, self.bound / max(self.inner.value(x), 1e-300))

    def diameter(self) -> Array:
        if isinstance(self.inner, Ridged):
            return 2 * np.sqrt(2 * self.bound / self.inner.ridge)
        return np.inf


class Ball(Level):
    """A level set of a homogeneous function, such as a norm. Its conjugate is the dual norm."""

    def __init__(self, inner: Function, bound: Array) -> None:
        super().__init__(inner, bound)
        self.has_conjugate = True

    def settle(self, x: Array) -> Array:
        size, free = self.inner.value(x), self.inner.flat(x)
        return free + (x - free) * (self.bound / size) if size > 0 else x

    def gauge(self, v: Array) -> float:
        return 0.0

    def conjugate(self, v: Array) -> float:
        return self.bound * self.inner.gauge(v)


class InSlab(Changed):
    """A separable function, with bounds of its own, on low <= normal·x <= high."""

    def __init__(self, inner: Function, normal: Array, low: Array, high: Array) -> None:
        super().__init__(inner)
        self.normal, self.low, self.high = normal, low, high
        self.separable = self.kinked = self.has_conjugate = False

    def value(self, x: Array) -> float:
        return self.inner.value(x)

    def prox(self, v: Array, step: Array) -> Array:
        x = self.inner.prox(v, step)
        reached = self.normal @ x
        target = min(max(reached, self.low), self.high)
        if target == reached:
            return x
        side = np.sign(reached - target)
        push = side * step * self.normal

        def excess(multiplier: float) -> float:
            x = self.inner.prox(v - multiplier * push, step)
            miss = side * (self.normal @ x - target)
            # The bounds may allow only the target itself, and then only to rounding.
            return miss if abs(miss) > 2 * EPSILON * (np.abs(self.normal) @ np.abs(x)) else 0.0

        multiplier = find_multiplier(excess, guess=(reached - target) / (self.normal @ push))
        return self.settle(v - multiplier * push, step, target)

    def settle(self, v: Array, step: Array, target: float) -> Array:
        """Spread what the search missed, where v dwarfs x, over the entries free to move."""
        x = self.inner.prox(v, step)
        moving = self.inner.prox(v + 1e-12 * v, step) != x
        push = np.where(moving, step * self.normal, 0.0)
        if not push.any():
            return x
        return self.inner.prox(x - push * (self.normal @ x - target) / (self.normal @ push), 0.0)

    def flat(self, v: Array) -> Array:
        return 0.0
