"""A term of the objective, as the splitting loop sees it."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, is_zero
from proxdsl.calculus import Function, Weighted
from proxdsl.expression import Atom
from proxdsl.operators import Operator

Duals = dict["Part", Array]


class Part:
    """function(operator @ x + offset). Its dual point moves with steps `rho = factor * shape`."""

    def __init__(self, function: Function, operator: Operator, offset: Array) -> None:
        self.function, self.operator, self.offset = function, operator, offset
        self.shape: Array = 1.0
        self.factor = 1.0
        self.is_quadratic = False
        self.entries: Array = None  # those of x, if this is a piece of h

    @property
    def rho(self) -> Array:
        return self.factor * self.shape

    def image(self, x: Array) -> Array:
        return self.operator.apply(x) + self.offset

    def gradient(self, x: Array) -> Array:
        """The function's, at x's image."""
        return self.function.gradient(self.image(x))

    def shortfall(self, image: Array) -> Array:
        """How far each entry lies outside the domain of an atom such as the entropy."""
        return (
            below_domain(self.function.atom, image) if isinstance(self.function, Weighted) else 0.0
        )

    def is_confined(self) -> bool:
        return not is_zero(self.shortfall(-np.ones(self.operator.height)))

    def prox(self, v: Array, step: Array) -> Array:
        return self.function.prox(v, step)

    def ascend(self, y: Array, image: Array, rho: Array) -> tuple[Array, Array]:
        """The dual step from y towards `image`: a subgradient, and the point where it is one."""
        v = image + y / rho
        z = self.prox(v, 1 / rho)
        return rho * (v - z), z


class QuadraticPart(Part):
    """Σ shape · (operator @ x + offset)² / 2. The primal step takes it as it is."""

    def __init__(self, curvature: Array, operator: Operator, offset: Array) -> None:
        super().__init__(Function(), operator, offset)
        self.shape, self.is_quadratic = curvature, True

    def gradient(self, x: Array) -> Array:
        return self.shape * self.image(x)

    def ascend(self, y: Array, image: Array, rho: Array) -> tuple[Array, Array]:
        total = self.shape + rho
        z = (y + rho * image) / np.where(total > 0, total, 1.0)
        return self.shape * z, z


def below_domain(atom: Atom, z: Array) -> Array:
    inside = atom.interior()
    return 0.0 if inside is None or np.any(inside <= 0) else np.maximum(-z, 0.0)
