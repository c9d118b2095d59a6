"""A group problem in which each non-zero group keeps its direction, as a problem in the lengths."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.penalty import LEFT, LENGTH, LOWER, RIDGE, RIGHT, length_of
from proxdsl.kernels.primitives import axpy


def by_lengths(
    columns: Array,
    table: Array,
    edges: Array,
    free: int,
    w: Array,
    slopes: Array,
    rows: Array,
    spreads: Array,
    own_table: Array,
    owners: Array,
) -> tuple[Array, Array]:
    """Gives the new entries and their slopes: the first `free` entries of w, then the lengths.

    Each stands for one of `rows`, spread over the lanes by one of `spreads`, and has its penalty
    in `own_table`. `owners` gets the new entry of each old one, or -1.
    """
    (most, lanes), height = spreads.shape, rows.shape[1]
    lengths, own_slopes, count = np.empty(most), np.zeros(most), free
    for j in range(free):
        axpy(1.0, columns[0, :height], rows[j])
        lengths[j], own_slopes[j], spreads[j, j] = w[j], slopes[j], 1.0
    for b in range(1 if free else 0, len(edges) - 1):
        first, last = edges[b], edges[b + 1]
        length = length_of(w, first, last)
        for j in range(first, last):
            owners[j] = count if length > 0 else -1
            if w[j] != 0:
                share = w[j] / length
                own_slopes[count] += share * slopes[j]
                own_table[RIGHT, count] += share * table[RIGHT if share > 0 else LEFT, j]
                own_table[RIDGE, count] += share * share * table[RIDGE, j]
                if lanes == 1:
                    axpy(share, columns[j, :height], rows[count])
                spreads[count, j % lanes] = share
        if length > 0:
            if lanes > 1:
                axpy(1.0, columns[first // lanes, :height], rows[count])
            own_table[RIGHT, count] += table[LENGTH, first]
            lengths[count], own_table[LOWER, count], count = length, 0.0, count + 1
    return lengths[:count], own_slopes[:count]
