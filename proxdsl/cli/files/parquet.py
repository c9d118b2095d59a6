"""Parquet files."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from proxdsl.arrays import Array
from proxdsl.cli.files.database import Database
from proxdsl.cli.files.table import Table
from proxdsl.errors import ModelError

# Otherwise a folder called `a=1` would add a column.
FILE = "read_parquet($file, hive_partitioning = false)"
NUMERIC = re.compile(r"BOOLEAN|FLOAT|DOUBLE|DECIMAL\(.*\)|U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?")
PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def read_parquet(path: Path) -> Table:
    database = Database(path)
    names, types, *_ = database.columns(f"describe from {FILE}")
    kept = [place for place, name in enumerate(names) if not PANDAS_INDEX.fullmatch(name)]
    casts = (f"#{k + 1}::{'double' if NUMERIC.fullmatch(types[k]) else 'varchar'}" for k in kept)
    columns = database.columns(f"select {', '.join(casts)} from {FILE}")
    if not len(columns[0]):
        raise ModelError(f"{path} has no rows", mend="Check how it was made.")
    numbers = np.full((len(columns[0]), len(kept)), np.nan, order="F")
    for place, column in enumerate(columns):
        if column.dtype != object:
            numbers[:, place], columns[place] = np.ma.filled(column, np.nan), None

    def texts(place: int) -> Array:
        if columns[place] is None:
            cells = [f"{number!r}".removesuffix(".0") for number in numbers[:, place].tolist()]
            return np.where(np.isnan(numbers[:, place]), "", cells)
        return np.ma.filled(columns[place], "")

    def doubt(cell: str) -> str | None:
        stored = "It is stored as text. Save the column with a numeric type."
        return stored if re.fullmatch(r"[-+]?[\d.,]+", cell) else None

    def labels(place: int) -> Array:
        return database.columns(f"select coalesce(#{place + 1}::varchar, '') from {FILE}")[0]

    index: list[Callable[[], Array]]
    index = [partial(labels, k) for k, name in enumerate(names) if PANDAS_INDEX.fullmatch(name)]
    index = index or counted_index(database, len(numbers))
    return Table(path, list(names[kept]), numbers, texts, lambda row: row + 1, doubt, index)


def counted_index(database: Database, count: int) -> list[Callable[[], Array]]:
    """Row numbers in even steps, as a slice or a reversal leaves, are only in pandas' notes."""
    query = "select decode(value) from parquet_kv_metadata($file) where key = 'pandas'"
    for notes in database.columns(query)[0]:
        match json.loads(notes):
            case {"index_columns": [{"start": int(start), "stop": int(stop), "step": int(step)}]}:
                if (start, step) != (0, 1) and len(range(start, stop, step)) == count:
                    return [lambda: np.arange(start, stop, step).astype(str)]
    return []
