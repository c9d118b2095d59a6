"""A table whose cells were read as numbers where they could be."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from unicodedata import normalize

import numpy as np

from proxdsl.arrays import Array
from proxdsl.cli.files.source import RowLabels, Value, chosen, columns_of, positions
from proxdsl.errors import ModelError

MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?"}


def spelt_alike(labels: Array) -> Array:
    """An accent may be saved as part of its letter or apart from it. Both make one label."""
    spellings, places = np.unique(labels, return_inverse=True)
    first: dict[str, str] = {}
    same = [first.setdefault(normalize("NFC", label), label) for label in spellings.tolist()]
    return np.array(same)[places].reshape(labels.shape)


@dataclass(frozen=True)
class Table:
    path: Path
    names: Sequence[str] | None
    numbers: Array  # NaN where a cell is no number
    texts: Callable[[int], Array]  # a column's cells as written
    row_number: Callable[[int], int]  # as an editor or a spreadsheet shows it
    doubt: Callable[[str], str | None] = lambda cell: None  # why digits were not read
    index: Sequence[Callable[[], Array]] = ()  # the cells of each column of row labels
    first_count: range | None = None  # a first row such as `0,1`, which may be a header after all

    @cached_property
    def rows(self) -> RowLabels:
        """The row labels, or else the first column. They are read only if they are needed."""
        columns = self.index or [lambda: self.texts(0)]
        read = cache(lambda: list(map(" ".join, zip(*(own() for own in columns), strict=True))))
        return RowLabels(read, None if self.index else (self.names or ["0"])[0])

    def take(self, choice: str | None, as_labels: bool) -> Value:
        names = self.names or positions(self.numbers.shape[1])
        places = chosen(self.path, names, choice)
        array = columns_of(self.numbers, places)
        if np.isnan(array.min()):
            bad = np.isnan(array)
            if as_labels and 1 in array.shape:
                array = spelt_alike(np.column_stack([self.texts(k) for k in places]).astype(str))
                bad = np.isin(array, list(MISSING))
            if bad.any():
                row, column = np.unravel_index(bad.argmax(), bad.shape)
                raise self.bad_cell(int(row), places[column], names, int(bad.sum()))
        rows = self.rows if self.index or 0 not in places else None
        columns = self.names and [names[place] for place in places]
        cells = {name: partial(self.texts, k) for k, name in enumerate(self.names or ())}
        return Value(array, columns, rows=rows, places=places, cells=cells)

    def bad_cell(self, row: int, column: int, names: Sequence[str], count: int) -> ModelError:
        cell = str(self.texts(column)[row])
        if cell in MISSING:
            fault = "the value is missing" + f" (`{cell}`)" * bool(cell)
            mend = "Fill it in, or remove the row."
            if len(names) > 1 and np.isin(self.texts(column), list(MISSING)).all():
                mend = f"The whole column is empty. Fill it in, or leave out `{names[column]}`."
        elif doubt := self.doubt(cell):
            fault, mend = f"`{cell}` is ambiguous", doubt
        else:
            fault, mend = f"`{cell:.60}` is not a number", "Correct the cell."
            if np.isnan(self.numbers[:, column]).all():
                mend = f"Write the column as numbers, or leave it out with `:-{names[column]}`."
        place = f"row {self.row_number(row)}, column `{names[column]}`"
        others = f" (the first of {count:,} such cells)" * (count > 1)
        return ModelError(f"{self.path}, {place}: {fault}{others}", mend=mend)
