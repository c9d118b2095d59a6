"""f(x) = (Σ |x_i|ᵖ)^(1/p) for each block, with 1 < p < ∞.

The prox at v >= 0 is r·y, where r·y + step·y^(p-1) = v and ‖y‖ₚ = 1. One Newton iteration finds
y for a given r, and another around it finds r.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, ratio
from proxdsl.calculus import DualBall
from proxdsl.expression import Atom, Blocks


class PNorm(Atom):
    """The p-norm of each block."""

    formula = "(sum_i |x_i|^p)^(1/p)"
    sign, monotone, homogeneous, even = 1, "outward", True, True

    def __init__(self, p: float, blocks: Blocks) -> None:
        self.p, self.q, self.blocks = p, p / (p - 1), blocks

    def value(self, xp: Any, x: Array) -> Array:
        return p_length(self.blocks, xp.abs(x), self.p)

    def gauge(self, xp: Any, v: Array) -> Array:
        return p_length(self.blocks, xp.abs(v), self.q)

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        spread = self.blocks.spread
        unit = self.blocks.largest(xp.abs(v))
        moving = (step > 0) & (step < self.gauge(xp, v))
        # The other blocks have plain answers, so they are given a harmless problem.
        sizes = xp.where(spread(moving), xp.maximum(ratio(xp.abs(v), spread(unit)), 1e-300), 1.0)
        threshold = xp.where(moving, xp.maximum(ratio(step, unit), 1e-300), 0.5)
        shrunk = spread(unit) * xp.minimum(p_shrunk(self.blocks, sizes, threshold, self.p), sizes)
        return xp.where(spread(moving), xp.sign(v) * shrunk, v * spread(step == 0))

    def level_set(self, bound: Array, strict: bool) -> Atom:
        return DualBall(PNorm(self.q, self.blocks), bound)


def p_length(blocks: Blocks, sizes: Array, p: float) -> Array:
    unit = blocks.largest(sizes)  # so that the powers can't overflow
    return unit * blocks.total(ratio(sizes, blocks.spread(unit)) ** p) ** (1 / p)


def p_shrunk(blocks: Blocks, sizes: Array, step: Array, p: float) -> Array:
    """The prox, by Newton's method on 1/‖y‖ = 1, with bisection as its safeguard."""
    high = p_length(blocks, sizes, p)
    low, radius, precision = 0 * high, high / 2, 4 * EPSILON * high
    for _ in range(100):
        log_y, rates = p_direction(sizes, blocks.spread(radius), blocks.spread(step), p)
        top = blocks.largest(log_y)
        powers = np.exp(p * (log_y - blocks.spread(top)))
        excess = np.expm1(top + np.log(blocks.total(powers)) / p)  # ‖y‖ - 1, to all its digits
        low, high = np.where(excess > 0, radius, low), np.where(excess > 0, high, radius)
        move = excess * blocks.total(powers) / blocks.total(powers * rates)
        done = (np.minimum(np.abs(move), high - low) <= precision) | (p * abs(excess) < 4 * EPSILON)
        if done.all():
            break
        inside = (low < radius + move) & (radius + move < high + precision)
        radius = np.where(done, radius, np.where(inside, radius + move, (low + high) / 2))
    return blocks.spread(radius) * np.exp(log_y)


def p_direction(sizes: Array, radius: Array, step: Array, p: float) -> tuple[Array, Array]:
    """log y, where radius·y + step·y^(p-1) = sizes, and how fast it falls as the radius grows.

    The equation is convex in log y, so Newton's method can't overshoot from above.
    """
    first, second = np.log(radius) - np.log(sizes), np.log(step) - np.log(sizes)
    log_y = np.minimum(-first, -second / (p - 1))
    for _ in range(100):
        linear, power = np.exp(first + log_y), np.exp(second + (p - 1) * log_y)
        slope, miss = linear + (p - 1) * power, np.log(linear + power)
        log_y = log_y - miss * (linear + power) / slope
        if not (np.abs(miss) > 1e-11).any():  # the step just taken squared the error
            break
    return log_y, linear / (radius * slope)
