"""L·D·Lᵀ for a matrix whose pivots have known signs: sparse columns, then a dense trailing block.

A leading column that is full in the trailing block keeps that part in a row of `lines`, divided
by the root of its pivot, so that one matrix product makes all their updates.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import allocating
from proxdsl.kernels.interior.indices import span
from proxdsl.kernels.interior.state import Leading
from proxdsl.kernels.primitives import axpy

# The rows of `columns`, which has an entry for each leading node.
START, SPLIT, SLOT, SOURCE = 0, 1, 2, 3
LEAST_PIVOT = 1e-15  # as a share of the terms that it adds up


@allocating
def eliminate(f: Leading, diagonal: Array, entries: Array) -> None:
    """Factor the leading columns, and update the trailing block's upper half by the sparse ones.

    Column k has the rows `below[START[k]:START[k + 1]]`, of which those from SPLIT[k] are trailing.
    If it is full, it has `lines[SLOT[k]]`, which begins as `block[SOURCE[k]]` unless that is -1.
    """
    order, below, stored, pivots = f.order, f.below, f.stored, f.pivots
    size, leading, width = len(order), len(pivots), len(order) - len(pivots)
    start, split, slot = f.columns[START], f.columns[SPLIT], f.columns[SLOT]
    for p in range(len(below)):
        stored[p] = 0.0
    for k in range(width):
        row = stored[len(below) + k * (width + 1) :]
        for i in range(width - k):
            row[i] = 0.0
    for e in range(len(entries)):
        stored[f.places[e]] += entries[e]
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


def fill_lines(
    f: Leading, block: Array, scales: Array, lines: Array, first: int, last: int
) -> None:
    """These lines, times the `scales`, once the leading parts of their columns are factored."""
    below, stored, pivots, leading = f.below, f.stored, f.pivots, len(f.pivots)
    start, split, slot, source = (
        f.columns[START],
        f.columns[SPLIT],
        f.columns[SLOT],
        f.columns[SOURCE],
    )
    for k in range(leading if first < last else 0):
        if first <= slot[k] < last:
            line, shrink, copied = lines[slot[k]], 1 / np.sqrt(abs(pivots[k])), 0
            if source[k] >= 0:
                given, copied = block[source[k]], block.shape[1]
                for i in range(copied):
                    line[i] = shrink * given[i] * scales[i]
            for i in span(copied, len(line)):
                line[i] = 0.0
            for p in span(split[k], start[k + 1]):
                place = np.int64(below[p]) - leading
                line[place] += stored[p] * pivots[k] * shrink * scales[place]
    for k in range(leading if first < last else 0):
        if first <= slot[k] < last:
            for p in span(start[k], split[k]):
                share = stored[p] * np.sqrt(abs(pivots[k] / pivots[below[p]]))
                axpy(-share, lines[slot[k]], lines[slot[below[p]]])


def forward(f: Leading, right: Array) -> None:
    """Put `right` in order, and solve down to the trailing block and the lines' loads on it."""
    start, split, slot, w = f.columns[START], f.columns[SPLIT], f.columns[SLOT], f.ordered
    below, stored, pivots = f.below, f.stored, f.pivots
    for k in range(len(w)):
        w[k] = right[f.order[k]]
    for k in range(len(pivots)):
        own = w[k]
        for p in span(start[k], split[k] if slot[k] >= 0 else start[k + 1]):
            w[below[p]] -= stored[p] * own
        w[k] = own / pivots[k]
        if slot[k] >= 0:
            f.loads[slot[k]] = -w[k] * np.sqrt(abs(pivots[k]))


def backward(f: Leading, answer: Array) -> None:
    """Once the trailing block is solved for, solve for the rest, and undo the order."""
    start, split, slot, w = f.columns[START], f.columns[SPLIT], f.columns[SLOT], f.ordered
    below, stored, pivots = f.below, f.stored, f.pivots
    for k in range(len(pivots) - 1, -1, -1):
        own = w[k]
        if slot[k] >= 0:
            own -= f.loads[slot[k]] * np.sqrt(abs(pivots[k])) / pivots[k]
        for p in span(start[k], split[k] if slot[k] >= 0 else start[k + 1]):
            own -= stored[p] * w[below[p]]
        w[k] = own
    for k in range(len(w)):
        answer[f.order[k]] = w[k]
