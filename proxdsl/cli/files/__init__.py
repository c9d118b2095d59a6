"""Reading the files that a command names."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from proxdsl.cli.files.arrays import read_mtx, read_npy, read_npz
from proxdsl.cli.files.delimited import read_delimited
from proxdsl.cli.files.layout import Hints
from proxdsl.cli.files.parquet import read_parquet
from proxdsl.cli.files.source import Source, Value

__all__ = ["READERS", "Hints", "Source", "Value"]

READERS: dict[str, Callable[[Path, Hints], Source]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".parquet": lambda path, hints: read_parquet(path),
    ".npy": lambda path, hints: read_npy(path),
    ".npz": lambda path, hints: read_npz(path),
    ".mtx": lambda path, hints: read_mtx(path),
}
