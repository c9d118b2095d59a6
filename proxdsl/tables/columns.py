"""How one column of a pandas frame is encoded: as numbers, or as levels."""

from __future__ import annotations

import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.errors import ModelError
from proxdsl.extras import import_extra

PURPOSE = "tables", "`design`"
NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")  # as pandas infers
FEW_ROWS = 20  # among which any category may happen not to repeat


class Numbers:
    def __init__(self, name: Hashable) -> None:
        self.name, self.columns = name, [name]

    def encode(self, frame: Any) -> Array:
        column = complete(frame, self.name)
        if kind_of(column) not in NUMERIC:
            cause = f"the column `{self.name}` held numbers, but now holds {kind_of(column)} values"
            raise ModelError(cause, mend="Convert it with `pandas.to_numeric`.")
        values = column.to_numpy(float)
        if (infinite := np.isinf(values)).any():
            cause = f"the column `{self.name}` holds infinity in {first_row(column, infinite)}"
            raise ModelError(cause, mend="Drop such rows, or replace the value.")
        return values[:, None]


class Levels:
    """A categorical column. Its levels are those that occur: sorted, or in a category's order."""

    def __init__(self, name: Hashable, column: Any, drop_first: bool) -> None:
        self.name = name
        self.levels = column.astype("category").cat.remove_unused_categories().cat.categories
        dropped = int(drop_first and len(self.levels) > 1)
        self.columns = [f"{name}[{level}]" for level in self.levels[dropped:]]
        encoder = import_extra("sklearn.preprocessing", *PURPOSE).OneHotEncoder
        self.encoder = encoder(drop="first" if dropped else None)
        self.encoder.fit(np.arange(len(self.levels))[:, None])

    def encode(self, frame: Any) -> Array:
        column = complete(frame, self.name)
        codes = self.levels.get_indexer(column)
        if (unseen := codes < 0).any():
            raise ModelError(
                f"the column `{self.name}` holds the new level {column[unseen].tolist()[0]!r:.40} "
                f"in {first_row(column, unseen)}",
                mend=f"Drop such rows, or give them a known level: {some(self.levels)}.",
            )
        from sklearn import config_context

        with config_context(transform_output="default"):
            return self.encoder.transform(codes[:, None])


def encoder_for(frame: Any, name: Hashable, coded: bool, drop_first: bool) -> Numbers | Levels:
    column = complete(frame, name)
    kind = kind_of(column)
    if kind in NUMERIC and not coded:
        return Numbers(name)
    if not (coded or kind == "categorical"):
        check_is_text(column, kind)
    return Levels(name, column, drop_first)


def check_is_text(column: Any, kind: str) -> None:
    """Dates, names, and numbers that a stray word has made text would get a level for each row."""
    mend = f"Convert it to numbers, drop it, or pass `categorical=[{column.name!r}]`."
    distinct = column.drop_duplicates() if kind in ("string", "mixed-integer") else column
    if kind == "string":
        read = import_extra("pandas", *PURPOSE).to_numeric(distinct, errors="coerce")
        words = distinct[read.isna()]
        if 2 * len(words) < len(distinct):
            such = f", and {words.iloc[0]!r:.40}" if len(words) else ""
            raise ModelError(f"the column `{column.name}` holds numbers as text{such}", mend=mend)
        if len(distinct) == len(column) > FEW_ROWS:
            raise ModelError(f"the column `{column.name}` differs in every row", mend=mend)
        return
    if kind.startswith("mixed"):
        odd = next((v for v in distinct if not isinstance(v, numbers.Number)), None)
        cause = f"the column `{column.name}` holds values of mixed types, such as {odd!r:.40}"
        raise ModelError(cause, mend=mend)
    raise ModelError(f"the column `{column.name}` holds {kind} values", mend=mend)


def kind_of(column: Any) -> str:
    return str(import_extra("pandas", *PURPOSE).api.types.infer_dtype(column))


def complete(frame: Any, name: Hashable) -> Any:
    column = frame[name]
    if (missing := column.isna().to_numpy()).any():
        raise ModelError(
            f"the column `{name}` lacks a value in {first_row(column, missing)}",
            mend="Drop such rows, or fill them in, perhaps with a level of their own.",
        )
    return column


def first_row(column: Any, chosen: Array) -> str:
    others = int(chosen.sum()) - 1
    return f"row {column.index[chosen.argmax()]}" + f" and {others} more" * (others > 0)


def some(items: Any, most: int = 8) -> str:
    others = len(items) - most
    return ", ".join(map(str, items[:most])) + f" and {others} more" * (others > 0)
