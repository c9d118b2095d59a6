"""Compiled 2-D convolutions, for methods that will take hundreds of products with one."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array
from proxdsl.calculus import Objective
from proxdsl.compiler import Kernel
from proxdsl.emit.splitting.choice import leaves_of
from proxdsl.kernels.filtering import filter_image
from proxdsl.operators.convolution import Convolution, Window

FILTER = Kernel(filter_image, allowance=0)
MOST_TAPS = 120  # beyond these the FFT is faster
LEAST_PIXELS = 2_000  # with fewer, loading compiled code takes longer than it saves


class CompiledWindow(Window):
    """A kernel that is a column times a row, as a Gaussian is, takes one pass for each."""

    def __init__(self, window: Window) -> None:
        vars(self).update(vars(window))
        kernel, (top, left) = window.kernel, map(int, window.starts)
        i, j = np.unravel_index(np.abs(kernel).argmax(), kernel.shape)
        column, row = kernel[:, j : j + 1], kernel[i : i + 1] / (kernel[i, j] or 1.0)
        passes = [(kernel, top, left, self.after)]
        if min(kernel.shape) > 2 and np.allclose(column * row, kernel, rtol=8 * EPSILON, atol=0):
            passes = [(column, top, 0, (self.after[0], self.before[1])), (row, 0, left, self.after)]
        self.passes: list[Any] = [
            (np.array(taps, float, order="C"), *rest) for taps, *rest in passes
        ]
        self.taps = sum(np.count_nonzero(taps) for taps, *_ in passes)

    def slide(self, x: Array) -> Array:
        x = np.require(x, float, ["C", "W"]).reshape(self.before)
        for taps, top, left, shape in self.passes:
            FILTER.for_work(1)(x, taps, top, left, self.wrap, result := np.empty(shape))
            x = result
        return x.ravel()


def compile_convolutions(objective: Objective) -> None:
    """Swap in compiled windows where they are faster. They give the same products."""
    for leaf in leaves_of(objective):
        if isinstance(leaf, Convolution) and len(leaf.shape) == 2 and leaf.width >= LEAST_PIXELS:
            forward = CompiledWindow(leaf.forward)
            if forward.taps <= MOST_TAPS:
                leaf.forward, leaf.backward = forward, CompiledWindow(leaf.backward)
