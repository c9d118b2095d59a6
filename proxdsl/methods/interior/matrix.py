"""The program's matrix as a symmetric one on the nodes: sparse entries, and one dense block."""

from __future__ import annotations

from copy import copy

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.state import Matrix
from proxdsl.methods.interior.program import Program
from proxdsl.operators.entries import Patch

NONE = np.zeros(0, int)
MOST_PADDING = 6  # the dense block may be this many times the size of the data in it
LEAST_TAIL, LONG_ROW = 10_000, 60  # entries, in the whole matrix and in a row


class NodeMatrix:
    """`entries[e]` joins `first[e]` to `second[e]`, and `block` joins `along` to `across`.

    The first `live` entries change. The block lies so that it is cheaper to eliminate the nodes
    `along` it first. `steady` marks the nodes whose diagonal never changes.
    """

    def __init__(self, program: Program, steady: Array) -> None:
        self.size = size = program.width + program.height
        self.centring: tuple[int, Array, Array] | None = None
        blocks, triples = sort_blocks(program.blocks, size)
        triples += program.triples
        live = [Patch(one, other, np.zeros(len(one))) for one, other in program.live]
        listed = zip(*live, *triples, Patch(NONE, NONE, np.zeros(0)), strict=True)
        first, second, entries = map(np.concatenate, listed)
        self.live = program.live_count
        if np.count_nonzero(entries) < len(entries) - self.live:
            kept = entries != 0
            kept[: self.live] = True
            first, second, entries = first[kept], second[kept], entries[kept]
        first, second = first % size, second % size
        is_tail = not blocks and len(entries) > LEAST_TAIL
        if is_tail:
            blocks, kept = dense_tail(Patch(first, second, entries), self.live, steady)
            first, second, entries = first[kept], second[kept], entries[kept]
        self.first, self.second, self.entries = first, second, entries
        rows, columns = (union([patch[side] for patch in blocks], size) for side in (0, 1))
        tall, wide = (
            (len(one) - np.count_nonzero(steady[one])) * len(other) ** 2 + len(other) ** 3 / 3
            for one, other in ((rows, columns), (columns, rows))
        )
        self.is_tall = bool(is_tail or tall <= wide)
        self.along, self.across = (rows, columns) if self.is_tall else (columns, rows)
        self.block = np.zeros((len(self.along), len(self.across)))
        spare = np.empty((2, len(self.across)))
        ends = self.first.view(np.uint64), self.second.view(np.uint64)
        self.parts = Matrix(*ends, entries, self.block, self.along, self.across, spare)
        upright = self.block if self.is_tall else self.block.T
        if len(blocks) == 1:
            upright[:] = blocks[0].values
            return
        place = np.empty(size, int)
        place[rows], place[columns] = np.arange(len(rows)), np.arange(len(columns))
        for own, others, values in blocks:
            down, across = as_slice(place[own]), as_slice(place[others])
            is_run = isinstance(down, slice) or isinstance(across, slice)
            upright[(down, across) if is_run else np.ix_(down, across)] += values

    def thinned(self, kept: Array) -> NodeMatrix:
        """A copy with only these of the sparse entries."""
        own = copy(self)
        own.first, own.second, own.entries = self.first[kept], self.second[kept], self.entries[kept]
        first, second = own.first.view(np.uint64), own.second.view(np.uint64)
        own.parts = self.parts._replace(first=first, second=second, entries=own.entries)
        return own

    def centre(self, is_free: Array) -> None:
        """Take from the block's columns what an intercept explains, if that is nearly all of one.

        The intercept is a free variable that only the block's rows read. It is then b + means·w.
        """
        rows, columns = (self.along, self.across) if self.is_tall else (self.across, self.along)
        upright, is_alone = self.block if self.is_tall else self.block.T, is_free.copy()
        is_alone[columns] = False
        for intercept in (
            is_alone & (np.bincount(self.second, minlength=self.size) == len(rows))
        ).nonzero()[0][:1]:
            edges = self.second == intercept
            ones = np.bincount(self.first[edges], self.entries[edges], self.size)[rows]
            if not ones.all():
                return
            sample = upright[:: 1 + len(rows) // 8] / ones[:: 1 + len(rows) // 8, None]
            if (np.abs(sample[1:] - sample[0]).max(axis=0) < np.abs(sample[0]) / 30).any():
                means = ones @ upright / (ones @ ones)
                upright -= np.multiply.outer(ones, means)
                missed = ones @ upright / (ones @ ones)  # by the rounding of a long sum
                upright -= np.multiply.outer(ones, missed)
                means += missed
                # What is left of a constant column is rounding error, which scaling would blow up.
                squares = np.einsum("ij,ij->j", upright, upright)
                upright[:, squares <= 1e-28 * (ones @ ones) * means * means] = 0.0
                self.centring = intercept, columns, means

    def uncentred(self, x: Array) -> Array:
        """The program's variables, from the matrix's."""
        if self.centring:
            (intercept, columns, means), x = self.centring, x.copy()
            x[intercept] -= means @ x[columns]
        return x


def sort_blocks(blocks: list[Patch], size: int) -> tuple[list[Patch], list[Patch]]:
    """The patches that share the dense block, and as triples those that would waste too much."""
    if len(blocks) < 2:
        return blocks, []
    kept, triples = list[Patch](), list[Patch]()
    for patch in sorted(blocks, key=lambda patch: -patch.values.size):
        trial = [*kept, patch]
        rows, columns = (union([own[side] for own in trial], size) for side in (0, 1))
        if len(rows) * len(columns) <= MOST_PADDING * sum(own.values.size for own in trial):
            kept = trial
        else:
            triples.append(patch.triples())
    return kept, triples


def dense_tail(sparse: Patch, live: int, steady: Array) -> tuple[list[Patch], Array]:
    """The long steady rows as a block, if they fill one, and which entries are left.

    The sparse factor of a quadratic form ends in such rows, whose product is then made only once.
    """
    counts = np.bincount(sparse.rows, minlength=len(steady))
    is_long = (counts > LONG_ROW) & (steady > 0)
    is_taken = is_long[sparse.rows]
    is_taken[:live] = False
    rows, down = np.unique(sparse.rows[is_taken], return_inverse=True)
    columns, across = np.unique(sparse.columns[is_taken], return_inverse=True)
    is_full = len(rows) * len(columns) <= MOST_PADDING * len(down)
    if not (is_full and 0 < len(columns) <= 3 * len(rows)):  # a wide block is cheaper by its rows
        return [], slice(None)
    values = np.bincount(
        down * len(columns) + across, sparse.values[is_taken], len(rows) * len(columns)
    )
    return [Patch(rows, columns, values.reshape(len(rows), -1))], ~is_taken


def union(lists: list[Array], size: int) -> Array:
    """The nodes of all the lists, in the order in which they first come."""
    if len(lists) == 1:
        return lists[0] % size
    seen, found = np.zeros(size, bool), [NONE]
    for nodes in lists:
        found.append(nodes[~seen[nodes]])
        seen[nodes] = True
    return np.concatenate(found) % size


def as_slice(index: Array) -> Array:
    return slice(index[0], index[-1] + 1) if (index[1:] - index[:-1] == 1).all() else index
