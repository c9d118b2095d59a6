"""Proofs that a model with links has no feasible point, or no least one."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, dot, is_array, is_zero
from proxdsl.calculus import Ball, Function, Interval, Objective, Weighted
from proxdsl.calculus.box import box_of
from proxdsl.calculus.sums import pieces_of
from proxdsl.certify.absorb import ROUNDING
from proxdsl.certify.composed import LEFTOVER
from proxdsl.certify.conjugates import admitted
from proxdsl.certify.sizes import term_sizes
from proxdsl.certify.state import State

FAR = 1e40  # a convex function that still falls at this multiple of x's size never turns


def prove_infeasible(
    objective: Objective, x: Array, duals: list[Array], u: Array | None = None
) -> State | None:
    """A state of status "infeasible", if the duals weigh the constraints into a contradiction.

    With v = -Aᵀu - ΣCᵀy, a feasible point makes 0 at most the sum of each domain's support function
    at its weights. u is for the domain of a barrier in g, whose edge is not part of it.
    """
    box = Interval(*box_of(objective.penalty, len(x)))
    ray, support, size = list[Array](), 0.0, 0.0
    total, sizes = np.zeros(len(x)), np.zeros(len(x))
    strict = np.zeros(len(objective.scores(x)))
    parts: list[Any] = [objective, *objective.links]
    for part, y in zip(parts, [strict if u is None else u, *duals], strict=True):
        if part is objective:
            y, strict = edge_weights(objective.loss, y)
            own = 0.0
        elif isinstance(part.function, Weighted):  # a term, not a constraint
            y, own = 0.0 * y, 0.0
        else:
            y, own = admitted(part.function, part.image(x), y)
        ray.append(y)
        if not is_zero(y):
            total += part.operator.adjoint(y)
            sizes += term_sizes(part.operator.adjoint, y, ROUNDING / LEFTOVER)
            support += own - dot(y, part.offset)
            size += abs(own) + dot(np.abs(y), np.abs(part.offset))
    v = np.where(np.abs(total) <= LEFTOVER * sizes, 0.0, -total)
    if not is_zero(box.flat(v)):
        return None
    ends = np.where(v > 0, box.upper, np.where(v < 0, box.lower, 0.0))
    support += v @ ends
    doubt = ROUNDING * (size + np.abs(v) @ np.abs(ends)) + 16 * np.abs(v + total) @ np.abs(x)
    at_edge = strict.any() and support <= ROUNDING * size and np.abs(strict).max() > 0
    if not (support < -doubt or at_edge):
        return None
    state = State(x, "infeasible", duals=ray[1:])
    state.slope = v
    return state


def edge_weights(loss: Function, u: Array) -> tuple[Array, Array]:
    """The part of u that pushes on the loss's domain, and on edges at which it is infinite."""
    own, strict = np.zeros(len(u)), np.zeros(len(u))
    for piece, at in pieces_of(loss):
        if isinstance(piece, Weighted) and piece.separable and piece.atom.interior() is not None:
            own[at] = np.where(piece.weight > 0, np.minimum(u[at], 0.0), 0.0)
            strict[at] = np.where(np.isinf(piece.atom.value(np, 0.0 * own[at])), own[at], 0.0)
        elif isinstance(piece, Weighted) and piece.all_count and is_array(piece.atom.interior()):
            own[at] = strict[at] = u[at] - piece.flat(u[at])  # the cone of `log_det`
    return own, strict


def is_ray(objective: Objective, x: Array, direction: Array) -> bool:
    """Whether the objective falls for ever along this direction from a feasible x.

    Rows whose change is a tiny share of the terms that it adds up count as unchanged.
    """
    box = Interval(*box_of(objective.penalty, len(x)))
    way = box.flat(direction)
    for link in objective.links:  # lifted entries follow their atoms
        way[getattr(link, "place", slice(0))] = 0.0
    if not (way.any() and np.isfinite(way).all()):
        return False
    start = objective.tightened(x)
    way *= FAR * max(np.abs(start).max(), 1.0) / np.abs(way).max()
    (near, _), (far, terms) = (value_along(objective, start, t * way) for t in (0.5, 1.0))
    if far < near - LEFTOVER * (terms + dot(objective.tilt_size(), np.abs(way))):
        return True
    if not (objective.loss.asymptotic and far <= near < np.inf):
        return False
    # It never rises, so if a loss that has no flat part bends along the way, it always falls.
    scores, change = objective.scores(start), drift(objective.operator, way)
    return any(
        piece.asymptotic and change[at] @ piece.hessian(scores[at])(change[at]) > 0
        for piece, at in pieces_of(objective.loss)
    )


def drift(operator: Any, way: Array) -> Array:
    change = operator.apply(way)
    noise = LEFTOVER * term_sizes(operator.apply, way, ROUNDING / LEFTOVER)
    return np.where(np.abs(change) > noise, change, 0.0)


def value_along(objective: Objective, x: Array, way: Array) -> tuple[float, float]:
    """The objective at x + way, and the size of its terms. It is infinite if a constraint ends."""
    way, values = way.copy(), []
    for link in objective.links:
        own: Any = link
        if hasattr(link, "place"):
            argument = own.argument.apply(x) + own.shift + drift(own.argument, way)
            way[own.place] = own.atom.value(np, argument) - x[own.place]
            continue
        change, function = drift(link.operator, way), link.function
        if isinstance(function, Ball):
            values.append(np.inf if function.inner.value(change) > 0 else 0.0)
        elif isinstance(function, Interval):
            values.append(np.inf if (function.flat(change) != change).any() else 0.0)
        else:
            values.append(function.value(link.image(x) + change))
    values += [objective.loss.value(objective.scores(x) + drift(objective.operator, way))]
    values += [objective.penalty.value(x + way), dot(objective.tilt(), x + way)]
    return float(np.sum(values)), float(np.sum(np.abs(values)))
