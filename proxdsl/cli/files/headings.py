"""Whether a first row of numbers may be a header, as years, wavelengths and gene ids are."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from proxdsl.arrays import Array


def why_unlike_data(first: list[str], below: list[list[str]]) -> str | None:
    """What sets a row apart from the rows below it, if anything does. Names never repeat."""
    rows = [row for row in below if as_numbers(row) is not None]
    if (own := as_numbers(first)) is None or len(set(first)) < len(first) or len(rows) < 2:
        return None
    others = np.array(list(map(as_numbers, rows)))
    if in_order(own) and 2 * sum(map(in_order, others)) < len(others):
        return "its cells are in order, and those below are not"
    has_fractions = 2 * np.count_nonzero(others % 1, axis=1) > len(own)
    is_whole = all(map(str.isdecimal, first)) and has_fractions.mean() > 0.9
    low, high = others.min(axis=0), others.max(axis=0)
    is_far = len(others) > 2 and np.mean(np.maximum(own - high, low - own) > 5 * (high - low)) > 0.5
    if is_whole and (is_far or (len(own) > 1 and len(own) * len(others) >= 12)):
        return "its cells are whole numbers, and those below are not"
    if is_far and len(own) > 1 and len(own) * len(others) >= 12 and (high > low).any():
        return "its cells are far from those below"
    return None


def as_count(cells: list[str]) -> range | None:
    """The numbers that the cells count through, as pandas' names for unnamed columns do."""
    if not (cells and cells[0].isdecimal() and len(cells[0]) < 10):
        return None
    count = range(int(cells[0]), int(cells[0]) + len(cells))
    return count if all(cell == str(k) for cell, k in zip(cells, count, strict=True)) else None


def as_numbers(cells: list[str]) -> Array | None:
    """Roughly: the file's decimal mark is not known yet."""
    with suppress(ValueError):
        numbers = np.array([float(cell.replace(",", ".")) for cell in cells])
        return numbers if np.abs(numbers).max() < 1e300 else None
    return None


def in_order(numbers: Array) -> bool:
    """Whether they rise or fall for longer, or more evenly, than chance would have it."""
    steps = np.diff(numbers)
    if len(steps) < 3 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    return len(steps) > 6 or bool(np.allclose(steps, steps[0], rtol=1e-3, atol=0))
