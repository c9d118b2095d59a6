"""The least weight that zeroes the penalised variables, from one gradient and the dual norm."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import EPSILON, Array, filled, is_zero, pick, ratio
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.sparsity import Folded
from proxdsl.calculus import Boxed, Chain, Function, Objective, Pieces, Ridged, Scaled, Weighted
from proxdsl.certify.absorb import ROUNDING, absorb, restrict, sum_sizes
from proxdsl.certify.gap import squared_size
from proxdsl.emit.replay import Family
from proxdsl.errors import ModelError
from proxdsl.methods import choose
from proxdsl.methods.working_set import WORKING_SET
from proxdsl.paths.walk import share_g
from proxdsl.split import Task

MARGIN = 1 + 1e-12  # so that a gradient with other rounding errors still leaves the zeros alone


class Top(NamedTuple):
    """The top of a path: from `weight` on, the task's x is optimal, with this objective."""

    weight: float
    task: Task
    x: Array
    value: float


class OtherForm(Exception):
    """The model is not one whose least weight its dual norm gives."""


def by_dual_norm(family: Family, task: Task, value: float) -> Top:
    """The top, from the task at any positive value."""
    objective = task.objective
    if objective.links:
        raise OtherForm
    slopes = near_zero(objective.penalty)
    x, scores, u = fit_of(objective, ignored(objective.penalty, objective.operator.width))
    v = -objective.gradient(u)
    if is_noise(objective, u, v):
        v = np.zeros(len(v))

    def gauge(weight: float) -> float:
        try:
            other = family.task(weight).objective
        except ModelError:
            raise OtherForm from None
        if not share_g(objective, other):
            raise OtherForm
        return near_zero(other.penalty).gauge(v)

    weight = crossing(gauge, value, slopes.gauge(v))
    tilt = 0.0 if objective.linear is None else objective.linear @ x
    return Top(weight * MARGIN, task, x, objective.loss.value(scores) + tilt)


def near_zero(f: Function) -> Function:
    """The homogeneous function that has f's slopes at zero."""
    if type(f) is Function or (isinstance(f, Weighted) and f.atom.homogeneous):
        return f
    if isinstance(f, Weighted) and isinstance(f.atom, Folded):
        return within_cone(Weighted(Kink(-f.atom.lam, f.atom.lam), f.weight), f.atom)
    if isinstance(f, Boxed):
        return within_cone(near_zero(f.inner), f)
    if isinstance(f, Ridged) and is_zero(f.centre):
        return near_zero(f.inner)
    if isinstance(f, Scaled):
        return Scaled(near_zero(f.inner), f.scale)
    if isinstance(f, Chain):
        return Chain(near_zero(f.first), near_zero(f.second))
    if isinstance(f, Pieces):
        return Pieces([near_zero(piece) for piece in f.functions], f.places, f.size)
    raise OtherForm


def within_cone(f: Function, box: Boxed | Folded) -> Function:
    """f, with only those of the bounds that touch zero."""
    if np.any(box.lower > 0) or np.any(box.upper < 0):
        raise OtherForm
    if np.all(box.lower < 0) and np.all(box.upper > 0):
        return f
    return Boxed(f, np.where(box.lower < 0, -np.inf, 0.0), np.where(box.upper > 0, np.inf, 0.0))


def ignored(f: Function, size: int) -> Array:
    """The entries that f leaves alone, provided that a large weight holds all others at zero."""
    if type(f) is Function:
        return np.arange(size)
    if isinstance(f, Pieces):
        places = [np.arange(size)[place] for place in f.places]
        pairs = zip(f.functions, places, strict=True)
        return np.sort(np.concatenate([at[ignored(piece, len(at))] for piece, at in pairs]))
    slopes, ones = near_zero(f), np.ones(size)
    up, down = slopes.flat(ones) != 0, slopes.flat(-ones) != 0
    if not (np.any(up) or np.any(down)):
        return np.arange(0)
    # A prox that moves nothing, however far out, has no ridge, bound or coupling there.
    far = np.where(up | down, 1e150 * (1.0 + np.arange(size)), 0.0)
    if all(np.array_equal(f.prox(side, 1e150), side) for side in (far, -far)):
        return np.flatnonzero(far)
    raise OtherForm


def fit_of(objective: Objective, free: Array) -> tuple[Array, Array, Array]:
    """The best x that is zero outside `free`, its scores, and the loss's gradient there."""
    loss, operator, x = objective.loss, objective.operator, np.zeros(objective.operator.width)
    scores = filled(objective.offset, operator.height)
    if not len(free):
        return x, scores, loss.gradient(scores)
    block = restrict(operator, free)
    linear = None if objective.linear is None else pick(objective.linear, free)
    rest = Objective(loss, block, objective.offset, linear, Function(), range(0))
    if len(free) == 1 and loss.quadratic:  # one Newton step
        column = block.apply(np.ones(1))
        x[free] = -rest.gradient(loss.gradient(scores)) / (column @ loss.hessian(scores)(column))
    else:
        x[free] = solution(objective, rest, free)
    scores = rest.scores(x[free])
    u = loss.gradient(scores)
    # The gap bounds the value, and a last Newton step makes the gradient as exact.
    # It must stop at the rounding level: past that, a singular Hessian magnifies the noise.
    stray, slack = -rest.gradient(u), ROUNDING * (sum_sizes(block, u) + rest.tilt_size())
    if np.any(np.abs(stray) > slack / 4):
        u = u + absorb(objective, scores, block, stray, slack, 200)
    return x, scores, np.zeros(len(u)) if is_perfect(rest, x[free], scores, u) else u


def solution(objective: Objective, rest: Objective, free: Array) -> Array:
    """The optimum of `rest`, which is the objective's g on the entries `free`."""
    place: Array = slice(None)
    if not rest.operator.explicit and len(free) > len(objective.intercepts):
        # Picking columns would hide a matrix that serves several outputs. Bounds don't.
        reach = np.zeros(objective.operator.width)
        reach[free] = np.inf
        g = objective.loss, objective.operator, objective.offset, objective.linear
        pinned = Objective(*g, Boxed(Function(), -reach, reach), objective.intercepts)
        if not isinstance(WORKING_SET.prepare(pinned), str):
            rest, place = pinned, free
    try:
        state = deque(choose(rest, "auto").iterate(None, 1e-10), maxlen=1)[0]
    except FloatingPointError:
        raise OtherForm from None
    if state.status != "optimal":
        raise OtherForm
    return state.x[place]


def is_perfect(objective: Objective, x: Array, scores: Array, u: Array) -> bool:
    """Whether the loss's gradient u is no more than the rounding errors in the scores."""
    curvatures = filled(objective.loss.curvature(scores), len(scores))
    if np.any((curvatures == 0) & (u != 0)):
        return False
    size = squared_size(objective, x, scores) + np.sum(curvatures * objective.offset**2)
    return bool(u @ ratio(u, curvatures) <= ROUNDING**2 * size)


def is_noise(objective: Objective, u: Array, v: Array) -> bool:
    """Whether the gradient v cancels to rounding errors. Its largest entry mostly tells."""
    for index in np.array([np.argmax(np.abs(v))]), np.arange(len(v)):
        sizes = sum_sizes(restrict(objective.operator, index), u)
        if not np.all(np.abs(v[index]) <= ROUNDING * sizes):
            return False
    return True


def crossing(gauge: Callable[[float], float], weight: float, height: float) -> float:
    """Where a falling function, which is `height` at `weight`, comes down to 1.

    Secants between logarithms find that at once for any power of the weight.
    """
    if height == 0 and gauge(1e-150) == 0:
        return 0.0
    low, high, slope = 0.0, math.inf, -1.0
    for count in range(200):
        if abs(height - 1) <= 16 * EPSILON:
            return weight
        low, high = (weight, high) if height > 1 else (low, weight)
        if high <= low * (1 + 16 * EPSILON):
            return high
        guess = weight * np.float64(height) ** (-1 / slope) if slope < 0 else math.nan
        if not low < guess < high or count % 8 == 7:
            guess = weight * 1e3 if high == math.inf else math.sqrt(low * high) or high / 1e3
        if not (1e-150 < guess < 1e150 and height >= 0):
            break
        before, height = height, gauge(float(guess))
        slope = np.log(np.float64(height) / before) / np.log(guess / weight)
        weight = float(guess)
    raise OtherForm
