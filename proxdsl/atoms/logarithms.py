"""Logarithms that keep their digits, and their limits at zero."""

from __future__ import annotations

from typing import Any

from proxdsl.arrays import EPSILON, Array

TINY = 5e-324  # the least positive float
EDGE = 8 * EPSILON  # how far, relatively, rounding may carry a point past a closed edge


def x_log_x(xp: Any, x: Array) -> Array:
    """x log x: 0 at 0, and infinite below."""
    return xp.where(x < 0, xp.inf, x * xp.log(xp.maximum(x, TINY)))


def complement_x_log_x(xp: Any, p: Array) -> Array:
    """(1 - p) log(1 - p), also where p is too small to change 1 - p."""
    inside = (1 - p) * xp.log1p(-xp.minimum(p, 1 - EPSILON / 2))
    return xp.where(p > 1 + EDGE, xp.inf, inside)
