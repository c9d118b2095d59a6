"""The proximal-gradient models that traits do not describe."""

from collections.abc import Callable
from types import SimpleNamespace as Data

import numpy as np
from numpy import ndarray
from scipy import fft, optimize

from benchmarks.objectives.regression import ROW_LOSSES
from benchmarks.objectives.terms import group_norm, misfit, norm1, nuclear, repaired, sumsq


def in_ball(d: Data, w: ndarray, order: int) -> ndarray:
    return repaired(w, w / max(1.0, np.linalg.norm(w, order) / d.theta))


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
