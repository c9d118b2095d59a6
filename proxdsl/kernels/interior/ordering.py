"""The order in which to eliminate a symmetric matrix's nodes, and their neighbours by then."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import allocating, inlined
from proxdsl.kernels.interior.indices import span

# What `roles` says of a node. Elimination makes the neighbours of a FULL node FULL too.
PLAIN, FULL, TRAILING = 0, 1, 2
FULL_DEGREE = 6  # what a dense line counts for: enough to come after its sparse neighbours
LATE_DEGREE = 20


@allocating
def minimum_degree(
    first: Array, second: Array, roles: Array, budget: float, lines: Array, late: int
) -> tuple[Array, Array, Array]:
    """Eliminate the node of least degree until the rest is nearly dense, and mark that TRAILING.

    The edges join `first` to `second`. It gives the order, and for each node in it the start of
    its neighbours at that time. All the dense block's `lines` are eliminated. The order is empty
    if the work would pass the budget. The first `late` nodes wait for most of the others.
    """
    size = len(roles)
    count, room = np.zeros(size, np.int32), np.full(size, 2, np.int32)
    for e in range(len(first)):
        room[first[e]] += 1
        room[second[e]] += 1
    start, used = np.empty(size, np.int64), 0
    for v in range(size):
        start[v], used = used, used + (0 if roles[v] == TRAILING else room[v])
    pool = np.empty(used + used // 2 + 16, np.uint32)
    for e in range(2 * len(first)):
        v, w = (first[e // 2], second[e // 2]) if e % 2 else (second[e // 2], first[e // 2])
        if roles[v] != TRAILING:
            pool[start[v] + count[v]] = w
            count[v] += 1

    # One circular list for each degree, whose head is the entry `size + degree`.
    after, before = np.empty(2 * size + 1, np.uint32), np.empty(2 * size + 1, np.uint32)
    for v in range(len(after)):
        after[v] = before[v] = v
    least, seen, stamp = size, np.zeros(size, np.int64), 0
    for v in range(size - 1, -1, -1):
        if roles[v] != TRAILING:
            least = min(least, file_under(after, before, v, rank(count, roles, v, late)))
    order, starts, done = np.empty(size, np.int64), np.zeros(size + 1, np.int64), 0
    is_line = np.zeros(size, np.bool_)
    for k in range(len(lines)):
        is_line[lines[k]] = True
    while True:
        while least <= size and after[size + least] == size + least:
            least += 1
        if least > size:
            break
        pivot, stamp = int(after[size + least]), stamp + 1
        after[before[pivot]], before[after[pivot]] = after[pivot], before[pivot]
        if is_crowded(least, size - done) and not is_line[pivot]:
            roles[pivot] = TRAILING
            continue
        degree = count[pivot] = weed(pool, start[pivot], count[pivot], seen, stamp, pivot)
        order[done], starts[done + 1], done = pivot, starts[done] + degree, done + 1
        budget -= degree * degree
        if budget < 0:
            return order[:0], starts[:0], pool[:0]
        for k in range(degree):
            v, stamp = pool[start[pivot] + k], stamp + 1
            if roles[v] == TRAILING:
                continue
            if count[v] + degree > room[v]:
                room[v] = 2 * (count[v] + degree)
                if used + room[v] > len(pool):
                    pool, old = np.empty(2 * (used + room[v]), np.uint32), pool
                    move(old, 0, pool, 0, used)
                move(pool, start[v], pool, used, count[v])
                start[v], used = used, used + room[v]
            move(pool, start[pivot], pool, start[v] + count[v], degree)
            seen[v], roles[v] = stamp, max(roles[v], roles[pivot])
            count[v] = weed(pool, start[v], count[v] + degree, seen, stamp, pivot)
            after[before[v]], before[after[v]] = after[v], before[v]
            if is_crowded(count[v], size - done) and not is_line[v]:  # its list is dear to keep up
                roles[v] = TRAILING
            else:
                least = min(least, file_under(after, before, v, rank(count, roles, v, late)))

    neighbours = np.empty(starts[done], np.uint32)
    for k in range(done):
        move(pool, start[order[k]], neighbours, starts[k], count[order[k]])
    return order[:done], starts[: done + 1], neighbours


@inlined
def is_crowded(degree: int, left: int) -> bool:
    return degree > 12 + FULL_DEGREE and 5 * degree > left


@inlined
def rank(count: Array, roles: Array, v: int, late: int) -> int:
    return count[v] + FULL_DEGREE * roles[v] + LATE_DEGREE * (v < late)


def file_under(after: Array, before: Array, v: int, degree: int) -> int:
    size = len(after) // 2
    head = size + min(degree, size)
    after[v], before[v] = after[head], head
    before[after[head]] = v
    after[head] = v
    return head - size


def weed(pool: Array, start: int, count: int, seen: Array, stamp: int, pivot: int) -> int:
    """Drop the pivot and all repeats from a list, and give its new length."""
    end, seen[pivot] = start, stamp
    for k in span(start, start + count):
        w = pool[np.uint64(end)] = pool[k]
        end += seen[w] != stamp
        seen[w] = stamp
    return end - start


def move(source: Array, start: int, target: Array, place: int, count: int) -> None:
    source, target = source[start:], target[place:]
    for k in range(count):
        target[k] = source[k]
