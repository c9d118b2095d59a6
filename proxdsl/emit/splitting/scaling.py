"""First steps that follow the units of the data."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, dot, filled, is_uniform, ratio
from proxdsl.calculus import Ball, Interval, Lift, Objective, Weighted
from proxdsl.certify.rays import box_of
from proxdsl.emit.splitting.part import Part
from proxdsl.operators import Operator
from proxdsl.operators.sizes import scattered


def squared_rows(operator: Operator, weights: Array) -> Array:
    """An estimate of (A*A) @ weights, in which rows of about one size come out equal."""
    random, roots = np.random.default_rng(0), np.sqrt(weights)
    probes = (roots * random.choice([-1.0, 1.0], len(roots)) for _ in range(8))
    norms: Array = sum(operator.apply(probe) ** 2 for probe in probes) / 8
    usual = typical(norms)
    return np.where((norms > usual / 16) & (norms < usual * 5), usual, norms)


def typical(sizes: Array) -> float:
    """The median of the sizes that are positive and finite, or 1."""
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    return float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]) if len(sizes) else 1.0


def reciprocal(sizes: Array) -> Array:
    return 1 / np.where(sizes > 0, sizes, typical(sizes))


def set_first_steps(
    objective: Objective, parts: list[Part], rows: Any = squared_rows, passes: int = 3
) -> Array:
    """Give each part its shape and factor. Returns the likely square of each entry of x."""
    width = objective.operator.width
    places = [link.place for link in objective.links if isinstance(link, Lift)]
    is_own = np.arange(width) < (places[0].start if places else width)
    columns = 1.0 * is_own
    for left in range(passes, -1, -1):  # Sinkhorn's scaling of the squared entries
        shapes = {part: shape_steps(part, rows, columns) for part in parts}
        if not left:
            break
        loads = (p.operator.squared_adjoint(own) for p, own in shapes.items() if p.entries is None)
        new = is_own * reciprocal(sum(loads, np.zeros(width)))
        change = new[is_own] / columns[is_own]
        if change.max() < 10 * change.min():
            break
        columns = new
    unit = np.sqrt(columns) * np.where(scattered(width, 0) > 0, 1.0, -1.0)
    move = unit * likely_size(objective, parts, unit)
    if places:  # a lifted entry's unit is that of its atom's values
        # Short ways as well, since an exponential may all but overflow on the long ones.
        ways = [share * way for share in (1.0, 0.3, 0.1) for way in (move, -move, 2 * abs(move))]
        values = [objective.tightened(way) for way in ways]
        for place in places:
            sizes = np.abs(np.concatenate([own[place] for own in values]))
            move[place] = typical(sizes[sizes < 1e100])
        for part in parts:
            shape_steps(part, rows, move * move)
    set_factors(objective, parts, move)
    return move * move


def shape_steps(part: Part, rows: Any, columns: Array) -> Array:
    """Make the part's rows weigh alike. Returns their weights."""
    norms = rows(part.operator, columns)
    if not np.isfinite(norms).all():
        raise FloatingPointError("the data are so large that their squares overflow")
    if part.is_quadratic:
        shape = ratio(filled(part.shape, len(norms)), np.mean(part.shape * norms))
    else:
        shape = reciprocal(part.function.even_out(norms))
        part.shape = shape[0] if is_uniform(shape) else shape
    return shape


def set_factors(objective: Objective, parts: list[Part], move: Array) -> None:
    """Each is a slope over a distance, as seen from a move of the size that x may have."""
    centre = objective.penalty.prox(0 * move, 1e100)
    swing = np.sqrt(np.sum((objective.tilt() * move) ** 2) * len(move))
    swing += bend(objective.penalty.value, centre, move)
    spans, bends = [], []
    for part in parts:
        change = part.operator.apply(move)
        spans.append(dot(part.shape, change**2))
        own = 0.0 if part.entries is not None else bend(part.function.value, 0 * change, change)
        bends.append(spans[-1] / 2 if part.is_quadratic else own)
    span = sum(span for part, span in zip(parts, spans, strict=True) if not part.is_quadratic)
    shared = ratio(swing + sum(bends), span) or 1.0
    for part, span, own in zip(parts, spans, bends, strict=True):
        if not part.is_quadratic:
            part.factor = float(np.clip(ratio(own, span) or shared, shared / 1e3, shared * 1e3))


def bend(value: Any, centre: Array, move: Array) -> float:
    """How far a function rises above its value at the centre, on average over ±move."""
    rise = (value(centre + move) + value(centre - move)) / 2 - value(centre)
    if not np.isfinite(rise):  # a barrier
        rise = abs(value(np.abs(move)) - value(2 * np.abs(move)))
    return rise if 0 < rise < np.inf else 0.0


def likely_size(objective: Objective, parts: list[Part], unit: Array) -> float:
    """The multiple of `unit` that x is likely to be: as far as the data push it, or let it go."""
    width, penalty = len(unit), objective.penalty
    pushed = [np.sqrt(np.mean(ratio(penalty.prox(np.zeros(width), 1e100), unit) ** 2))]
    changes = {part: part.operator.apply(unit) for part in parts}
    for part, change in changes.items():
        away = filled(part.offset, len(change))
        away = part.function.prox(away, 1.0) if isinstance(part.function, Interval) else away
        pushed.append(np.sqrt(ratio(dot(part.shape, away**2), dot(part.shape, change**2))))
    if max(pushed) > 0:
        return max(pushed)
    allowed = [end / unit for end in box_of(penalty, width)]
    for part, change in changes.items():
        function = part.function
        if isinstance(function, Interval):
            spans = np.sqrt(np.mean(part.shape * change**2) / filled(part.shape, len(change)))
            allowed += [function.lower / spans, function.upper / spans]
        elif isinstance(function, Ball):
            allowed.append(np.full(width, ratio(function.bound, function.inner.value(change))))
        elif isinstance(function, Weighted) and not function.atom.homogeneous:
            allowed.append(np.full(width, turning_point(objective, part, unit)))
    return typical(np.abs(np.concatenate(allowed)))


def turning_point(objective: Objective, part: Part, unit: Array) -> float:
    """The multiple of `unit` at which a curved part balances the other terms."""
    inwards = part.function.interior(part.operator.height)
    if np.isnan(inwards).all():  # such functions bend where their argument is about 1
        return ratio(1.0, np.abs(part.operator.apply(unit)).max())
    way = unit**2 * part.operator.adjoint(part.shape * np.nan_to_num(inwards))
    way = ratio(way, np.abs(ratio(way, unit)).max())
    sizes = 1000.0 ** np.arange(-9, 10)
    values = [objective.value(size * way, objective.scores(size * way)) for size in sizes]
    best = np.argmin(np.nan_to_num(values, nan=np.inf))
    return sizes[best] if 0 < best < len(sizes) - 1 else 0.0
