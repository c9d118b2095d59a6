"""Writing files: all of them or none, and never over an input."""

from __future__ import annotations

import csv
import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from proxdsl.errors import ModelError
from proxdsl.extras import import_extra

PICTURES = (".png", ".svg", ".pdf")
FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def check_destination(path: Path, kinds: Collection[str] | None, inputs: Iterable[Path]) -> None:
    """Refuse before any work is done."""
    if kinds and path.suffix.lower() not in kinds:
        raise ModelError(f"{path} is of no known kind", mend=f"End it in {', '.join(kinds)}.")
    if path.exists() and not path.is_file():
        raise ModelError(f"{path} is not a plain file", mend="Choose another name.")
    if path.exists() and any(path.samefile(other) for other in inputs):
        raise ModelError(f"{path} is an input, and would be lost", mend="Choose another name.")
    if not (folder := path.resolve().parent).is_dir():
        raise ModelError(f"there is no folder {path.parent}", mend="Make it first.")
    if not all(os.access(part, os.W_OK) for part in (folder, path) if part.exists()):
        raise ModelError(f"{path} may not be written", mend="Choose another place.")


def save(contents: Mapping[Path, bytes]) -> None:
    """Each file is written beside its place, and they move in once all are whole."""
    with ExitStack() as stack:
        drafts = {}
        for path, content in contents.items():
            target = path.resolve()  # a link stays a link
            folder = tempfile.TemporaryDirectory(prefix=".proxdsl-", dir=target.parent)
            drafts[target] = draft = Path(stack.enter_context(folder), "draft")
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
        for target, draft in drafts.items():
            draft.replace(target)


def as_csv(rows: Iterable[Sequence[Any]], delimiter: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(inert, row) for row in rows)
    return text.getvalue().encode()


def inert(cell: Any) -> Any:
    """A cell that no spreadsheet takes for a formula. NaN is left empty."""
    if isinstance(cell, str):
        return "'" + cell if cell.lstrip(" ").startswith(FORMULA_SIGNS) else cell
    return cell if cell == cell else ""


def as_npz(arrays: Mapping[str, Any]) -> bytes:
    # `np.savez` can't take an array called `file`.
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return content.getvalue()


def figure_type() -> Any:
    """matplotlib's `Figure`, which needs no display."""
    return import_extra("matplotlib.figure", "plot", "`--plot`").Figure


def as_picture(draw: Callable[[Any], Any], suffix: str) -> bytes:
    figure, content = figure_type()(figsize=(8, 4.8), layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(content, format=suffix[1:], dpi=150)
    return content.getvalue()
