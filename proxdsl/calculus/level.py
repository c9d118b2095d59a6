"""Level sets, met by searching for their one multiplier."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from proxdsl.arrays import EPSILON, Array, filled, is_array, ratio
from proxdsl.calculus.changes import Changed, Ridged
from proxdsl.calculus.function import Function
from proxdsl.calculus.water import above_water
from proxdsl.calculus.weighted import Weighted
from proxdsl.expression import Whole


def find_multiplier(excess: Callable[[float], float], guess: float, first: float = 0.0) -> float:
    """The t > 0 at which a decreasing function, positive at 0, comes down to zero.

    `first` may give its value at 0.
    """
    low, high, t = 0.0, np.inf, guess if 0 < guess < np.inf else 1.0
    last, last_excess, moves = 0.0, first or excess(0.0), [np.inf, np.inf]
    while (left := excess(t)) > 0 or left < 0:
        low, high = (t, high) if left > 0 else (low, t)
        if low > 1e150 or low >= (1 - 4 * EPSILON) * high or high < 1e-300:
            break
        # A secant is exact once two points share a linear piece. Bisect if it makes no headway.
        distance = abs(left * (t - last) / (last_excess - left)) if left != last_excess else np.inf
        secant = t + math.copysign(max(distance, 2 * EPSILON * t), left)
        last, last_excess = t, left
        if high == np.inf:
            t = min(100 * t, secant) if distance < np.inf and len(moves) < 6 else 8 * t
        elif low < secant < high and abs(secant - t) < moves[-2] / 2:
            t = secant
        else:
            t = (low + high) / 2
        moves.append(abs(t - last))
    return t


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


class InSphere(Changed):
    """A convex function on ‖x - centre‖ <= radius. The bound's multiplier is a ridge."""

    def __init__(self, inner: Function, centre: Array, radius: Array) -> None:
        super().__init__(inner)
        self.centre, self.radius = centre, radius
        self.separable = self.kinked = self.has_conjugate = self.asymptotic = False

    def value(self, x: Array) -> float:
        return self.inner.value(x)

    def prox(self, v: Array, step: Array) -> Array:
        step = np.maximum(step, 1e-100 * relative_steps(step))  # so that the ridge can't overflow
        largest = np.max(step)

        def landing(pull: float) -> Array:
            return Ridged(self.inner, pull / largest, self.centre).prox(v, step)

        def excess(pull: float) -> float:
            return np.linalg.norm(landing(pull) - self.centre) - self.radius

        first = excess(0.0)
        return landing(
            find_multiplier(excess, ratio(first, self.radius), first) if first > 0 else 0.0
        )

    def flat(self, v: Array) -> Array:
        return 0.0

    def diameter(self) -> Array:
        return np.minimum(self.inner.diameter(), 2 * self.radius)
