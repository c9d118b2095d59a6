"""The simple bounds within the h of a composed plan."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.calculus.changes import Ridged, Shifted
from proxdsl.calculus.function import Function
from proxdsl.calculus.sums import Boxed, Pieces
from proxdsl.calculus.weighted import Weighted


def box_of(h: Function, size: int) -> tuple[Array, Array]:
    """The domain of the h of a composed plan."""
    if isinstance(h, Pieces):
        lower, upper = np.empty(size), np.empty(size)
        for piece, at in h.pieces:
            lower[at], upper[at] = box_of(piece, len(lower[at]))
        return lower, upper
    if isinstance(h, Ridged):
        return box_of(h.inner, size)
    ends = (h.lower, h.upper) if isinstance(h, Boxed) else (-np.inf, np.inf)
    return filled(ends[0], size), filled(ends[1], size)


def pressure(h: Function, x: Array, v: Array) -> Array:
    """The part of h's subgradient v that its bounds bear, and not its ridge or its kinks."""
    if isinstance(h, Pieces):
        return h.assemble(lambda piece, at: pressure(piece, x[at], v[at]))
    if isinstance(h, Ridged):
        return pressure(h.inner, x, v - h.ridge * (x - h.centre))
    if not isinstance(h, Boxed):
        return 0.0 * x
    inner: Any = h.inner
    away, inner = (x - inner.centre, inner.inner) if isinstance(inner, Shifted) else (x, inner)
    if isinstance(inner, Weighted):
        kink: Any = inner.atom
        left, right = inner.weight * kink.left, inner.weight * kink.right
        v = v - np.clip(v, np.where(away > 0, right, left), np.where(away < 0, left, right))
    return v
