"""The cone x_0 <= x_1 <= ..., on which pooling adjacent violators projects in linear time."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_array
from proxdsl.calculus import Weighted
from proxdsl.calculus.level import relative_steps
from proxdsl.expression import Atom, Whole


def pooled(v: Array, increasing: bool, weights: Array | None = None) -> Array:
    """The nearest monotone vector. Pooled entries are exactly equal."""
    from scipy.optimize import isotonic_regression

    return isotonic_regression(v, weights=weights, increasing=increasing).x


class Isotonic(Atom):
    """The indicator of entries that never fall, or never rise."""

    formula = "x is monotone"
    sign, homogeneous, fusing = 1, True, True
    blocks = Whole()

    def __init__(self, increasing: bool) -> None:
        self.increasing = increasing

    def value(self, xp: Any, x: Array) -> Array:
        return 0.0

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return pooled(v, self.increasing)

    def flat(self, xp: Any, v: Array) -> Array:
        return pooled(v, self.increasing)


class Ordered(Weighted):
    """The cone with nothing fused to it, which lets every entry have a step of its own."""

    atom: Isotonic

    def prox(self, v: Array, step: Array) -> Array:
        weights = 1 / np.maximum(relative_steps(step), 1e-100) if is_array(step) else None
        return pooled(v, self.atom.increasing, weights)

    def even_out(self, curvatures: Array) -> Array:
        return curvatures
