"""Text for a terminal, and JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np


def figure(number: Any) -> str:
    return f"{float(number) + 0.0:.7g}"  # adding 0 turns -0 into 0


def printable(text: str) -> str:
    """Without the control characters by which a file's text could steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def aligned(table: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """A table's lines. The first `left` columns are set left, and the others right."""
    widths = [max(map(len, column)) for column in zip_longest(*table, fillvalue="")]
    lines = []
    for row in table:
        cells = [(c.ljust if k < left else c.rjust)(widths[k]) for k, c in enumerate(row)]
        lines.append(printable("  " + "  ".join(cells)).rstrip())
    return lines


def as_json(facts: Mapping[str, Any]) -> str:
    return json.dumps(plain(facts), allow_nan=False)


def plain(value: Any) -> Any:
    """Lists for arrays, and null for what JSON lacks: NaN and infinity."""
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, np.ndarray | np.generic):
        finite = np.isfinite(value)
        return (value if finite.all() else np.where(finite, value, None)).tolist()  # type: ignore[call-overload]
    return None if isinstance(value, float) and not math.isfinite(value) else value
