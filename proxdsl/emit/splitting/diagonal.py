"""A diagonal metric, for operators that are known only by their products."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from proxdsl.arrays import Array, dot, filled, ratio
from proxdsl.calculus import Objective
from proxdsl.emit.splitting.part import Part
from proxdsl.emit.splitting.parts import link_parts, loss_parts
from proxdsl.emit.splitting.scaling import reciprocal, set_first_steps
from proxdsl.operators.sizes import scattered


class DiagonalMetric:
    """A diagonal M above Σ Aᵀ·rho·A. With it, the primal step is h's prox."""

    holds_penalty = True

    def __init__(self, objective: Objective) -> None:
        self.penalty, self.width = objective.penalty, objective.operator.width
        self.loss_parts, self.link_parts = loss_parts(objective), link_parts(objective)
        self.parts = self.loss_parts + self.link_parts
        self.columns = set_first_steps(objective, self.parts)
        self.bounds = {part: diagonal_above(part) for part in self.parts}
        self.margin = 1.0
        self.renew()

    def remade(self, objective: Objective) -> DiagonalMetric:
        return DiagonalMetric(objective)

    def renew(self) -> None:
        """Follow the parts' factors."""
        total = sum((part.factor * bound for part, bound in self.bounds.items()), 0 * self.columns)
        total = self.penalty.even_out(total) * self.columns
        self.steps = reciprocal(total) * self.columns / self.margin

    def solve(self, v: Array) -> Array:
        """M⁻¹ v"""
        return self.steps * v

    def descend(self, x: Array, gradient: Array, length: float = 1.0) -> tuple[Array, Array]:
        """The primal step's end, and M times the step."""
        steps = self.steps if length == 1 else length * self.steps
        new = self.penalty.prox(x - steps * gradient, steps)
        return new, (new - x) / steps

    def squared_length(self, part: Part, move: Array, change: Array) -> float:
        """The part's share of moveᵀ·M·move, where `change` is its operator times the move."""
        return part.factor * dot(self.bounds[part], move * move)


def diagonal_above(part: Part) -> Array:
    diagonal = part.operator.squared_adjoint(filled(part.shape, part.operator.height))
    return diagonal * excess_over(part, lambda v: ratio(v, diagonal))


def excess_over(part: Part, solve: Callable[[Array], Array], count: int = 12) -> float:
    """The largest eigenvalue of B⁻¹·Aᵀ·shape·A by Lanczos's method, where `solve` applies B⁻¹."""
    operator, roots = part.operator, np.sqrt(part.shape)
    now, before = scattered(operator.height, 1) + 0.25, 0.0
    now, length = now / np.linalg.norm(now), 0.0
    projected = np.zeros((count + 1, count + 1))
    for i in range(count):
        after = roots * operator.apply(solve(operator.adjoint(roots * now))) - length * before
        projected[i, i] = after @ now
        after -= projected[i, i] * now
        length = float(np.linalg.norm(after))
        if not length > 1e-7 * projected[0, 0]:  # there are no other eigenvalues
            return np.linalg.eigvalsh(np.nan_to_num(projected))[-1] * (1 + 1e-6)
        projected[i + 1, i], now, before = length, after / length, now
    return np.linalg.eigvalsh(projected[:-1, :-1])[-1] * 1.03
