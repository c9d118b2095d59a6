"""A metric that the FFT inverts, for differences and convolutions on a grid."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, Shape
from proxdsl.calculus import Objective
from proxdsl.emit.splitting.diagonal import excess_over
from proxdsl.emit.splitting.part import Part
from proxdsl.emit.splitting.scaling import set_first_steps
from proxdsl.emit.splitting.solved import SolvedMetric


class FourierMetric(SolvedMetric):
    """A circular convolution M above Σ Aᵀ·rho·A."""

    def __init__(self, objective: Objective, grid: Shape) -> None:
        super().__init__(objective)
        self.grid = grid
        self.columns = set_first_steps(objective, self.parts, passes=0)
        self.spectra = {part: self.spectrum_above(part) for part in self.parts}
        self.renew()

    def spectrum_above(self, part: Part) -> Array:
        """The part's own, from its response to one point, if it acts alike everywhere."""
        from scipy import fft

        impulse = np.zeros(self.grid)
        impulse[tuple(size // 2 for size in self.grid)] = 1.0
        response = part.operator.adjoint(part.shape * part.operator.apply(impulse.ravel()))
        if np.count_nonzero(response) > 1:
            own = np.abs(fft.rfftn(response.reshape(self.grid)))
            own += 1e-7 * own.max()
            if (excess := excess_over(part, lambda v: self.filtered(v, 1 / own), 8)) < 2:
                return excess * own
        return excess_over(part, lambda v: v)

    def filtered(self, v: Array, spectrum: Array) -> Array:
        from scipy import fft

        return fft.irfftn(fft.rfftn(v.reshape(self.grid)) * spectrum, self.grid).ravel()

    def remade(self, objective: Objective) -> FourierMetric:
        return FourierMetric(objective, self.grid)

    def renew(self) -> None:
        total = sum(part.factor * spectrum for part, spectrum in self.spectra.items())
        self.inverse = 1 / (total + (1e-12 * np.max(total) or 1.0))

    def solve(self, v: Array) -> Array:
        return self.filtered(v, self.inverse)

    def squared_length(self, part: Part, move: Array, change: Array) -> float:
        if np.ndim(self.spectra[part]):
            return super().squared_length(part, move, change)
        return part.factor * self.spectra[part] * (move @ move)
