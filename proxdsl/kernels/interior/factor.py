"""L·D·Lᵀ for a matrix whose pivots have known signs: sparse columns, then a dense trailing block.

A leading column that is full in the trailing block keeps that part in a row of `lines`, divided
by the root of its pivot, so that one matrix product makes all their updates.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import inlined
from proxdsl.kernels.interior.indices import span
from proxdsl.kernels.interior.state import Leading
from proxdsl.kernels.primitives import axpy, clear

# The rows of `columns`. Column k has the rows `below[START[k]:START[k + 1]]`. If it is full, those
# from SPLIT[k] on go into `lines[SLOT[k]]`, which begins as `block[SOURCE[k]]` unless that is -1.
# The columns that update it are `updates[:, UPDATES[k]:UPDATES[k + 1]]`.
START, SPLIT, SLOT, SOURCE, UPDATES = range(5)
LEAST_PIVOT = 1e-15  # as a share of the terms that it adds up


def eliminate(f: Leading, diagonal: Array, firming: float) -> None:
    """Factor the leading columns. The trailing ones get only the matrix's own entries."""
    below, stored, pivots, start = f.below, f.stored, f.pivots, f.columns[START]
    clear(stored)
    clear(f.ordered)
    for e in range(len(f.entries)):
        stored[f.places[e]] += f.entries[e]
    for k in range(len(pivots)):
        own = diagonal[f.order[k]]
        pivot, mass = gather(f, k, own, firming)
        pivots[k] = (1.0 if own > 0 else -1.0) * max(abs(pivot), LEAST_PIVOT * mass)
        inverse = 1 / pivots[k]
        for p in span(start[k], start[k + 1]):
            stored[p], f.ordered[below[p]] = f.ordered[below[p]] * inverse, 0.0
    for k in span(len(pivots), len(f.order)):
        stored[len(below) + np.int64(k) - len(pivots)] = diagonal[f.order[k]]


@inlined
def gather(f: Leading, k: int, own: float, firming: float) -> tuple[float, float]:
    """Add column k to `ordered`, with the updates by the sparse columns before it.

    From its `own` diagonal entry, it gives the pivot and the size of the terms that make it up.
    The pivot moves away from zero by `firming` times that size.
    """
    below, stored, column, start = f.below, f.stored, f.ordered, f.columns[START]
    pivot, mass = own, abs(own)
    for p in span(start[k], start[k + 1]):
        column[below[p]] += stored[p]
    for q in span(f.columns[UPDATES, k], f.columns[UPDATES, k + 1]):
        j = f.updates[0, q]
        at = start[j] + f.updates[1, q]
        entry = stored[np.uint64(at)]
        scaled = entry * f.pivots[j]
        pivot, mass = pivot - entry * scaled, mass + abs(entry * scaled)
        for p in span(at + 1, f.columns[SPLIT, j]):
            column[below[p]] -= scaled * stored[p]
    return pivot + (firming if own > 0 else -firming) * mass, mass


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
        for p in span(start[k], split[k]):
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
        for p in span(start[k], split[k]):
            own -= stored[p] * w[below[p]]
        w[k] = own
    for k in range(len(w)):
        answer[f.order[k]] = w[k]
