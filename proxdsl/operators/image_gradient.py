"""The differences down and across an image."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, Shape
from proxdsl.operators.base import Operator


class ImageGradient(Operator):
    """x -> two layers: the jumps down and across, from all but the last row and column."""

    explicit = True

    def __init__(self, shape: Shape) -> None:
        self.shape, self.result_shape = shape, (2, shape[0] - 1, shape[1] - 1)
        self.height, self.width = 2 * (shape[0] - 1) * (shape[1] - 1), shape[0] * shape[1]

    def apply(self, x: Array) -> Array:
        image, jumps = x.reshape(self.shape), np.empty(self.result_shape)
        np.subtract(image[1:, :-1], image[:-1, :-1], out=jumps[0])
        np.subtract(image[:-1, 1:], image[:-1, :-1], out=jumps[1])
        return jumps.ravel()

    def adjoint(self, u: Array) -> Array:
        return self.gathered(u, -1.0)

    def squared_adjoint(self, weights: Array) -> Array:
        return self.gathered(weights, 1.0)

    def gathered(self, u: Array, sign: float) -> Array:
        """For each pixel, the jumps that end there, plus `sign` times those that begin there."""
        (down, across), image = u.reshape(self.result_shape), np.zeros(self.shape)
        np.multiply(down + across, sign, out=image[:-1, :-1])
        image[1:, :-1] += down
        image[:-1, 1:] += across
        return image.ravel()

    def columns(self, index: Array) -> Array:
        from scipy import sparse

        pixels = np.arange(self.width).reshape(self.shape)
        ends = np.stack([[pixels[:-1, :-1]] * 2, [pixels[1:, :-1], pixels[:-1, 1:]]], axis=-1)
        signs, starts = np.tile([-1.0, 1.0], self.height), 2 * np.arange(self.height + 1)
        return sparse.csr_array((signs, ends.ravel(), starts), (self.height, self.width))[:, index]
