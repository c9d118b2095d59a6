"""The duality gap of g + h with links.

Given a dual point u for the loss and y for each link, let v = -Aᵀu - c - ΣCᵀy. The objective at a
feasible x exceeds the optimum by at most the Fenchel-Young gaps of the loss, of each link and of
h. Each y is first moved into its conjugate's domain. What v then has outside that of h is forgiven
only if it is a tiny share of the terms that v adds up, and is charged to the gap.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from proxdsl.arrays import Array, dot, filled, is_zero
from proxdsl.calculus import Ball, Function, Interval, Link, Objective
from proxdsl.calculus.box import box_of, pressure
from proxdsl.calculus.sums import pieces_of
from proxdsl.certify.absorb import ROUNDING
from proxdsl.certify.conjugates import admitted, priced
from proxdsl.certify.sizes import scattered, term_sizes
from proxdsl.certify.state import State

LEFTOVER = 1e-11  # the share of its terms by which an entry of v may miss the domain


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
    point = Point(objective, x)
    state = State(point.x, value=point.value, duals=duals)
    if not (np.isfinite(point.value) and all(np.isfinite(y).all() for y in duals)):
        return state
    if u is None or not objective.loss.has_conjugate:
        u = objective.loss.gradient(point.scores)
    elif not objective.loss.quadratic:
        u = u.copy()
        for piece, at in pieces_of(objective.loss):
            u[at] = admitted(piece, point.scores[at], u[at])[0]
    tried = [dual := Dual(point, u, duals)]
    if not dual.proves(tol) and np.isfinite(box_of(objective.penalty, len(x))).any():
        tried.append(Dual(point, u, duals, spares_bounds=True))
    if objective.linear is None:  # then a multiple of a dual point is one too
        for factor in (1 / dual.gauge, 0.0) if dual.gauge > 1 else (0.0,):
            if not any(own.proves(tol) for own in tried):
                tried.append(Dual(point, u, duals, factor))
    state.duals, state.slope = dual.duals, dual.v
    for own in (own for own in tried if own.is_inside()):
        bound, rounding = point.value - own.gap, 0.0 if own.proves(tol) else own.rounding()
        proven = State(point.x, "running", point.value, bound, rounding / tol, own.duals, rounding)
        if state.gap is None or (proven.gap or 0.0) < state.gap:
            state, proven.slope = proven, own.v
    is_near = state.gap is not None and state.gap <= tol
    if settled and not is_near and dual.misses_by_under(tol / 10):
        is_near = dual.gap <= max(tol / 10 * abs(point.value), dual.rounding())
        if is_near:
            state = State(point.x, "running", point.value, duals=dual.duals)
            state.slope = dual.v
    if is_near and point.is_feasible(tol, settled):
        state.status = "optimal"
    return state


class Point:
    """x, with each lifted entry at its atom's value, so that `value` is the model's own."""

    def __init__(self, objective: Objective, x: Array) -> None:
        self.objective, self.x = objective, objective.tightened(x)
        self.scores = objective.scores(self.x)
        self.images = [link.image(self.x) for link in objective.links]
        self.linked = list(zip(objective.links, self.images, strict=True))
        self.values = [link.function.value(z) for link, z in self.linked]
        self.value = objective.unlinked_value(self.x, self.scores) + sum(self.values)
        self.excesses = [excess_of(link.function, z) for link, z in self.linked]

    def is_feasible(self, tol: float, settled: bool = True) -> bool:
        for (link, z), excess in zip(self.linked, self.excesses, strict=True):
            ball = link.function if isinstance(link.function, Ball) else None
            if not np.all(excess <= tol * (ball.bound if ball else np.abs(z))):
                allowed = self.allowances(link, z, tol, settled)
                if not np.all(excess <= (ball.inner.value(allowed) if ball else allowed)):
                    return False
        return True

    def allowances(self, link: Link, z: Array, tol: float, settled: bool) -> Array:
        """`tol` of each row's terms, and the rounding error of entries of x that may be zero.

        That error is judged by the largest entry, which may be in other units. So it is forgiven
        only in a row that has no other terms, unless the method has `settled`.
        """
        sizes = np.abs(self.x)
        largest = sizes.max(initial=0.0)
        is_noise = sizes <= (LEFTOVER if settled else ROUNDING) * largest
        noise = term_sizes(link.operator.apply, ROUNDING * largest * is_noise, 0.0)
        terms = self.sizes(link, z, 0.0)
        allowed = tol * terms
        if isinstance(link.function, Interval):
            # Nor does a row that has a bound of its own pass just because x has grown huge.
            bounds = np.abs(link.function.prox(z, 1.0))
            allowed = np.where(bounds > 0, np.minimum(allowed, 30 * tol * bounds), allowed)
            allowed = np.maximum(allowed, 4 * ROUNDING * terms)
        return allowed + noise * (settled | (terms <= 64 * noise))

    def sizes(self, link: Link, z: Array, floor: float) -> Array:
        return term_sizes(link.operator.apply, self.x, floor) + np.abs(z) + np.abs(link.offset)


def excess_of(function: Function, z: Array) -> Array:
    """How far z breaks the constraint, if the function is one."""
    if isinstance(function, Interval):
        return np.abs(z - function.prox(z, 1.0))
    return max(function.inner.value(z) - function.bound, 0.0) if isinstance(function, Ball) else 0.0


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
        gap = loss.fenchel_gap(point.scores, self.u) if loss.has_conjugate else 0.0
        for (link, z), given, value, excess in zip(
            point.linked, duals, point.values, point.excesses, strict=True
        ):
            y, conjugate = admitted(
                link.function, z, factor * given, partial(point.sizes, link, z, 0.0)
            )
            total = total + link.operator.adjoint(y)
            # Where x breaks a constraint, its value may be that much below the optimum.
            gap += value + conjugate - y @ z + 2 * breach(link.function, y, excess)
            self.duals.append(y)
        v = -total - objective.penalty.flat(-total)
        if spares_bounds:
            lower, upper = box_of(objective.penalty, len(x))
            borne = pressure(objective.penalty, x, v)
            v = v - np.where(x == np.where(borne > 0, upper, lower), 0.0, borne)
        self.gauge = objective.penalty.gauge(v)
        self.v = v / max(self.gauge, 1.0)
        self.leftover = np.abs(total + self.v)
        gap += objective.penalty.fenchel_gap(x, self.v) + self.leftover @ np.abs(x)
        if loss.doubt and objective.linear is not None:  # the linear term may lean on the error
            curvatures = filled(loss.curvature(point.scores), len(u))
            gap += loss.doubt * curvatures @ term_sizes(objective.operator.apply, x, 0.0) ** 2
        is_known = loss.has_conjugate or factor == 1
        self.gap = max(gap, 0.0) if is_known and np.isfinite(gap) else np.inf
        self.known_inside: bool | None = None

    def misses_by_under(self, share: float) -> bool:
        if is_zero(self.leftover):
            return True
        objective = self.point.objective
        sizes = np.abs(self.v) + objective.tilt_size()
        if np.all(self.leftover <= share * sizes):
            return True
        floor = max(ROUNDING / share, 1e-3 * (share > LEFTOVER))
        parts: list[Any] = [objective, *objective.links]
        for part, y in zip(parts, [self.u, *self.duals], strict=True):
            if len(y):
                sizes = sizes + term_sizes(part.operator.adjoint, y, floor)
        return bool(np.all(self.leftover <= share * sizes))

    def is_inside(self) -> bool:
        """Whether this is a dual point, so that the gap is one."""
        if self.known_inside is None:
            self.known_inside = self.gap < np.inf and self.misses_by_under(LEFTOVER)
        return self.known_inside

    def proves(self, tol: float) -> bool:
        return bool(self.gap <= tol * (abs(self.point.value) - self.gap) and self.is_inside())

    def rounding(self) -> float:
        """The error in the objective and its bound that rounding alone may cause.

        Duals can grow without limit, so their share is capped by what x's rounding could do.
        """
        point, objective = self.point, self.point.objective
        x, scores, loss = point.x, point.scores, objective.loss
        reach = term_sizes(objective.operator.apply, x, 0.0) + np.abs(objective.offset)
        reach = credible(reach, scores, objective.offset)
        terms = abs(loss.value(scores)) + abs(objective.penalty.value(x))
        terms += dot(objective.tilt_size(), np.abs(x)) + np.abs(loss.gradient(scores)) @ reach / 16
        level = ROUNDING * terms
        level += (ROUNDING / 4) ** 2 * filled(loss.curvature(scores), len(scores)) @ reach**2
        by_duals = ROUNDING * np.abs(self.v) @ np.abs(x)
        for (link, z), y in zip(point.linked, self.duals, strict=True):
            noise = ROUNDING / 4 * credible(point.sizes(link, z, 0.0), z, link.offset)
            term, size = priced(link.function, z, y)
            change = abs(
                term.value((z + noise * scattered(len(z), 0))[:size]) - term.value(z[:size])
            )
            level += change * (term is link.function)
            by_duals += np.abs(y) @ noise + change * (term is not link.function)
        blurred = x + ROUNDING * np.abs(x).max(initial=0.0) * scattered(len(x), 1)
        blur = abs(objective.value(blurred, objective.scores(blurred)) - point.value)
        level += min(by_duals, 100 * (level + (blur if np.isfinite(blur) else 0.0)))
        return float(level) if np.isfinite(level) else 0.0


def credible(sizes: Array, z: Array, offset: Array) -> Array:
    """The sizes of z's terms, up to a million times the data that z is measured from.

    An x that has run off along a flat direction has terms that the optimum need not have.
    """
    if is_zero(offset):
        return sizes
    return np.minimum(sizes, np.abs(z) + 1e6 * np.max(np.abs(offset)))


def breach(function: Function, y: Array, excess: Array) -> float:
    if is_zero(excess):
        return 0.0
    return excess * function.inner.gauge(y) if isinstance(function, Ball) else np.abs(y) @ excess
