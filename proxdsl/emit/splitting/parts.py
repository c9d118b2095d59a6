"""The objective as a list of parts, each a function of an affine map of x."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.calculus import Epigraph, Function, Objective, Pieces, Ridged, Weighted
from proxdsl.emit.splitting.part import Part, QuadraticPart
from proxdsl.emit.splitting.searched import LiftPart, SmoothPart
from proxdsl.operators import Identity, Operator, Select, Stacked


def part_for(function: Function, operator: Operator, offset: Array) -> Part:
    if isinstance(function, Epigraph):
        return LiftPart(function, operator, offset)
    if isinstance(function, Weighted) and function.quadratic:
        return QuadraticPart(function.curvature(np.zeros(operator.height)), operator, offset)
    if isinstance(function, Weighted) and not hasattr(function.atom, "prox"):
        return SmoothPart(function, operator, offset)
    return Part(function, operator, offset)


def loss_parts(objective: Objective) -> list[Part]:
    loss, operator, offset = objective.loss, objective.operator, objective.offset
    pieces = [(loss, operator, offset)] if operator.height else []
    if isinstance(loss, Pieces) and isinstance(operator, Stacked):
        pieces = [
            (f, a, offset[at]) for f, (a, at) in zip(loss.functions, operator.placed, strict=True)
        ]
    return [part_for(*piece) for piece in pieces]


def link_parts(objective: Objective) -> list[Part]:
    return [part_for(link.function, link.operator, link.offset) for link in objective.links]


def penalty_parts(penalty: Function, entries: Array, width: int) -> Iterator[Part]:
    """h as parts of its own, for a primal step that can't hold its prox."""
    is_whole = len(entries) == width and (np.diff(entries) > 0).all()
    operator = Identity(width) if is_whole else Select(entries, width)
    if isinstance(penalty, Pieces):
        for piece, at in penalty.pieces:
            yield from penalty_parts(piece, entries[at], width)
    elif isinstance(penalty, Ridged):
        yield QuadraticPart(penalty.ridge, operator, -penalty.centre)
        yield from penalty_parts(penalty.inner, entries, width)
    elif type(penalty) is not Function and len(entries):
        part = Part(penalty, operator, 0.0)
        part.entries = entries
        yield part


def completed(objective: Objective, metric: Any, x: Array, links: list[Array]) -> dict[Part, Array]:
    """A dual point for each of the metric's parts, from x and those of the links."""
    duals = dict(zip(metric.link_parts, links, strict=True))
    for part in metric.parts:
        if part not in duals and part.entries is None:
            duals[part] = np.nan_to_num(part.gradient(x), posinf=0.0, neginf=0.0)
    pulls = (part.operator.adjoint(y) for part, y in duals.items())
    rest = -sum(pulls, filled(objective.tilt(), len(x)))
    for part in metric.parts:
        if part.entries is not None:
            duals[part] = part.ascend(rest[part.entries], x[part.entries], part.rho)[0]
    return duals
