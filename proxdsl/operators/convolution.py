"""Convolution with a fixed kernel, in one or two dimensions."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array, Shape, sign_of
from proxdsl.operators.base import Operator

MOST_DIRECT_TAPS = {1: 128, 2: 16}  # by dimension: beyond these the FFT is faster


def convolution_growth(taps: int, mode: str) -> int:
    """How much longer the result is than x, along an axis."""
    return {"full": taps - 1, "valid": 1 - taps}.get(mode, 0)


class Window:
    """x -> y with y[i] = Σ kernel[j] · x[i + start - j], where x is periodic or 0 outside."""

    def __init__(
        self, kernel: Array, starts: Shape, before: Shape, after: Shape, wrap: bool
    ) -> None:
        self.kernel, self.starts, self.wrap = kernel, starts, wrap
        self.before, self.after = before, after
        self.axes, self.spectrum = tuple(range(kernel.ndim)), None
        if kernel.size > MOST_DIRECT_TAPS[kernel.ndim]:
            from scipy import fft

            # On a grid this long, a circular convolution never wraps into the result.
            lengths = np.minimum(before, after) + kernel.shape - 1
            self.grid = before if wrap else [fft.next_fast_len(int(n), True) for n in lengths]
            placed = np.zeros(self.grid)
            placed[tuple(map(slice, kernel.shape))] = kernel
            self.spectrum = fft.rfftn(np.roll(placed, np.negative(starts), self.axes))

    def slide(self, x: Array) -> Array:
        x = x.reshape(self.before)
        return (self.directly(x) if self.spectrum is None else self.by_fft(x)).ravel()

    def directly(self, x: Array) -> Array:
        left = np.subtract(self.kernel.shape, self.starts) - 1
        right = np.add(self.after, self.starts) - self.before
        if self.wrap:
            padded = np.pad(x, np.transpose([left, right]), "wrap")
        else:
            padded = np.zeros(left + self.before + right)
            padded[tuple(map(slice, left, left + self.before))] = x
        if x.ndim == 1:
            return np.convolve(padded, self.kernel, "valid")
        result, (rows, columns) = np.zeros(self.after), self.after
        for (i, j), tap in np.ndenumerate(np.flip(self.kernel)):
            result += tap * padded[i : i + rows, j : j + columns]
        return result

    def by_fft(self, x: Array) -> Array:
        from scipy import fft

        circular = fft.irfftn(fft.rfftn(x, self.grid) * self.spectrum, self.grid)
        return circular[tuple(map(slice, self.after))]

    def reversed_for(self, kernel: Array) -> Window:
        """The adjoint of this window with `kernel` in place of its own."""
        starts = tuple(np.subtract(kernel.shape, self.starts) - 1)
        return Window(np.flip(kernel), starts, self.after, self.before, self.wrap)


class Convolution(Operator):
    """x -> x * kernel, for an x of `shape`. The mode is "full", "same", "valid" or "wrap"."""

    def __init__(self, kernel: Array, shape: Shape, mode: str) -> None:
        self.kernel, self.shape, self.mode = kernel, shape, mode
        growths = [convolution_growth(taps, mode) for taps in kernel.shape]
        self.result_shape = tuple(map(int, np.add(shape, growths)))
        self.height, self.width = math.prod(self.result_shape), math.prod(shape)
        self.explicit = kernel.ndim == 1 and kernel.size <= MOST_DIRECT_TAPS[1]
        starts = tuple((np.subtract(kernel.shape, growths) - 1) // 2)
        self.forward = Window(kernel, starts, shape, self.result_shape, mode == "wrap")
        self.backward = self.forward.reversed_for(kernel)

    def apply(self, x: Array) -> Array:
        return self.forward.slide(x)

    def adjoint(self, u: Array) -> Array:
        return self.backward.slide(u)

    def squared_adjoint(self, weights: Array) -> Array:
        return np.maximum(self.forward.reversed_for(self.kernel**2).slide(weights), 0.0)

    def columns(self, index: Array) -> Array:
        from scipy import sparse

        taps = np.nonzero(self.kernel)
        sources = np.array(np.unravel_index(index, self.shape))
        places = sources[:, :, None] + (np.transpose(taps) - self.forward.starts).T[:, None, :]
        inside = ((places >= 0) & (places < np.reshape(self.result_shape, (-1, 1, 1)))).all(axis=0)
        column, tap = np.nonzero(inside | (self.mode == "wrap"))
        row = np.ravel_multi_index(tuple(places[:, column, tap]), self.result_shape, mode="wrap")
        entries = self.kernel[taps][tap], (row, column)
        return sparse.csc_array(entries, shape=(self.height, len(index)))

    def sign(self) -> int:
        return sign_of(self.kernel)
