"""Secant steps on a small quadratic with a sorted L1 norm, or within an L1 ball."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.atoms.ranked import ranked_prox, slope_prox
from proxdsl.compiler import allocating, compiled_as
from proxdsl.kernels.primitives import axpy, inner

MEMORY = 10  # a step must improve on the worst of this many points

allocating(ranked_prox)
allocating(slope_prox)


@allocating
def descend(
    gram: Array, x: Array, gradient: Array, weights: Array, radius: float, goal: float, most: int
) -> tuple[Array, float]:
    """Step until x moves by less than `goal`, relatively. Returns x and its last such move.

    A finite `radius` is that of the ball, and then `weights` are ignored.
    """
    step, heights, unrest = 1.0, np.zeros(MEMORY), 1.0
    for count in range(most):
        v = x - step * gradient
        new = into_ball(v, radius) if radius < np.inf else slope_prox(v, step * weights)
        move = new - x
        change = product(gram, move)
        squared_length, bend = inner(move, move), inner(move, change)
        rise = bend / 2 - squared_length / step
        if rise <= heights.max() - squared_length / step / 100:
            x, gradient = new, gradient + change
            heights -= rise
            heights[count % MEMORY] = 0.0
            unrest = np.sqrt(squared_length / (inner(x, x) + 1e-300))
            if unrest <= goal:
                break
        step = min(squared_length / bend, 100 * step) if bend > 0 else step
    return x, unrest


@allocating
def into_ball(v: Array, radius: float) -> Array:
    sizes, level = np.abs(v), 0.0
    while True:  # Newton's method, which ends on the exact threshold
        total, count = above(sizes, level)
        if count == 0 or not (total - radius) / count > level:
            return v - np.minimum(np.maximum(v, -level), level)
        level = (total - radius) / count


def above_loop(sizes: Array, level: float) -> tuple[float, int]:
    total, count = 0.0, 0
    for i in range(len(sizes)):
        total, count = total + sizes[i] * (sizes[i] > level), count + (sizes[i] > level)
    return total, count


@compiled_as(above_loop)
def above(sizes: Array, level: float) -> tuple[float, int]:
    """The sum and the number of the sizes above the level."""
    kept = sizes[sizes > level]
    return kept.sum(), len(kept)


def product_loop(gram: Array, x: Array) -> Array:
    result = np.zeros(len(x))
    for i in range(len(x)):
        if x[i] != 0:
            axpy(x[i], gram[i], result)
    return result


@allocating
@compiled_as(product_loop)
def product(gram: Array, x: Array) -> Array:
    return gram @ x
