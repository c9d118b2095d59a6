"""A Newton step on the coordinates that are free to move."""

from __future__ import annotations

import math

from proxdsl.arrays import Array
from proxdsl.kernels.cholesky import back_solve, drop, factorise
from proxdsl.kernels.quadratic import (
    GRAM,
    LEFT,
    LOWER,
    RIGHT,
    SPARSE,
    UPPER,
    Small,
    Workspace,
    cost,
    fill_hessian,
    images,
    length_of,
    own_slope,
    try_point,
)

LARGEST_SUPPORT = 4000


def find_support(q: Small, w: Array, members: Array) -> tuple[int, float]:
    """List the coordinates at which the penalty is smooth. Gives their count and a step's work."""
    count, columns = 0, 0.0
    for b in range(len(q.weights)):
        first, last = q.edges[b], q.edges[b + 1]
        if q.weights[b] > 0 and length_of(w, first, last) == 0:
            continue
        for j in range(first, last):
            smooth = w[j] != 0 or q.table[LEFT, j] == q.table[RIGHT, j]
            if smooth and q.table[LOWER, j] < w[j] < q.table[UPPER, j]:
                members[count] = j
                count, columns = count + 1, columns + cost(q, j)
    hessian = columns * (2 if q.form == GRAM else count / (2 if q.form == SPARSE else 4))
    # A large factor does not fit the cache.
    work = hessian + count**3 / (6 if count < 700 else 2) + 20.0 * count**2
    return count, work if count <= LARGEST_SUPPORT else math.inf


def newton_step(
    q: Small, space: Workspace, members: Array, factor: Array, w: Array, state: Array
) -> bool:
    """Take the step if it helps. Without groups, it ends at the least point of a face."""
    size = len(members)
    pull, step, trial = space.vectors[1], space.vectors[2], space.vectors[3]
    fill_hessian(q, members, factor, space.zeros)
    images(q, members, state, pull)
    for a in range(size):
        j = members[a]
        pull[a] = -pull[a] - own_slope(q, j, w[j]) - q.table[RIGHT if w[j] > 0 else LEFT, j]
    curved = add_groups(q, members, w, factor, pull)
    factorise(factor, size, 1e-14, space.positions, trial)
    for j in range(len(w)):
        trial[j] = w[j]
    descend_face(q, members, factor, pull, step, trial)
    if curved and zero_reversed_groups(q, w, trial, step) and try_point(q, space, step, w, state):
        return True
    for _ in range(6 if curved else 1):
        if try_point(q, space, trial, w, state):
            return True
        for j in range(len(w)):
            trial[j] = w[j] + (trial[j] - w[j]) / 4
    return False


def add_groups(q: Small, members: Array, w: Array, hessian: Array, pull: Array) -> bool:
    """Add the derivatives of the blocks' lengths. Tells whether there are any."""
    curved, stop = False, 0
    for b in range(len(q.weights)):
        start = stop
        while stop < len(members) and members[stop] < q.edges[b + 1]:
            stop += 1
        if q.weights[b] > 0 and stop > start:
            curved, length = True, length_of(w, q.edges[b], q.edges[b + 1])
            bend = q.weights[b] / length
            for a in range(start, stop):
                own = w[members[a]] / length
                pull[a] -= q.weights[b] * own
                for c in range(a, stop):
                    hessian[a, c] += bend * ((a == c) - own * w[members[c]] / length)
    return curved


def descend_face(
    q: Small, members: Array, factor: Array, pull: Array, step: Array, trial: Array
) -> None:
    """Follow the Newton direction. A coordinate that meets a kink or a bound stays there."""
    size = len(members)
    for _ in range(
        min(size, 30 + max(2 * 10**7 // size**2, size // 6))
    ):  # each costs a pass over the factor
        for a in range(size):
            step[a] = pull[a]
        back_solve(factor, size, step)
        reach, blocking, place = 1.0, -1, 0.0
        for a in range(size):
            j = members[a]
            wall = q.table[UPPER if step[a] > 0 else LOWER, j]
            if q.table[LEFT, j] != q.table[RIGHT, j] and (step[a] > 0) == (trial[j] < 0):
                wall = min(wall, 0.0) if step[a] > 0 else max(wall, 0.0)
            if abs(wall - trial[j]) < reach * abs(step[a]):
                reach, blocking, place = abs((wall - trial[j]) / step[a]), a, wall
        for a in range(size):
            j = members[a]
            trial[j] = min(max(trial[j] + reach * step[a], q.table[LOWER, j]), q.table[UPPER, j])
            pull[a] *= 1 - reach
        if blocking < 0:
            return
        trial[members[blocking]], pull[blocking] = place, 0.0
        drop(factor, size, blocking)


def zero_reversed_groups(q: Small, w: Array, trial: Array, stopped: Array) -> bool:
    """Copy the trial, with each group that it carries through zero stopped there, if any is."""
    found = False
    for b in range(len(q.weights)):
        agreement = 0.0
        for j in range(q.edges[b], q.edges[b + 1]):
            agreement += w[j] * trial[j]
        reverses = q.weights[b] > 0 and agreement < 0
        for j in range(q.edges[b], q.edges[b + 1]):
            stopped[j] = 0.0 if reverses else trial[j]
        found = found or reverses
    return found
