"""What the atoms with logarithms share: formulas that keep their digits, and a root finder."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from proxdsl.arrays import EPSILON, Array, clip

TINY = 5e-324  # the least positive float
EDGE = 8 * EPSILON  # how far, relatively, rounding may carry a point past a closed edge


def infinite_where(xp: Any, outside: Array, values: Array) -> Array:
    return xp.where(outside, xp.inf, values) if xp.count_nonzero(outside) else values


def x_log_x(xp: Any, x: Array) -> Array:
    """x log x: 0 at 0, and infinite below."""
    return infinite_where(xp, x < 0, x * xp.log(xp.abs(x) + TINY))


def complement_x_log_x(xp: Any, p: Array) -> Array:
    """(1 - p) log(1 - p), also where p is too small to change 1 - p."""
    inside = (1 - p) * xp.log1p(xp.maximum(-p, EPSILON / 2 - 1))
    return infinite_where(xp, p > 1 + EDGE, inside)


def divergence(xp: Any, a: Array, b: Array) -> Array:
    """a log(a/b) - a + b, with an error in proportion to a - b. Infinite outside its domain."""
    top, bottom = xp.where(a > 0, a, 1.0), xp.where(b > 0, b, 1.0)
    near = xp.log1p(clip(xp, top - bottom, -bottom / 2, bottom) / bottom)
    logarithm = xp.where(xp.abs(top - bottom) < bottom / 2, near, xp.log(top) - xp.log(bottom))
    inside = ((a > 0) & (b > 0)) | ((a == 0) & (b >= 0))
    return xp.where(inside, a * logarithm - (a - b), xp.inf)


def descend_to_root(xp: Any, newton_step: Callable[[Array], Array], x: Array) -> Array:
    """The root of each entry's equation, by Newton's method in log x from an upper bound x.

    The equation must be convex and increasing in log x, for then no step overshoots.
    `newton_step` gives its value over its slope.
    """
    with xp.errstate(all="ignore"):  # a root that underflows has no logarithm, and stays at 0
        for _ in range(100):
            step = xp.where(x > 0, xp.fmax(newton_step(x), 0.0), 0.0)
            x = x * xp.exp(-step)
            if not xp.any(step > 1e-9):  # the next one would be its square
                break
    return x
