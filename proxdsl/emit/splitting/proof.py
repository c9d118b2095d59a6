"""Certificates from a splitting's dual points, which are feasible only in the limit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, filled, ratio
from proxdsl.calculus import Epigraph, Objective, Weighted
from proxdsl.certify import State, certify_composed
from proxdsl.certify.rays import box_of
from proxdsl.emit.splitting.part import Part

LONG = 1e7  # the longer a proximal step, the nearer its dual is to the problem's own

Duals = dict[Part, Array]


class Prover:
    def __init__(self, objective: Objective, metric: Any, tol: float) -> None:
        self.objective, self.metric, self.tol = objective, metric, tol
        self.bound, self.best = -np.inf, (list[Array](), np.empty(0))
        self.spent = 0  # steps of repair
        self.tilt = filled(objective.tilt(), objective.operator.width)

    def by_role(self, duals: Duals) -> tuple[list[Array], Array]:
        """The dual points of the links, and that of the loss."""
        u = np.concatenate([np.empty(0), *(duals[part] for part in self.metric.loss_parts)])
        return [duals[part] for part in self.metric.link_parts], u

    def certified(self, x: Array, duals: Duals, settled: bool = False) -> State:
        """By these dual points, or by the best so far if those prove x optimal."""
        links, u = self.by_role(duals)
        state = certify_composed(self.objective, x, links, self.tol, u, settled)
        if state.bound is not None and state.bound > self.bound:
            self.bound, self.best = state.bound, (links, u)
        elif state.status == "running" and (state.value or 0.0) - self.bound < self.tol * abs(
            self.bound
        ):
            again = certify_composed(self.objective, x, self.best[0], self.tol, self.best[1])
            state = again if again.status == "optimal" else state
        return state

    def gradient(self, duals: Duals) -> Array:
        """That of the Lagrangian."""
        return sum((part.operator.adjoint(y) for part, y in duals.items()), self.tilt)

    def improved(self, state: State, x: Array, duals: Duals, effort: int) -> State:
        """Mend the dual points for up to `effort` steps, while that narrows the gap."""
        due, can_balance = 2, useful_gap(state) == np.inf
        for count, mended in enumerate(self.repairs(x, duals), start=1):
            self.spent += 1
            if count not in (due, effort):
                continue
            new = self.certified(x, self.balanced(x, mended) if can_balance else mended)
            if can_balance and count > 2 and useful_gap(new) == np.inf:
                new, can_balance = self.certified(x, mended), False
            before, after = useful_gap(state), useful_gap(new)
            state = new if after < before or new.status != "running" else state
            if state.status != "running" or count == effort or 0.85 * before < after < np.inf:
                break
            due *= 4 if can_balance else 2
        return state

    def repairs(self, x: Array, duals: Duals) -> Iterator[Duals]:
        """Accelerated steps on the dual of a very long proximal step from x.

        Each dual point stays in its domain. Together they bring the Lagrangian's gradient towards
        zero, or to where h can cancel it, and move as little as they can.
        """
        ahead, count, rhos = duals, 0, {part: part.rho / LONG for part in duals}
        while True:
            far, _ = self.metric.descend(x, self.gradient(ahead), LONG)
            new = {p: p.ascend(y, p.image(far), rhos[p])[0] for p, y in ahead.items()}
            yield new
            moves = {part: new[part] - y for part, y in duals.items()}
            slope = sum((new[p] - ahead[p]) @ (moves[p] / (rhos[p] + 1e-300)) for p in new)
            count = count + 1 if slope > 0 else 0  # or the momentum points downhill
            push = max(count - 1, 0) / (count + 2)
            duals, ahead = new, {part: y + push * moves[part] for part, y in new.items()}

    def balanced(self, x: Array, duals: Duals) -> Duals:
        """Cancel the gradient by a linear solve, then shrink all into the dual norms' balls.

        A linear term or a rigid part forbids the shrinking. What is on a ball's edge then stays.
        """
        can_shrink = self.objective.linear is None and not any(map(is_rigid, duals))
        duals = without_dust(duals)
        weights = {part: part.rho * can_move(part, y, can_shrink) for part, y in duals.items()}
        gradient, is_free = self.gradient(duals), 1.0
        if self.metric.holds_penalty:  # where x is at a bound, h takes what is left
            lower, upper = box_of(self.objective.penalty, len(x))
            is_free = 1.0 * (np.isinf(upper - lower) & (lower < x) & (x < upper))

        def product(v: Array) -> Array:
            pulls = (p.operator.adjoint(w * p.operator.apply(v)) for p, w in weights.items())
            return is_free * sum(pulls)

        sizes = np.max([np.abs(part.operator.adjoint(y)) for part, y in duals.items()], axis=0)
        goal = EPSILON**2 * (self.metric.solve(sizes) @ sizes) / len(x)
        way = conjugate_gradients(product, self.metric.solve, -is_free * gradient, goal)
        new = {part: y + weights[part] * part.operator.apply(way) for part, y in duals.items()}
        if not can_shrink:
            return new
        gauge = max(part.function.gauge(y) for part, y in new.items())
        return {part: y / max(gauge, 1.0) for part, y in new.items()}


def useful_gap(state: State) -> float:
    """A gap as wide as the objective may come from the dual point 0, and says nothing."""
    return state.gap if state.gap is not None and state.gap < 0.5 else np.inf


def without_dust(duals: Duals) -> Duals:
    """A dual point that is only rounding error can't be cancelled to its own precision."""
    sizes = {part: y @ ratio(y, part.rho) for part, y in duals.items()}
    least = 1e-20 * sum(sizes.values())
    return {part: y if sizes[part] > least else 0 * y for part, y in duals.items()}


def is_rigid(part: Part) -> bool:
    """Whether its dual point may be tied by an equation, as that of `max` sums to the weight."""
    if not isinstance(part.function, Weighted):
        return False
    atom = part.function.atom
    return not (atom.elementwise or atom.homogeneous) and atom.interior() is None


def can_move(part: Part, y: Array, can_shrink: bool) -> Array:
    """The entries of a dual point that may change either way. Zeros may be on a cone's edge."""
    function = part.function
    if is_rigid(part):
        return False
    if isinstance(function, Weighted) and not can_shrink:
        is_inside = function.atom.gauge(np, y) < 0.9999 * function.weight
        return (y != 0) * function.blocks.spread(is_inside)
    return y.any() if part.is_quadratic else (y != 0) * (not isinstance(function, Epigraph))


def conjugate_gradients(
    product: Callable[[Array], Array], solve: Callable[[Array], Array], left: Array, goal: float
) -> Array:
    """Solve product(x) = left with the preconditioner `solve`, while that makes headway."""
    x, way = 0 * left, solve(left)
    size = landmark = left @ way
    for count in range(1, 200):
        if not (size > goal and (bend := way @ (image := product(way))) > 0):
            break
        x, left = x + size / bend * way, left - size / bend * image
        before, size = size, left @ (solved := solve(left))
        way = solved + size / before * way
        if count % 20 == 0:
            if size > landmark / 30:
                break
            landmark = size
    return x
