"""A 2-D convolution with few taps, a row at a time so that the sums stay in the cache."""

from __future__ import annotations

from proxdsl.arrays import Array
from proxdsl.kernels.primitives import axpy, clear


def filter_image(x: Array, taps: Array, top: int, left: int, wrap: bool, result: Array) -> None:
    """result[i, j] = Σ taps[a, b] · x[i + top - a, j + left - b], with x periodic or 0 outside."""
    height, width = x.shape
    for i in range(len(result)):
        sums = result[i]
        clear(sums)
        for a in range(len(taps)):
            if not (wrap or 0 <= i + top - a < height):
                continue
            row = x[(i + top - a) % height]
            for b in range(taps.shape[1]):
                if taps[a, b] != 0:
                    add_shifted(taps[a, b], row, left - b, sums)
                    if wrap and b != left:
                        add_shifted(
                            taps[a, b], row, left - b + (width if b > left else -width), sums
                        )


def add_shifted(tap: float, row: Array, shift: int, sums: Array) -> None:
    first, last = max(0, -shift), min(len(sums), len(row) - shift)
    if first < last:
        axpy(tap, row[first + shift : last + shift], sums[first:last])
