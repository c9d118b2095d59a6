"""Reads h as a sum over blocks: a kink, bounds and a ridge on each entry, and a length."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled, is_array, is_zero, pick
from proxdsl.atoms.euclidean import Length
from proxdsl.atoms.kink import Kink
from proxdsl.calculus import Boxed, Chain, Function, Objective, Pieces, Ridged, Weighted
from proxdsl.expression import Groups

PLAIN = {"left": 0.0, "right": 0.0, "lower": -np.inf, "upper": np.inf, "ridge": 0.0, "pull": 0.0}
LARGEST_BLOCK = 200


class Declined(Exception):
    """The penalty is not of this form."""


class BlockPenalty:
    """The penalty's parameters. Each is one for every entry of x, or a scalar for all.

    `pull` is ridge × centre. Without groups, `labels` is None and each entry is a block.
    """

    def __init__(self, objective: Objective) -> None:
        self.size = size = objective.operator.width
        self.intercept = objective.intercepts[0] if len(objective.intercepts) == 1 else None
        self.groups: list[tuple[Any, Array, Array]] = []  # (place, labels, weights)
        self.found: dict[str, list[tuple[Any, Array]]] = {}
        self.places = 0
        self.read(objective.penalty, slice(0, size))
        self.left, self.right, self.lower, self.upper, self.ridge, self.pull = map(
            self.merged, PLAIN
        )
        self.labels = self.weights = self.order = None
        if self.groups:
            self.number_blocks()
        # At zero, a bound of zero is an infinite slope.
        left = (
            self.left if "lower" not in self.found else np.where(self.lower < 0, self.left, -np.inf)
        )
        right = (
            self.right
            if "upper" not in self.found
            else np.where(self.upper > 0, self.right, np.inf)
        )
        self.at_zero = Kink(np.minimum(left, -1e-150), np.maximum(right, 1e-150))

    def read(self, f: Function, place: Any) -> None:
        if isinstance(f, Pieces):
            for piece, within in f.pieces:
                whole = isinstance(place, slice) and place == slice(0, self.size)
                self.read(piece, within if whole else np.arange(self.size)[place][within])
        elif isinstance(f, Ridged):
            self.note(place, ridge=f.ridge, pull=f.ridge * f.centre)
            self.read(f.inner, place)
        elif isinstance(f, Boxed):
            self.note(place, lower=f.lower, upper=f.upper)
            self.read(f.inner, place)
        elif isinstance(f, Chain) and f.first.separable:
            self.read(f.first, place)
            self.read(f.second, place)
            self.places -= 1
        elif isinstance(f, Weighted) and isinstance(f.atom, Kink):
            self.note(place, left=f.weight * f.atom.left, right=f.weight * f.atom.right)
            self.places += 1
        elif isinstance(f, Weighted) and isinstance(f.atom, Length):
            blocks = f.atom.blocks
            labels, count = (blocks.labels, blocks.count) if isinstance(blocks, Groups) else (0, 1)
            self.groups.append((place, labels, filled(f.weight, count)))
            self.places += 1
        elif type(f) is Function:
            only_intercept = isinstance(place, slice) and place.start == self.intercept
            self.places += not only_intercept
        else:
            raise Declined("h is not a sum of absolute values, group norms, bounds and a ridge")

    def note(self, place: Any, **parameters: Array) -> None:
        for name, value in parameters.items():
            self.found.setdefault(name, []).append((place, value))

    def merged(self, name: str) -> Array:
        pieces = self.found.get(name)
        if not pieces:
            return PLAIN[name]
        if self.places == 1 and not is_array(pieces[0][1]):
            return pieces[0][1]  # the intercept's is never read
        whole = np.full(self.size, PLAIN[name])
        for place, value in pieces:
            whole[place] = value
        return whole

    def number_blocks(self) -> None:
        """Number the groups. Entries in none, or in one of no weight, are blocks of their own."""
        labels, count = np.full(self.size, -1), 0
        for place, own, weights in self.groups:
            labels[place] = (
                own + count if weights.all() else np.where(weights[own] > 0, own + count, -1)
            )
            count += len(weights)
        loose = np.flatnonzero(labels < 0)
        labels[loose] = count + np.arange(len(loose))
        self.labels = labels
        self.weights = np.concatenate([*(group[2] for group in self.groups), np.zeros(len(loose))])
        self.loose, self.sizes = loose, np.bincount(labels, minlength=len(self.weights))
        if self.sizes.max() > LARGEST_BLOCK:
            raise Declined(f"a group has more than {LARGEST_BLOCK} entries")
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.inverse_weights = 1 / np.maximum(self.weights, 1e-150)
        if (labels[1:] < labels[:-1]).any():
            self.order = np.argsort(labels, kind="stable")

    @property
    def count(self) -> int:
        return self.size if self.weights is None else len(self.weights)

    def blocks_of(self, index: Array) -> Array:
        return index if self.labels is None else np.unique(self.labels[index])

    def entries_of(self, blocks: Array) -> Array:
        """The entries of these blocks, block by block."""
        if self.labels is None:
            return blocks
        sizes = self.sizes[blocks]
        ends = np.cumsum(sizes)
        index = np.repeat(self.starts[blocks] - ends + sizes, sizes) + np.arange(sizes.sum())
        return index if self.order is None else self.order[index]

    def urgency(self, gradient: Array) -> Array:
        """For each block, a number that exceeds 1 if the block would leave zero."""
        v = -gradient if is_zero(self.pull) else self.pull - gradient
        if self.labels is None:
            return self.at_zero.gauge(np, v)
        kinked = "left" in self.found or "lower" in self.found
        rest = self.at_zero.prox(np, v, 1.0) if kinked else v
        urgency = Length(Groups(self.labels, self.count)).gauge(np, rest) * self.inverse_weights
        if len(self.loose):
            slopes = Kink(pick(self.at_zero.left, self.loose), pick(self.at_zero.right, self.loose))
            urgency[self.count - len(self.loose) :] = slopes.gauge(np, v[self.loose])
        return urgency

    def table(self, index: Array) -> Array:
        """The kernel's table for these entries, but for the gradient and the anchor."""
        table = np.empty((7, len(index)))
        for row, values in enumerate((self.left, self.right, self.lower, self.upper, self.ridge)):
            table[row] = pick(values, index)
        return table

    def layout(self, blocks: Array) -> tuple[Array, Array]:
        """The kernel's edges and weights for these blocks."""
        if self.weights is None:
            return np.arange(len(blocks) + 1), np.zeros(len(blocks))
        edges = np.zeros(len(blocks) + 1, int)
        np.cumsum(self.sizes[blocks], out=edges[1:])
        return edges, self.weights[blocks]
