"""The duality gap, from the atoms' conjugates and proxes.

For any u, with v = -Aᵀu - c, the objective at x exceeds the optimum by at most the
Fenchel-Young gaps of the loss at (Ax + b, u) and of the penalty at (x, v). The loss's gradient
is the natural u; the work is to move it until both conjugates are finite. What remains outside
their domains is forgiven only at the rounding level of Aᵀu, and is charged to the gap. A
part of the gap that comes out negative is rounding error of that size, and is charged too.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, dot, filled, is_zero, pick, ratio
from proxdsl.calculus import Objective
from proxdsl.certify.absorb import ROUNDING, absorb, restrict, sum_sizes
from proxdsl.certify.divergence import fades
from proxdsl.certify.rounding import Rounding, tilt_noise
from proxdsl.certify.state import State
from proxdsl.operators import Composed, Select


def certify(
    objective: Objective,
    x: Array,
    tol: float,
    effort: int,
    known: tuple[Array, Array, Array] | None = None,
) -> State:
    """Judge a feasible x, with about `effort` products with A to spend on the dual point.

    `known` may give the scores Ax + b, a dual point u, and Aᵀu + c.
    """
    loss, penalty = objective.loss, objective.penalty
    scores = known[0] if known else objective.scores(x)
    value = objective.value(x, scores)
    if not (loss.convex and penalty.convex and loss.has_conjugate and np.isfinite(value)):
        return State(x, value=value)
    u = known[1] if known else loss.gradient(scores)
    v = -(known[2] if known else objective.gradient(u))
    gap = scaled_gap(objective, x, scores, u, v, effort) if penalty.has_conjugate else np.inf
    noise, rounding = tilt_noise(objective, x), 0.0
    if not (gap := gap + noise) <= tol * (abs(value) - gap):
        rounding = Rounding(objective, x, scores, v).level(value - gap, is_thorough=effort > 1)
        if objective.linear is None and penalty.has_conjugate:  # the dual point 0
            plain = loss.fenchel_gap(scores, 0 * u) + penalty.fenchel_gap(x, 0 * x)
            gap = np.fmin(gap, abs(plain))
        if effort > 1 and not gap <= max(tol * (abs(value) - gap), rounding):
            gap = np.fmin(gap, anchored_gap(objective, x, scores, u, v, effort) + noise)
    if known is None and effort > 1 and gap <= tol * abs(value):  # x may have run off
        gap += Rounding(objective, x, scores, v).in_value()
    if loss.doubt and objective.linear is not None:  # the linear term may lean on the error
        gap += loss.doubt * squared_size(objective, x, scores)
    if not np.isfinite(gap):
        return State(x, value=value)
    state = State(x, "running", value, value - gap, rounding / tol, rounding=rounding)
    if state.is_within(tol):
        state.status = "unbounded" if fades(objective, x) else "optimal"
    return state


def scaled_gap(
    objective: Objective, x: Array, scores: Array, u: Array, v: Array, effort: int
) -> float:
    """Cancel v along the directions that the penalty leaves free, then shrink it to fit."""
    penalty, charge = objective.penalty, 0.0
    stray = penalty.flat(v)
    if not is_zero(stray):
        loose = penalty.flat(x) != 0
        for attempt in range(4):
            loose = loose | (stray != 0)
            index = np.flatnonzero(loose)
            block, wanted = restrict(objective.operator, index), stray[index]
            tilt = pick(objective.tilt_size(), index)
            if not penalty.separable:  # equal entries of `stray` span one direction
                apart = np.where(wanted == 0, np.nan, wanted)
                ties = np.unique(apart, return_inverse=True, equal_nan=False)[1]
                tying = Select(ties, ties.max() + 1)
                block, wanted = Composed([block, tying]), tying.adjoint(wanted)
                tilt = tying.adjoint(filled(tilt, len(index)))
            # Where a column's rows are fitted exactly, their u is only the others' rounding error.
            sizes = np.abs(u) + np.abs(u).max() / 1000 if attempt > 1 and len(u) else u
            slack = ROUNDING * (sum_sizes(block, sizes) + tilt)
            if (np.abs(wanted) <= slack).all():
                break
            if attempt == 3 or effort == 0:
                return np.inf
            u = u + absorb(objective, scores, block, wanted, slack, effort)
            v = -objective.gradient(u)
            stray = filled(penalty.flat(v), len(v))
        v, charge = v - stray, np.abs(stray) @ np.abs(x)
    gauge = penalty.gauge(v)
    if gauge > 1:
        if objective.linear is not None:  # it does not shrink with u
            if gauge > 1 + ROUNDING:
                return np.inf
            charge += ROUNDING * np.abs(objective.linear) @ np.abs(x)
        u, v = u / gauge, v / gauge
    return abs(objective.loss.fenchel_gap(scores, u)) + abs(penalty.fenchel_gap(x, v)) + charge


def anchored_gap(
    objective: Objective, x: Array, scores: Array, u: Array, v: Array, effort: int
) -> float:
    """Move v onto a subgradient that the prox gives, at which the conjugate needs no formula."""
    penalty = objective.penalty
    sizes = sum_sizes(objective.operator, u) + objective.tilt_size()
    own = ratio(abs(penalty.value(x)), np.abs(x).max())  # a slope, where g gives none
    sizes = np.maximum(sizes, np.abs(v))  # their squares may have underflowed
    least = sizes.min(where=sizes > 0, initial=np.inf)
    unread = 1e-30 * least if least < np.inf else own or 1.0  # for entries that g doesn't read
    sizes = penalty.even_out(np.where(sizes > 0, sizes, unread))
    # A step so long that x is no larger than step * v, and so loses none of v's digits.
    step = max(np.max(sizes * np.abs(x)), abs(objective.value(x, scores)), 1e-300) / sizes / sizes
    if least == np.inf:  # `own` is a guess, and a gentler slope would be lost in rounding
        fall = penalty.value(x) - penalty.value(penalty.prox(x, 1e30 * step))
        if fall > 1e-9 * abs(penalty.value(x)):
            return np.inf
    anchor, moved, best = x, np.zeros(len(x), bool), np.inf
    for attempt in range(4 if len(u) else effort):
        landed = penalty.prox(anchor + step * v, step)
        miss, anchor = (landed - anchor) / step, landed  # v - miss is a subgradient there
        bregman = penalty.value(x) - penalty.value(anchor) - (v - miss) @ (x - anchor)
        gap = abs(objective.loss.fenchel_gap(scores, u)) + abs(bregman)
        if (np.abs(miss) <= ROUNDING * sizes).all():
            return min(best, gap + np.abs(miss) @ np.abs(x))
        best = np.fmin(best, gap + dot(np.abs(miss), penalty.diameter()))
        if not len(u):  # there is no u to move, but each prox brings the anchor nearer
            step = 4 * step
            continue
        moved |= miss != 0
        index = np.flatnonzero(moved)
        if attempt == 3 or not 0 < len(index) <= 2 * len(u) or not np.isfinite(gap):
            break
        block, slack = restrict(objective.operator, index), ROUNDING * sizes[index]
        u = u + absorb(objective, scores, block, miss[index], slack, effort)
        v = -objective.gradient(u)
    return best


def squared_size(objective: Objective, x: Array, scores: Array) -> float:
    """xᵀHx for g's Hessian H, if nothing in it cancelled."""
    curvatures = filled(objective.loss.curvature(scores), len(scores))
    return objective.operator.squared_adjoint(curvatures) @ (x * x)
