"""A row-wise loss with a block-separable penalty."""

from collections.abc import Callable
from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import special

from benchmarks.objectives.terms import group_norm, norm1, repaired, sumsq
from benchmarks.traits import GAMMA, HUBER, REGRESSIONS


def concave(w: ndarray, lam: float, kind: str) -> float:
    """MCP and SCAD: the slope is λ up to a knee, and falls linearly to nothing at γλ."""
    knee, end = lam if kind == "scad" else 0.0, GAMMA[kind] * lam
    size = np.minimum(np.abs(w), end)
    return lam * np.sum(size - np.maximum(size - knee, 0) ** 2 / (2 * (end - knee)))


ROW_LOSSES: dict[str, Callable[[ndarray, ndarray], ndarray]] = {
    "squared": lambda z, y: (z - y) ** 2 / 2,
    "logistic": lambda z, y: np.logaddexp(0, -y * z),
    "poisson": lambda z, y: np.exp(z) - y * z,
    "huber": lambda z, y: 2 * special.huber(HUBER, z - y),
    "hinge": lambda z, y: np.maximum(1 - y * z, 0) ** 2,
    "multinomial": lambda z, y: -special.log_softmax(z, axis=1)[np.arange(len(y)), y],
}
PENALTIES: dict[str, Callable[[Data, ndarray], float]] = {
    "l1": lambda d, w: d.lam * norm1(d.v * w),
    "group": lambda d, w: d.lam * group_norm(w, d.g),
    "sparse group": lambda d, w: d.lam * (norm1(w) + group_norm(w, d.g)),
    "rows": lambda d, W: d.lam * np.linalg.norm(W, axis=1).sum(),
    "mcp": lambda d, w: concave(w, d.lam, "mcp"),
    "scad": lambda d, w: concave(w, d.lam, "scad"),
}


def regression(d: Data, w: Any = None, W: Any = None, b: Any = 0.0) -> float:
    """Any model that `traits` describes."""
    w = np.reshape(W if w is None else w, (d.X.shape[1], -1) if d.penalty == "rows" else -1)
    if d.positive:
        w = repaired(w, np.maximum(w, 0))
    loss = np.sum(d.s * ROW_LOSSES[d.loss](d.X @ w + b + d.offset, d.y))
    penalty = PENALTIES[d.penalty](d, w) + d.l2 * d.lam / 2 * sumsq(w)
    return loss / (len(d.y) if d.averaged else 1) + penalty


OBJECTIVES = dict.fromkeys(REGRESSIONS, regression)
