"""One primal-dual step, and the balance between its two halves."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from proxdsl.arrays import Array, dot, filled
from proxdsl.calculus import Objective
from proxdsl.emit.splitting.part import Part
from proxdsl.emit.splitting.parts import completed


class Saddle:
    """The step of Chambolle and Pock in a metric M. Where M is Σ Aᵀ·rho·A, it is ADMM's.

    A point is one vector: x and the dual points, then the gradient of the Lagrangian and the
    images of x. The second half is affine in the first, so points can be averaged as they are.
    """

    def __init__(self, objective: Objective, metric: Any) -> None:
        self.objective, self.metric, self.width = objective, metric, metric.width
        self.tilt = filled(objective.tilt(), self.width)
        self.quadratics = [part for part in metric.parts if part.is_quadratic]
        self.parts = [part for part in metric.parts if not part.is_quadratic]
        edges = list(accumulate([self.width, *(part.operator.height for part in self.parts)]))
        self.places, self.half = [slice(*ends) for ends in pairwise(edges)], edges[-1]
        self.landings: list[Array] = []  # where each part's latest prox ended
        self.trends = np.zeros(len(self.parts))
        self.first_factors = np.array([part.factor for part in self.parts])
        self.rhos = [part.rho for part in self.parts]

    def first_point(self, x: Array, link_duals: list[Array] | None) -> Array:
        """With dual points for the links, those of the other parts follow from x."""
        images = [part.image(x) for part in self.parts]
        duals = [np.zeros(len(image)) for image in images]
        if link_duals:
            known = completed(self.objective, self.metric, x, link_duals)
            duals = [known[part] for part in self.parts]
        return np.concatenate([x, *duals, self.gradient(x, duals), *images])

    def gradient(self, x: Array, duals: list[Array]) -> Array:
        total = self.tilt.copy()
        for part in self.quadratics:
            total += part.operator.adjoint(part.gradient(x))
        for part, y in zip(self.parts, duals, strict=True):
            total += part.operator.adjoint(y)
        return total

    def halves(self, point: Array) -> tuple[Array, Array]:
        """x, and all the dual points."""
        return point[: self.width], point[self.width : self.half]

    def duals(self, point: Array) -> list[Array]:
        return [point[at] for at in self.places]

    def all_duals(self, point: Array) -> dict[Part, Array]:
        duals = {part: part.gradient(point[: self.width]) for part in self.quadratics}
        return duals | dict(zip(self.parts, self.duals(point), strict=True))

    def primal(self, point: Array) -> Array:
        """The latest step's x, with the entries that h acts on as its prox left them."""
        x = point[: self.width].copy()
        for part, landing in zip(self.parts, self.landings, strict=True):
            if part.entries is not None:
                x[part.entries] = landing
        return x

    def step(self, point: Array) -> tuple[Array, Array, Array]:
        """The next point, the move to it, and the move's first half times the step's own norm."""
        width, half, new = self.width, self.half, np.empty(len(point))
        mapped, new_mapped, weighted = point[half:], new[half:], np.empty(half)
        x, weighted[:width] = self.metric.descend(point[:width], mapped[:width])
        new[:width], self.landings = x, []
        for part, rho, at in zip(self.parts, self.rhos, self.places, strict=True):
            image = np.add(part.operator.apply(x), part.offset, out=new_mapped[at])
            new[at], landing = part.ascend(point[at], 2 * image - mapped[at], rho)
            np.divide(new[at] - point[at], rho, out=weighted[at])
            self.landings.append(landing)
        new_mapped[:width] = self.gradient(x, self.duals(new))
        move = new - point
        weighted -= move[half:]
        return new, move, weighted

    def residual(self, point: Array, move: Array, weighted: Array) -> float:
        """The length of a step, over that of the point at which it ends."""
        size = sum(lengths.sum() for lengths in self.squared_lengths(point))
        squared = abs(move[: self.half] @ weighted)
        return np.sqrt(squared / (size + squared + 1e-300))

    def squared_lengths(self, move: Array) -> tuple[Array, Array]:
        """Those of the move of x and of the dual point, as each part measures them."""
        x, mapped = move[: self.width], move[self.half :]
        pairs = list(zip(self.parts, self.places, strict=True))
        primal = [self.metric.squared_length(part, x, mapped[at]) for part, at in pairs]
        dual = [dot(1 / part.rho, move[at] ** 2) for part, at in pairs]
        return np.array(primal), np.array(dual)

    def rebalance(self, move: Array) -> bool:
        """Change the factors towards making x and each dual point move equally far."""
        primal, dual = self.squared_lengths(move)
        if not 0 < (total := primal.sum() + dual.sum()) < np.inf:
            return False
        # A part that hardly moves follows the others.
        primal, dual = (own + 3e-4 * own.sum() + 1e-12 * total for own in (primal, dual))
        wanted = np.log(dual / primal) / 2
        # Go half of the way, and further while it stays the same way.
        is_steady = wanted * self.trends > 0
        self.trends = wanted / 2 + np.where(is_steady, self.trends / 2, 0.0)
        if not np.abs(self.trends).max() > 0.4:
            return False
        for part, trend, first in zip(self.parts, self.trends, self.first_factors, strict=True):
            factor = part.factor * np.exp(np.clip(trend, -4.0, 4.0))
            part.factor = min(max(factor, first * 1e-30), first * 1e30)
        self.rhos = [part.rho for part in self.parts]
        self.metric.renew()
        return True

    def check_metric(self, point: Array) -> bool:
        """Shorten the primal steps if they outgrow M, whose bounds were only estimates."""
        x = point[: self.width]
        new, weighted = self.metric.descend(x, point[self.half :][: self.width])
        move = new - x
        if not np.abs(move).max() > 1e-9 * np.abs(x).max():
            return False
        bend = sum(dot(part.rho, part.operator.apply(move) ** 2) for part in self.metric.parts)
        if not bend > 1.001 * (move @ weighted) > 0:
            return False
        self.metric.margin *= 1.05 * bend / (move @ weighted)
        self.metric.renew()
        return True
