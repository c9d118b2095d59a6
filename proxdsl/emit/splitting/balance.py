"""Makes dual points cancel to rounding, by a linear solve that respects their domains."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, filled, ratio
from proxdsl.calculus import Epigraph, Objective, Weighted
from proxdsl.certify.rays import box_of
from proxdsl.emit.splitting.part import Duals, Part


def balanced(objective: Objective, metric: Any, x: Array, duals: Duals) -> Duals:
    """Cancel the gradient by a linear solve, then shrink all into the dual norms' balls.

    A linear term or a rigid part forbids the shrinking. What is on a ball's edge then stays.
    """
    can_shrink = objective.linear is None and not any(map(is_rigid, duals))
    duals = without_dust(duals)
    weights = {part: part.rho * can_move(part, y, can_shrink) for part, y in duals.items()}
    new = cancelled(objective, metric, x, duals, weights, filled(objective.tilt(), len(x)))
    gauge = max(part.function.gauge(y) for part, y in new.items()) if can_shrink else 1.0
    return {part: y / max(gauge, 1.0) for part, y in new.items()}


def cancelled(
    objective: Objective, metric: Any, x: Array, duals: Duals, weights: Duals, tilt: Array
) -> Duals:
    """The nearest dual points, by these weights, at which tilt + Σ Aᵀy is zero."""
    pulls, is_free = [part.operator.adjoint(y) for part, y in duals.items()], 1.0
    if metric.holds_penalty:  # where x is at a bound, h takes what is left
        lower, upper = box_of(objective.penalty, len(x))
        is_free = 1.0 * (np.isinf(upper - lower) & (lower < x) & (x < upper))

    def product(v: Array) -> Array:
        own = (p.operator.adjoint(w * p.operator.apply(v)) for p, w in weights.items())
        return is_free * sum(own)

    solve, sizes = metric.solve, np.abs(pulls).max(axis=0)
    goal = EPSILON**2 * (solve(sizes) @ sizes) / len(x)
    way = conjugate_gradients(product, solve, -is_free * sum(pulls, tilt), goal)
    moves = {part: weights[part] * part.operator.apply(way) for part in duals}
    if not sum(sizes_of(moves)) < sum(sizes_of(duals)):
        return duals  # the equations have no solution, and the solve ran away
    return {part: y + moves[part] for part, y in duals.items()}


def without_dust(duals: Duals) -> Duals:
    """A dual point that is only rounding error can't be cancelled to its own precision."""
    squares = {part: y * ratio(y, part.rho) for part, y in duals.items()}
    total = sum(own.sum() for own in squares.values())
    return {
        part: duals[part] * (own > 1e-28 * total) * (own.sum() > 1e-20 * total)
        for part, own in squares.items()
    }


def sizes_of(duals: Duals) -> list[float]:
    return [y @ ratio(y, part.rho) for part, y in duals.items()]


def is_rigid(part: Part) -> bool:
    """Whether its dual point may be tied by an equation, as that of `max` sums to the weight."""
    if not isinstance(part.function, Weighted):
        return False
    atom = part.function.atom
    return not (atom.elementwise or atom.homogeneous) and atom.interior() is None


def can_move(part: Part, y: Array, can_shrink: bool) -> Array:
    """The entries of a dual point that may change either way. Zeros may be on a cone's edge."""
    function = part.function
    if is_rigid(part):
        return False
    if isinstance(function, Weighted) and not can_shrink:
        is_inside = function.atom.gauge(np, y) < 0.9999 * function.weight
        return (y != 0) * function.blocks.spread(is_inside)
    return y.any() if part.is_quadratic else (y != 0) * (not isinstance(function, Epigraph))


def conjugate_gradients(
    product: Callable[[Array], Array], solve: Callable[[Array], Array], left: Array, goal: float
) -> Array:
    """Solve product(x) = left with the preconditioner `solve`, while that makes headway."""
    x, way = 0 * left, solve(left)
    size = landmark = left @ way
    for count in range(1, 200):
        if not (size > goal and (bend := way @ (image := product(way))) > 0):
            break
        x, left = x + size / bend * way, left - size / bend * image
        before, size = size, left @ (solved := solve(left))
        way = solved + size / before * way
        if count % 20 == 0:
            if size > landmark / 30:
                break
            landmark = size
    return x
