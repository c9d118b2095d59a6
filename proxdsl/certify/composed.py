"""The duality gap of g + h with links.

Given a dual point u for the loss and y for each link, let v = -Aᵀu - c - ΣCᵀy. The objective at a
feasible x exceeds the optimum by at most the Fenchel-Young gaps of the loss, of each link and of
h. Each y is first moved into its conjugate's domain. What v then has outside that of h is forgiven
only if it is a tiny share of the terms that v adds up, and is charged to the gap.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled, is_zero, ratio
from proxdsl.calculus import Ball, Function, Interval, Objective
from proxdsl.calculus.box import box_of, pressure
from proxdsl.calculus.sums import pieces_of
from proxdsl.certify.absorb import ROUNDING
from proxdsl.certify.conjugates import admitted
from proxdsl.certify.point import LEFTOVER, SWEEPS, Point
from proxdsl.certify.rounding import Rounding, tilt_noise
from proxdsl.certify.state import State
from proxdsl.operators.sizes import scattered, term_sizes, touches

SHORT = 2.0**-300
SWAMPING = 1e7  # the ratio of a row's terms to its bound


def certify_composed(
    objective: Objective,
    x: Array,
    duals: list[Array],
    tol: float,
    u: Array | None = None,
    settled: bool = False,
) -> State:
    """Judge an x in the domain of h, with a dual point for each link, and perhaps for the loss.

    If v misses its domain, there is no gap. A method that can do no better says `settled`, and
    the point then passes if v misses by little enough for `tol`.
    """
    state = judged(Point(objective, x), duals, tol, u, settled)
    origin = np.zeros(len(x))
    is_noisy = state.status == "optimal" and state.leans_on_rounding
    if is_noisy and not objective.penalty.prox(origin, SHORT).any():  # the origin may do exactly
        at_origin = judged(Point(objective, origin), duals, tol, None, False)
        if at_origin.status == "optimal" and not at_origin.leans_on_rounding:
            return at_origin
    return state


def judged(point: Point, duals: list[Array], tol: float, u: Array | None, settled: bool) -> State:
    objective, x = point.objective, point.x
    state = State(x, value=point.value, duals=duals)
    if not (np.isfinite(point.value) and all(np.isfinite(y).all() for y in duals)):
        return state
    u = loss_dual(point, u)
    tried = [dual := Dual(point, u, duals)]
    if not dual.proves(tol) and np.isfinite(box_of(objective.penalty, len(x))).any():
        tried.append(Dual(point, u, duals, spares_bounds=True))
    if dual.gap <= tol * abs(point.value) and not any(own.proves(tol) for own in tried):
        tried.append(dual.without_dust(tol))
    if objective.linear is None:  # then a multiple of a dual point is one too
        for factor in (1 / dual.gauge, 0.0) if dual.gauge > 1 else (0.0,):
            if not any(own.proves(tol) for own in tried):
                tried.append(Dual(point, u, duals, factor))
    state.duals, state.slope = dual.duals, dual.v
    if inside := [own for own in tried if own.is_inside()]:
        best = min(inside, key=lambda own: own.gap)
        state = best.state(point.value - best.gap, tol)
    is_near = state.is_within(tol)
    if settled and not is_near and not dual.misses(tol / 10).any():
        is_near = dual.gap <= max(tol / 10 * abs(point.value), dual.rounding(0.0))
        if is_near:
            state = State(point.x, "running", point.value, duals=dual.duals)
            state.slope = dual.v
    prices = state.duals or []
    if is_near and (feasible := point.feasible(tol, prices) or point.feasible(tol, prices, 1.0)):
        if feasible is not point:
            swept = judged(feasible, duals, tol, u, settled)
            return swept if swept.status == "optimal" else state
        state.status = "optimal"
    return state


def loss_dual(point: Point, given: Array | None) -> Array:
    """The given one, in its domain. A loss with no conjugate can only count at its gradient."""
    loss = point.objective.loss
    if given is None or point.is_origin:
        return loss.gradient(point.scores)
    u = given if loss.quadratic else given.copy()
    for piece, at in () if loss.quadratic else pieces_of(loss):
        u[at] = admitted(piece, point.scores[at], u[at])[0]
    return u


def certify_by_bound(objective: Objective, x: Array, proof: State, tol: float) -> State:
    """Judge x by what is proven of another point, or of a model that has the same optimum."""
    point = Point(objective, x)
    if proof.bound is None or not np.isfinite(point.value):
        state = State(point.x, value=point.value, duals=proof.duals)
        moved = abs(point.value - (proof.value or 0.0))
        is_near = proof.status == "optimal" and bool(moved <= tol / 2 * abs(point.value))
    else:
        dual = Dual(point, objective.loss.gradient(point.scores), proof.duals or [])
        bound = point.value - abs(point.value - proof.bound)  # rounding may have taken it below
        is_near = (state := dual.state(bound, tol)).is_within(tol)
    state.slope = proof.slope
    is_proven = is_near and not point.broken_rows(tol, proof.duals or [])
    state.status = "optimal" if is_proven else "stalled"
    return state


def is_swamped(objective: Objective, x: Array) -> bool:
    """Whether x is so large that a contradiction among the bounds could pass for its rounding."""
    for link in objective.links:
        if isinstance(interval := link.function, Interval):
            sizes = np.abs(link.operator.apply(x * scattered(len(x), 0))) / SWAMPING
            for end in np.abs(interval.lower), np.abs(interval.upper):
                is_lost = (end < sizes) & (end != 0)
                if is_lost.any() and (is_lost & (end > noise_among(interval))).any():
                    return True
    return False


def noise_among(interval: Interval) -> float:
    """The size of a bound that is zero but for rounding, if the others are of ordinary size."""
    ends = np.abs(np.append(interval.lower, interval.upper))
    return 1e-13 * np.any((ends > 1e-2) & (ends < 1e4))


class Dual:
    """A dual point, times `factor`, and its gap at a primal point.

    A far bound would magnify v's rounding error, so v may be taken off the bounds that x isn't on.
    """

    def __init__(
        self,
        point: Point,
        u: Array,
        duals: list[Array],
        factor: float = 1.0,
        spares_bounds: bool = False,
    ) -> None:
        self.point, self.u, self.duals = point, factor * u, list[Array]()
        objective, x, loss = point.objective, point.x, point.objective.loss
        total = objective.gradient(self.u) if len(u) else filled(objective.tilt(), len(x))
        known = [(loss, slice(None))] if loss.has_conjugate else pieces_of(loss)
        gap = sum(f.fenchel_gap(point.scores[at], self.u[at]) for f, at in known if f.has_conjugate)
        for (link, z), given, value, excess in zip(
            point.linked, duals, point.values, point.excesses, strict=True
        ):
            y, conjugate = admitted(link.function, z, factor * given, abs(point.value))
            total = total + link.operator.adjoint(y)
            # Where x breaks a constraint, its value may be that much below the optimum.
            gap += value + conjugate - y @ z + 2 * breach(link.function, y, excess)
            self.duals.append(y)
        v = -total - objective.penalty.flat(-total)
        if spares_bounds:
            lower, upper = box_of(objective.penalty, len(x))
            borne = pressure(objective.penalty, x, v)
            v = v - np.where(x == np.where(borne > 0, upper, lower), 0.0, borne)
        if point.is_origin:  # no term has a rounding level here, so v must be a very subgradient
            v = v - objective.penalty.prox(SHORT * v, SHORT) / SHORT
        self.gauge = objective.penalty.gauge(v)
        self.v = v / max(self.gauge, 1.0)
        self.leftover = np.abs(total + self.v)
        if not point.is_origin:
            gap += objective.penalty.fenchel_gap(x, self.v) + self.leftover @ np.abs(x)
        if loss.doubt and objective.linear is not None:  # the linear term may lean on the error
            curvatures = filled(loss.curvature(point.scores), len(u))
            gap += loss.doubt * curvatures @ term_sizes(objective.operator.apply, x, 0.0) ** 2
        is_known = loss.has_conjugate or factor == 1
        self.gap = abs(gap) + tilt_noise(objective, x) if is_known and np.isfinite(gap) else np.inf
        self.known_inside: bool | None = None

    def misses(self, share: float) -> Array:
        """The entries at which v misses its domain by more than this share of their terms."""
        sizes = np.abs(self.v) + self.point.objective.tilt_size()
        if not (missed := ~(self.leftover <= share * sizes)).any():
            return missed
        pairs = [(part.operator, y) for part, y in self.by_part() if len(y)]
        sizes = sizes + sum(term_sizes(operator.adjoint, y, 0.0) for operator, y in pairs)
        if not (missed := ~(self.leftover <= share * sizes)).any():
            return missed
        # An entry of y that should be zero has the others' rounding error, in its row's units.
        floor = max(ROUNDING / share, 1e-3 * (share > LEFTOVER))
        for operator, y in pairs:
            gains = term_sizes(operator.apply, np.ones(operator.width), 0.0)
            error = np.minimum(ratio(np.max(np.abs(y) * gains), gains), np.abs(y).max())
            sizes = sizes + floor * term_sizes(operator.adjoint, error, 0.0)
        return ~(self.leftover <= share * sizes)

    def by_part(self) -> list[tuple[Any, Array]]:
        objective = self.point.objective
        return list(zip([objective, *objective.links], [self.u, *self.duals], strict=True))

    def without_dust(self, tol: float) -> Dual:
        """With zeros on the rows that read a missed entry, where y is worth next to nothing.

        An entry that only such rows read can't cancel to a share of its terms in any other way.
        """
        point, dual = self.point, self
        for _ in range(SWEEPS):
            if not (missed := dual.misses(LEFTOVER)).any():
                break
            swept = []
            for part, y in dual.by_part():
                worth = np.abs(y) * (
                    term_sizes(part.operator.apply, point.x, 0.0) + np.abs(part.offset)
                )
                is_dust = touches(part.operator.apply, missed) & (worth <= tol * abs(point.value))
                swept.append(y * ~is_dust)
            is_free = point.objective.loss.has_conjugate
            dual = Dual(point, swept[0] if is_free else self.u, swept[1:])
        return dual

    def is_inside(self) -> bool:
        """Whether this is a dual point, so that the gap is one."""
        if self.known_inside is None:
            self.known_inside = self.gap < np.inf and not self.misses(LEFTOVER).any()
        return self.known_inside

    def proves(self, tol: float) -> bool:
        return bool(self.gap <= tol * (abs(self.point.value) - self.gap) and self.is_inside())

    def state(self, bound: float, tol: float) -> State:
        point = self.point
        is_plain = point.value - bound <= tol * max(bound, -point.value)
        rounding = 0.0 if is_plain else self.rounding(bound)
        state = State(point.x, "running", point.value, bound, rounding / tol, self.duals, rounding)
        state.slope = self.v
        return state

    def rounding(self, bound: float) -> float:
        point = self.point
        return Rounding(point.objective, point.x, point.scores, self.v, self.duals).level(bound)


def breach(function: Function, y: Array, excess: Array) -> float:
    if is_zero(excess):
        return 0.0
    return excess * function.inner.gauge(y) if isinstance(function, Ball) else np.abs(y) @ excess
