"""Certificates from a splitting's dual points, which are feasible only in the limit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify_composed
from proxdsl.emit.splitting.part import Part

LONG = 1e7  # the longer a proximal step, the nearer its dual is to the problem's own

Duals = dict[Part, Array]


class Prover:
    def __init__(self, objective: Objective, metric: Any, tol: float) -> None:
        self.objective, self.metric, self.tol = objective, metric, tol

    def by_role(self, duals: Duals) -> tuple[list[Array], Array]:
        """The dual points of the links, and that of the loss."""
        u = np.concatenate([np.empty(0), *(duals[part] for part in self.metric.loss_parts)])
        return [duals[part] for part in self.metric.link_parts], u

    def certified(self, x: Array, duals: Duals, settled: bool = False) -> State:
        links, u = self.by_role(duals)
        return certify_composed(self.objective, x, links, self.tol, u, settled)

    def improved(self, state: State, x: Array, duals: Duals, effort: int) -> State:
        """Mend the dual points for up to `effort` steps, while that narrows the gap."""
        due = 4
        for count, mended in enumerate(self.repairs(x, duals), start=1):
            if count in (due, effort):
                new, due = self.certified(x, mended), 2 * due
                if new.gap is not None and state.gap is not None and new.gap > 0.8 * state.gap:
                    return new if new.gap < state.gap else state
                state = state if new.gap is None else new
                if state.status != "running" or count == effort:
                    break
        return state

    def repairs(self, x: Array, duals: Duals) -> Iterator[Duals]:
        """Accelerated steps on the dual of a very long proximal step from x.

        Each dual point stays in its domain. Together they bring the Lagrangian's gradient to zero,
        or to where h can cancel it, and move as little as they can.
        """
        tilt, rhos = filled(self.objective.tilt(), len(x)), {p: p.rho / LONG for p in duals}
        ahead, count = duals, 0
        while True:
            gradient = sum((part.operator.adjoint(y) for part, y in ahead.items()), tilt)
            far, _ = self.metric.descend(x, gradient, LONG)
            new = {p: p.ascend(y, p.image(far), rhos[p])[0] for p, y in ahead.items()}
            yield new
            moves = {part: new[part] - y for part, y in duals.items()}
            slope = sum((new[p] - ahead[p]) @ (moves[p] / (rhos[p] + 1e-300)) for p in new)
            count = count + 1 if slope > 0 else 0  # or the momentum points downhill
            push = max(count - 1, 0) / (count + 2)
            duals, ahead = new, {part: y + push * moves[part] for part, y in new.items()}
