"""What every kind of file offers: a choice of its columns or keys, as an array."""

from __future__ import annotations

import csv
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from proxdsl.errors import ModelError, suggestion

MOST_LISTED = 12


class RowLabels(NamedTuple):
    read: Callable[[], list[str]]
    heading: str | None = None  # of a first column that is left out, and so may hold labels


class Value(NamedTuple):
    array: Any
    columns: Sequence[str] | None = None  # their names, if the file gives any
    has_own_shape: bool = False  # a table can't tell a vector from a matrix of one column
    rows: RowLabels | None = None
    places: Sequence[int | str] = ()  # of its columns in the file, or its keys
    cells: Mapping[str, Callable[[], Any]] | None = None  # a table's named columns, as text
    path: Path | None = None


class Source(Protocol):
    def take(self, choice: str | None, as_labels: bool) -> Value:
        """What `choice`, the text after the colon, asks for. Only labels may be text."""


def names_in(choice: str) -> list[str]:
    """The names of `a,b` or `-a,b`. One that holds a comma goes in double quotes."""
    cells = next(csv.reader([choice.removeprefix("-")], skipinitialspace=True), [])
    return [name.strip() for name in cells]


def chosen(path: Path, names: Sequence[str], choice: str | None, kind: str = "column") -> list[int]:
    """The positions among `names` that a choice stands for."""
    if choice is None:
        return list(range(len(names)))
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    whole = next((name for name in (choice, choice.removeprefix("-")) if name in places), None)
    wanted = [whole] if whole else names_in(choice)
    for name in wanted:
        if name not in places:
            mend = suggestion(name, names) or f"Its {kind}s are {listed(names)}."
            raise ModelError(f"{path} has no {kind} `{name}`", mend=mend)
        if len(places[name]) > 1:
            raise ModelError(f"{path} has several {kind}s `{name}`", mend="Rename all but one.")
    picked = [places[name][0] for name in wanted]
    if picked and choice.startswith("-") and whole != choice:
        picked = sorted(set(range(len(names))) - set(picked))
    if not picked:
        raise ModelError(
            f"`:{choice}` leaves no {kind} of {path}", mend=f"Its {kind}s are {listed(names)}."
        )
    return picked


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_LISTED} more" * (len(names) > MOST_LISTED)
    return ", ".join(f"`{name}`" for name in names[:MOST_LISTED]) + more


def positions(count: int) -> list[str]:
    """The names of columns that have none."""
    return list(map(str, range(count)))


def columns_of(matrix: Any, places: Sequence[int]) -> Any:
    """Those columns: a view, where they are neighbours."""
    first, last = places[0], places[-1] + 1
    return matrix[:, first:last] if places == list(range(first, last)) else matrix[:, places]
