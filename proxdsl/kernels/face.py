"""The factor of the Hessian on a face: the entries at which the penalty is smooth.

It is kept from step to step, and from one point of a path to the next, and follows the face by
gaining and losing rows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from proxdsl.arrays import Array
from proxdsl.kernels.cholesky import close_holes, drop, extend
from proxdsl.kernels.penalty import (
    LEFT,
    LENGTH,
    LOWER,
    RIDGE,
    RIGHT,
    UPPER,
    Penalty,
    length_of,
    smooth_bend,
)
from proxdsl.kernels.quadratic import GRAM, SPARSE, Quadratic, cost, hessian_row
from proxdsl.kernels.small import Scratch

LARGEST_FACE = 4000
INSTALMENT = 1e10  # growth in the cube of the rows: about a quarter of a second
# What is known of each row of the factor: its entry, and whether it is in use.
MEMBER, STATUS = range(2)
HOLE, LIVE, DOOMED = range(3)
# The ledger. ROWS counts holes too. A STALE factor is of a matrix that has changed a little.
# CREDIT is the work done since the last Newton step, and WASTE that since it became stale.
# WANTED is a number of rows for which there was no room.
ROWS, STALE, CREDIT, WASTE, WANTED = range(5)
# What is noted of each entry of w.
OFF, MISSING, HELD = range(3)


class Face(NamedTuple):
    factor: Array  # of the Hessian without its gain
    slots: Array
    ledger: Array


def survey(
    q: Quadratic, h: Penalty, w: Array, face: Face, marks: Array
) -> tuple[int, float, float]:
    """Mark the face's entries. Gives their count, and the work of a step with the factor that is
    kept and with a new one.
    """
    count, columns, table = 0, 0.0, h.table
    for b in range(len(h.edges) - 1):
        first, last = h.edges[b], h.edges[b + 1]
        shut = table[LENGTH, first] > 0 and length_of(w, first, last) == 0
        for j in range(first, last):
            smooth = w[j] != 0 or (table[LEFT, j] == table[RIGHT, j] and not shut)
            marks[j] = MISSING if smooth and table[LOWER, j] < w[j] < table[UPPER, j] else OFF
            if marks[j] == MISSING:
                count, columns = count + 1, columns + cost(q, j)
    rows, held, dropping = int(face.ledger[ROWS]), 0, 0.0
    for a in range(rows):
        j, status = face.slots[MEMBER, a], face.slots[STATUS, a]
        if status == LIVE and marks[j] == MISSING:
            marks[j], held = HELD, held + 1
        elif status != HOLE:
            dropping += (rows - a) ** 2 + 30.0 * rows
    if count > LARGEST_FACE:
        return count, math.inf, math.inf
    filling = 8.0 * count if q.form == GRAM else columns / (1 if q.storage == SPARSE else 1.5)
    step = 2 * columns + 3.0 * count**2 + 200.0 * count
    fresh = step + count * filling / 2 + count**3 / 12 + 15.0 * count**2
    added = (count - held) * (filling * (count + held) / (2 * count + 1) + 10.0 * count)
    return count, step + dropping + added + (count**3 - held**3) / 8, fresh


def follow(
    q: Quadratic,
    h: Penalty,
    w: Array,
    face: Face,
    spare: Scratch,
    marks: Array,
    count: int,
    is_near: bool,
) -> tuple[int, bool]:
    """Make the factor that of the `count` marked entries, or go one instalment of the way. Gives
    its number of rows, and whether it is whole.

    A folded penalty bends down, which is safe to heed only if w `is_near` to a least point.
    """
    factor, slots, rows, live = face.factor, face.slots, int(face.ledger[ROWS]), 0
    for a in range(rows - 1, -1, -1):
        status = slots[STATUS, a]
        if status == DOOMED or (status == LIVE and marks[slots[MEMBER, a]] == OFF):
            drop(factor, rows, a, spare.vectors[0])
            slots[STATUS, a] = HOLE
    for a in range(rows):
        if slots[STATUS, a] == LIVE:
            spare.entries[live], live = a, live + 1
    if rows - live > rows // 16 or rows - live + count > len(factor):
        close_holes(factor, spare.entries[:live])
        for a in range(live):
            slots[MEMBER, a], slots[STATUS, a] = slots[MEMBER, spare.entries[a]], LIVE
        rows = live
    known, lengths, owners, has_room = rows, spare.vectors[2], spare.entries, True
    for b in range(len(h.edges) - 1):
        first, last = h.edges[b], h.edges[b + 1]
        length = length_of(w, first, last) if h.table[LENGTH, first] > 0 else 0.0
        for j in range(first, last):
            lengths[j], owners[j] = length, b
            if length == 0 or j == first:  # a group's rows come together
                has_room = rows**3 - known**3 < INSTALMENT
            if has_room and (marks[j] == MISSING or (marks[j] == HELD and known == 0)):
                slots[MEMBER, rows], slots[STATUS, rows], rows = j, LIVE, rows + 1
    members = slots[MEMBER]
    for a in range(known, rows):
        j, row = members[a], factor[a]
        hessian_row(q, j, members[: a + 1], row, spare.zeros)
        for c in range(known if live < known else 0):
            row[c] *= slots[STATUS, c] == LIVE
        row[a] += (smooth_bend(h.table, j, w[j]) if is_near else h.table[RIDGE, j]) / q.gain
        for c in range(a, known - 1, -1):  # a group's length bends across its own direction
            if lengths[j] == 0 or owners[members[c]] != owners[j]:
                break
            across = (a == c) - w[j] * w[members[c]] / lengths[j] ** 2
            row[c] += across * h.table[LENGTH, j] / (lengths[j] * q.gain)
    extend(factor, known, rows, 1e-14, spare.positions, spare.vectors[0])
    face.ledger[ROWS] = rows
    return rows, live + rows - known >= count
