"""The sparse columns' rows, who updates whom, and where the matrix's entries are stored."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import allocating
from proxdsl.kernels.interior.factor import SLOT, SPLIT, START, UPDATES
from proxdsl.kernels.interior.indices import span
from proxdsl.kernels.interior.state import Matrix


@allocating
def pattern_of(
    m: Matrix, position: Array, starts: Array, neighbours: Array, columns: Array
) -> tuple[Array, Array, Array]:
    """The `places`, `below` and `updates` of a `Leading`, from its `columns` with their slots.

    Leading node k has the `neighbours` from `starts[k]` on.
    """
    size, leading, start = len(position), len(starts) - 1, columns[START]
    places = np.empty(len(m.first), np.uint64)
    for k in range(size + 1):
        start[k] = starts[k] if k <= leading else 0
    for e in range(len(places)):
        column = min(position[m.first[e]], position[m.second[e]])
        if column >= leading:
            places[e], start[column + 1] = start[column + 1], start[column + 1] + 1
    for k in range(leading, size):
        start[k + 1] += start[k]
    below, updates = np.empty(start[size], np.uint32), np.empty((2, len(neighbours)), np.uint32)
    transpose(position, leading, neighbours, columns, updates[0])
    sort_rows(leading, columns, below, updates)
    for e in range(len(places)):
        one, other = position[m.first[e]], position[m.second[e]]
        column, row = min(one, other), max(one, other)
        place = start[column] + (np.int64(places[e]) if column >= leading else 0)
        while column < leading and below[place] != row:
            place += 1
        places[e], below[place] = place, row
    return places, below, updates


def transpose(position: Array, leading: int, neighbours: Array, columns: Array, own: Array) -> None:
    """List the leading columns of each row in `own`. Those of row k end at UPDATES[k + 1]."""
    start, ends, total = columns[START], columns[UPDATES, 1:], 0
    for k in range(columns.shape[1]):
        columns[UPDATES, k] = 0
    for node in neighbours:
        ends[position[node]] += 1
    for k in range(len(ends)):
        ends[k], total = total, total + ends[k]
    for j in range(leading):
        for p in span(start[j], start[j + 1]):
            row = position[neighbours[p]]
            own[ends[row]], ends[row] = j, ends[row] + 1


def sort_rows(leading: int, columns: Array, below: Array, updates: Array) -> None:
    """Transpose back, which sorts each column. A line's trailing rows are no sparse updates."""
    start, split, ends = columns[START], columns[SPLIT], columns[UPDATES, 1:]
    for j in range(leading):
        split[j] = start[j]
    first = kept = 0
    for k in range(len(ends)):
        for q in span(first, ends[k]):
            j = updates[0, q]
            below[split[j]], updates[0, kept], updates[1, kept] = k, j, split[j] - start[j]
            split[j], kept = split[j] + 1, kept + (k < leading or columns[SLOT, j] < 0)
        first, ends[k] = ends[k], kept
    for j in range(leading):
        while columns[SLOT, j] >= 0 and split[j] > start[j] and below[split[j] - 1] >= leading:
            split[j] -= 1
