"""Linear constraints that have an exact projection."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import EPSILON, Array, clip, dot, filled
from proxdsl.calculus.changes import Changed
from proxdsl.calculus.function import Function
from proxdsl.calculus.level import find_multiplier, relative_steps
from proxdsl.calculus.water import above_water
from proxdsl.expression import Blocks


class InSlab(Changed):
    """A convex function, with bounds of its own, on low <= normal·x <= high."""

    def __init__(self, inner: Function, normal: Array, low: Array, high: Array) -> None:
        super().__init__(inner)
        self.normal, self.low, self.high = normal, low, high
        self.rounding = 8 * EPSILON * np.abs(normal)
        self.separable = self.kinked = self.has_conjugate = False

    def value(self, x: Array) -> float:
        return self.inner.value(x)

    def prox(self, v: Array, step: Array) -> Array:
        x = self.inner.prox(v, step)
        target = clip(np, self.normal @ x, self.low, self.high)
        push = relative_steps(step) * self.normal
        # Where v dwarfs x, one search can't find all the digits of the multiplier.
        for _ in range(4):
            if not abs(miss := self.overshoot(x, target)) > 0:
                return x
            v = self.pushed(v, step, push * (miss / (self.normal @ push)), target, miss)
            x = self.inner.prox(v, step)
        # Large thresholds leave x too coarse: spread what is left over the entries free to move.
        push = np.where(self.inner.prox(v + 1e-12 * v, step) != x, push, 0.0)
        if not push.any():
            return x
        return self.inner.prox(x - push * self.overshoot(x, target) / (self.normal @ push), 0.0)

    def overshoot(self, x: Array, target: float) -> float:
        """normal·x - target, or 0 if that is rounding error."""
        miss = self.normal @ x - target
        return miss if abs(miss) > self.rounding @ np.abs(x) else 0.0

    def pushed(self, v: Array, step: Array, push: Array, target: float, miss: float) -> Array:
        """v less the multiple of `push` at which the inner prox meets the target."""

        def excess(t: float) -> float:
            left = self.overshoot(self.inner.prox(v - t * push, step), target)
            return left if miss > 0 else -left

        return v - push * find_multiplier(excess, guess=2.0, first=abs(miss))

    def flat(self, v: Array) -> Array:
        return 0.0


class Simplex(Function):
    """x >= corner, with least <= normal·(x - corner) <= most in each block, for a normal > 0."""

    separable = kinked = False

    def __init__(
        self, blocks: Blocks, normal: Array, corner: Array, least: Array, most: Array
    ) -> None:
        self.blocks, self.normal, self.corner = blocks, normal, corner
        self.least, self.most = least, most

    def prox(self, v: Array, step: Array) -> Array:
        away, push = v - self.corner, relative_steps(step) * self.normal
        reached = self.blocks.total(self.normal * np.maximum(away, 0.0))
        target = clip(np, reached, self.least, self.most)
        moved = push * above_water(self.blocks, away / push, push * self.normal, target)
        is_slack = self.blocks.spread(reached == target)
        return np.where(is_slack, np.maximum(v, self.corner), self.corner + moved)

    def flat(self, v: Array) -> Array:
        return 0.0

    def conjugate(self, v: Array) -> float:
        best = self.blocks.largest(v / self.normal)
        return dot(v, self.corner) + np.sum(best * np.where(best > 0, self.most, self.least))

    def diameter(self) -> Array:
        return self.blocks.spread(self.most) / self.normal


class AffineSet(Function):
    """rows @ (units * x) == levels, for orthonormal rows and positive units."""

    separable = kinked = has_conjugate = False

    def __init__(self, rows: Array, units: Array, levels: Array) -> None:
        self.rows, self.units, self.levels = rows, units, levels
        self.factored = np.ones(len(units)), rows.T

    def prox(self, v: Array, step: Array) -> Array:
        return self.nearest(v, step, self.levels)

    def flat(self, v: Array) -> Array:
        return self.nearest(v, 1.0, 0.0)

    def nearest(self, v: Array, step: Array, levels: Array) -> Array:
        steps = filled(relative_steps(relative_steps(step) * self.units**2), len(v))
        # The second pass takes out the first one's rounding error, whatever the steps' range.
        for lift in (self.right_inverse(steps), self.rows.T):
            v = v - lift @ (self.rows @ (self.units * v) - levels) / self.units
        return v

    def right_inverse(self, steps: Array) -> Array:
        """From a miss to the shortest move that mends it. The loop's steps seldom change."""
        known, lift = self.factored
        if (np.abs(steps - known) > 1e-14 * known).any():
            order = np.argsort(-steps)  # QR is accurate on graded rows if the largest come first
            roots = np.sqrt(np.maximum(steps[order, None], 1e-100))
            basis, triangle = np.linalg.qr(roots * self.rows.T[order])
            lift = np.empty_like(basis)
            lift[order] = roots * np.linalg.solve(triangle, basis.T).T
            self.factored = steps, lift
        return lift
