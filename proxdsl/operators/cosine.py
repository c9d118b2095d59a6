"""The orthonormal discrete cosine transform of type II, over all axes."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array, Shape
from proxdsl.operators.base import Operator


class Cosine(Operator):
    """x -> dct(x) for an x of `shape`, or the inverse transform if `backwards`."""

    def __init__(self, shape: Shape, backwards: bool = False) -> None:
        self.shape, self.backwards = shape, backwards
        self.height = self.width = math.prod(shape)

    def apply(self, x: Array) -> Array:
        return self.transformed(x, self.backwards)

    def adjoint(self, u: Array) -> Array:
        return self.transformed(u, not self.backwards)

    def transformed(self, x: Array, backwards: bool) -> Array:
        from scipy import fft

        return (fft.idctn if backwards else fft.dctn)(x.reshape(self.shape), norm="ortho").ravel()

    def squared_adjoint(self, weights: Array) -> Array:
        # Entry (k, j) squared is share_k · (1 + cos(π k (2j + 1) / n)), which an FFT can sum.
        sums = weights.reshape(self.shape)
        for size in reversed(self.shape):
            phases = np.exp(-1j * np.pi * np.arange(size) / size)
            shares = np.where(np.arange(size) == 0, 0.5, 1.0) / size
            if self.backwards:
                sums = shares * (sums.sum(-1, keepdims=True) + (phases * np.fft.fft(sums)).real)
            else:
                sums = (sums @ shares)[..., None] + np.fft.fft(sums * shares * phases).real
            sums = np.moveaxis(sums, -1, 0)
        return np.maximum(sums, 0.0).ravel()

    def inverse(self) -> Operator:
        return Cosine(self.shape, not self.backwards)
