"""What separates the cells of a text file.

DuckDB's own guess is not used. It splits `1,5;2,5` at the commas, takes a file with one ragged row
for a single column, and silently skips the rows above a longer one.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from proxdsl.cli.files.numerals import looks_numeric
from proxdsl.errors import ModelError

NONE = "\x1f"  # the separator of a file with one column
CANDIDATES = "\t;|,"  # the earlier are the less likely to stand within a cell
BLANKS = " \t"
SAMPLE = 50  # cells of a row that are looked at


class Record(NamedTuple):
    line: int  # on which it starts, from 1
    cells: list[str]


def records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """The rows that are not blank."""
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    for row in reader:
        if any(cells := [cell.strip(BLANKS) for cell in row]):
            yield Record(line, cells)
        line = reader.line_num + 1


def later_half(rows: Sequence[Record]) -> list[list[str]]:
    """Rows that are surely data, but for a footnote."""
    return [row.cells for row in rows[len(rows) // 2 :]]


def separator_of(path: Path, head: list[str], decimal: str | None, as_matrix: bool) -> str:
    scores = {}
    for candidate in CANDIDATES:
        if any(candidate in line for line in head):
            rows = list(records(head, candidate))
            if rows and (width := mode(map(len, later_half(rows)))) > 1:
                even = sum(len(row.cells) == width for row in rows)
                scores[candidate] = even, -share_unsplit(later_half(rows)[0][:SAMPLE])
    best = max(scores, key=scores.__getitem__, default=NONE)
    if (
        head and head[0].startswith("sep=") and head[0][4:].strip("\n") in set(CANDIDATES)
    ):  # for Excel
        return head[0][4]
    lines = [line.strip() for line in head if line.strip()]
    last = lines[len(lines) // 2 :]
    if best == "," and commas_are_decimal(path, lines, decimal, as_matrix):
        return NONE
    if best == NONE and last and all(map(is_spaced_numbers, last)):
        return " "
    return best


def share_unsplit(cells: list[str]) -> float:
    """How many cells look as if another separator should have split them."""
    return sum(bool(set(c) & set(CANDIDATES)) and not looks_numeric(c) for c in cells) / len(cells)


def is_spaced_numbers(line: str) -> bool:
    words = line.split(maxsplit=SAMPLE)[:SAMPLE]
    return len(words) > 1 and all(map(looks_numeric, words))


def commas_are_decimal(path: Path, lines: list[str], decimal: str | None, as_matrix: bool) -> bool:
    """Whether rows like `1,5` are one number, not two."""
    is_number = re.compile(r"-?\d+(,\d+([eE][-+]?\d+)?)?").fullmatch
    first = next((place for place, line in enumerate(lines) if is_number(line)), len(lines))
    body = lines[first:]
    if not body or not all(map(is_number, body)) or (first and "," in lines[first - 1]):
        return False
    if decimal:
        return decimal == ","
    # No whole number is written `05` or `-0`.
    as_one = first > 0 or any("," not in line or re.search(r",0\d|^-0,", line) for line in body)
    if as_one != as_matrix:
        return as_one
    raise ModelError(
        f"{path} is ambiguous: `{next(line for line in body if ',' in line)}` may be one number "
        "with a decimal comma, or two numbers",
        mend="Pass `--decimal ,` for one column, or `--decimal .` for two.",
    )
