"""Reads h as a sum over blocks: a kink, bounds and a ridge on each entry, and a length."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled, is_array, is_nonnegative, is_positive, is_zero, pick
from proxdsl.atoms.euclidean import Length
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.sparsity import Folded
from proxdsl.calculus import Boxed, Chain, Function, Pieces, Ridged, Scaled, Weighted
from proxdsl.expression import Groups
from proxdsl.kernels.penalty import (
    CENTRE,
    FOLD,
    IGNORED,
    KNEE,
    LEFT,
    LENGTH,
    LOWER,
    RADIUS,
    RIDGE,
    RIGHT,
    UPPER,
)
from proxdsl.methods.working_set.design import Declined, Design
from proxdsl.methods.working_set.partition import GroupPartition, Partition

LARGEST_BLOCK = 200
UNPENALISED = 1e100  # a block with no slope to overcome is more urgent than this
SLOPES = LEFT, RIGHT, FOLD, KNEE  # the rows of the kernel's table that grow with the level


class BlockPenalty:
    """The penalty's `parameters`, by their row in the kernel's table.

    Each is one value for every entry of x, or a scalar for all but the intercept's. A penalty
    that is `like` another shares its blocks, if they are the same.
    """

    def __init__(self, function: Function, design: Design, like: BlockPenalty | None) -> None:
        self.design, self.size = design, design.width * design.lanes
        self.found: list[tuple[int, Any, Array]] = []  # (row, place, value)
        self.groups: list[tuple[Any, Groups | None, Array]] = []  # (place, groups, weights)
        self.pieces = 0  # other than the intercept
        self.at_zero = 0.0  # the value of h
        self.read(function, slice(0, self.size))
        self.parameters = parameters = self.merged()
        self.blocks = Partition(design.width)
        self.weights: Array = None  # of the blocks' lengths, if there are groups
        self.loose: Array = None
        if self.groups:
            if FOLD in parameters:
                raise Declined("h has both group norms and a nonconvex term")
            self.find_blocks(like)
        left, right = parameters.get(LEFT, 0.0), parameters.get(RIGHT, 0.0)
        if LOWER in parameters:  # at zero, a bound of zero is an infinite slope
            left = np.where(parameters[LOWER] < 0, left, -np.inf)[()]
            right = np.where(parameters[UPPER] > 0, right, np.inf)[()]
        self.left, self.right = left, right

    def read(self, f: Function, place: Any, scale: Array = 1.0) -> None:
        atom = f.atom if isinstance(f, Weighted) else None
        if isinstance(f, Weighted) and isinstance(atom, Kink):
            self.found += (LEFT, place, f.weight * atom.left), (RIGHT, place, f.weight * atom.right)
            self.pieces += 1
        elif isinstance(f, Weighted) and isinstance(atom, Length):
            blocks = atom.blocks
            self.groups.append((place, blocks if isinstance(blocks, Groups) else None, f.weight))
            self.pieces += 1
        elif isinstance(f, Pieces):
            whole = isinstance(place, slice) and place == slice(0, self.size)
            for piece, within in f.pieces:
                self.read(piece, within if whole else self.entries(place)[within])
        elif isinstance(f, Ridged):
            self.found.append((RIDGE, place, f.ridge))
            if not is_zero(f.centre):
                self.at_zero += np.sum(filled(f.ridge * f.centre**2, len(self.entries(place)))) / 2
                self.found.append((CENTRE, place, f.centre))
            self.read(f.inner, place)
        elif isinstance(f, Boxed):
            self.found += (LOWER, place, f.lower), (UPPER, place, f.upper)
            self.read(f.inner, place)
        elif isinstance(f, Chain) and f.first.separable and f.convex:
            self.read(f.first, place)
            self.read(f.second, place)
            self.pieces -= 1
        elif type(f) is Function:
            first = self.design.intercept
            self.pieces += first is None or not (
                isinstance(place, slice) and place.start == first * self.design.lanes
            )
        elif isinstance(f, Scaled) and isinstance(f.inner, Weighted) and not f.convex:
            self.read(f.inner, place, f.scale)
        elif isinstance(f, Weighted) and isinstance(atom, Folded) and is_positive(f.weight):
            self.read_folded(atom, f.weight, place, scale)
        else:
            raise Declined("h is not a sum of absolute values, group norms, bounds and a ridge")

    def entries(self, place: Any) -> Array:
        return np.arange(self.size)[place]

    def read_folded(self, atom: Folded, weight: Array, place: Any, scale: Array) -> None:
        size = abs(scale)
        lam, radius = weight * size * atom.lam, atom.radius / (weight * size * size)
        rows = {LEFT: -lam, RIGHT: lam, FOLD: lam, KNEE: atom.knee / size, RADIUS: radius}
        if np.isfinite(atom.lower).any() or np.isfinite(atom.upper).any():
            ends = atom.lower / scale, atom.upper / scale
            rows |= {LOWER: np.minimum(*ends), UPPER: np.maximum(*ends)}
        self.found += ((row, place, value) for row, value in rows.items())
        self.pieces += 1

    def merged(self) -> dict[int, Array]:
        parameters: dict[int, Array] = {}
        for row, place, value in self.found:
            is_in_order = is_array(value) and isinstance(place, slice) and len(value) == self.size
            if self.pieces == 1 and (is_in_order or not is_array(value)):
                parameters[row] = value
                continue
            if row not in parameters:
                parameters[row] = np.full(self.size, IGNORED[row])
            parameters[row][place] = value
        return parameters

    def find_blocks(self, like: BlockPenalty | None) -> None:
        """The groups with a weight, and after them the `loose` features, each a block."""
        weights = [
            w if is_array(w) else np.full(groups.count if groups else 1, w)
            for _, groups, w in self.groups
        ]
        self.is_whole = all(map(is_positive, weights))
        if like and like.groups and self.is_whole and like.is_whole and self.has_groups_of(like):
            self.blocks, self.loose = like.blocks, like.loose
        else:
            lanes, labels, count = self.design.lanes, np.full(self.size, -1), 0
            for (place, groups, _), weight in zip(self.groups, weights, strict=True):
                own = groups.labels if groups else 0
                labels[place] = (
                    own + count if self.is_whole else np.where(weight[own], own + count, -1)
                )
                count += len(weight)
            if lanes > 1 and (labels.reshape(-1, lanes) != labels[::lanes, None]).any():
                raise Declined("a group is not made of whole rows of the variable")
            labels = labels[::lanes]
            self.loose = loose = (labels < 0).nonzero()[0]
            labels[loose] = np.arange(count, count + len(loose))
            in_order = count + len(loose) == len(labels) and (labels[1:] > labels[:-1]).all()
            if not (in_order and labels[0] == 0):
                self.blocks = GroupPartition(labels, count + len(loose))
            if self.blocks.largest * lanes > LARGEST_BLOCK and self.blocks.largest > 1:
                raise Declined(f"a group has more than {LARGEST_BLOCK} entries")
        self.weights = np.concatenate([*weights, np.zeros(len(self.loose))])

    def has_groups_of(self, other: BlockPenalty) -> bool:
        return len(self.groups) == len(other.groups) and all(
            mine[1] is theirs[1] and isinstance(mine[0], slice) and mine[0] == theirs[0]
            for mine, theirs in zip(self.groups, other.groups, strict=True)
        )

    def unfolded(self) -> BlockPenalty:
        """The convex penalty with the same slopes at zero."""
        convex = copy.copy(self)
        convex.parameters = self.parameters | {FOLD: 0.0}
        return convex

    def is_like(self, other: BlockPenalty) -> bool:
        """Whether a working set may serve both."""
        same = self.blocks is other.blocks if self.groups else not other.groups
        return same and self.parameters.keys() == other.parameters.keys()

    def allows_zero(self) -> bool:
        lower, upper = self.parameters.get(LOWER), self.parameters.get(UPPER)
        return lower is None or (is_nonnegative(-lower) and is_nonnegative(upper))

    def strength(self) -> float:
        """A number that grows in proportion to the penalty's slopes."""
        slopes = self.parameters.get(RIGHT, 0.0) if self.weights is None else self.weights
        return float(np.add.reduce(slopes, None))

    def urgency(self, gradient: Array) -> Array:
        """For each block, the factor by which the gradient exceeds what holds it at zero."""
        parameters, design = self.parameters, self.design
        if CENTRE in parameters:
            gradient = gradient - parameters[RIDGE] * parameters[CENTRE]
        if self.weights is None:
            urgency = self.entry_urgency(gradient, slice(None))
        else:
            if LEFT in parameters or LOWER in parameters:
                rest = Kink(-self.right, -self.left).prox(np, gradient, 1.0)
            else:
                rest = gradient
            lanes = rest.reshape(design.width, -1)
            squares = rest * rest if design.lanes == 1 else np.einsum("ij,ij->i", lanes, lanes)
            urgency = np.sqrt(self.blocks.total(squares)) / (self.weights + 1e-150)
            if len(self.loose) > (design.intercept is not None):
                urgency[-len(self.loose) :] = self.entry_urgency(
                    gradient, design.entries(self.loose)
                )
        if design.intercept is not None:
            urgency[self.blocks.owner(design.intercept)] = 0.0
        return urgency

    def entry_urgency(self, gradient: Array, index: Any) -> Array:
        """The most of each feature's, for these entries."""
        left, right = pick(self.left, index), pick(self.right, index)
        urgency = Kink(-right - 1e-150, 1e-150 - left).gauge(np, gradient[index])
        lanes = self.design.lanes
        return urgency if lanes == 1 else urgency.reshape(-1, lanes).T.copy().max(axis=0)

    def fill(self, table: Array, entries: Array, owners: Array, level: float) -> None:
        """Write these entries' parameters in the table, with the kinks `level` times as steep."""
        for row, values in self.parameters.items():
            values = values[entries] if is_array(values) else values
            table[row] = values * level if row in SLOPES else values
        if self.weights is not None:
            table[LENGTH] = self.weights[owners] * level
