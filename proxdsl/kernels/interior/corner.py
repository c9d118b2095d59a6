"""The dense part of the factor, in SciPy's BLAS and LAPACK and in either precision.

They read a matrix by columns, so the upper half of a `root` is their lower one. Cholesky's factor
serves both signs: with A = L·Lᵀ, W = B·L⁻ᵀ and C + W·Wᵀ = M·Mᵀ, [A, Bᵀ; B, -C] is F·diag(1, -1)·Fᵀ
for F = [L, 0; W, M]. Once that loses too many digits, Bunch and Kaufman's takes over. It swaps
pivots by size, and so needs the natural scales.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import fortran
from proxdsl.kernels.interior.factor import SLOT, fill_lines, gather
from proxdsl.kernels.interior.indices import span
from proxdsl.kernels.interior.state import DIAGONAL, UNIT, Corner, Dense, Leading
from proxdsl.kernels.primitives import axpy, clear

ROUTINES = "syrk", "gemv", "trsv", "trsm", "potrf", "sytrf", "sytrs"
SYRK, GEMV, TRSV, TRSM, POTRF, SYTRF, SYTRS = range(len(ROUTINES))
LOWER, RIGHT, PLAIN, TRANSPOSED = np.frombuffer(b"LRNT", np.uint8)
PANEL = 48  # columns that Bunch and Kaufman's factor takes at a time
MOST_LOSS, MOST_DOUBLE_LOSS = 1e6, 1e8  # of a pivot, in single precision and without swaps
WORSENING = 6  # of that loss, from one step to the next
BAND = 192  # lines at a time
DUST = 1e-12  # in place of zeros, whose fill would fade into subnormal numbers, which are slow


def set_scales(c: Corner, trailing: Array, at: Array, width: int, price: float) -> None:
    c.facts["norm"] = norm = 1 / np.sqrt(price)
    for i in range(len(trailing)):
        own = at[UNIT, trailing[i]] * norm
        c.scales[i] = own if trailing[i] < width else 1 / own
    c.facts["boost"] = c.facts["firming"] = 0.0
    c.facts["has_steady_single"] = c.facts["has_steady_double"] = False


def sort_lines(c: Corner, f: Leading, at: Array, faint: float) -> None:
    """Give the lines that aren't steady their slots."""
    slots, steady, price = f.columns[SLOT], c.facts["steady_lines"], 1 / c.facts["norm"] ** 2
    front, back = steady, len(f.loads)
    for are_variables in (True, False):
        c.facts["variable_lines"] = front - steady
        for k in range(len(f.pivots) if len(f.loads) > steady else 0):
            if slots[k] >= steady and (f.pivots[k] > 0) == are_variables:
                scale = at[UNIT, f.order[k]] ** 2 / price
                is_faint = f.pivots[k] * (scale if are_variables else -1 / scale) * faint > 1
                # Earlier columns that added to the pivot may have added as much to the line.
                is_faint &= abs(f.pivots[k] - at[DIAGONAL, f.order[k]]) < 1e-9 * abs(f.pivots[k])
                slots[k] = back - 1 if is_faint else front
                front, back = front + (not is_faint), back - is_faint
    c.facts["row_lines"] = front - steady - c.facts["variable_lines"]


def factor_corner(c: Corner, f: Leading, block: Array, roughly: bool) -> None:
    """Once the leading columns are eliminated. `block` is the matrix's."""
    facts, steady, size = c.facts, c.facts["steady_lines"], len(c.scales)
    count = len(f.loads)
    if steady and not facts["has_steady_part"]:  # without scales, which may yet change
        f.ordered[:size] = 1.0
        fill_lines(f, block, f.ordered[:size], c.double.lines, 0, steady)
        add_steady_squares(c.double, steady, facts["sign"], c.steady_part)
        facts["has_steady_part"] = True
    if roughly and facts["may_be_rough"]:
        fill_lines(f, block, c.scales, c.single.lines, steady * facts["has_steady_single"], count)
        assemble(c, f, c.single, DUST)
        facts["has_steady_single"] = True
        facts["loss"] = cholesky(c.single, facts["alike"], c.swaps)
        facts["is_rough"] = facts["loss"] < MOST_LOSS
        facts["may_be_rough"] = facts["loss"] * WORSENING < MOST_LOSS
        if facts["is_rough"]:
            return
    fill_lines(f, block, c.scales, c.double.lines, steady * facts["has_steady_double"], count)
    facts["has_steady_double"], facts["is_rough"], root = True, False, c.double.root
    if facts["may_skip_swaps"]:
        assemble(c, f, c.double, 0.0)
        facts["may_skip_swaps"] = cholesky(c.double, facts["alike"], c.swaps) < MOST_DOUBLE_LOSS
        if facts["may_skip_swaps"]:
            return
    boost = max(facts["boost"] / 30 * (facts["boost"] > 1e-15), facts["least_boost"])
    while boost < 1e3:  # it may be singular by rounding
        facts["boost"] = boost
        assemble(c, f, c.double, 0.0)
        for i in range(size if boost else 0):
            root[i, i] = (abs(root[i, i]) + 1e-300) * (1 + boost) * (1 - 2 * (i >= facts["alike"]))
        if cholesky(c.double, size, c.swaps) < np.inf if facts["alike"] == size else pivot(c):
            return
        boost = max(30 * boost, 1e-15)


def assemble(c: Corner, f: Leading, d: Dense, dust: float) -> None:
    """The trailing block with all its updates, scaled, and with its first pivots positive."""
    size, sign, steady = len(c.scales), c.facts["sign"], c.facts["steady_lines"]
    column = f.ordered[len(f.pivots) :]
    clear(column)
    for k in range(size):
        own = f.stored[len(f.below) + k]
        column[k] = gather(f, len(f.pivots) + k, own, c.facts["firming"])[0]
        if steady:
            axpy(1.0, c.steady_part[k, k:], column[k:])
        row, factor = d.root[k], sign * c.scales[k]
        for i in span(k, size):
            row[i], column[i] = factor * column[i] * c.scales[i] + dust, 0.0
    middle = steady + c.facts["variable_lines"]
    add_squares(d, steady, middle, -sign, d.root, 0, size)
    add_squares(d, middle, middle + c.facts["row_lines"], sign, d.root, 0, size)


def add_squares(
    d: Dense, first: int, last: int, sign: float, total: Array, left: int, right: int
) -> None:
    """Of these lines, which are zero but for their entries from `left` to `right`."""
    n, count = len(total), last - first
    if count and left < right:
        lines, part = d.lines[first, left:], total[left, left:]
        fortran(d.routines[SYRK], LOWER, PLAIN, right - left, count, sign, lines, n, 1.0, part, n)


def add_steady_squares(d: Dense, count: int, sign: float, total: Array) -> None:
    """They are often the rows of a triangular factor, or of only its dense end."""
    for first in range(0, count, BAND):
        last, left, right = min(first + BAND, count), len(total), 0
        for line in d.lines[first:last]:
            for i in range(len(line)):
                if line[i] != 0:
                    left, right = min(left, i), max(right, i + 1)
        add_squares(d, first, last, sign, total, left, right)


def cholesky(d: Dense, count: int, swaps: Array) -> float:
    """For `count` positive pivots, and then negative ones. Gives the largest factor by which one
    has shrunk, or infinity if they were not so.
    """
    root, n, failed, loss = d.root, len(d.root), swaps[-1:], 1.0
    for i in range(count):
        d.spare[i] = root[i, i]
    fortran(d.routines[POTRF], LOWER, count, root, n, failed)
    if count < n and not failed[0]:
        side, rest, more = root[0, count:], root[count, count:], n - count
        fortran(
            d.routines[TRSM], RIGHT, LOWER, TRANSPOSED, PLAIN, more, count, 1.0, root, n, side, n
        )
        fortran(d.routines[SYRK], LOWER, PLAIN, more, count, 1.0, side, n, -1.0, rest, n)
        for i in span(count, n):
            d.spare[i] = root[i, i]
        fortran(d.routines[POTRF], LOWER, more, rest, n, failed)
    for i in range(n):
        loss = max(loss, d.spare[i] / root[i, i] ** 2)
    return loss if not failed[0] and root[n - 1, n - 1] < np.inf else np.inf


def pivot(c: Corner) -> bool:
    d, n, failed = c.double, len(c.scales), c.swaps[-1:]
    fortran(d.routines[SYTRF], LOWER, n, d.root, n, c.swaps, d.spare, PANEL * n, failed)
    return not failed[0]


def solve_corner(c: Corner, d: Dense, tail: Array, loads: Array) -> None:
    """Solve for the right side `tail` plus the lines times their `loads`, in place.

    The loads become the lines' products with the answer.
    """
    n, count, alike, norm = len(tail), len(loads), c.facts["alike"], c.facts["norm"]
    own, on_lines, signed = d.spare[:n], d.spare[n:], c.facts["sign"] * norm
    for i in range(n):
        own[i] = tail[i] * c.scales[i] * signed
    for k in range(count):
        on_lines[k] = loads[k] * signed
    fortran(d.routines[GEMV], PLAIN, n, count, 1.0, d.lines, n, on_lines, 1, 1.0, own, 1)
    if alike == n or c.facts["is_rough"] or c.facts["may_skip_swaps"]:
        fortran(d.routines[TRSV], LOWER, PLAIN, PLAIN, n, d.root, n, own, 1)
        for i in span(alike, n):
            own[i] = -own[i]
        fortran(d.routines[TRSV], LOWER, TRANSPOSED, PLAIN, n, d.root, n, own, 1)
    else:
        fortran(d.routines[SYTRS], LOWER, n, 1, d.root, n, c.swaps, own, n, c.swaps[-1:])
    fortran(d.routines[GEMV], TRANSPOSED, n, count, 1.0, d.lines, n, own, 1, 0.0, on_lines, 1)
    for i in range(n):
        tail[i] = own[i] * c.scales[i] / norm
    for k in range(count):
        loads[k] = on_lines[k] / norm
