"""A metric that is Σ Aᵀ·rho·A itself, or close to it, so that a step solves a linear system."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from proxdsl.arrays import Array, dot
from proxdsl.calculus import Objective
from proxdsl.emit.splitting.part import Part
from proxdsl.emit.splitting.parts import link_parts, loss_parts, penalty_parts


class SolvedMetric(ABC):
    """h's prox can't be taken in such a metric, so h is among the parts."""

    holds_penalty = False

    def __init__(self, objective: Objective) -> None:
        self.width, self.margin = objective.operator.width, 1.0
        self.loss_parts, self.link_parts = loss_parts(objective), link_parts(objective)
        self.parts = self.loss_parts + self.link_parts
        self.parts += penalty_parts(objective.penalty, np.arange(self.width), self.width)

    @abstractmethod
    def solve(self, v: Array) -> Array:
        """M⁻¹ v"""

    def descend(self, x: Array, gradient: Array, length: float = 1.0) -> tuple[Array, Array]:
        """The primal step's end, and M times the step."""
        return x - length / self.margin * self.solve(gradient), -gradient

    def squared_length(self, part: Part, move: Array, change: Array) -> float:
        """The part's share of moveᵀ·M·move, where `change` is its operator times the move."""
        return dot(part.rho, change * change)
