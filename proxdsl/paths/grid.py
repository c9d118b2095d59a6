"""The default values of a weight: down from the least that zeroes the penalised variables."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from proxdsl.arrays import Array, filled, is_zero
from proxdsl.calculus import Boxed, Chain, Function, Objective, Pieces, Ridged, Scaled, Weighted
from proxdsl.certify.absorb import absorb, restrict
from proxdsl.emit.replay import Family
from proxdsl.errors import ModelError
from proxdsl.methods import choose

COUNT = 100
MARGIN = 1 + 1e-12  # more than the rounding in a gradient


class NoDualNorm(Exception):
    """The least weight can't be read from the gradient at zero."""


def default_values(family: Family) -> Array:
    objective = family.task(1.0).objective
    try:
        v = pull_at_zero(objective)
        top = crossing(lambda value: near_zero(family.task(value).objective.penalty).gauge(v))
    except NoDualNorm:
        raise ModelError("there is no default grid", mend="Pass `values`.") from None
    wide = objective.operator.width - len(objective.intercepts) > objective.operator.height
    return top * MARGIN * (0.01 if wide else 0.001) ** (np.arange(COUNT) / (COUNT - 1))


def near_zero(f: Function) -> Function:
    """The homogeneous function that has f's slopes at zero."""
    if type(f) is Function or (isinstance(f, Weighted) and f.atom.homogeneous):
        return f
    if isinstance(f, Ridged) and is_zero(f.centre):
        return near_zero(f.inner)
    if isinstance(f, Pieces):
        return Pieces([near_zero(piece) for piece in f.functions], f.places, f.size)
    if isinstance(f, Chain):
        return Chain(near_zero(f.first), near_zero(f.second))
    if isinstance(f, Scaled):
        return Scaled(near_zero(f.inner), f.scale)
    if isinstance(f, Boxed) and np.all(f.lower <= 0) and np.all(f.upper >= 0):
        lower, upper = np.where(f.lower < 0, -np.inf, 0.0), np.where(f.upper > 0, np.inf, 0.0)
        return Boxed(near_zero(f.inner), lower, upper)
    raise NoDualNorm


def pull_at_zero(objective: Objective) -> Array:
    """The negative gradient of g where the penalised entries are zero, and the rest are fitted."""
    loss, operator = objective.loss, objective.operator
    free = np.flatnonzero(filled(near_zero(objective.penalty).flat(np.ones(operator.width)), 1))
    scores = filled(objective.offset, operator.height)
    if not len(free):
        return -objective.gradient(loss.gradient(scores))
    block = restrict(operator, free)
    rest = Objective(loss, block, objective.offset, None, Function(), range(0))
    scores = rest.scores(deque(choose(rest, "auto").iterate(None, 1e-10), maxlen=1)[0].x)
    u = loss.gradient(scores)
    u = u + absorb(objective, scores, block, -block.adjoint(u), 0.0, 1)
    return -objective.gradient(u)


def crossing(gauge: Callable[[float], float]) -> float:
    """Where a falling function is 1."""
    low = high = guess = gauge(1.0)
    if not 0 < guess < math.inf:
        raise NoDualNorm
    if abs(gauge(guess) - 1) < 1e-14:
        return guess
    while gauge(high) > 1:
        high *= 10
        if high > 1e100:
            raise NoDualNorm
    while gauge(low) <= 1:
        low /= 10
        if low < 1e-100:
            raise NoDualNorm
    while high > low * MARGIN:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if gauge(middle) > 1 else (low, middle)
    return high
