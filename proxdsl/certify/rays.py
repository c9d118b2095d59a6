"""Proofs that a model with links has no feasible point, or no least one.

Each sum in a proof must cancel to a share of its own terms, however small those are beside others:
in `x <= 1e20*z` the small one decides. So entries that are only rounding error must be swept out.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, dot, is_array, is_zero
from proxdsl.calculus import Ball, Function, Interval, Objective, Weighted
from proxdsl.calculus.box import box_of
from proxdsl.calculus.sums import pieces_of
from proxdsl.certify.absorb import ROUNDING, least_change
from proxdsl.certify.conjugates import admitted
from proxdsl.certify.divergence import CLEARLY, FAR, keeps_bending, stretched
from proxdsl.certify.point import LEFTOVER, SWEEPS
from proxdsl.certify.state import State
from proxdsl.operators import Operator, Stacked
from proxdsl.operators.sizes import drift_of, term_sizes, touches

HIDDEN = 100 * LEFTOVER  # a term this small beside others is lost when those cancel
NEARLY = 1e-5  # a way whose rows cancel this well is worth mending


def prove_infeasible(
    objective: Objective, x: Array, duals: list[Array], u: Array | None = None
) -> State | None:
    """A state of status "infeasible", if the duals weigh the constraints into a contradiction.

    u is for the domain of a barrier in g, whose edge is not part of it.
    """
    parts: list[Any] = [objective, *objective.links]
    ray = [np.zeros(objective.operator.height) if u is None else u, *duals]
    for _ in range(SWEEPS):
        state, is_dusty = contradiction(objective, x, ray)
        if state or not is_dusty.any():
            return state
        ray = [y * ~touches(p.operator.apply, is_dusty) for p, y in zip(parts, ray, strict=True)]
    return None


def contradiction(objective: Objective, x: Array, duals: list[Array]) -> tuple[State | None, Array]:
    """The proof, or else the entries of v at which it fails only by the weights' rounding error.

    With v = -Aᵀu - ΣCᵀy, a feasible point makes 0 at most the sum of each domain's support function
    at its weights.
    """
    box = Interval(*box_of(objective.penalty, len(x)))
    ray, support, size = list[Array](), 0.0, 0.0
    total, sizes, dust = np.zeros((3, len(x)))
    parts: list[Any] = [objective, *objective.links]
    for part, y in zip(parts, duals, strict=True):
        if part is objective:
            y, strict = edge_weights(objective.loss, y)
            own = 0.0
        elif isinstance(part.function, Weighted):  # a term, not a constraint
            y, own = 0.0 * y, 0.0
        else:
            given, (y, own) = y, admitted(part.function, z := part.image(x), y)
            if isinstance(part.function, Interval):  # the terms of `own` may cancel
                size += np.abs(y) @ np.abs(part.function.pressed(y))
            else:  # what is left of y may be rounding error
                size += np.abs(given).max() * np.sum(np.abs(z) + np.abs(part.offset))
        ray.append(y)
        if not is_zero(y):
            total += part.operator.adjoint(y)
            sizes += term_sizes(part.operator.adjoint, y, 0.0)
            dust += ROUNDING * term_sizes(part.operator.adjoint, y, 1.0)
            support += own - dot(y, part.offset)
            size += abs(own) + dot(np.abs(y), np.abs(part.offset))
    v = np.where(np.abs(total) <= LEFTOVER * sizes, 0.0, -total)
    is_dusty = (v != 0) & (np.abs(v) <= dust)
    if not is_zero(stray := box.flat(v)):
        return None, is_dusty & is_zero(stray * ~is_dusty)
    ends = box.pressed(v)
    support += v @ ends
    doubt = ROUNDING * (size + np.abs(v) @ np.abs(ends)) + 16 * np.abs(v + total) @ np.abs(x)
    at_edge = support <= ROUNDING * size and is_felt(objective.operator, strict, sizes)
    if not (support < -doubt or at_edge):
        return None, is_dusty
    state = State(x, "infeasible", duals=ray[1:])
    state.slope = v
    return state, is_dusty


def is_felt(operator: Operator, weights: Array, sizes: Array) -> bool:
    """Whether the weights are more than what other terms of these sizes hide, as they cancel."""
    own = term_sizes(operator.adjoint, weights, 0.0)
    return bool(weights.any() and (not own.any() or (own > HIDDEN * sizes).any()))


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
    """Whether the objective falls for ever along this direction from a feasible x, or near it."""
    way = Interval(*box_of(objective.penalty, len(x))).flat(direction)
    for link in objective.links:  # lifted entries follow their atoms
        way[getattr(link, "place", slice(0))] = 0.0
    rows = Stacked(
        [objective.operator, *(getattr(k, "argument", k.operator) for k in objective.links)]
    )
    for _ in range(SWEEPS):
        if falls_along(objective, x, way, LEFTOVER):
            return falls_along(objective, x, without_stowaways(rows, way), CLEARLY)
        change, sizes = rows.apply(way), term_sizes(rows.apply, way, 0.0)
        if falls_along(objective, x, way, NEARLY):
            way -= least_change(rows, way, sizes * (np.abs(change) <= NEARLY * sizes), change)
            continue
        is_dusty = np.abs(change) <= CLEARLY * term_sizes(rows.apply, way, 1.0)
        is_dust = touches(rows.adjoint, is_dusty & (np.abs(change) > NEARLY * sizes))
        if not way[is_dust].any():
            break
        way[is_dust] = 0.0
    return False


def without_stowaways(rows: Stacked, way: Array) -> Array:
    """Without the tiny entries that a row would charge for, if its large terms didn't hide them."""
    sizes = term_sizes(rows.apply, way, 0.0)
    is_tiny = np.abs(way) <= HIDDEN * np.abs(way).max()
    own = term_sizes(rows.apply, way * is_tiny, 0.0)
    hides = (own > 0) & (own <= HIDDEN * sizes) & (drift_of(rows, way, LEFTOVER) == 0)
    return np.where(is_tiny & touches(rows.adjoint, hides), 0.0, way)


def falls_along(objective: Objective, x: Array, way: Array, share: float) -> bool:
    """A row counts as unchanged if its change is under this share of the terms that it adds up."""
    if not (way.any() and np.isfinite(way).all()):
        return False
    start = objective.tightened(x)
    way = stretched(way, max(np.abs(start).max(), 1.0))
    (near, _), (far, terms) = (value_along(objective, start, t * way, share) for t in (0.5, 1.0))
    if far < near - LEFTOVER * (terms + dot(objective.tilt_size(), np.abs(way))) < np.inf:
        return True
    if not far <= near < np.inf:
        return False
    if keeps_bending(objective.loss, drift_of(objective.operator, way, share)):
        return True
    return terms == 0 and fades_to_zero(objective, start, way / FAR)


def fades_to_zero(objective: Objective, x: Array, way: Array) -> bool:
    """Whether it nears zero by way of numbers that only an exponential reaches, nested or not."""
    first = value_along(objective, x, 0 * way, 0.0)[0]
    for doubling in range(-30, 30):
        if (value := value_along(objective, x, 2.0**doubling * way, LEFTOVER)[0]) < 1e-100 * first:
            return value > 0
    return False


def value_along(objective: Objective, x: Array, way: Array, share: float) -> tuple[float, float]:
    """The objective at x + way, and the size of its terms. It is infinite if a constraint ends."""
    x, way, rise, values = x.copy(), way.copy(), way.copy(), []
    for link in objective.links:
        own: Any = link
        function = link.function
        if hasattr(
            link, "place"
        ):  # all of its entries go into the way, to keep a tiny one's digits
            argument = own.argument.apply(x) + own.shift + drift_of(own.argument, way, share)
            way[own.place] = own.atom.value(np, argument)
            rise[own.place], x[own.place] = way[own.place] - x[own.place], 0.0
        elif isinstance(function, Ball):
            change = drift_of(link.operator, rise, share)
            values.append(np.inf if function.inner.value(change) > 0 else 0.0)
        elif isinstance(function, Interval):
            change = drift_of(link.operator, rise, share)
            values.append(np.inf if (function.flat(change) != change).any() else 0.0)
        else:
            values.append(function.value(link.image(x) + drift_of(link.operator, way, share)))
    scores, change = objective.scores(x), drift_of(objective.operator, way, share)
    for piece, at in pieces_of(objective.loss):
        values.append(
            piece.value(scores[at] + change[at] * (not keeps_to_cone(piece, change[at], share)))
        )
    fall = dot(objective.tilt(), way)
    is_level = abs(fall) <= share * dot(objective.tilt_size(), np.abs(way))
    values += [
        objective.penalty.value(x + way),
        dot(objective.tilt(), x),
        0.0 if is_level else fall,
    ]
    return float(np.sum(values)), float(np.sum(np.abs(values)))


def keeps_to_cone(piece: Function, change: Array, share: float) -> bool:
    """Whether `log_det` can only fall, though far out its matrix rounds to a singular one."""
    if piece.separable or not np.isfinite(piece.interior(len(change)) + change).all():
        return False
    return bool(np.abs(change - piece.flat(change)).max() <= share * np.abs(change).max())
