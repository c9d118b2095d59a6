"""f(x) = max(x, 0)², and the hinge loss, whose square it is."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.atoms.kink import pos
from proxdsl.atoms.observations import label_signs, paired
from proxdsl.atoms.registry import function, same_shape
from proxdsl.expression import Atom, Expression, constant, difference, scaled
from proxdsl.tape import derive


class SquaredPos(Atom):
    """max(x, 0)²"""

    formula = "max(x, 0)^2"
    sign, monotone = 1, "increasing"

    def value(self, xp: Any, x: Array) -> Array:
        return xp.maximum(x, 0.0) ** 2

    def gradient(self, xp: Any, x: Array) -> Array:
        return 2 * xp.maximum(x, 0.0)

    def curvature(self, xp: Any, x: Array) -> Array:
        return 2.0 * (x >= 0)

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return xp.minimum(v, v / (1 + 2 * step))

    def conjugate(self, xp: Any, v: Array) -> Array:
        return xp.where(v < 0, xp.inf, v * v / 4)

    def flat(self, xp: Any, v: Array) -> Array:
        return xp.minimum(v, 0.0)

    def level_bounds(self, bound: Array) -> tuple[Array, Array]:
        return -np.inf, derive(np.sqrt, bound)


@function("squared_pos", kind="elementwise", shape=same_shape)
def squared_pos(x: Expression) -> Expression:
    """max(x, 0)², which is smooth. Also written `pos(x)^2`."""
    return x.through(SquaredPos())


@function("hinge_loss", kind="loss", shape=same_shape)
def hinge_loss(z: Expression, y: Expression) -> Expression:
    """max(1 − z, 0) where y is 1, and max(1 + z, 0) elsewhere. Labels: 0/1, ±1 or bool."""
    z, labels, shape = paired(z, y)
    signs = constant(derive(label_signs, labels))
    margins = scaled(z, signs.reshaped(shape) if signs.shape else signs)
    return pos(difference(constant(derive(np.float64, 1.0)), margins))
