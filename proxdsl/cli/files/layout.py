"""Where a text file's title, header and data are, as told by its first rows."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from proxdsl.cli.files.headings import as_count, why_unlike_data
from proxdsl.cli.files.numerals import looks_numeric
from proxdsl.cli.files.separator import SAMPLE, Record, later_half
from proxdsl.cli.files.table import MISSING
from proxdsl.errors import ModelError

LABEL_HEADINGS = re.compile(r"(group|label|class|target|block|[gxy])(e?s)?", re.IGNORECASE)
NO_NAME = re.compile(r"(Unnamed: \d+(\.\d+)?)?")  # as pandas saves it a second time
SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")  # as `#DIV/0!`
SPOILT_NUMBER = re.compile(rf"[-+(<>$€£]?\.?\d|{SHEET_ERROR.pattern}")  # or as `12kg`


class Hints(NamedTuple):
    """What the command says about a file."""

    names: Collection[str] = ()  # the columns that it asks for
    as_matrix: bool = False  # whether the model multiplies by it
    header: bool | None = None
    decimal: str | None = None


class Layout(NamedTuple):
    names: list[str] | None
    width: int
    start: int  # the number of rows above the data, without blank ones
    columns: list[int]  # those that hold data
    spare: list[int]  # those that have no name, and seem empty
    labels: list[int]  # those that label the rows
    first_count: range | None  # a first row such as `0,1`, if it is data only for want of a sign


def filled_width(cells: Sequence[str]) -> int:
    return next(width for width in range(len(cells), 0, -1) if cells[width - 1])


def is_word(cell: str) -> bool:
    return cell not in MISSING and not looks_numeric(cell)


def layout_of(path: Path, rows: list[Record], hints: Hints) -> Layout:
    head = Head(path, rows, hints)
    header, start = head.header_and_start()
    if start == len(rows):
        raise ModelError(f"{path} has a header, but no data", mend="Check how it was made.")
    width, names = head.width, None
    if header:
        names = [header.cells[0].removeprefix("# "), *header.cells[1:]]
        if len(names) < width:
            raise ModelError(
                f"{path}, row {header.line}: the header has {len(names)} cells, but the rows below "
                f"have {width}",
                mend="Give every column a name, and put numbers that hold commas in quotes. "
                "In R, pass `row.names = FALSE`.",
            )
        width = max(width, filled_width(header.cells))
    # Without a header, an empty column between others is one of missing values.
    unnamed = [k for k in range(width) if (not names[k] if names else k < head.used[0])]
    spare = [k for k in unnamed if not any(any(row.cells[k : k + 1]) for row in rows[start:])]
    first = range(count_row_labels(names[:width], hints) if names else 0)
    index, left_out = [k for k in first if k not in spare], {*spare, *first}
    columns = [place for place in range(width) if place not in left_out]
    names = names and [names[k] or str(k) for k in columns]
    is_open = not header and hints.header is None and start + 1 < len(rows)
    count = as_count([cell for cell in rows[start].cells if cell]) if is_open else None
    return Layout(names, width, start, columns, spare, index, count)


def count_row_labels(names: list[str], hints: Hints) -> int:
    """pandas and R write the rows' own labels first, under no name."""
    named = (
        k for k, name in enumerate(names) if name in hints.names or not NO_NAME.fullmatch(name)
    )
    return next(named, 1)


class Head:
    """The first rows of a file. None that could be data is ever passed over."""

    def __init__(self, path: Path, rows: list[Record], hints: Hints) -> None:
        self.path, self.rows, self.hints = path, rows, hints
        self.body = body = later_half(rows)
        self.width = mode(sorted(map(filled_width, body), reverse=True))
        seen = [k for k in range(self.width) if k < SAMPLE or k >= self.width - SAMPLE]
        cells = {k: [row[k] for row in body if k < len(row)] for k in seen}
        self.used = [k for k in seen if any(cells[k])]
        self.numeric = [k for k in seen if any(map(looks_numeric, cells[k]))]

    def header_and_start(self) -> tuple[Record | None, int]:
        rows, told = self.rows, self.hints.header
        first = next((k for k, row in enumerate(rows) if self.is_full(row)), 0)
        above = next((k for k in range(first) if not self.is_caption(rows[k])), first)
        if told is not False and (below := self.header_below(first)) is not None:
            return rows[below], below + 1
        if above < first and self.is_asked_for(rows[first - 1]):
            return rows[first - 1], first
        if told or (told is None and self.is_header(rows[first])):
            return rows[first], first + 1
        if above < first and told is None and not any(map(looks_numeric, rows[first - 1].cells)):
            return rows[first - 1], first  # a header with gaps
        return None, above

    def is_full(self, row: Record) -> bool:
        needed = self.used[1:] or self.used
        if row.cells[0].startswith("sep="):
            return False
        return len(row.cells) >= self.width and all(row.cells[k] for k in needed)

    def is_caption(self, row: Record) -> bool:
        """Whether it is a comment, or one piece of text that can't be the start of a row."""
        filled = [cell for cell in row.cells if cell]
        if filled[0].startswith("# "):
            return len(row.cells) != self.width
        phrase = " " in filled[0] or (filled_width(row.cells) < self.width and 0 in self.numeric)
        return len(filled) == 1 and is_word(filled[0]) and (phrase or filled[0].startswith("sep="))

    def header_below(self, first: int) -> int | None:
        """The header's place, if the first full row is only a title that is as wide."""
        rows = self.rows
        if self.is_asked_for(rows[first]) or not any(map(is_word, rows[first].cells)):
            return None
        comment = None  # NumPy writes its header as one, so the last may be that
        for place in range(first + 1, len(rows)):
            row, before = rows[place], rows[place - 1]
            if self.is_asked_for(row):
                return place
            words = [row.cells[k] for k in self.numeric if k < len(row.cells)]
            if not (words and all(map(is_word, words))) or any(map(SHEET_ERROR.match, words)):
                break
            if self.is_full(row) and (row.line > before.line + 1 or before.cells[0][:1] == "#"):
                if not row.cells[0].startswith("# "):
                    return place
                comment = place
        else:
            return comment
        if comment is None and self.width == 1 and place > first + 1:
            raise ModelError(
                f"{self.path}, row {before.line}: `{before.cells[0]:.40}` is not a number, unless "
                "it is a header below a title",
                mend=f"Correct it, or choose it as a column: `{self.path}:{before.cells[0]:.40}`.",
            )
        return comment

    def is_asked_for(self, row: Record) -> bool:
        asked = self.hints.names
        return self.hints.header is not False and any(c in asked and is_word(c) for c in row.cells)

    def is_header(self, row: Record) -> bool:
        if self.is_asked_for(row) or self.heads_row_labels(row):
            return True
        cells = [row.cells[k] for k in self.numeric if k < len(row.cells)]
        words, numbers = list(filter(is_word, cells)), list(filter(looks_numeric, cells))
        if words and numbers:
            place = row.cells.index(words[0])
            raise self.unsure(row, f"column {place} has `{words[0]:.40}`, but others have numbers")
        if len(words) == 1 and SPOILT_NUMBER.match(words[0]):
            raise self.unsure(row, f"`{words[0]:.40}` is no number, but starts like one")
        if numbers and (reason := self.why_names(row)):
            if not row.cells[0] and self.used[0] == 0:
                return True
            raise self.unsure(row, reason)
        return bool(words) if self.numeric else self.heads_labels(row)

    def heads_row_labels(self, row: Record) -> bool:
        """Whether it is like `,0` or `,group`, as pandas saves a Series."""
        if row.cells[0] or self.used != [0, 1] or 1 in self.numeric or len(self.rows) < 2:
            return False
        labels = [other.cells[0] for other in self.rows if other.line > row.line]
        return all(labels) and len(set(labels)) == len(labels)

    def why_names(self, row: Record) -> str | None:
        """Why a first row of numbers may be the columns' names."""
        places = [k for k in self.numeric if k < min(SAMPLE, len(row.cells)) and row.cells[k]]
        if not places:
            return None
        if self.counts_columns(row, places):
            return "its cells count up, as numbered columns do"
        below = (r.cells for r in self.rows if r.line > row.line and len(r.cells) > places[-1])
        own, *others = ([cells[k] for k in places] for cells in (row.cells, *below))
        return why_unlike_data(own, others)

    def counts_columns(self, row: Record, places: list[int]) -> bool:
        """Whether it is like pandas' `0,1,2`, or a run of years, and unlike the rows below."""
        cells = [row.cells[k] for k in places]
        if len(self.rows) < 2 or not as_count(cells):
            return False
        below = [other[k] for other in self.body for k in places if k < len(other)]
        fractions = 4 * sum("." in cell or "," in cell for cell in below) > len(below)
        if cells[0] == "0":
            if fractions or len(cells) > 3 or not row.cells[0]:
                return True
            others = [other.cells for other in self.rows if other.line > row.line]
            return len(cells) > 2 and len(others) >= 4 and row.cells not in others
        return fractions and len(cells) > 2

    def heads_labels(self, row: Record) -> bool:
        """Whether the first row of a file without numbers is its header."""
        cell = row.cells[self.used[-1]]
        if len(self.rows) == 1:
            return len(set(row.cells)) == len(row.cells)
        if any(cell in other.cells for other in self.rows if other is not row):
            return False
        if LABEL_HEADINGS.fullmatch(cell) or cell == self.path.stem:
            return True
        raise self.unsure(row, f"`{cell:.40}` is text, but so are the cells below it")

    def unsure(self, row: Record, reason: str) -> ModelError:
        return ModelError(
            f"{self.path}, row {row.line} may be a header or data: {reason}",
            mend=f"Pass `--header {self.path}` or `--no-header {self.path}`.",
        )
