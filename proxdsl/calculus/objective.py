"""The problem as the methods see it."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus.function import Function
from proxdsl.operators import Operator


class Objective:
    """g(x) + h(x) with g(x) = loss(operator @ x + offset) + linear·x and h = penalty.

    `linear` may be None. `intercepts` are entries of x that h ignores, with orthogonal columns.
    """

    def __init__(
        self,
        loss: Function,
        operator: Operator,
        offset: Array,
        linear: Array | None,
        penalty: Function,
        intercepts: range,
    ) -> None:
        self.loss, self.operator, self.offset, self.linear = loss, operator, offset, linear
        self.penalty, self.intercepts = penalty, intercepts

    def scores(self, x: Array) -> Array:
        """The argument of the loss."""
        return self.operator.apply(x) + self.offset

    def gradient(self, u: Array) -> Array:
        """The gradient of g, from the gradient u of the loss."""
        gradient = self.operator.adjoint(u)
        return gradient if self.linear is None else gradient + self.linear

    def value(self, x: Array, scores: Array) -> float:
        tilt = 0.0 if self.linear is None else self.linear @ x
        return self.loss.value(scores) + tilt + self.penalty.value(x)

    def tilt_size(self) -> Array:
        return 0.0 if self.linear is None else np.abs(self.linear)
