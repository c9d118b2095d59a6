"""L·D·Lᵀ for a matrix whose pivots have known signs: sparse columns, then a dense trailing block.

A leading column that is full in the trailing block keeps that part in a row of `lines`, divided
by the root of its pivot, so that one matrix product makes all their updates.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.indices import span
from proxdsl.kernels.primitives import axpy, inner

# The rows of `columns`, which has an entry for each leading node.
START, SPLIT, SLOT, SOURCE = 0, 1, 2, 3
LEAST_PIVOT = 1e-15  # as a share of the terms that it adds up


def eliminate(
    diagonal: Array,
    entries: Array,
    places: Array,
    block: Array,
    steady: int,
    order: Array,
    columns: Array,
    below: Array,
    lines: Array,
    stored: Array,
    pivots: Array,
) -> None:
    """Factor the leading columns, and update the trailing block's upper half by the sparse ones.

    Column k has the rows `below[START[k]:START[k + 1]]`, of which those from SPLIT[k] are trailing.
    If it is full, it has `lines[SLOT[k]]`, which begins as `block[SOURCE[k]]` unless that is -1.
    The first `steady` lines are left as they are.
    """
    size, leading, width = len(order), columns.shape[1] - 1, lines.shape[1]
    start, split, slot = columns[START], columns[SPLIT], columns[SLOT]
    for p in range(len(below)):
        stored[p] = 0.0
    for k in range(width):
        row = stored[len(below) + k * (width + 1) :]
        for i in range(width - k):
            row[i] = 0.0
    for e in range(len(entries)):
        stored[places[e]] += entries[e]
    corner = len(below) - leading * (width + 1)  # so that positions index the trailing block

    # Each finished column waits in the list of the next row that it updates.
    waiting, behind = np.full(size, -1, np.int64), np.empty(leading, np.int64)
    cursor, where = np.empty(leading, np.int64), np.empty(size, np.uint64)
    for k in range(size):
        pivot = own = diagonal[order[k]]
        mass, j, row_start = abs(own), waiting[k], corner + k * width
        if k < leading:
            for p in span(start[k], start[k + 1]):
                where[below[p]] = p
        while j >= 0:
            at, following = cursor[j], behind[j]
            scaled, end = stored[at] * pivots[j], split[j] if slot[j] >= 0 else start[j + 1]
            pivot, mass = pivot - stored[at] * scaled, mass + abs(stored[at] * scaled)
            for p in span(at + 1, end):
                place = (
                    where[below[p]] if k < leading else np.uint64(row_start + np.int64(below[p]))
                )
                stored[place] -= scaled * stored[p]
            if at + 1 < end:
                cursor[j], behind[j] = at + 1, waiting[below[at + 1]]
                waiting[below[at + 1]] = j
            j = following
        if k >= leading:
            stored[row_start + k] += pivot
            continue
        sign = 1.0 if own > 0 else -1.0
        pivots[k] = sign * max(abs(pivot), LEAST_PIVOT * mass)
        inverse = 1 / pivots[k]
        for p in span(start[k], start[k + 1]):
            stored[p] *= inverse
        if start[k] < (split[k] if slot[k] >= 0 else start[k + 1]):
            cursor[k], behind[k] = start[k], waiting[below[start[k]]]
            waiting[below[start[k]]] = k
    fill_lines(block, steady, columns, below, lines, stored, pivots)


def fill_lines(
    block: Array,
    steady: int,
    columns: Array,
    below: Array,
    lines: Array,
    stored: Array,
    pivots: Array,
) -> None:
    """The full columns' trailing parts, once their leading parts are factored."""
    leading, width = len(pivots), lines.shape[1]
    start, split, slot, source = columns[START], columns[SPLIT], columns[SLOT], columns[SOURCE]
    for k in range(leading):
        if slot[k] >= steady:
            line, shrink, copied = lines[slot[k]], 1 / np.sqrt(abs(pivots[k])), 0
            if source[k] >= 0:
                given, copied = block[source[k]], block.shape[1]
                for i in range(copied):
                    line[i] = shrink * given[i]
            for i in span(copied, width):
                line[i] = 0.0
            for p in span(split[k], start[k + 1]):
                line[np.int64(below[p]) - leading] += stored[p] * pivots[k] * shrink
    for k in range(leading):
        if slot[k] >= steady:
            for p in span(start[k], split[k]):
                share = stored[p] * np.sqrt(abs(pivots[k] / pivots[below[p]]))
                axpy(-share, lines[slot[k]], lines[slot[below[p]]])


def copy_scaled(
    block: Array, scales: Array, sign: float, top: int, left: int, part: Array, dust: float
) -> None:
    """Fill `part` from the block's upper half at (top, left), scaled on both sides, plus `dust`."""
    for k in range(len(part)):
        row, given, own = part[k], block[top + k][left:], scales[left:]
        factor = sign * scales[top + k]
        for i in span(k if top == left else 0, len(row)):
            row[i] = factor * given[i] * own[i] + dust


def forward(
    right: Array,
    order: Array,
    columns: Array,
    below: Array,
    lines: Array,
    stored: Array,
    pivots: Array,
    w: Array,
) -> None:
    """Put `right` in order as w, and solve down to the trailing block's right side."""
    leading = columns.shape[1] - 1
    start, split, slot, tail = columns[START], columns[SPLIT], columns[SLOT], w[leading:]
    for k in range(len(order)):
        w[k] = right[order[k]]
    for k in range(leading):
        own = w[k]
        for p in span(start[k], split[k] if slot[k] >= 0 else start[k + 1]):
            w[below[p]] -= stored[p] * own
        w[k] = own / pivots[k]
        if slot[k] >= 0:
            axpy(-w[k] * np.sqrt(abs(pivots[k])), lines[slot[k]], tail)


def backward(
    answer: Array,
    order: Array,
    columns: Array,
    below: Array,
    lines: Array,
    stored: Array,
    pivots: Array,
    w: Array,
) -> None:
    """Once the trailing part of w is solved for, solve for the rest, and undo the order."""
    leading = columns.shape[1] - 1
    start, split, slot, tail = columns[START], columns[SPLIT], columns[SLOT], w[leading:]
    for k in range(leading - 1, -1, -1):
        own = w[k]
        if slot[k] >= 0:
            own -= inner(lines[slot[k]], tail) * np.sqrt(abs(pivots[k])) / pivots[k]
        for p in span(start[k], split[k] if slot[k] >= 0 else start[k + 1]):
            own -= stored[p] * w[below[p]]
        w[k] = own
    for k in range(len(order)):
        answer[order[k]] = w[k]


def multiply(
    w: Array,
    first: Array,
    second: Array,
    entries: Array,
    block: Array,
    along: Array,
    across: Array,
    spare: Array,
    answer: Array,
) -> None:
    """The product with the matrix less its diagonal. `block` joins nodes `along` to `across`."""
    for k in range(len(answer)):
        answer[k] = 0.0
    for e in range(len(entries)):
        answer[first[e]] += entries[e] * w[second[e]]
        answer[second[e]] += entries[e] * w[first[e]]
    given, total = spare[0], spare[1]
    for i in range(len(across)):
        given[i], total[i] = w[across[i]], 0.0
    for k in range(len(along)):
        answer[along[k]] += inner(block[k], given)
        axpy(w[along[k]], block[k], total)
    for i in range(len(across)):
        answer[across[i]] += total[i]
