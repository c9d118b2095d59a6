"""Decides when a certificate is worth its cost, and when the splitting loop must end."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.certify import State, is_ray, prove_infeasible
from proxdsl.certify.composed import Point
from proxdsl.emit.splitting.proof import Duals, Prover
from proxdsl.emit.splitting.saddle import Saddle


class Judge:
    def __init__(self, saddle: Saddle, tol: float) -> None:
        self.saddle, self.objective, self.tol = saddle, saddle.objective, tol
        self.prover = Prover(saddle.objective, saddle.metric, tol)
        self.check_below, self.repair_below = 30 * tol, 3 * tol  # residuals
        self.next_check, self.settled_at = 64, 0
        self.best, self.best_at = np.inf, 0
        self.latest = np.zeros(saddle.width)

    def judge(self, point: Array, residual: float, iteration: int) -> State | None:
        """A state with all that can be proven, if it is time for one."""
        if not np.isfinite(residual):
            return State(self.latest, "stalled")
        if residual < self.best / 2:
            self.best, self.best_at = residual, iteration
        stuck = iteration > (self.best_at + 200 if self.best < 1e-14 else 4 * self.best_at + 20_000)
        if not (stuck or residual < self.check_below or iteration >= self.next_check):
            return None
        self.next_check, self.latest = 2 * iteration, self.saddle.primal(point)
        x, duals = self.latest, self.saddle.all_duals(point)
        state = self.prover.certified(x, duals)
        is_due = stuck or residual < self.repair_below
        if state.status == "running" and is_due and Point(self.objective, x).is_feasible(self.tol):
            self.repair_below = residual / 5
            state = self.prover.improved(state, x, duals, 20 + iteration // 4)
            if state.gap is None:
                state = self.without_proof(x, duals, iteration, stuck) or state
        shortfall = 0.3 if state.gap is None else np.clip(self.tol / (state.gap + 1e-300), 0.2, 0.6)
        self.check_below = min(self.check_below, residual * shortfall)
        if state.status == "running" and stuck:
            state.status = "stalled"
        return state

    def without_proof(self, x: Array, duals: Duals, iteration: int, stuck: bool) -> State | None:
        """Residuals stand in for a gap, once the search for a dual point has long been in vain."""
        state = self.prover.certified(x, duals, settled=True)
        if state.status == "running":
            return None
        self.settled_at = self.settled_at or iteration
        is_vain = not self.objective.loss.has_conjugate or iteration > 2 * self.settled_at + 200
        return state if stuck or is_vain else None

    def without_optimum(self, point: Array, earlier: Array) -> State | None:
        """A proof that there is no optimum, if x or the dual points run away along a ray."""
        objective, saddle = self.objective, self.saddle
        x, move = saddle.primal(point), point - earlier
        if has_grown(point, earlier, slice(saddle.width, saddle.half)):
            for ray in (move, point):
                duals = {part: np.zeros(part.operator.height) for part in saddle.quadratics}
                duals |= zip(saddle.parts, saddle.duals(ray), strict=True)
                if proof := prove_infeasible(objective, x, *self.prover.by_role(duals)):
                    return proof
        if has_grown(point, earlier, slice(saddle.width)) and is_ray(objective, x, move[: len(x)]):
            return State(x, "unbounded") if Point(objective, x).is_feasible(self.tol) else None
        return None


def has_grown(point: Array, earlier: Array, at: slice) -> bool:
    return bool(np.linalg.norm(point[at]) > 1.2 * np.linalg.norm(earlier[at]) > 0)
