"""f(x) = Σ edge_i · |x_{i+1} - x_i|, the total variation."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, dot
from proxdsl.atoms.euclidean import Length
from proxdsl.atoms.registry import function
from proxdsl.compiler import compilable
from proxdsl.expression import Atom, Expression, Whole, summed
from proxdsl.expression.layers import Layers
from proxdsl.operators.image_gradient import ImageGradient


class TotalVariation(Atom):
    """The jumps between neighbours, each with a positive weight."""

    formula = "sum_i |x_(i+1) - x_i|"
    sign, homogeneous, even, fusing = 1, True, True, True
    blocks = Whole()

    def __init__(self, edges: Array) -> None:
        self.edges = edges

    def value(self, xp: Any, x: Array) -> Array:
        return dot(self.edges, xp.abs(x[1:] - x[:-1]))

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        if step == 0:
            return v
        prices = xp.zeros(len(v))
        prices[:-1] = step * self.edges
        return fused_signal(v, prices)

    def flat(self, xp: Any, v: Array) -> Array:
        return xp.full(len(v), v.sum() / len(v))

    def gauge(self, xp: Any, v: Array) -> Array:
        return xp.max(xp.abs(xp.cumsum(v - v.mean())[:-1]) / self.edges, initial=0.0)


@compilable
def fused_signal(v: Array, prices: Array) -> Array:
    """The prox, by Johnson's dynamic programme. `prices[i]` is that of a jump after entry i.

    The least cost of entries 0 to i, as a function of x_i, has a piecewise linear derivative.
    Allowing a jump clips it to ±price. Its knots lie in `[head, tail)`, each with the change in
    slope and offset across it. A step adds two knots, so all the removals take linear time.
    """
    size, mean = len(v), v.mean()
    if is_level(v, mean, prices):  # below, prices so large would swamp v's digits
        return np.full(size, mean)
    knots, slopes, offsets = np.empty(2 * size), np.empty(2 * size), np.empty(2 * size)
    x, highest = np.empty(size), np.empty(size)
    head, tail, before = size, size, 0.0
    for i in range(size):
        price, own = prices[i], v[i] - mean
        left_slope, left_offset = 1.0, price - before - own
        while head < tail and left_slope * knots[head] + left_offset < 0:
            left_slope, left_offset = left_slope + slopes[head], left_offset + offsets[head]
            head += 1
        right_slope, right_offset = 1.0, before - price - own
        while head < tail and right_slope * knots[tail - 1] + right_offset > 0:
            tail -= 1
            right_slope, right_offset = right_slope - slopes[tail], right_offset - offsets[tail]
        x[i], highest[i] = -left_offset / left_slope, -right_offset / right_slope
        knots[head - 1], slopes[head - 1], offsets[head - 1] = x[i], left_slope, left_offset
        knots[tail], slopes[tail], offsets[tail] = highest[i], -right_slope, -right_offset
        head, tail, before = head - 1, tail + 1, price
    for i in range(size - 2, -1, -1):  # each entry follows the next as far as the clip allows
        x[i] = min(max(x[i + 1], x[i]), highest[i])
    x += mean
    return x


def is_level(v: Array, mean: float, prices: Array) -> bool:
    """Whether no jump is worth its price."""
    pull = 0.0
    for i in range(len(v) - 1):
        pull += v[i] - mean
        if abs(pull) > prices[i]:
            return False
    return True


@function("tv", kind="structured")
def tv(x: Expression) -> Expression:
    """The total variation: Σ |x_{i+1} − x_i| for a vector, one row or one column.

    For a matrix it is isotropic: the length of the differences down and across, summed over all
    but the last row and column.
    """
    x = x.squeezed()
    if len(x.shape) < 2:
        return x.through(TotalVariation(1.0), ())
    gradient = ImageGradient(x.shape)
    pixels = Layers(2, gradient.height // 2)
    return summed(
        x.mapped(gradient, gradient.result_shape).through(Length(pixels), (pixels.count,))
    )
