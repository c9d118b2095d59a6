"""CSV and TSV files.

DuckDB holds each row as one string, and splits and converts them all as one long column. Its time
and memory for each column of a table would be too much for wide data.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from proxdsl.arrays import Array
from proxdsl.cli.files.database import Database
from proxdsl.cli.files.layout import Hints, Layout, filled_width, layout_of
from proxdsl.cli.files.numerals import Notation, notation_of
from proxdsl.cli.files.separator import BLANKS, NONE, Record, records, separator_of
from proxdsl.cli.files.source import columns_of
from proxdsl.cli.files.table import Table
from proxdsl.cli.files.totals import TOTALS, check_no_totals
from proxdsl.errors import ModelError
from proxdsl.parallel import thread_count

HEAD_LINES, HEAD_CHARACTERS = 200, 50_000
BATCH = 250_000  # cells


@contextmanager
def text_of(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text", mend="Save it again as UTF-8.") from None
    except csv.Error as error:
        cause = f"{path} can't be split into cells: {error}"
        raise ModelError(cause, mend="Look for a quote that is never closed.") from None


def read_delimited(path: Path, hints: Hints) -> Table:
    csv.field_size_limit(2**30)  # to a wrong separator, a wide row is one cell
    with text_of(path) as file:
        head = [*file.readlines(HEAD_CHARACTERS), *islice(file, 4)][:HEAD_LINES]
        separator = separator_of(path, head, hints.decimal, hints.as_matrix)
        first_rows = list(records(head, separator))
    if not first_rows:
        raise ModelError(f"{path} is empty", mend="Check how it was made.")
    layout = layout_of(path, first_rows, hints)
    rows = Rows(path, separator, layout)
    rows.load_lines(head[: first_rows[layout.start].line - 1])
    if layout.width == 1:
        rows.check_no_gaps(first_rows[layout.start - 1].line if layout.names else None)
    if rows.has_quotes():
        rows.load_quoted(max(len(row.cells) for row in first_rows))
    rows.check_widths()
    notation = Notation(hints.decimal or ".")
    if not hints.decimal and rows.between != ",":
        notation = notation_of(rows.has_cell, separator)
    names, columns = layout.names, layout.columns
    numbers = columns_of(rows.numbers(notation), columns)
    if layout.width > 1:
        check_no_totals(path, rows.first_cells(TOTALS), numbers, rows.record)
    return Table(
        path,
        names,
        numbers,
        lambda column: rows.texts(columns[column]),
        lambda row: rows.record(row).line,
        notation.doubt,
        [partial(rows.texts, column) for column in layout.labels],
        layout.first_count,
    )


class Rows:
    """A file's rows of data, as the view `rows`: each a `line`, with `between` its cells."""

    def __init__(self, path: Path, separator: str, layout: Layout) -> None:
        self.path, self.layout, self.database = path, layout, Database(path)
        self.separator = self.between = separator
        self.has_surplus = False  # whether some rows end in spare separators

    def load_lines(self, above: list[str]) -> None:
        """Take each line for a row, and drop the quotes of cells that need none."""
        sign = re.escape(self.separator)
        line = f"""if(contains(line, '"'),
            regexp_replace(line, '(^|{sign}) *"([^"{sign}]*)"', '\\1\\2', 'g'), line)"""
        if self.separator == " ":
            line = f"regexp_replace(trim({line}), ' +', ' ', 'g')"
        self.database.columns(
            f"""create table lines as select {line} as line from read_csv(
                $file, auto_detect = false, hive_partitioning = false, header = false,
                delim = chr(30), quote = '', escape = '', columns = {{'line': 'varchar'}},
                strict_mode = false, max_line_size = {self.longest_line()}
            )"""
        )
        self.define_rows(sum(bool(re.search(self.filled, text)) for text in above))

    def longest_line(self) -> int:
        """A generous bound. DuckDB's buffers are a multiple of it."""
        return max(2_000_000, 64 * self.layout.width)

    def load_quoted(self, widest: int) -> None:
        """Parse in full, for cells that hold separators, quotes or line breaks."""
        self.between = NONE
        self.database.columns(
            f"""create or replace table lines as
            select concat_ws('{NONE}', *columns(*)) as line from read_csv(
                $file, auto_detect = false, hive_partitioning = false, header = false,
                delim = $separator, quote = '"', escape = '"', columns = $columns,
                null_padding = true, nullstr = '{NONE}', parallel = false,
                max_line_size = {self.longest_line()}
            )""",
            separator=self.separator,
            columns={f"c{place}": "varchar" for place in range(widest + 2)},
        )
        self.define_rows(self.layout.start)

    def define_rows(self, above: int) -> None:
        """Leave out the blank lines, and this many of the others."""
        filled = f"from lines where regexp_matches(line, '{self.filled}')"
        (first,) = self.database.columns(f"select rowid {filled} limit 1 offset {above}")
        if not len(first):
            raise ModelError(f"{self.path} has no rows", mend="Look for a quote that is left open.")
        rows = f"select rowid as place, line {filled} and rowid >= {first[0]}"
        self.database.columns(f"create or replace view rows as {rows}")

    def has_quotes(self) -> bool:
        return self.database.finds("""from rows where contains(line, '"')""")

    @property
    def filled(self) -> str:
        return f'[^{BLANKS}{self.between}"\n]'

    @property
    def cells(self) -> str:
        return f"string_split(line, '{self.between}')"

    def numbers(self, notation: Notation) -> Array:
        """Converted a batch at a time, since split cells take several times a number's memory."""
        width, (places,) = self.layout.width, self.database.columns("select place from rows")
        numbers, count = np.empty((len(places), width)), max(1, BATCH // width)
        cells = f"{self.cells}[:{width}]" if self.has_surplus else self.cells

        def convert(start: int) -> None:
            first, last = places[start : start + count][[0, -1]]
            rows = f"rows where place between {first} and {last}"
            batch = f"select unnest({cells}) as cell from {rows}"
            (flat,) = self.database.columns(f"select {notation.sql()} from ({batch})")
            numbers[start : start + count] = flat.reshape(-1, width)

        with ThreadPoolExecutor(thread_count()) as pool:
            list(pool.map(convert, range(0, len(places), count)))
        return numbers

    def texts(self, column: int) -> Array:
        cell = f"split_part(line, '{self.between}', {column + 1})"
        return self.database.columns(f"select trim({cell}, '{BLANKS}') from rows")[0]

    def first_cells(self, pattern: str) -> Array:
        """Whether each row's first cell matches."""
        cell = f"trim(split_part(line, '{self.between}', 1), '{BLANKS}')"
        return self.database.columns(f"select regexp_full_match({cell}, $p) from rows", p=pattern)[
            0
        ]

    def has_cell(self, pattern: str) -> bool:
        sign = re.escape(self.between)
        anchored = f"(^|{sign}) *({pattern}) *($|{sign})"
        return self.database.finds("from rows where regexp_matches(line, $p)", p=anchored)

    def record(self, row: int) -> Record:
        """A row of the data with its line number, which only a message needs."""
        with text_of(self.path) as file:
            return next(islice(records(file, self.separator), self.layout.start + row, None))

    def check_widths(self) -> None:
        width, cells = self.layout.width, self.cells
        rest = f"trim(array_to_string({cells}[{width + 1}:], ''), '{BLANKS}')"
        count = f"strlen(line) - strlen(replace(line, '{self.between}', '')) + 1"
        surplus, uneven = self.database.columns(
            f"select surplus, if(surplus > 0, {rest} != '', surplus < 0) "
            f"from (select line, {count} - {width} as surplus from rows)"
        )
        self.has_surplus = bool(surplus.any())
        if uneven.any():
            line, found = self.record(int(uneven.argmax()))
            size = len(found) if len(found) < width else filled_width(found)
            raise ModelError(
                f"{self.path}, row {line} has {size} cell{'s' * (size > 1)}, not {width}: it "
                f"starts with `{found[0]:.40}`",
                mend="Give it one cell for each column, or remove it if it is a note.",
            )
        for column in self.layout.spare:
            if (filled := self.texts(column) != "").any():
                line, found = self.record(int(filled.argmax()))
                cause = f"{self.path}, row {line}: `{found[column]:.40}` is in an unused column"
                raise ModelError(cause, mend="Remove it, or give the column a name.")

    def check_no_gaps(self, header_line: int | None) -> None:
        """With one column, a blank row or `""` is how a missing value is saved."""
        first = header_line or "(select min(place) from rows)"
        (gaps,) = self.database.columns(
            f"""select rowid + 1 from lines where (line = '' and rowid >= {header_line or 0}) or (
                rowid between {first} and (select max(place) from rows)
                and not regexp_matches(coalesce(line, ''), '{self.filled}')
            ) order by rowid limit 1"""
        )
        if len(gaps):
            raise ModelError(
                f"{self.path}, row {gaps[0]} is blank, which in a single column is a missing value",
                mend="Fill it in, or remove the row.",
            )
