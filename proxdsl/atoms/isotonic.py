"""The cone x_0 <= x_1 <= ..., on which pooling adjacent violators projects in linear time."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_array
from proxdsl.calculus import Weighted
from proxdsl.calculus.level import relative_steps
from proxdsl.compiler import allocating, compilable, compiled_as
from proxdsl.expression import Atom, Whole


@compilable
def pooled(v: Array, increasing: bool) -> Array:
    """The nearest monotone vector. Pooled entries are exactly equal."""
    return monotone_fit(v, increasing, None)


def monotone_fit(v: Array, increasing: bool, weights: Array | None) -> Array:
    from scipy.optimize import isotonic_regression

    return isotonic_regression(v, weights=weights, increasing=increasing).x


def pool_loop(v: Array, increasing: bool, weights: None = None) -> Array:
    """What compiled code does in SciPy's place, for equal weights."""
    size, sign = len(v), 1.0 if increasing else -1.0
    sums, counts = np.empty(size), np.empty(size)
    for i in range(size):
        sums[i], counts[i] = sign * v[i], 1.0
    pools, before = size, 2 * size
    while pools > 32 and 4 * pools < 3 * before:
        pools, before = pool_runs(sums, counts, pools), pools
    top = -1
    for i in range(pools):
        total, count = sums[i], counts[i]
        while top >= 0 and sums[top] / counts[top] > total / count:
            total, count, top = total + sums[top], count + counts[top], top - 1
        top += 1
        sums[top], counts[top] = total, count
    for i in range(top, -1, -1):  # from the end, so that the answer can overwrite the sums
        start = size - int(counts[i])
        sums[start:size], size = sign * sums[i] / counts[i], start
    return sums


def pool_runs(sums: Array, counts: Array, pools: int) -> int:
    """Merge each run of falling means. On noise this halves the pools, with no branch to guess."""
    last, total, count = 0, sums[0], counts[0]
    sum_before, count_before = total, count
    for i in range(1, pools):
        own_sum, own_count = sums[i], counts[i]
        falls = sum_before * own_count > own_sum * count_before
        total, count = total * falls + own_sum, count * falls + own_count
        last += 1 - falls
        sums[last], counts[last], sum_before, count_before = total, count, own_sum, own_count
    return last + 1


allocating(compiled_as(pool_loop)(monotone_fit))
allocating(compiled_as(pool_loop)(pooled))  # for kernels that call it


class Isotonic(Atom):
    """The indicator of entries that never fall, or never rise."""

    formula = "x is monotone"
    sign, homogeneous, fusing = 1, True, True
    blocks = Whole()

    def __init__(self, increasing: bool) -> None:
        self.increasing = increasing

    def value(self, xp: Any, x: Array) -> Array:
        return 0.0

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return pooled(v, self.increasing)

    def flat(self, xp: Any, v: Array) -> Array:
        return pooled(v, self.increasing)


class Ordered(Weighted):
    """The cone with nothing fused to it, which lets every entry have a step of its own."""

    atom: Isotonic

    def prox(self, v: Array, step: Array) -> Array:
        if not is_array(step):
            return pooled(v, self.atom.increasing)
        return monotone_fit(v, self.atom.increasing, 1 / np.maximum(relative_steps(step), 1e-100))

    def even_out(self, curvatures: Array) -> Array:
        return curvatures
