"""The models with composed terms or coupled constraints."""

from collections.abc import Callable
from types import SimpleNamespace as Data

import numpy as np
from numpy import ndarray
from scipy import signal

from benchmarks.objectives.terms import misfit, norm1, repaired, require, require_between, sumsq


def quantile_lasso(d: Data, w: ndarray, b: float) -> float:
    r = d.y - d.X @ w - b
    return np.maximum(d.tau * r, (d.tau - 1) * r).sum() + d.lam * norm1(w)


def hinge(d: Data, w: ndarray, b: float) -> float:
    return np.maximum(1 - d.y * (d.X @ w + b), 0).mean()


def basis_pursuit(d: Data, x: ndarray) -> float:
    require_between(d.b, d.A, x, d.b)
    return norm1(x)


def noisy_pursuit(d: Data, x: ndarray) -> float:
    require(np.linalg.norm(d.A @ x - d.b) - d.eps, 2 * d.eps)
    return norm1(x)


def overlapping_groups(d: Data, w: ndarray) -> float:
    blocks = w[np.asarray(d.g)]
    return misfit(d, w) + d.lam * np.sqrt(blocks.shape[1]) * np.linalg.norm(blocks, axis=1).sum()


def require_weights(w: ndarray, cap: float) -> None:
    require(abs(w.sum() - 1), 1)
    require(np.maximum(-w, w - cap), w.max())


def sector_portfolio(d: Data, w: ndarray) -> float:
    require_weights(w, d.cap)
    require_between(-np.inf, d.G, w, d.sector_cap)
    require(norm1(w - d.w0) - d.turnover, 2 * d.turnover)
    return d.gamma * w @ d.S @ w - d.mu @ w


def cvar(d: Data, w: ndarray, t: float) -> float:
    require_weights(w, np.inf)
    require(t + np.maximum(-d.R @ w - t, 0).mean() / d.alpha - d.k, 2 * d.k)
    return -d.mu @ w


def lp(d: Data, x: ndarray) -> float:
    require_between(d.l, d.A, x, d.u)
    return d.q @ x


def tv(U: ndarray) -> float:
    """Over all but the last row and column, as CVXPY and proxdsl have it."""
    return np.hypot(np.diff(U, axis=0)[:, :-1], np.diff(U, axis=1)[:-1]).sum()


def denoise(d: Data, U: ndarray) -> float:
    return sumsq(U - d.B) / 2 + d.lam * tv(U)


def denoise_to_edges(d: Data, U: ndarray) -> float:
    return denoise(d, U) + d.lam * (norm1(np.diff(U[-1])) + norm1(np.diff(U[:, -1])))


def deblur(d: Data, U: ndarray) -> float:
    U = repaired(U, np.clip(U, 0, 1))
    return sumsq(signal.convolve(U, d.k, mode="same") - d.B) / 2 + d.lam * tv(U)


OBJECTIVES: dict[str, Callable[..., float]] = {
    "trend filter": lambda d, x: sumsq(x - d.y) / 2 + d.lam * norm1(np.diff(x, 2)),
    "quantile lasso": quantile_lasso,
    "lad": lambda d, w, b: norm1(d.X @ w + b - d.y),
    "minimax": lambda d, w: np.abs(d.X @ w - d.y).max(),
    "svm": lambda d, w, b: hinge(d, w, b) + d.lam * sumsq(w),
    "l1 svm": lambda d, w, b: hinge(d, w, b) + d.lam * norm1(w),
    "sqrt lasso": lambda d, w: np.linalg.norm(d.X @ w - d.y) + d.lam * norm1(w),
    "basis pursuit": basis_pursuit,
    "noisy pursuit": noisy_pursuit,
    "overlapping groups": overlapping_groups,
    "sector portfolio": sector_portfolio,
    "cvar": cvar,
    "qp": lambda d, x: x @ (d.P @ x) / 2 + lp(d, x),
    "lp": lp,
    "denoise": denoise,
    "denoise to edges": denoise_to_edges,
    "deblur": deblur,
}
