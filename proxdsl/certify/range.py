"""The range of data that floating point can work with."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import filled, ratio
from proxdsl.calculus import Objective
from proxdsl.calculus.sums import pieces_of

SMALLEST = 1e-140  # of the numbers whose squares can be added up


def check_range(objective: Objective) -> None:
    """Refuse data so small that the squares of the residuals, of the slopes or of x underflow."""
    pieces, parts = pieces_of(objective.penalty), list[Any]([objective, *objective.links])
    sizes = [np.abs(getattr(piece, "centre", 0.0)).max() for piece, _ in pieces]
    for part in parts:
        offset = filled(part.offset, part.operator.height)
        if largest := np.abs(offset).max(initial=0.0):
            slopes = np.abs(part.operator.adjoint(offset / largest))
            sizes += (gains := [slopes[at].max(initial=0.0) for _, at in pieces])
            if part is objective and objective.loss.quadratic:
                sizes += [largest, largest * max(gains), ratio(largest, max(gains))]
    if any(0 < size < SMALLEST for size in sizes):
        raise FloatingPointError("the data are so small that their products underflow")
