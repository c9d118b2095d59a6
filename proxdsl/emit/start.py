"""A first point that meets the constraints and lies in the domain of every loss."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from proxdsl.arrays import Array, ratio
from proxdsl.calculus import Function, Objective
from proxdsl.certify.range import check_range

NO_STEP = 1e-300  # a prox with this step is the projection on the domain


def feasible_start(objective: Objective, x: Array) -> Array:
    """A point made from x if that is in the domain, and otherwise from zero."""
    check_range(objective)
    loss, penalty = objective.loss, objective.penalty
    # A barrier in h would leave its projection at the very edge, where no step is long enough.
    x = penalty.prox(x, NO_STEP if np.isfinite(penalty.value(x)) else 1.0)
    if is_inside(loss, scores := objective.scores(x)):
        return x if np.isnan(loss.interior(len(scores))).all() else resized(objective, x)
    x = penalty.prox(0 * x, NO_STEP)
    if is_inside(loss, objective.scores(x)):
        return x
    # A user's function doesn't tell its domain, but that is often the positive entries.
    for guess in (search_inwards(objective, x), penalty.prox(x + 1.0, NO_STEP)):
        if is_inside(loss, objective.scores(guess)):
            return resized(objective, guess)
    raise FloatingPointError("no point was found at which the objective is finite")


def is_inside(loss: Function, scores: Array) -> bool:
    if not (np.isfinite(loss.value(scores)) and np.isfinite(loss.gradient(scores)).all()):
        return False
    return bool(np.isfinite(loss.curvature(scores)).all())


def resized(objective: Objective, x: Array) -> Array:
    """x in the data's units. From a size far too large, steps get stuck at the domain's edge."""

    def cost(point: Array) -> float:
        scores = objective.scores(point)
        return objective.value(point, scores) if is_inside(objective.loss, scores) else np.inf

    best = cost(x)
    factors: list[Array] = [0.25, 4.0]
    if objective.linear is not None:  # these balance it exactly against a logarithm of each entry
        slopes = objective.operator.adjoint(objective.loss.gradient(objective.scores(x)))
        balance = ratio(-slopes, objective.linear)
        factors.insert(0, np.where(balance > 0, balance, 1.0))
    for factor in factors:
        for _ in range(40):  # an unbounded model would go on for ever
            trial = objective.penalty.prox(factor * x, NO_STEP)
            if not (value := cost(trial)) < best:
                break
            x, best = trial, value
    return x


def search_inwards(objective: Objective, x: Array) -> Array:
    """Aim for scores that are inside by a margin, and ask for less whenever progress stops."""
    loss, operator, scores = objective.loss, objective.operator, objective.scores(x)
    interior, units = loss.interior(operator.height), np.ones(operator.height)
    pieces = getattr(loss, "pieces", [(loss, slice(None))])
    confined = [(f, at) for f, at in pieces if not np.isnan(interior[at]).all()]
    overflowing = [at for f, at in pieces if not is_inside(f, scores[at])]
    if loss.separable:  # each row in its own units, so that a small one is not overlooked
        probes = np.random.default_rng(0).standard_normal((4, operator.width))
        units = np.sqrt(sum(operator.apply(probe) ** 2 for probe in probes))
    inwards = np.nan_to_num(interior) * units
    size = np.abs(ratio(scores, units)[inwards != 0]).max(initial=0.0)
    margin = inwards * (size if size > 1e-50 else 1.0)

    def shortfall(point: Array) -> Array:
        """The move of the scores into each domain, or to zero for a loss that has none."""
        own, short = objective.scores(point) - margin, np.zeros(operator.height)
        for at in overflowing:
            short[at] = -own[at]
        for f, at in confined:
            short[at] = f.prox(own[at], NO_STEP) - own[at]
        return short

    for _ in range(30):
        for point in approach(objective, x, shortfall, ratio(1.0, units**2)):
            x, scores = point, objective.scores(point)
            if confined and is_inside(loss, scores - margin / 10):
                break
        if is_inside(loss, scores):
            break
        margin /= 10
    return x


def approach(
    objective: Objective, x: Array, shortfall: Callable[[Array], Array], weights: Array
) -> Iterator[Array]:
    """Accelerated projected steps on Σ weights · shortfall², for as long as that falls."""
    operator, penalty = objective.operator, objective.penalty
    diagonal = penalty.even_out(operator.squared_adjoint(weights))
    diagonal = np.where(diagonal > 0, diagonal, diagonal.max() or 1.0)
    y, step, before = x, 1.0, np.inf
    for iteration in range(1, 10_000):
        short = shortfall(y)
        if iteration >= 16 and iteration & (iteration - 1) == 0:
            if not (distance := weights @ short**2) < 0.9 * before:
                return
            before = distance
        direction = operator.adjoint(weights * short) / diagonal
        while True:
            new = penalty.prox(y + step * direction, NO_STEP * diagonal.max() / diagonal)
            if not step * weights @ operator.apply(new - y) ** 2 > diagonal @ (new - y) ** 2:
                break
            step /= 2
        x, y = new, new + (new - x) * (iteration - 1) / (iteration + 2)
        yield x
