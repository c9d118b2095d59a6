"""Level sets, met by searching for their one multiplier."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from proxdsl.arrays import EPSILON, Array, filled, is_array, ratio
from proxdsl.calculus.changes import Changed, Ridged
from proxdsl.calculus.function import Function
from proxdsl.calculus.water import above_water
from proxdsl.calculus.weighted import Weighted
from proxdsl.expression import Whole


def find_multiplier(excess: Callable[[float], float], guess: float) -> float:
    """The t > 0 at which a decreasing function, positive at 0, comes down to zero."""
    from scipy.optimize import brentq

    low, high = 0.0, guess if 0 < guess < np.inf else 1.0
    while (left := excess(high)) > 0 and high < 1e150:
        low, high = high, 8 * high
    if not left < 0:
        return high
    return brentq(excess, low, high, xtol=1e-300, rtol=4 * EPSILON, maxiter=500, disp=False)


def relative_steps(step: Array) -> Array:
    """A projection depends on the steps' ratios only, and these can't overflow."""
    largest = step.max() if is_array(step) else step
    return step / largest if largest > 0 else 1.0


class Level(Changed):
    """The indicator of inner(x) <= bound, for a convex `inner` whose least value is 0, at 0."""

    def __init__(self, inner: Function, bound: Array) -> None:
        super().__init__(inner)
        self.bound, self.separable, self.kinked, self.has_conjugate = bound, False, False, False

    def prox(self, v: Array, step: Array) -> Array:
        if not self.inner.value(v) > self.bound:
            return v
        free = filled(self.inner.flat(v), len(v))
        return free if self.bound == 0 else self.to_boundary(v, free, relative_steps(step))

    def to_boundary(self, v: Array, free: Array, step: Array) -> Array:
        """The projection of a v that lies outside, and whose flat part is `free`."""
        multiplier = find_multiplier(
            lambda t: self.inner.value(self.inner.prox(v, t * step)) - self.bound,
            guess=self.inner.gauge((v - free) / step),
        )
        return self.settle(self.inner.prox(v, multiplier * step))

    def settle(self, x: Array) -> Array:
        """Take out the search's rounding error, so that the bound holds."""
        size, free = self.inner.value(x), self.inner.flat(x)
        return free + (x - free) * (self.bound / size) if size > self.bound else x

    def diameter(self) -> Array:
        if isinstance(self.inner, Ridged):
            return 2 * np.sqrt(2 * self.bound / self.inner.ridge)
        return np.inf


class Ball(Level):
    """A level set of a homogeneous function, such as a norm. Its conjugate is the dual norm."""

    def __init__(self, inner: Function, bound: Array) -> None:
        super().__init__(inner, bound)
        self.has_conjugate = True

    def to_boundary(self, v: Array, free: Array, step: Array) -> Array:
        inner = self.inner
        if not (isinstance(inner, Weighted) and (inner.separable or inner.atom.radial)):
            return super().to_boundary(v, free, step)
        # Each block shrinks along a straight line, and vanishes at a multiplier of its own.
        atom, blocks = inner.atom, inner.blocks
        sizes = np.atleast_1d(inner.weight * atom.value(np, v))
        if len(sizes) == 1:
            return v * (self.bound / sizes[0])
        ends = np.atleast_1d(ratio(atom.gauge(np, v), inner.weight * blocks.shared(step)))
        kept, live = np.ones(len(sizes)), ((sizes > 0) & (ends > 0)).nonzero()[0]
        ends = ends[live]
        kept[live] = above_water(Whole(), ends, sizes[live] / ends, self.bound) / ends
        return v * blocks.spread(kept)

    def gauge(self, v: Array) -> float:
        return 0.0

    def conjugate(self, v: Array) -> float:
        return self.bound * self.inner.gauge(v)
