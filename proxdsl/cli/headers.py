"""Lets the model say whether a first row such as `0` or `0,1` is a header, where the file can't.

pandas writes that row above columns without names, but labels and counts often start with it too.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import islice, product
from pathlib import Path

from proxdsl.cli.files import Source
from proxdsl.cli.files.table import Table
from proxdsl.errors import ModelError

MOST_IN_DOUBT = 8  # each doubles the readings to try


def in_doubt(sources: Mapping[Path, Source]) -> dict[Path, Table]:
    """The tables whose first row counts from 0, or on from there: `2` for a y beside `0,1`."""
    tables = {key: table for key, table in sources.items() if isinstance(table, Table)}
    counts = {key: table.first_count for key, table in tables.items() if table.first_count}
    starts = {0, *(count.stop for count in counts.values() if count.start == 0)}
    return {key: tables[key] for key, count in counts.items() if count.start in starts}


def those_with_headers(
    tables: Mapping[Path, Table], fits: Callable[[list[Path]], bool], must_fit: bool
) -> list[Path]:
    """The one choice of tables with a header that `fits` the model.

    If there is none, the model has another fault, which the solve will name unless `must_fit`.
    """
    readings = (
        [key for key, has_header in zip(tables, choice, strict=True) if has_header]
        for choice in product((False, True), repeat=len(tables))
    )
    is_few = len(tables) <= MOST_IN_DOUBT
    found = list(islice(filter(fits, readings), 2)) if is_few else []
    if len(found) == 1 or (is_few and not (found or must_fit)):
        return found[0] if found else []
    unsettled = {*found[0]} ^ {*found[1]} if found else tables
    doubtful = [table for key, table in tables.items() if key in unsettled]
    first = doubtful[0]
    flags = (" ".join(f"--{no}header {table.path}" for table in doubtful) for no in ("", "no-"))
    raise ModelError(
        f"{first.path}, row {first.row_number(0)} may be a header or data: pandas writes "
        f"`{','.join(map(str, first.first_count or ())):.40}` above columns that have no names",
        mend="Pass `{}` or `{}`.".format(*flags),
    )
