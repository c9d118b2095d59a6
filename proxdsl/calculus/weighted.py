"""An atom with a weight on each of its blocks."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from proxdsl.arrays import Array, dot, filled, is_positive, ratio
from proxdsl.calculus.function import Function
from proxdsl.expression import Atom


class Weighted(Function):
    """Σ weight · atom(x), for weights that are not negative."""

    def __init__(self, atom: Atom, weight: Array) -> None:
        self.atom, self.weight, self.blocks = atom, weight, atom.blocks
        self.all_count, self.known_spread = is_positive(weight), None
        self.separable = atom.elementwise
        self.kinked = self.separable and atom.homogeneous
        self.convex, self.asymptotic = atom.convex, atom.asymptotic
        self.quadratic, self.doubt = atom.quadratic, atom.doubt
        self.has_conjugate = atom.homogeneous or hasattr(atom, "conjugate")

    @property
    def spread(self) -> Array:
        """The weight of each entry."""
        if self.known_spread is None:
            self.known_spread = self.blocks.spread(self.weight)
        return self.known_spread

    def weigh(self, weight: Array, values: Array) -> Array:
        """The product, in which a weight of zero also silences an infinite value."""
        return weight * (values if self.all_count else np.where(weight > 0, values, 0.0))

    def total(self, values: Array) -> float:
        return dot(self.weight, values) if self.all_count else self.weigh(self.weight, values).sum()

    def value(self, x: Array) -> float:
        return self.total(self.atom.value(np, x))

    def gradient(self, x: Array) -> Array:
        return self.weigh(self.spread, self.atom.gradient(np, x))

    def curvature(self, x: Array) -> Array:
        return self.weigh(self.spread, self.atom.curvature(np, x))

    def hessian(self, x: Array) -> Callable[[Array], Array]:
        product = self.atom.hessian(np, x)
        return lambda direction: self.weigh(self.spread, product(direction))

    def interior(self, size: int) -> Array:
        point = self.atom.interior()
        return filled(np.nan if point is None else point, size)

    def prox(self, v: Array, step: Array) -> Array:
        return self.atom.prox(np, v, self.weight * self.blocks.shared(step))

    def even_out(self, curvatures: Array) -> Array:
        return filled(self.blocks.spread(self.blocks.largest(curvatures)), len(curvatures))

    def flat(self, v: Array) -> Array:
        own = self.atom.flat(np, v)
        return own if self.all_count else np.where(self.spread > 0, own, v)

    def gauge(self, v: Array) -> float:
        return np.maximum.reduce(ratio(self.atom.gauge(np, v), self.weight), axis=None)

    def conjugate(self, v: Array) -> float:
        if self.atom.homogeneous:
            return 0.0
        return self.total(self.atom.conjugate(np, ratio(v, self.spread)))
