"""Rows that sum up the others, as spreadsheets have, and so are no observations."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from proxdsl.arrays import Array
from proxdsl.cli.files.separator import Record
from proxdsl.errors import ModelError

TOTALS = r"(?i)((grand|sub)[ -]?)?(totals?|sum|mean|average|all):?"
FEWEST_SUMMED = 8  # rows, so that their sum is no accident


def check_no_totals(
    path: Path, is_named: Array, numbers: Array, record: Callable[[int], Record]
) -> None:
    """`is_named` marks the rows that start with such a word."""
    if is_named[-2:].tolist() == [False, True]:
        raise refusal(f"{path} ends in a row called `{record(len(numbers) - 1).cells[0]}`")
    # Elsewhere the word may be a category, unless the numbers bear it out.
    for row in np.flatnonzero(is_named)[:1].tolist():
        parts = (part for part in (numbers[:row], numbers[row + 1 :]) if len(part) > 1)
        if any(is_sum(numbers[row], part, n) for part in parts for n in (1, len(part))):
            line, cells = record(row)
            raise refusal(f"{path}, row {line} sums up others as `{cells[0]}`")
    # In a wide matrix of constraints, the last may be a sum on purpose.
    if len(numbers) > max(FEWEST_SUMMED, numbers.shape[1]) and is_sum(numbers[-1], numbers[:-1], 1):
        raise refusal(f"{path} ends in a row that is the sum of all the others")


def is_sum(row: Array, others: Array, divisor: int) -> bool:
    """In each column of numbers, but for rounding."""
    with np.errstate(all="ignore"):
        sums = others.sum(axis=0) / divisor
    known = np.isfinite(sums) & np.isfinite(row)
    return int(np.count_nonzero(row[known])) > 1 and np.allclose(row[known], sums[known], 1e-4, 0)


def refusal(cause: str) -> ModelError:
    mend = "Remove that row. If it is an observation, rename it or move it."
    return ModelError(f"{cause}, which looks like no observation", mend=mend)
