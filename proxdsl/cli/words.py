"""What a value on the command line stands for: a number, or a file with a choice of its columns."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from proxdsl.cli.files import READERS
from proxdsl.errors import ModelError, suggestion

KINDS = ", ".join(READERS)
SUFFIX = re.compile(rf"({'|'.join(map(re.escape, READERS))})(?=:|$)", re.IGNORECASE)


class Reference(NamedTuple):
    path: Path
    choice: str | None  # the text after the colon


def number(word: str) -> float | None:
    try:
        value = float(word)
    except ValueError:
        return None
    return int(value) if word.lstrip("+-").isdecimal() and abs(value) < 2**53 else value


def reference(word: str) -> Reference:
    """A colon may be part of the file's name or of a column's, so the disk decides."""
    word = os.path.expanduser(word)  # not every shell does so after `=`
    ends = [match.end() for match in SUFFIX.finditer(word)]
    if not ends:
        mend = f"A value is a number or a file: {KINDS}."
        if number(word.replace(",", ".")) is not None:
            mend = "Write a number with a decimal point, and without commas."
        raise ModelError(f"`{word}` is no number, and no file of a known kind", mend=mend)
    end = next((end for end in reversed(ends) if os.path.isfile(word[:end])), ends[0])
    return Reference(existing(word[:end]), word[end + 1 :] if word[end:] else None)


def existing(name: str) -> Path:
    path = Path(name)
    if not path.is_file():
        near = suggestion(path.name, os.listdir(path.parent) if path.parent.is_dir() else [])
        raise ModelError(f"there is no file {path}", mend=near)
    return path
