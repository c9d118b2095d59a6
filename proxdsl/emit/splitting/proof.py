"""Certificates from a splitting's dual points, which are feasible only in the limit."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.calculus import Epigraph, Objective, Weighted
from proxdsl.certify import State, certify_composed, prove_infeasible
from proxdsl.emit.splitting.balance import balanced, can_move, cancelled, without_dust
from proxdsl.emit.splitting.part import Duals, Part

LONG = 1e7  # the longer a proximal step, the nearer its dual is to the problem's own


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
        may_pass = (state.value or 0.0) - self.bound < self.tol * abs(self.bound)
        if state.bound is not None and state.bound > self.bound:
            self.bound, self.best = state.bound, (links, u)
        elif state.status == "running" and may_pass:
            again = certify_composed(self.objective, x, self.best[0], self.tol, self.best[1])
            state = again if again.status == "optimal" else state
        return state

    def gradient(self, duals: Duals) -> Array:
        """That of the Lagrangian."""
        return sum((part.operator.adjoint(y) for part, y in duals.items()), self.tilt)

    def improved(
        self, state: State, x: Array, duals: Duals, effort: int
    ) -> Generator[State, None, State]:
        """Mend the dual points for up to `effort` steps, while that narrows the gap.

        Returns the best state. Those that it yields only let a limit on time act.
        """
        due, can_balance = 2, useful_gap(state) == np.inf
        for count, mended in enumerate(self.repairs(x, duals), start=1):
            self.spent += 1
            yield State(x)
            if count not in (due, effort):
                continue
            own = balanced(self.objective, self.metric, x, mended) if can_balance else mended
            new = self.certified(x, own)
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

    def contradiction(self, x: Array, duals: Duals) -> State | None:
        """A proof of infeasibility, from the constraints' dual points once they cancel."""
        duals = without_dust({p: y * is_constraint(p) for p, y in duals.items()})
        for _ in range(3):  # an entry that changes sign is dropped, and the rest must make up
            weights = {part: part.rho * can_move(part, y, True) for part, y in duals.items()}
            duals = cancelled(self.objective, self.metric, x, duals, weights, 0 * x)
            if proof := prove_infeasible(self.objective, x, *self.by_role(duals)):
                return proof
            duals = {
                p: y if isinstance(p.function, Epigraph) else y - p.function.flat(y)
                for p, y in duals.items()
            }
        return None


def is_constraint(part: Part) -> bool:
    """Whether it may be one: a piece of h may have bounds."""
    return not (part.is_quadratic or isinstance(part.function, Weighted))


def useful_gap(state: State) -> float:
    """A gap as wide as the objective may come from the dual point 0, and says nothing."""
    return state.gap if state.gap is not None and state.gap < 0.5 else np.inf
