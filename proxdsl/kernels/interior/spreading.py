"""Spreads the logarithms of some nodes' sizes, so that the matrix's entries are near 1 in them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import allocating
from proxdsl.kernels.interior.state import Matrix

REACH = 3.0  # the furthest that a hint pulls a size which is known already
SWEEPS = 7
TRUST = 0.25  # in a hint, beside that in an entry
FAINT = 1e-9
SAMPLES = 4  # entries that are read in each line along the dense block's longer side


class Edges(NamedTuple):
    """Some of the matrix's entries: their ends, their logarithms, and how much each counts."""

    rows: Array
    variables: Array
    logs: Array
    weights: Array


@allocating
def edges_of(m: Matrix, live: int, is_tall: bool, ties: Array, size: int) -> Edges:
    """The entries that don't change, some of the dense ones, and an entry of 1 for each tie."""
    down, across = sampled_places(m.block)
    fixed = len(m.entries) - live
    count = fixed + len(down)
    total = count + ties.shape[1]
    ends, logs, weights = np.empty((2, total), np.uint64), np.empty(total), np.ones(total)
    rows, variables, largest = ends[0], ends[1], np.zeros(size)
    for e in range(fixed):
        rows[e], variables[e], logs[e] = m.first[live + e], m.second[live + e], m.entries[live + e]
    for k in range(len(down)):
        ends[int(not is_tall), fixed + k] = m.along[down[k]]
        ends[int(is_tall), fixed + k] = m.across[across[k]]
        logs[fixed + k] = m.block[down[k], across[k]]
    for e in range(count):
        largest[rows[e]] = max(largest[rows[e]], abs(logs[e]))
        largest[variables[e]] = max(largest[variables[e]], abs(logs[e]))
    for e in range(count):  # an entry counts for little if it is small in its row and its column
        weights[e] = abs(logs[e]) / min(largest[rows[e]], largest[variables[e]])
        logs[e] = np.log(abs(logs[e]))
    for k in range(ties.shape[1]):
        rows[count + k], variables[count + k], logs[count + k] = ties[0, k], ties[1, k], 0.0
    return Edges(rows, variables, logs, weights)


@allocating
def sampled_places(block: Array) -> tuple[Array, Array]:
    """A few entries of each line along the longer side. If one is zero, each line's largest too."""
    height, width = block.shape
    samples, count = SAMPLES * max(height, width) * (block.size > 0), 0
    most = samples + height + width
    down, across = np.empty(most, np.int64), np.empty(most, np.int64)
    for k in range(samples):
        longer, shorter = k // SAMPLES, k % min(height, width)
        down[count], across[count] = (longer, shorter) if height >= width else (shorter, longer)
        count += block[down[count], across[count]] != 0
    if count < samples:
        tops, rights = np.zeros(width, np.int64), np.zeros(height, np.int64)
        highest = np.zeros(width)
        for i in range(height):
            largest = 0.0
            for j in range(width):
                own = abs(block[i, j])
                if own > highest[j]:
                    highest[j], tops[j] = own, i
                if own > largest:
                    largest, rights[i] = own, j
        for k in range(height + width):
            j = k - height
            down[count], across[count] = (k, rights[k]) if j < 0 else (tops[j], j)
            count += block[down[count], across[count]] != 0
    return down[:count], across[:count]


@allocating
def spread_sizes(edges: Edges, hinted: Array, hints: Array, sizes: Array) -> None:
    """Average each size over its neighbours and its hints. NaN stands for one not yet known.

    Every sample changes with the data's units just as the size should, so the average does too.
    """
    if not len(hinted):
        return
    rows, variables, logs, weights = edges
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
