"""Many equations in one unknown each, solved side by side, and the proxes that need them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from proxdsl.arrays import EPSILON, Array
from proxdsl.expression import Atom


def falling_root(excess: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Where each entry of a decreasing function comes down to zero, between `low` and `high`.

    It is regula falsi in the Illinois form. A bisection stands in for a secant that is no use.
    """
    above, below, side = excess(low), excess(high), 0.0 * low
    for count in range(200):
        is_open = (above > 0) & (below < 0) & (high - low > 4 * EPSILON * (abs(low) + abs(high)))
        if not np.any(is_open):
            break
        secant = low + (high - low) * (above / np.where(is_open, above - below, 1.0))
        is_sound = (low < secant) & (secant < high) & (count % 6 < 5)
        is_wide = (low >= 0) & (high > 1e3 * low)
        middle = np.where(
            is_wide, np.maximum(np.sqrt(abs(low * high)), high / 1e3), low / 2 + high / 2
        )
        trial = np.where(is_sound, secant, middle)
        found = excess(trial)
        rises, falls = is_open & ~(found <= 0), is_open & (found <= 0)
        above = np.where(rises, found, np.where(side < 0, above / 2, above))
        below = np.where(falls, found, np.where(side > 0, below / 2, below))
        low, high, side = (
            np.where(rises, trial, low),
            np.where(falls, trial, high),
            1.0 * rises - falls,
        )
    return np.where(above <= 0, low, high)


def any_prox(atom: Atom, v: Array, step: Array) -> Array:
    """The atom's prox, from its gradient if it has no formula. `step` is one for each block."""
    if hasattr(atom, "prox"):
        return atom.prox(np, v, step)
    spread = atom.blocks.spread(step)

    def pull(x: Array) -> Array:
        return v - x - np.where(spread > 0, spread * atom.gradient(np, x), 0.0)

    if atom.elementwise:  # the prox lies between v and a gradient step from it
        far = v + np.clip(pull(v), -1e300, 1e300)
        return falling_root(pull, np.minimum(v, far), np.maximum(v, far))
    x, left, length = v, pull(v), 1.0
    for _ in range(1000):  # Barzilai and Borwein's steps, on a function of curvature at least 1
        move = length * left
        if not np.abs(move).max() > EPSILON * np.abs(x).max():
            break
        after = pull(x + move)
        if not after @ after < 4 * left @ left:
            length /= 4
            continue
        x, left, length = x + move, after, min((move @ move) / abs(move @ (left - after)), 1.0)
    return x
