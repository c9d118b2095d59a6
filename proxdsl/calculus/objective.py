"""The problem as the methods see it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus.function import Function
from proxdsl.calculus.link import Lift, Link
from proxdsl.operators import Operator


class Objective:
    """g(x) + h(x) + Σ links, with g(x) = loss(operator @ x + offset) + linear·x and h = penalty.

    `linear` may be None. `intercepts` are entries of x that h ignores, with orthogonal columns.
    Lifts come first among the links, from the innermost outwards. `linear_sizes` are those of the
    terms that `linear` was added up from, if it was.
    """

    def __init__(
        self,
        loss: Function,
        operator: Operator,
        offset: Array,
        linear: Array | None,
        penalty: Function,
        intercepts: range,
        links: Sequence[Link] = (),
        linear_sizes: Array | None = None,
    ) -> None:
        self.loss, self.operator, self.offset, self.linear = loss, operator, offset, linear
        self.penalty, self.intercepts, self.links = penalty, intercepts, links
        self.linear_sizes = linear_sizes

    def scores(self, x: Array) -> Array:
        """The argument of the loss."""
        return self.operator.apply(x) + self.offset

    def gradient(self, u: Array) -> Array:
        """The gradient of g, from the gradient u of the loss."""
        gradient = self.operator.adjoint(u)
        return gradient if self.linear is None else gradient + self.linear

    def value(self, x: Array, scores: Array) -> float:
        value = self.unlinked_value(x, scores)
        for link in self.links:
            value += link.function.value(link.image(x))
        return value

    def unlinked_value(self, x: Array, scores: Array) -> float:
        tilt = 0.0 if self.linear is None else self.linear @ x
        return self.loss.value(scores) + tilt + self.penalty.value(x)

    def tightened(self, x: Array) -> Array:
        """x with each lifted entry at the value of its atom."""
        for link in self.links:
            if isinstance(link, Lift):
                x = x.copy()
                x[link.place] = link.least(x)
        return x

    def tilt(self) -> Array:
        return 0.0 if self.linear is None else self.linear

    def tilt_size(self) -> Array:
        if self.linear is None:
            return 0.0
        return np.abs(self.linear) + (0.0 if self.linear_sizes is None else self.linear_sizes)
