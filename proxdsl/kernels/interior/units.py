"""The logarithm of each node's natural size, such that the matrix's entries are near 1 in them."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array

REACH = 3.0  # the furthest that a hint pulls a size which is known already
SWEEPS = 7
TRUST = 0.25  # in a hint, beside that in an entry
FAINT = 1e-9


def weigh_entries(rows: Array, variables: Array, entries: Array, size: int, weights: Array) -> None:
    """An entry counts for little if it is small both in its row and in its column."""
    largest = np.zeros(size)
    for e in range(len(entries)):
        largest[rows[e]] = max(largest[rows[e]], entries[e])
        largest[variables[e]] = max(largest[variables[e]], entries[e])
    for e in range(len(entries)):
        weights[e] = entries[e] / min(largest[rows[e]], largest[variables[e]])


def spread_sizes(
    rows: Array,
    variables: Array,
    logs: Array,
    weights: Array,
    hinted: Array,
    hints: Array,
    sizes: Array,
) -> None:
    """Average each size over its neighbours and its hints. NaN stands for one not yet known.

    Every sample changes with the data's units just as the size should, so the average does too.
    """
    total, count = np.empty(len(sizes)), np.empty(len(sizes))
    for _ in range(SWEEPS):
        for v in range(len(sizes)):
            total[v], count[v] = (0.0, 0.0) if np.isnan(sizes[v]) else (sizes[v] / 2, 0.5)
        for k in range(len(hinted)):
            v, hint = hinted[k], hints[k]
            if not np.isnan(sizes[v]):
                hint = min(max(hint, sizes[v] - REACH), sizes[v] + REACH)
            total[v], count[v] = total[v] + hint * TRUST, count[v] + TRUST
        for e in range(len(logs)):
            row, variable, weight = rows[e], variables[e], weights[e]
            for_row, for_variable = sizes[variable] + logs[e], sizes[row] - logs[e]
            if not np.isnan(for_row):
                total[row] += weight * for_row
                count[row] += weight
            if not np.isnan(for_variable):
                total[variable] += weight * for_variable
                count[variable] += weight
        for v in range(len(sizes)):
            if count[v] > FAINT:
                sizes[v] = total[v] / count[v]
    for sweep in range(4):  # along chains, which the sweeps above would take long to cross
        filled = False
        for k in range(len(logs)):
            e = len(logs) - 1 - k if sweep % 2 else k
            row, variable = sizes[rows[e]], sizes[variables[e]]
            if np.isnan(row) != np.isnan(variable) and weights[e] > FAINT:
                sizes[rows[e]] = variable + logs[e] if np.isnan(row) else row
                sizes[variables[e]] = row - logs[e] if np.isnan(variable) else variable
                filled = True
        if not filled:
            break
