"""A Newton step on the entries that are free to move."""

from __future__ import annotations

import math

from proxdsl.arrays import Array
from proxdsl.kernels.cholesky import drop, solve_back, solve_forward
from proxdsl.kernels.face import HOLE, LIVE, MEMBER, STALE, STATUS, Face
from proxdsl.kernels.penalty import (
    FOLD,
    LEFT,
    LENGTH,
    LOWER,
    RIGHT,
    UPPER,
    Penalty,
    smooth_slope,
)
from proxdsl.kernels.quadratic import Quadratic, images
from proxdsl.kernels.small import Point, Scratch, try_point


def newton_step(q: Quadratic, h: Penalty, at: Point, face: Face, spare: Scratch, rows: int) -> bool:
    """Take the step if it helps. Without groups, it ends at the least point of a face."""
    pull, step, trial, lengths = (
        spare.vectors[1],
        spare.vectors[3],
        spare.vectors[4],
        spare.vectors[2],
    )
    w, table, curved = at.w, h.table, False
    images(q, face.slots[MEMBER, :rows], at.state, pull)
    for a in range(rows):
        j = face.slots[MEMBER, a]
        own = smooth_slope(table, j, w[j]) + table[RIGHT if w[j] > 0 else LEFT, j]
        if lengths[j] > 0:  # as `follow` left them
            own, curved = own + table[LENGTH, j] * w[j] / lengths[j], True
        pull[a] = -(pull[a] + at.slopes[j] + own) / q.gain * (face.slots[STATUS, a] == LIVE)
    for j in range(len(w)):
        trial[j] = w[j]
    solve_forward(face.factor, rows, spare.vectors[1:2], spare.positions, spare.vectors[0])
    descend_face(table, face, rows, spare, w if curved else w[:0], pull, step, trial)
    is_inexact = curved or table[FOLD, len(w) - 1] > 0
    stale = face.ledger[STALE] = 1.0 if is_inexact else face.ledger[STALE]
    for _ in range(6 if stale else 1):
        if try_point(q, h, at, spare, trial):
            return True
        for j in range(len(w)):
            trial[j] = w[j] + (trial[j] - w[j]) / 4
    return False


def descend_face(
    table: Array,
    face: Face,
    rows: int,
    spare: Scratch,
    w: Array,
    pull: Array,
    step: Array,
    trial: Array,
) -> None:
    """Follow the Newton direction. An entry that meets a kink or a bound stays there, and a
    group that loses its length stays at zero.

    `pull` is minus the gradient, solved with Rᵀ. `w` gives the groups' directions, or is empty.
    """
    members = face.slots[MEMBER]
    for _ in range(min(rows, 30 + max(2 * 10**7 // rows**2, rows // 6))):  # each reads the factor
        solve_back(face.factor, rows, pull, step, spare.positions, spare.vectors[0])
        reach, blocking, place = 1.0, -1, 0.0
        for a in range(rows):
            j = members[a]
            wall = table[UPPER if step[a] > 0 else LOWER, j]
            if table[LEFT, j] != table[RIGHT, j] and (step[a] > 0) == (trial[j] < 0):
                wall = min(wall, 0.0) if step[a] > 0 else max(wall, 0.0)
            if abs(wall - trial[j]) < reach * abs(step[a]):
                reach, blocking, place = abs((wall - trial[j]) / step[a]), a, wall
        nearest, group = first_to_vanish(face, rows if len(w) else 0, spare, w, step, trial)
        vanishes, reach = nearest < reach, min(nearest, reach)
        for a in range(rows):
            j = members[a]
            trial[j] = min(max(trial[j] + reach * step[a], table[LOWER, j]), table[UPPER, j])
            pull[a] *= 1 - reach
        if blocking < 0 and not vanishes:
            return
        for a in range(rows - 1, -1, -1):
            is_in_group = spare.entries[members[a]] == group and face.slots[STATUS, a] == LIVE
            if is_in_group if vanishes else a == blocking:
                trial[members[a]], face.slots[STATUS, a] = 0.0 if vanishes else place, HOLE
                drop(face.factor, rows, a, pull)


def first_to_vanish(
    face: Face, rows: int, spare: Scratch, w: Array, step: Array, trial: Array
) -> tuple[float, int]:
    """How far the step may go until a group has lost its length, and that group."""
    owners, members = spare.entries, face.slots[MEMBER]
    lengths, changes = spare.vectors[0], spare.vectors[5]
    for a in range(rows):
        lengths[owners[members[a]]] = changes[owners[members[a]]] = 0.0
    for a in range(rows):
        j = members[a]
        if face.slots[STATUS, a] == LIVE and spare.vectors[2, j] > 0:
            lengths[owners[j]] += w[j] * trial[j]
            changes[owners[j]] += w[j] * step[a]
    reach, group = math.inf, -1
    for a in range(rows):
        b = owners[members[a]]
        if changes[b] < 0 and lengths[b] < -reach * changes[b]:
            reach, group = max(-lengths[b] / changes[b], 0.0), b
    return reach, group
