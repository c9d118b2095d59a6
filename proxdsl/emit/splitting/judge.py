"""Decides when a certificate is worth its cost, and when the splitting loop must end."""

from __future__ import annotations

from collections.abc import Generator

import numpy as np

from proxdsl.arrays import Array, is_zero
from proxdsl.certify import State, is_ray, prove_infeasible
from proxdsl.certify.point import Point
from proxdsl.certify.rays import box_of
from proxdsl.emit.splitting.part import Duals
from proxdsl.emit.splitting.proof import Prover, useful_gap
from proxdsl.emit.splitting.saddle import Saddle
from proxdsl.emit.splitting.searched import LiftPart, SmoothPart


class Judge:
    def __init__(self, saddle: Saddle, tol: float) -> None:
        self.saddle, self.objective, self.tol = saddle, saddle.objective, tol
        self.prover = Prover(saddle.objective, saddle.metric, tol)
        self.check_below, self.repair_below = 30 * tol, 3 * tol  # residuals
        self.next_check, self.settled_at = 64, 0
        self.best, self.best_at = np.inf, 0
        self.latest, self.box = np.zeros(saddle.width), box_of(self.objective.penalty, saddle.width)
        self.first_size = np.zeros(2)  # of x and of the dual points
        # A degenerate LP can rest long. Where a prox is a search, such patience costs minutes.
        is_dear = any(isinstance(part, LiftPart | SmoothPart) for part in saddle.parts)
        self.confined = [part for part in saddle.parts if part.is_confined()]
        limits = (5000, 15_000) if self.confined else (20_000, 10**6)  # most such proxes find roots
        self.patience, self.most_steps = (1500, 5000) if is_dear else limits

    def judge(
        self, point: Array, residual: float, iteration: int
    ) -> Generator[State, None, State | None]:
        """Returns a state with all that can be proven, if it is time for one."""
        size = np.array([np.abs(own).max(initial=0.0) for own in self.saddle.halves(point)])
        self.first_size = np.where(self.first_size > 0, self.first_size, size)
        if not (np.isfinite(residual) and (size <= 1e24 * self.first_size).all()):
            return State(self.latest, "stalled")
        if residual < self.best / 2:
            self.best, self.best_at = residual, iteration
        patience = (
            300 + self.best_at // 2 if self.best < 1e-12 else self.patience + 3 * self.best_at
        )
        stuck = iteration > min(self.best_at + patience, self.most_steps)
        if not (stuck or residual < self.check_below or iteration >= self.next_check):
            return None
        self.next_check = iteration + max(iteration // 4, 50)
        x = self.latest = self.in_domain(self.saddle.primal(point))
        if residual < 1e-12:  # an optimum of zero can only be proven at exact zeros
            sizes = x * x / self.saddle.metric.columns
            x = np.clip(x * (sizes > 1e-28 * sizes.max()), *self.box)
        duals = self.saddle.all_duals(point)
        state = self.prover.certified(x, duals)
        is_due = stuck or residual < self.repair_below
        if state.status == "running" and is_due and Point(self.objective, x).feasible(self.tol):
            self.repair_below = residual / 5
            effort = 20 + max(iteration - 2 * self.prover.spent, 0) // 4
            state = yield from self.prover.improved(state, x, duals, effort)
            if useful_gap(state) == np.inf:
                state = self.without_proof(x, duals, iteration, stuck) or state
        # The constraints' terms may be far larger than their bounds, so leave a margin.
        can_improve = state.status == "optimal" and residual > 1e-12 and not stuck
        if can_improve and not Point(self.objective, x).feasible(self.tol / 10):
            state.status = "running"
        wanted = np.clip(self.tol / (useful_gap(state) + 1e-300), 0.25, 0.6)
        self.check_below = min(self.check_below, residual * wanted)
        if state.status == "running" and stuck:
            state.status = "stalled"
        return state

    def in_domain(self, x: Array) -> Array:
        """x, nudged inwards where the iterates approach the edge of a domain from outside."""
        nudged = x
        for doubling in range(1, 30):
            pushes = {part: part.shortfall(part.image(nudged)) for part in self.confined}
            if all(map(is_zero, pushes.values())):
                return nudged
            way = sum(part.operator.adjoint(part.rho * push) for part, push in pushes.items())
            nudged = np.clip(nudged + 2**doubling * self.saddle.metric.solve(way), *self.box)
            if not np.abs(nudged - x).max() <= np.abs(x).max():
                break
        return x

    def without_proof(self, x: Array, duals: Duals, iteration: int, stuck: bool) -> State | None:
        """Residuals stand in for a gap, once the search for a dual point has long been in vain."""
        state = self.prover.certified(x, duals, settled=True)
        if state.status == "running":
            return None
        self.settled_at = self.settled_at or iteration
        is_vain = not self.objective.loss.has_conjugate or iteration > 2 * self.settled_at + 200
        return state if stuck or is_vain else None

    def without_optimum(self, point: Array, earlier: Array, iteration: int) -> State | None:
        """A proof that there is no optimum, if x or the dual points run away along a ray.

        "unbounded" holds only if the constraints can be met.
        """
        objective, saddle = self.objective, self.saddle
        x, move = saddle.primal(point), point - earlier
        pairs = zip(saddle.halves(point), saddle.halves(earlier), strict=True)
        x_runs, duals_run = (iteration > 200 or has_grown(*pair) for pair in pairs)
        if duals_run:
            for ray in (move, point):
                duals = {part: np.zeros(part.operator.height) for part in saddle.quadratics}
                duals |= zip(saddle.parts, saddle.duals(ray), strict=True)
                if proof := prove_infeasible(objective, x, *self.prover.by_role(duals)):
                    return proof
            is_far = np.abs(saddle.halves(point)[1]).max(initial=0.0) > 1e4 * self.first_size[1]
            if is_far and (proof := self.prover.contradiction(x, duals)):
                return proof
        if not (x_runs and is_ray(objective, x := self.in_domain(x), move[: len(x)])):
            return None
        has_edge = not np.isnan(objective.loss.interior(objective.operator.height)).all()
        if has_edge and not Point(objective, x).feasible(self.tol):
            return None  # the constraints may hold only outside the loss's domain
        return State(x, "unbounded")


def has_grown(now: Array, before: Array) -> bool:
    return bool(np.linalg.norm(now) > 1.2 * np.linalg.norm(before) > 0)
