"""The labels that files give their rows and columns: they must agree, and they name the result."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import combinations, islice, permutations
from typing import Any

import numpy as np

from proxdsl.cli.files import Value
from proxdsl.cli.files.source import RowLabels, positions
from proxdsl.errors import ModelError
from proxdsl.tables import Labels
from proxdsl.tables.agreement import AXIS_NAMES, Side
from proxdsl.tables.axes import Axis, Ties
from proxdsl.tables.labels import check_agree, refusal

WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")
MOST_KEYS = 5  # columns that are compared between two files


def axes_of(value: Value, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """What may label each axis, now that a table's one row or column may be a vector."""
    if len(shape) == 1:
        return (value.columns,) if np.shape(value.array)[1:] == shape else (value.rows,)
    return (value.rows, value.columns)[: len(shape)]


def comparable(texts: Sequence[str]) -> Any:
    """As pandas would read them, so that labels which only count are known as such."""
    return np.array(list(map(int, texts))) if all(map(WHOLE.fullmatch, texts)) else list(texts)


def counts_from(first: int, labels: Any) -> bool:
    is_numbered = isinstance(labels, np.ndarray)
    return is_numbered and np.array_equal(labels, first + np.arange(len(labels)))


def certain_labels(axes: Labels) -> Labels:
    """The names of columns, and the row labels that a file marks as such."""

    def read(axis: Any) -> Any:
        if isinstance(axis, RowLabels):
            axis = axis.read() if axis.heading is None else None
        return None if axis is None else comparable(axis)

    found = {name: tuple(map(read, own)) for name, own in axes.items()}
    # R's 1, 2, 3 say something only beside other numbers.
    numbered = [axis for own in found.values() for axis in own if isinstance(axis, np.ndarray)]
    telling = {len(axis) for axis in numbered if not counts_from(1, axis)}
    return {
        name: tuple(None if counts_from(1, a) and len(a) not in telling else a for a in own)
        for name, own in found.items()
    }


def check_first_columns(ties: Ties, axes: Labels) -> None:
    """A first column that is left out, such as `id` or `date`, may label the rows too."""
    tied: dict[Axis, list[Side]] = {}
    for name, own in axes.items():
        for axis, part, labels in zip(ties.of_name.get(name, ()), AXIS_NAMES, own, strict=False):
            if labels is not None:
                tied.setdefault(axis.root, []).append(Side(name, part, labels))
    for sides in tied.values():
        for one, other in combinations(sides, 2):
            check_alike(one, other)


def check_alike(one: Side, other: Side) -> None:
    """Refuse a first column whose cells are the other side's labels, but not in their places."""
    headings = [getattr(side.labels, "heading", None) for side in (one, other)]
    if headings == [None, None] or one.labels == other.labels:
        return
    one, other = (
        Side(side.name, side.part, side.labels.read())
        if isinstance(side.labels, RowLabels)
        else side
        for side in (one, other)
    )
    count, own, others = len(one.labels), set(one.labels), set(other.labels)
    if not count == len(own) == len(others) == len(other.labels) or one.labels == other.labels:
        return
    shared = own & others
    are_names = headings[0] == headings[1] or not any(map(WHOLE.fullmatch, shared))
    is_moved = any(a != b and a in shared for a, b in zip(one.labels, other.labels, strict=True))
    if own == others or (are_names and is_moved and 2 * len(shared) > count):
        one, other = (
            side
            if heading is None
            else Side(side.name, f"column `{heading}` left out", side.labels)
            for side, heading in zip((one, other), headings, strict=True)
        )
        raise refusal(one, other, None)


def check_tables(ties: Ties, values: Mapping[str, Value]) -> None:
    """Refuse other signs that two tables, whose rows go together, are in different orders."""
    tables = [
        (name, value, axes[0].root)
        for name, value in values.items()
        if value.cells is not None and (axes := ties.of_name.get(name))
        if axes[0].size == len(value.array)
    ]
    for (name, one, axis), (other_name, other, other_axis) in permutations(tables, 2):
        if axis is other_axis and one.path != other.path and (sign := disorder(one, other)):
            raise ModelError(
                f"the rows of `{name}` and `{other_name}` go together, but may be in different "
                f"orders: {sign}",
                mend="Sort both files alike. To match them by position, remove that column.",
            )


def disorder(one: Value, other: Value) -> str | None:
    cells, others, used = one.cells or {}, other.cells or {}, set(one.columns or ())
    for key in islice((key for key in cells if key in others and key not in used), MOST_KEYS):
        own, another = list(cells[key]()), list(others[key]())
        if own != another and sorted(own) == sorted(another):
            return f"both files have a column `{key}`, with the same cells in other places"
    if one.rows and one.rows.heading is None and not (other.rows and other.rows.heading is None):
        labels = one.rows.read()
        is_mixed = labels != (counts := positions(len(labels))) and set(labels) == set(counts)
        if is_mixed and not (other.rows and other.rows.read() == labels):
            return f"the row numbers in {one.path} are shuffled, and {other.path} has none"
    return None


def check_folds(folds: RowLabels | None, name: str, rows: Any) -> None:
    """The file that gives each row's fold goes with the rows of `name`."""
    if folds is None or rows is None:
        return
    check_alike(Side(name, "index", rows), Side("--folds", "index", folds))
    (own,), (others,) = certain_labels({name: (rows,), "--folds": (folds,)}).values()
    if own is not None and others is not None:
        check_agree(Side(name, "index", own), Side("--folds", "index", others), None)


def by_group(weights: Any, labels: Any, groups: Sequence[Any]) -> Any:
    """Labelled weights as a dict, which `group_norm` looks its groups up in."""
    if labels is None:
        return weights
    is_rows = isinstance(labels, RowLabels)
    texts = labels.read() if is_rows else labels
    if any(counts_from(first, comparable(texts)) for first in (0, 1)):
        return weights
    found: dict[Any, float] = dict(zip(texts, weights, strict=True))
    found |= {float(t): found[t] for t in texts if re.fullmatch(r"-?\d+(\.\d*)?", t)}
    is_certain = not is_rows or labels.heading is None
    if not (is_certain or any(set(np.ravel(own).tolist()) <= found.keys() for own in groups)):
        return weights
    if len(set(texts)) < len(texts):
        raise ModelError("a group has several weights", mend="Give each group one.")
    return found


def check_target(features: str, target: str, values: Mapping[str, Value]) -> None:
    """Refuse a target that is among the features."""
    X, y = values[features], values[target]
    if X.path == y.path:
        found = (X.places.index(place) for place in reversed(y.places) if place in X.places)
    else:  # a copy, under the same name
        own = {name: place for place, name in enumerate(X.columns or ())}
        pairs = ((own[name], k) for k, name in enumerate(y.columns or ()) if name in own)
        found = (j for j, k in pairs if np.array_equal(X.array[:, j], y.array[:, k]))
    if (position := next(found, None)) is not None:
        column = (X.columns or X.places)[position]
        raise ModelError(
            f"the column `{column}` is in both `{features}` and `{target}`, so it would fit itself",
            mend=f"Keep them apart, as in `{features}=FILE:-{column} {target}=FILE:{column}`. If "
            f"it is meant, write `{features}[:, {position}]` in the model.",
        )
