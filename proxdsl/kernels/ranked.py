"""FISTA on a small quadratic with a sorted L1 norm, or within an L1 ball."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.atoms.ranked import ranked_prox, slope_prox
from proxdsl.compiler import allocating, compiled_as
from proxdsl.kernels.primitives import axpy, inner

allocating(ranked_prox)
allocating(slope_prox)


@allocating
def descend(
    gram: Array, x: Array, gradient: Array, weights: Array, radius: float, goal: float, most: int
) -> tuple[Array, float]:
    """Step until x moves by less than `goal`, relatively. Returns x and its last such move.

    A finite `radius` is that of the ball, and then `weights` are ignored.
    """
    y, y_gradient, step, momentum, unrest = x, gradient, 1.0, 1.0, 1.0
    for _ in range(most):
        v = y - step * y_gradient
        new = into_ball(v, radius) if radius < np.inf else slope_prox(v, step * weights)
        move = new - y
        change = product(gram, move)
        squared_length, bend = inner(move, move), step * inner(move, change)
        if bend > 1.3 * squared_length:  # with momentum, steps are stable up to 4/3
            step *= min(0.7, squared_length / bend)
            continue
        ahead, new_gradient = new - x, y_gradient + change
        momentum = 1.0 if inner(move, ahead) < 0 else momentum + 1
        push = (momentum - 1) / (momentum + 2)
        y, y_gradient = new + push * ahead, new_gradient + push * (new_gradient - gradient)
        x, gradient, step = new, new_gradient, 1.1 * step
        unrest = np.sqrt(squared_length / (inner(x, x) + 1e-300))
        if unrest <= goal:
            break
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
