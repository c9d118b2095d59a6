"""Each model's objective in plain NumPy: the one judge of both sides' answers."""

from collections.abc import Callable
from functools import reduce
from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import fft, optimize, special

from benchmarks.case import ACCURACY, Instance, Solution, Value
from benchmarks.traits import GAMMA, HUBER, REGRESSIONS


class Violation(Exception):
    """The point is too far outside the constraints."""


def evaluate(instance: Instance, solution: Solution) -> Value:
    """The objective at `solution`, or at each point of a path."""
    d, objective = Data(**instance.inputs), OBJECTIVES[instance.model]
    if instance.call != "path":
        return score(objective, d, solution)
    d.X = d.X.astype(float, copy=False)
    values = []
    for point, lam in enumerate(d.values):
        d.lam = lam
        # A peer that gave up early has fewer points.
        at = {name: rows[point] for name, rows in solution.items() if point < len(rows)}
        values.append(score(objective, d, at) if at else np.inf)
    return values


def score(objective: Callable[..., float], d: Data, point: Solution) -> float:
    """Infinite if the point is infeasible or not a number."""
    try:
        with np.errstate(all="ignore"):
            value = float(objective(d, **{k: np.asarray(x, float) for k, x in point.items()}))
    except Violation:
        return np.inf
    return value if np.isfinite(value) else np.inf


def least(*values: Value) -> Value:
    return np.asarray(reduce(np.minimum, values, np.inf)).tolist()


def error(value: Value, target: Value) -> float:
    """The relative distance, at the worst point of a path."""
    if not (np.isfinite(value).all() and np.isfinite(target).all()):
        return np.inf
    return float(np.max(np.abs(np.subtract(value, target)) / np.abs(target)))


def repaired(x: ndarray, feasible: ndarray) -> ndarray:
    """Forgives a slight violation, but scores the feasible point so that nobody gains by it."""
    if not np.linalg.norm(x - feasible) <= ACCURACY * np.linalg.norm(feasible):
        raise Violation
    return feasible


def sumsq(x: ndarray) -> float:
    return np.sum(x * x)


def norm1(x: ndarray) -> float:
    return np.abs(x).sum()


def nuclear(M: ndarray) -> float:
    return np.linalg.svd(M, compute_uv=False).sum()


def group_norm(w: ndarray, labels: ndarray) -> float:
    return np.sqrt(np.bincount(labels) * np.bincount(labels, w * w)).sum()


def misfit(d: Data, w: ndarray, b: float = 0.0) -> float:
    return sumsq(d.X @ w + b - d.y) / 2


def in_ball(d: Data, w: ndarray, order: int) -> ndarray:
    return repaired(w, w / max(1.0, np.linalg.norm(w, order) / d.theta))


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


def huber(d: Data, w: ndarray) -> float:
    w = repaired(w, np.maximum(w, 0))
    loss = ROW_LOSSES["huber"](d.X @ w, d.y).sum()
    return loss + d.a * norm1(w) + d.c * group_norm(w, d.g)


def graphical_lasso(d: Data, T: ndarray) -> float:
    T = repaired(T, (T + T.T) / 2)
    return -np.log(np.linalg.eigvalsh(T)).sum() + np.sum(d.S * T) + d.lam * norm1(d.mask * T)


def portfolio(d: Data, w: ndarray) -> float:
    reach = 1 + np.abs(w).max()
    shift = optimize.brentq(lambda t: np.clip(w + t, 0, d.cap).sum() - 1, -reach, reach, xtol=1e-16)
    w = repaired(w, np.clip(w + shift, 0, d.cap))
    return d.gamma * w @ d.S @ w - d.mu @ w + norm1(d.c * (w - d.w0))


OBJECTIVES: dict[str, Callable[..., float]] = {
    **dict.fromkeys(REGRESSIONS, regression),
    "ridge": lambda d, w: misfit(d, w) + d.lam / 2 * sumsq(w),
    "l1 ball": lambda d, w: misfit(d, in_ball(d, w, 1)),
    "l2 ball": lambda d, w: misfit(d, in_ball(d, w, 2)),
    "weighted enet": lambda d, w, b: (
        misfit(d, w, b) / len(d.y) + d.a * norm1(d.v * w) + d.c * sumsq(w)
    ),
    "huber": huber,
    "fused lasso": lambda d, w: misfit(d, w) + d.a * norm1(w) + d.c * norm1(np.diff(w)),
    "slope": lambda d, w: misfit(d, w) + d.lams @ np.sort(np.abs(w))[::-1],
    "deconvolution": lambda d, x: sumsq(np.convolve(d.k, x) - d.y) / 2 + d.lam * norm1(x),
    "dct": lambda d, x: sumsq(d.A @ x - d.y) / 2 + d.lam * norm1(fft.dct(x, norm="ortho")),
    "isotonic": lambda d, x: sumsq(repaired(x, np.maximum.accumulate(x)) - d.y),
    "robust pca": lambda d, L, S: sumsq(L + S - d.M) / 2 + d.a * nuclear(L) + d.c * norm1(S),
    "completion": lambda d, L: sumsq(d.mask * (L - d.M)) / 2 + d.lam * nuclear(L),
    "graphical lasso": graphical_lasso,
    "portfolio": portfolio,
    "nnls": lambda d, w: misfit(d, repaired(w, np.maximum(w, 0))),
    "tv": lambda d, x: sumsq(x - d.y) / 2 + d.lam * norm1(np.diff(x)),
}
