"""The constraints that a link can stand for, besides a `Ball`: an interval and an epigraph."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, clip, filled
from proxdsl.calculus.function import Function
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
        return v @ self.pressed(v)

    def pressed(self, v: Array) -> Array:
        """The ends that v pushes against."""
        return np.where(v > 0, self.upper, np.where(v < 0, self.lower, 0.0))


class Epigraph(Function):
    """The indicator of atom(z) <= t, block by block. Its vector is z's `size` entries, then t.

    It has no prox of its own: each method meets it in its own way.
    """

    separable = kinked = has_conjugate = False

    def __init__(self, atom: Atom, size: int) -> None:
        self.atom, self.size = atom, size

    def even_out(self, curvatures: Array) -> Array:
        blocks, own = self.atom.blocks, curvatures[: self.size]
        shared = filled(blocks.spread(blocks.largest(own)), self.size)
        return np.append(shared, curvatures[self.size :])
