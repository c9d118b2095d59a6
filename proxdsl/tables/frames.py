"""From pandas and polars objects to arrays with labels, and back."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_sparse
from proxdsl.model.data import table_entries

Labels = Mapping[str, tuple[Any, ...]]  # by name, for each axis, a sequence of labels or None

UNLABELLED = frozenset([np.ndarray, float, int])


def labels_in(data: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """The labels of those data that are tables."""
    found = {}
    for name, value in data.items():
        if type(value) in UNLABELLED:
            continue
        if hasattr(value, "iloc"):
            found[name] = tuple(value.axes)
        elif hasattr(value, "get_columns"):  # polars names its columns, but not its rows
            found[name] = None, value.columns
        elif hasattr(value, "design_labels"):  # a sparse X from `design`
            found[name] = value.design_labels
    return found


def entries(table: Any, name: str) -> Any:
    """The table as an array, which is a view where that can be.

    One that holds something other than numbers stays as it is, to be read as labels or refused.
    """
    if not is_sparse(table):
        with suppress(ValueError):
            return table_entries(table, name)
    return table


def labelled(array: Array, labels: tuple[Any, ...] | None, name: Any) -> Any:
    """A vector or matrix as a pandas object, since polars has nothing with labelled rows."""
    if not labels or array.ndim > 2:
        return array
    try:
        import pandas
    except ImportError:
        return array
    if array.ndim == 1:
        return pandas.Series(array, labels[0], name=name, copy=False)
    return pandas.DataFrame(array, *labels, copy=False)
