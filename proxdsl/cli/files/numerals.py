"""How people write numbers, as patterns that both Python and DuckDB read."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

SIGN, EXPONENT = "[-+−]?", r"[eE][-+]?\d+"
SPACERS = " '’\u00a0\u202f"  # between thousands, whatever the decimal mark
OTHER = {".": ",", ",": "."}


def grouped(mark: str) -> str:
    """A number with its thousands set off, as `1,234.5`."""
    return rf"{SIGN}[1-9]\d{{0,2}}([{OTHER[mark]}{SPACERS}]\d{{3}})+([{mark}]\d*)?"


def proof_of(mark: str) -> str:
    """A number that can only be read with this decimal mark, as `1,5` but not `1,234`."""
    point, thousands = f"[{mark}]", rf"([{OTHER[mark]}{SPACERS}]\d{{3}})"
    forms = (
        rf"(0\d*|\d{{4,}})?{point}\d+",
        rf"\d+{point}(\d\d?|\d{{4,}})",
        rf"\d*{point}\d*{EXPONENT}",
        rf"\d{{1,3}}{thousands}+{point}\d+",
        rf"\d{{1,3}}([{OTHER[mark]}]\d{{3}}){{2,}}",
    )
    return f"{SIGN}({'|'.join(forms)})"


looks_numeric = re.compile(
    rf"{SIGN}((\d+[.,]?\d*|[.,]\d+)({EXPONENT})?|inf|infinity)|true|false"
    rf"|{grouped('.')}|{grouped(',')}",
    re.IGNORECASE,
).fullmatch


class Notation(NamedTuple):
    """One file's decimal mark. Cells that hold one of the `doubtful` marks are not read."""

    mark: str
    doubtful: str = ""
    reason: str = ""

    def sql(self) -> str:
        """The number in `cell`, or NaN."""
        mark, other = self.mark, OTHER[self.mark]
        # DuckDB's cast would read `1_2` as 12.
        unread = " or ".join(f"contains(cell, '{sign}')" for sign in "_" + self.doubtful)
        plain = "cell" if mark == "." else "if(contains(cell, '.'), '', replace(cell, ',', '.'))"
        spacers, pattern = (text.replace("'", "''") for text in (SPACERS, grouped(mark)))
        bare = "trim(cell, ' \t\u00a0')"
        return f"""case when {unread} then 'nan'::double else coalesce(
            try_cast({plain} as double),
            try_cast(case
                when regexp_full_match({bare}, '{pattern}')
                    then translate({bare}, '−{mark}{other}{spacers}', '-.')
                when not contains(cell, '{other}') then translate({bare}, '−{mark}', '-.')
            end as double),
            case lower({bare}) when 'true' then 1 when 'false' then 0 end,
            'nan'::double
        ) end"""

    def doubt(self, cell: str) -> str | None:
        if not (looks_numeric(cell) and set(cell) & set(self.doubtful)):
            return None
        return f"{self.reason} Give the decimal mark: `--decimal .` or `--decimal ,`."


def notation_of(has_cell: Callable[[str], bool], separator: str) -> Notation:
    """Decided by every cell of the file. `has_cell` tells whether one matches a pattern."""
    proven = [mark for mark in OTHER if has_cell(proof_of(mark))]
    if len(proven) == 1:
        return Notation(proven[0])
    if proven:
        return Notation(".", ".,", "The file has both decimal points and decimal commas.")
    # Semicolons come from places where `1.234` is a thousand and more.
    doubtful = ".," if separator == ";" else ","
    return Notation(".", doubtful, "No cell shows whether that mark sets off thousands.")
