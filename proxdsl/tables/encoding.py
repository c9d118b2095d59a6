"""A table with categorical columns as a design matrix and its groups."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from proxdsl.arrays import Array, check_fits, dense
from proxdsl.atoms.constants import standard_deviation
from proxdsl.errors import ModelError, suggestion
from proxdsl.extras import import_extra
from proxdsl.tables.columns import PURPOSE, Levels, Numbers, complete, encoder_for, some

SEVERAL = list | tuple | set


def design(
    table: Any,
    target: Any = None,
    *,
    categorical: Hashable | list[Hashable] = (),
    standardize: bool = False,
    drop_first: bool = False,
    sparse: bool = False,
) -> Design:
    """The data `X`, `groups` and `y` from a pandas or polars table, or a dict of columns.

    `target` names the column, or lists those, that become `y`. Each other column is one group.
    Text, categories and the columns in `categorical` get a column of 0 and 1 for each level, or
    with `drop_first` for each but the first. `standardize` gives the columns of X a standard
    deviation of 1 and, unless X is `sparse`, a mean of 0.
    """
    frame = as_pandas(table)
    targets, coded = (known_columns(frame, names) for names in (target, categorical))
    features = [name for name in frame.columns if name not in targets]
    if not (features and len(frame)):
        lacking = "columns besides the target" if len(frame) else "rows"
        raise ModelError(f"the table has no {lacking}", mend="Check how it was made.")
    for name in targets:
        complete(frame, name)
    encoders = [encoder_for(frame, name, name in coded, drop_first) for name in features]
    y = frame[targets if isinstance(target, SEVERAL) else target] if targets else None
    return Design(frame, encoders, y, standardize, sparse)


class Design(Mapping[str, Any]):
    """A mapping of `X`, `groups` and perhaps `y`, to pass as the data of any call.

    X is `(encoded - center)/scale`, so `w/scale` are the coefficients in the table's units.
    """

    def __init__(
        self, frame: Any, encoders: list[Numbers | Levels], y: Any, standardize: bool, sparse: bool
    ) -> None:
        pandas = import_extra("pandas", *PURPOSE)
        self._encoders, self._sparse, self.y = encoders, sparse, y
        self.columns = [column for encoder in encoders for column in encoder.columns]
        require_distinct(self.columns, "the design")
        sources = [encoder.name for encoder in encoders for _ in encoder.columns]
        self.groups = pandas.Series(sources, self.columns, name="groups")
        matrix = self._encoded(frame)
        self.center, self.scale = np.zeros(len(sources)), np.ones(len(sources))
        if standardize:
            varies = np.ravel(dense(matrix.max(axis=0) - matrix.min(axis=0))) > 0
            self.scale = np.where(varies, standard_deviation(matrix, 0, 0), 1.0)
            if not sparse:  # a constant column becomes exactly zero
                self.center = np.where(varies, matrix.mean(axis=0), matrix[0])
        self.X = self._finished(matrix, frame)

    def encode(self, table: Any) -> Any:
        """The X of new rows, with the same levels, centre and scale. Spare columns are ignored."""
        frame = as_pandas(table)
        known_columns(frame, [encoder.name for encoder in self._encoders])
        if not len(frame):
            raise ModelError("the table has no rows", mend="Check how it was made.")
        return self._finished(self._encoded(frame), frame)

    def _encoded(self, frame: Any) -> Array:
        from scipy import sparse

        blocks = (encoder.encode(frame) for encoder in self._encoders)
        if self._sparse:
            return sparse.hstack([sparse.csc_array(block) for block in blocks], format="csc")
        try:
            check_fits((len(frame), len(self.columns)))
        except ValueError:
            widest = max(self._encoders, key=lambda encoder: len(encoder.columns))
            raise ModelError(
                f"X would not fit in memory: `{widest.name}` has {len(widest.columns):,} levels",
                mend="Drop that column if it identifies the rows, or pass `sparse=True`.",
            ) from None
        matrix, first = np.zeros((len(frame), len(self.columns)), order="F"), 0
        for block in blocks:
            if isinstance(block, np.ndarray):
                matrix[:, first] = block[:, 0]
            else:
                rows, columns = block.nonzero()
                matrix[rows, first + columns] = 1.0
            first += block.shape[1]
        return matrix

    def _finished(self, matrix: Array, frame: Any) -> Any:
        if self._sparse:
            matrix.data /= np.repeat(self.scale, np.diff(matrix.indptr))
            matrix.design_labels = frame.index, self.groups.index
            return matrix
        matrix -= self.center
        matrix /= self.scale
        return type(frame)(matrix, frame.index, self.groups.index, copy=False)

    def __getitem__(self, name: str) -> Any:
        if name not in list(self):
            raise KeyError(name)
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(["X", "groups"] if self.y is None else ["X", "groups", "y"])

    def __len__(self) -> int:
        return 2 if self.y is None else 3

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __repr__(self) -> str:
        rows, columns = self.X.shape
        heading = f"Design: {rows} rows, {columns} columns in {len(self._encoders)} groups"
        numbers = [encoder.name for encoder in self._encoders if isinstance(encoder, Numbers)]
        lines = [f"numbers: {some(numbers)}"] if numbers else []
        lines += [f"{e.name}: {some(e.levels)}" for e in self._encoders if isinstance(e, Levels)]
        return "\n  ".join([heading, *lines[:20], *["..."] * (len(lines) > 20)])


def as_pandas(table: Any) -> Any:
    pandas = import_extra("pandas", *PURPOSE)
    if hasattr(table, "get_columns"):  # polars' own conversion needs pyarrow
        table = {column.name: from_polars(column, pandas) for column in table.get_columns()}
    if isinstance(table, Mapping):
        try:
            table = pandas.DataFrame(dict(table), copy=False)
        except ValueError as error:
            raise ModelError(f"these columns make no table: {error}") from None
    if not isinstance(table, pandas.DataFrame):
        cause = f"a table is a data frame or a dict of columns, not a {type(table).__name__}"
        raise ModelError(cause, mend="Pass a pandas or polars DataFrame.")
    require_distinct(table.columns, "the table")
    return table


def from_polars(column: Any, pandas: Any) -> Any:
    kind = type(column.dtype).__name__
    if kind in ("Enum", "Categorical"):
        levels = column.dtype.categories.to_list() if kind == "Enum" else None
        return pandas.Categorical(column.to_numpy(), levels)
    return column.to_list() if column.dtype.is_nested() else column.to_numpy()


def known_columns(frame: Any, names: Any) -> list[Hashable]:
    if names is None:
        return []
    names = list(names) if isinstance(names, SEVERAL) else [names]
    for name in names:
        if not isinstance(name, Hashable):
            cause = f"a column is chosen by its name, not by a {type(name).__name__}"
            raise ModelError(cause, mend='Write it as `target="price"`.')
        if name not in frame.columns:
            mend = suggestion(str(name), [*map(str, frame.columns)])
            mend = mend or f"Its columns are {some(frame.columns)}."
            raise ModelError(f"the table has no column `{name}`", mend=mend)
    return names


def require_distinct(names: Iterable[Hashable], owner: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ModelError(f"{owner} has {count} columns called `{name}`", mend="Rename one.")
