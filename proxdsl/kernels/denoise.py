"""Accelerated primal-dual steps on ‖x - centre‖²/2 + radius·tv(x) + Σ kinks(rows @ x), in a box.

This is algorithm 2 of Chambolle and Pock (2011). One pass over the image does both halves of a
step: the dual half follows a row behind the primal one.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, clip
from proxdsl.compiler import inlined

# Of the strong convexity, which is 1. Any share up to all of it converges; this one was fastest.
ACCELERATION = 0.35


class Picture(NamedTuple):
    centre: Array
    x: Array
    ahead: Array  # x, extrapolated
    # The dual point of tv. Pixel (i, j) is at (i + 1, j + 1), inside a border of zeros.
    down: Array
    across: Array
    radius: float
    lower: float
    upper: float
    stiffness: float  # a bound on the squared norm of all the operators together


class Rows(NamedTuple):
    """A CSR matrix, with each row's offset, slopes, dual step and dual point."""

    starts: Array
    columns: Array
    values: Array
    offsets: Array
    left: Array
    right: Array
    steps: Array
    duals: Array


def denoise_steps(picture: Picture, rows: Rows, step: float, count: int) -> float:
    """Takes `count` steps in place, and returns the next step's length.

    The rows' pull is kept in the centre: it holds the true centre less rowsᵀ·duals.
    """
    centre, x, ahead, down, across, radius, lower, upper, stiffness = picture
    for _ in range(count):
        keep, push = 1 / (1 + step), 1 / math.sqrt(1 + 2 * ACCELERATION * step)
        step *= push
        rise = 1 / (stiffness * step)
        for i in range(len(x)):
            pulls = down[i], down[i + 1], across[i + 1]
            descend_row(centre[i], x[i], ahead[i], pulls, keep, push, lower, upper)
            if i and radius > 0:
                ascend_row(ahead[i - 1], ahead[i], down[i, 1:], across[i, 1:], rise, radius)
        ascend_kinks(rows, ahead.reshape(-1), centre.reshape(-1), rise)
    return step


@inlined
def descend_row(
    centre: Array,
    x: Array,
    ahead: Array,
    pulls: tuple[Array, Array, Array],
    keep: float,
    push: float,
    lower: float,
    upper: float,
) -> None:
    above, down, across = pulls
    for j in range(len(x)):
        aim = centre[j] + (down[j + 1] - above[j + 1] + across[j + 1] - across[j])
        new = clip(np, aim + keep * (x[j] - aim), lower, upper)
        ahead[j], x[j] = new + push * (new - x[j]), new


@inlined
def ascend_row(
    row: Array, below: Array, down: Array, across: Array, rise: float, radius: float
) -> None:
    for j in range(len(row) - 1):
        first = down[j] + rise * (below[j] - row[j])
        second = across[j] + rise * (row[j + 1] - row[j])
        share = radius / max(math.sqrt(first * first + second * second), radius)
        down[j], across[j] = share * first, share * second


def ascend_kinks(rows: Rows, ahead: Array, centre: Array, rise: float) -> None:
    starts, columns, values, offsets, left, right, steps, duals = rows
    for i in range(len(duals)):
        image = offsets[i]
        for k in range(starts[i], starts[i + 1]):
            image += values[k] * ahead[columns[k]]
        new = clip(np, duals[i] + rise * steps[i] * image, left[i], right[i])
        for k in range(starts[i], starts[i + 1]):
            centre[columns[k]] -= values[k] * (new - duals[i])
        duals[i] = new
