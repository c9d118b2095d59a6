"""The constraints that a link can stand for, besides a `Ball`: an interval and an epigraph."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, clip, filled, pick
from proxdsl.calculus.function import Function
from proxdsl.calculus.roots import any_prox, falling_root
from proxdsl.expression import Atom


class Interval(Function):
    """The indicator of lower <= z <= upper. The ends may be infinite, or equal."""

    def __init__(self, lower: Array, upper: Array) -> None:
        self.lower, self.upper = lower, upper

    def prox(self, v: Array, step: Array) -> Array:
        return clip(np, v, self.lower, self.upper)

    def flat(self, v: Array) -> Array:
        return np.where(np.isinf(np.where(v > 0, self.upper, self.lower)), v, 0.0)

    def conjugate(self, v: Array) -> float:
        return v @ np.where(v > 0, self.upper, np.where(v < 0, self.lower, 0.0))


class Epigraph(Function):
    """The indicator of atom(z) <= t, block by block. Its vector is z's `size` entries, then t."""

    separable = kinked = has_conjugate = False

    def __init__(self, atom: Atom, size: int) -> None:
        self.atom, self.size = atom, size

    def even_out(self, curvatures: Array) -> Array:
        blocks, own = self.atom.blocks, curvatures[: self.size]
        shared = filled(blocks.spread(blocks.largest(own)), self.size)
        return np.append(shared, curvatures[self.size :])

    def prox(self, v: Array, step: Array) -> Array:
        """The atom's own prox, at the price for which its value is t."""
        atom, size = self.atom, self.size
        z, t = v[:size], v[size:]
        own, rise = atom.blocks.shared(pick(step, slice(size))), pick(step, slice(size, None))
        is_single = np.ndim(value := atom.value(np, z)) == 0

        def landing(price: Array) -> Array:
            return any_prox(atom, z, (price[0] if is_single else price) * own)

        def excess(price: Array) -> Array:
            return atom.value(np, landing(price)) - t - price * rise

        # Any price gives a bound: at the root, the value is no more than it is there.
        guess = np.where(np.isfinite(value), 0.0, (1 + np.abs(t)) / rise)
        high = guess + np.clip(excess(guess) / rise, 0.0, 1e300)
        price = falling_root(excess, 0.0 * t, high)
        return np.append(landing(price), t + price * rise)
