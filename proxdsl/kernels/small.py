"""The small problem: a quadratic model of the loss about an anchor, plus the penalty."""

from __future__ import annotations

import math
from typing import NamedTuple

from proxdsl.arrays import Array
from proxdsl.kernels.penalty import LENGTH, Penalty, entry_change, length_of
from proxdsl.kernels.primitives import axpy, clear
from proxdsl.kernels.quadratic import Quadratic, images, pushes


class Point(NamedTuple):
    w: Array
    slopes: Array  # of the loss, at the anchor
    state: Array  # for the move from the anchor to w


class Scratch(NamedTuple):
    positions: Array  # 0, 1, 2, ...
    entries: Array  # room for a list of them
    zeros: Array  # a state
    vectors: Array  # a few spare rows, at least as long as w


def try_point(q: Quadratic, h: Penalty, at: Point, spare: Scratch, trial: Array) -> bool:
    """Move to the feasible `trial` if that lowers the objective. Uses two spare vectors."""
    w, drift, moves, bends = at.w, spare.zeros, spare.vectors[0], spare.vectors[1]
    count, change = 0, 0.0
    for b in range(len(h.edges) - 1):
        first, last, squares = h.edges[b], h.edges[b + 1], 0.0
        for j in range(first, last):
            new, old = trial[j], w[j]
            if new != old:
                spare.entries[count], moves[count] = j, new - old
                count, squares = count + 1, squares + (new - old) * (new + old)
                change += (new - old) * at.slopes[j] + entry_change(h.table, j, old, new)
        if h.table[LENGTH, first] > 0 and squares != 0:
            lengths = length_of(trial, first, last) + length_of(w, first, last)
            change += h.table[LENGTH, first] * squares / lengths
    pushes(q, spare.entries[:count], moves, drift)
    # The slope halfway gives a quadratic's change exactly.
    for lane in range(len(drift)):
        axpy(2.0, at.state[lane], drift[lane])
    images(q, spare.entries[:count], drift, bends)
    for a in range(count):
        change += moves[a] * bends[a] / 2
    better = -math.inf < change < 0
    for lane in range(len(drift)):
        if better:
            for i in range(q.length):
                at.state[lane, i] = drift[lane, i] - at.state[lane, i]
        clear(drift[lane])
    if better:
        for j in range(len(w)):
            w[j] = trial[j]
    return better
