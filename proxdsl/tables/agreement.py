"""Whether two axes that go together have the same labels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from proxdsl.tables.frames import labels_in

AXIS_NAMES = "index", "columns"


class Side:
    """One axis of a table. Its `part` is such as "index" or "columns"."""

    def __init__(self, name: str, part: str, labels: Any, owner: str = "the") -> None:
        self.name, self.part, self.labels, self.owner = name, part, labels, owner

    def __str__(self) -> str:
        return f"{self.owner} {self.part} of `{self.name}`"

    @property
    def is_default(self) -> bool:
        """Whether the labels only count the positions, as those that nobody chose do."""
        labels, count = self.labels, len(self.labels)
        if isinstance(labels, list):
            return all(label == f"column_{place}" for place, label in enumerate(labels))
        return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(count))


def require_same_labels(data: Mapping[str, Any], *axes: tuple[str, int]) -> None:
    """Refuse tables whose labels differ along these axes, since data are matched by position."""
    tables, first = labels_in({name: data.get(name) for name, _ in axes}), None
    for name, axis in axes:
        if axis < len(own := tables.get(name, ())) and own[axis] is not None:
            side = Side(name, AXIS_NAMES[axis], own[axis])
            if first and not do_agree(first, side):
                raise ValueError(". ".join(disagreement(first, side)))
            first = side if not first or first.is_default else first


def do_agree(one: Side, other: Side) -> bool:
    """Whether the labels are the same, or one side merely counts what the other names."""
    if len(one.labels) != len(other.labels):
        return True  # an error about shapes follows
    if are_same(one.labels, other.labels):
        return True
    for counting, naming in (one, other), (other, one):
        if counting.is_default:
            numbered = getattr(naming.labels, "dtype", np.dtype(object)).kind in "iuf"
            # Numbered rows are what is left of a table's count after a filter or a shift.
            of_rows = one.part == other.part == "index"
            if not numbered or (not of_rows and set(naming.labels).isdisjoint(counting.labels)):
                return True
    return False


def disagreement(one: Side, other: Side) -> tuple[str, str]:
    """The cause and the mend."""
    place, own, others = first_difference(one.labels, other.labels) or (0, None, None)
    shuffled = is_shuffled(one.labels, other.labels)
    fault = "the same labels in different orders" if shuffled else "different labels"
    return (
        f"{one} and {other} go together, but have {fault}: "
        f"at position {place}, {own!r:.40} and {others!r:.40}",
        "Line them up with `.reindex` or `.loc`, or pass `.to_numpy()` to match them by position.",
    )


def are_same(one: Any, other: Any) -> bool:
    if hasattr(one, "equals") and hasattr(other, "equals") and one.equals(other):
        return True
    return len(one) == len(other) and first_difference(one, other) is None


def first_difference(one: Any, other: Any) -> tuple[int, Any, Any] | None:
    """Its position, and the two labels there."""
    lists = (labels if isinstance(labels, list) else labels.tolist() for labels in (one, other))
    pairs = enumerate(zip(*lists, strict=True))
    # Sets, because pandas' missing value refuses to say whether it equals anything.
    return next(((place, a, b) for place, (a, b) in pairs if {a} != {b}), None)


def is_shuffled(one: Any, other: Any) -> bool:
    return len(one) == len(other) and set(one) == set(other)
