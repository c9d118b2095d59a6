"""f(w) = Σ weight_g ‖w_g‖₂, and the ways in which users describe groups."""

from __future__ import annotations

import operator as op
from collections.abc import Mapping
from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape, dense, is_finite, is_nonnegative, readable
from proxdsl.atoms.euclidean import Length
from proxdsl.atoms.registry import function
from proxdsl.errors import ModelError
from proxdsl.expression import Expression, Groups, require_finite, scaled, summed
from proxdsl.operators import Select
from proxdsl.operators.whitening import Whitening
from proxdsl.tape import assume, derive

WAYS_TO_GROUP = "Give one label for each entry, lists of positions, or one block length."


class Grouping:
    """Groups of a vector of `size` entries: `members[i]` is in group `labels[i]`.

    Without overlaps `members` is None, and a last group of weight zero holds what is left over.
    """

    def __init__(self, groups: Any, weights: Any, size: int) -> None:
        self.members: Array | None = None
        if is_by_entry(groups):
            raise ValueError(
                "a dict from each entry to its group needs a table whose columns are all among "
                "its keys. Give a list with each entry's group, or a dict of lists of positions."
            )
        if isinstance(groups, Mapping) or is_nested(groups):
            self.names = list(groups if isinstance(groups, Mapping) else range(len(groups)))
            lists = groups.values() if isinstance(groups, Mapping) else groups
            members = [checked_indices(indices, size) for indices in lists]
            self.sizes = np.array([len(indices) for indices in members], dtype=int)
            self.members = np.concatenate([*members, np.empty(0, int)])
            self.labels = np.repeat(np.arange(len(members)), self.sizes)
        else:
            self.names, self.labels = number_labels(groups, size)
            self.sizes = np.bincount(self.labels)
        self.weights = self.checked_weights(weights, groups)
        if self.members is not None and len(np.unique(self.members)) == len(self.members):
            labels = np.full(size, len(self.sizes))
            labels[self.members] = self.labels
            self.members, self.labels, self.weights = None, labels, np.append(self.weights, 0.0)

    def checked_weights(self, weights: Any, groups: Any) -> Array:
        if weights is None:
            return np.sqrt(self.sizes)
        if hasattr(weights, "keys"):
            if missing := [name for name in self.names if name not in weights]:
                raise ValueError(f"the group {missing[0]} has no weight. Add it to `weights`.")
            weights = [weights[name] for name in self.names]
        elif np.ndim(weights) and has_own_order(groups, list(self.names)):
            raise ValueError(
                "the groups' categories are not in sorted order, so an array of weights could "
                "follow either. Give `weights` as a dict by label."
            )
        try:
            weights = np.asarray(weights, dtype=float).squeeze()
        except (TypeError, ValueError):
            raise ValueError("group weights must be numbers") from None
        if weights.ndim and weights.shape != self.sizes.shape:
            raise ValueError(f"there are {len(self.sizes)} groups but {weights.size} weights")
        if not (is_finite(weights) and is_nonnegative(weights)):
            raise ValueError("group weights must be finite and not negative")
        return np.full(len(self.sizes), weights)


def is_by_entry(groups: Any) -> bool:
    """Whether this is a dict that gives each entry's group, rather than each group's entries."""
    if not (isinstance(groups, Mapping) and groups):
        return False
    return all(isinstance(own, str) or not np.iterable(own) for own in groups.values())


def has_own_order(groups: Any, names: list[Any]) -> bool:
    """Whether these are pandas' or polars' categories, in another order than `names`."""
    categories = getattr(getattr(groups, "dtype", None), "categories", None)
    if categories is None or not hasattr(categories, "to_list"):
        return False
    used = set(names)
    return [name for name in categories.to_list() if name in used] != names


def is_nested(groups: Any) -> bool:
    """Whether these are lists of indices, rather than one label for each entry."""
    if isinstance(groups, list | tuple):
        return any(isinstance(group, list | range | set | np.ndarray) for group in groups)
    if isinstance(groups, np.ndarray) and groups.dtype == object and groups.ndim == 1:
        return is_nested(list(groups))
    return np.ndim(groups) == 2 and np.shape(groups)[1] > 1


def checked_indices(indices: Any, size: int) -> Array:
    given = np.array(sorted(indices) if isinstance(indices, set) else indices, ndmin=1)
    if given.ndim > 1 or given.dtype.kind not in "iuf" or (given != np.round(given)).any():
        raise ValueError("a group must be a list of whole-number positions")
    if given.size and (given.min() < 0 or given.max() >= size):
        raise ValueError(f"a group has a position outside 0 to {size - 1}. Count from 0.")
    if len(np.unique(given)) < len(given):
        raise ValueError("a group lists the same position twice")
    return given.astype(int)


def number_labels(groups: Any, size: int) -> tuple[Any, Array]:
    """The distinct labels in sorted order, and the place of each entry's label among them."""
    plain = isinstance(groups, list | tuple) and len(set(map(type, groups))) > 1
    if plain or (isinstance(groups, list | tuple) and groups and isinstance(groups[0], tuple)):
        groups = np.fromiter(groups, dtype=object)
    labels = np.asarray(groups)
    if labels.ndim == 0:
        if labels.dtype.kind not in "iuf":
            raise ValueError(f"these are not groups. {WAYS_TO_GROUP}")
        if labels < 1 or labels % 1 or size % int(labels):
            raise ValueError(f"a block length must divide {size}. {WAYS_TO_GROUP}")
        return range(size // int(labels)), np.arange(size) // int(labels)
    labels = labels.ravel()
    if len(labels) != size:
        raise ValueError(f"there are {len(labels)} labels for {size} entries. {WAYS_TO_GROUP}")
    if labels.dtype.kind in "fO" and any(is_missing(label) for label in set(labels.tolist())):
        raise ValueError("a group label is missing. Give each entry a constant label.")
    if labels.dtype == object:
        try:
            names = sorted(set(labels))
        except TypeError:  # labels of several types
            names = sorted(set(labels), key=lambda label: (type(label).__name__, str(label)))
        places = {name: place for place, name in enumerate(names)}
        return names, np.array([places[label] for label in labels])
    if labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() <= size:
        used = np.bincount(labels) > 0  # no sorting needed
        return np.flatnonzero(used), (np.cumsum(used) - 1)[labels]
    return np.unique(labels, return_inverse=True)


def is_missing(label: Any) -> bool:
    return label is None or (label == label) is not True


def group_count(grouping: Grouping) -> tuple[int, int | None]:
    """The number of groups, and of their members if the groups overlap."""
    return len(grouping.weights), None if grouping.members is None else len(grouping.members)


def shape_from_labels(result: Shape | None, arguments: dict[str, Any]) -> Shape | None:
    if (design := arguments.get("orthonormalize")) is not None:
        return design.shape[1:]
    groups = arguments.get("groups", 1)
    labelled = not isinstance(groups, Mapping) and not is_nested(groups) and np.ndim(groups) > 0
    return (len(groups),) if labelled else None


@function("group_norm", kind="structured", shape=shape_from_labels)
def group_norm(
    w: Expression, groups: Any, weights: Any = None, *, orthonormalize: Expression | None = None
) -> Expression:
    """Σ weight_g·‖w_g‖₂. The default weight is √(size of g).

    `groups` is one label per entry, a list or dict of index lists (entries in none go
    unpenalised), or a block length. `weights` is a scalar, a dict by label, or an array in
    sorted label order. `orthonormalize=X` measures each group as ‖X_g w_g‖₂.
    """
    w = w.squeezed() if w.shape else w.reshaped((1,))
    if len(w.shape) != 1:
        mend = "For the rows of a matrix, write `sum(norm2(W, axis=1))`."
        raise ModelError("`group_norm` takes a vector", mend=mend)
    grouping = derive(Grouping, groups, weights, w.size)
    count, overlapping = assume(group_count, grouping)
    blocks = Groups(derive(getattr, grouping, "labels"), count)
    design = None
    if orthonormalize is not None:
        if orthonormalize.parts or orthonormalize.shape[1:] != w.shape:
            raise ModelError(f"`orthonormalize` must be a data matrix with {w.size} columns")
        design = require_finite(readable(orthonormalize.offset))
    if overlapping:
        members = derive(getattr, grouping, "members")
        w = w.mapped(Select(members, w.size), (overlapping,))
        if design is not None:
            design = derive(op.getitem, derive(dense, design), (slice(None), members))
    if design is not None:
        w = w.mapped(Whitening(design, blocks.labels), w.shape)
    lengths = w.through(Length(blocks), (count,))
    return summed(scaled(lengths, derive(getattr, grouping, "weights")))
