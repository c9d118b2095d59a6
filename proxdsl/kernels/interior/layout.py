"""Where each part of the factor lies, from the matrix's pattern."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import allocating
from proxdsl.kernels.interior.factor import SLOT, SOURCE
from proxdsl.kernels.interior.ordering import FULL, PLAIN, TRAILING, minimum_degree
from proxdsl.kernels.interior.pattern import pattern_of
from proxdsl.kernels.interior.state import Matrix


@allocating
def lay_out(
    m: Matrix,
    is_steady: Array,
    live: int,
    is_tall: bool,
    width: int,
    rows_first: bool,
    budget: float,
    corner: Any,
) -> tuple[Array, Array, Array, Array, Array]:
    """The order, columns, places, rows below and updates of a `Leading`.

    The `corner`'s facts are filled in. The order is empty if the sparse part would pass the budget.
    The matrix's first `live` entries change.
    """
    size, roles = len(is_steady), first_roles(m, len(is_steady))
    first, starts, neighbours = minimum_degree(
        m.first, m.second, roles, budget, m.along, width * rows_first
    )
    leading, columns = len(first), np.full((5, size + 1), -1)
    order, position = np.empty(size, np.uint64), np.empty(size, np.int64)
    if not len(starts):
        return order[:0], columns, order[:0], neighbours, np.empty((2, 0), np.uint32)
    for k in range(leading):
        order[k] = first[k]
    for k, node in enumerate(m.across):
        order[leading + k], roles[node] = node, FULL
    done = leading + len(m.across)
    for k in range(size):  # those of the block's kind come first
        if roles[node := k if is_tall else size - 1 - k] == TRAILING:
            order[done], done = node, done + 1
    for k in range(size):
        position[order[k]] = k
    for k, node in enumerate(m.along):
        columns[SOURCE, position[node]] = k
    corner["sign"] = 1.0 if leading == size or order[leading] < width else -1.0
    for k in range(leading, size):
        corner["alike"] += (order[k] < width) == (corner["sign"] > 0)

    # A steady line depends on no other, and on no entry that changes.
    is_moved = np.zeros(size, np.bool_)
    for e in range(len(m.first)):
        is_moved[m.first[e]] |= e < live or position[m.second[e]] < leading
        is_moved[m.second[e]] |= e < live or position[m.first[e]] < leading
    count = 0
    for wanted in (True, False):
        corner["steady_lines"] = count
        for k, node in enumerate(first):
            is_still = is_steady[node] > 0 and columns[SOURCE, k] >= 0 and not is_moved[node]
            if roles[node] == FULL and is_still == wanted:
                columns[SLOT, k], count = count, count + 1
    corner["size"], corner["lines"] = size - leading, count
    places, below, updates = pattern_of(m, position, starts, neighbours, columns)
    return order, columns, places, below, updates


@allocating
def first_roles(m: Matrix, size: int) -> Array:
    """Nodes of high degree are left to the end, like those across the block."""
    roles = np.zeros(size, np.int64)
    for e in range(len(m.first)):
        roles[m.first[e]] += 1
        roles[m.second[e]] += 1
    most = 16 + 2 * np.sqrt(size)
    for k in range(size):
        roles[k] = TRAILING if roles[k] > most else PLAIN
    for node in m.along:
        roles[node] = FULL
    for node in m.across:
        roles[node] = TRAILING
    return roles
