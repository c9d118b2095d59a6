"""A variable in a few lines of text."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape

MOST_LISTED, LONGEST_NAME = 12, 40


def entry_name(name: str, shape: Shape, labels: tuple[Any, ...] | None, entry: int) -> str:
    """What one of a variable's flat entries is called: by its labels, or else by its position."""
    if not shape:
        return name
    places = zip(np.unravel_index(entry, shape), labels or [None] * len(shape), strict=True)
    own = (place if axis is None else axis[place] for place, axis in places)
    text = ", ".join(" ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in own)
    text = " ".join(text.split())
    text = text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 1]}…"
    return text if labels else f"{name}[{text}]"


def summary(name: str, value: Array, labels: tuple[Any, ...] | None) -> list[str]:
    """Its size, and its non-zero entries in their own order: the largest, if there are many."""
    if not value.shape:
        return [f"{name}: {value:.10g}"]
    chosen = np.flatnonzero(value)
    heading = f"{name}: shape {value.shape}, {len(chosen)} non-zero"
    if len(chosen) > MOST_LISTED:
        heading += f", of which the {MOST_LISTED} largest are"
        sizes = np.abs(value.flat[chosen])
        chosen = np.sort(chosen[np.argpartition(-sizes, MOST_LISTED)[:MOST_LISTED]])
    names = [entry_name(name, value.shape, labels, entry) for entry in chosen.tolist()]
    width = max(map(len, names), default=0)
    rows = zip(names, value.flat[chosen], strict=True)
    return [heading, *(f"  {own:{width}}  {number: .6g}" for own, number in rows)]
