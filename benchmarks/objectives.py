"""Each model's objective in plain NumPy: the one judge of both sides' answers."""

from collections.abc import Callable
from types import SimpleNamespace as Data

import numpy as np
from numpy import ndarray
from scipy import fft, optimize, special

from benchmarks.case import Instance, Solution

ACCURACY = 1e-6


class Violation(Exception):
    """The point is too far outside the constraints."""


def evaluate(instance: Instance, solution: Solution) -> float:
    """The objective at `solution`; infinite if that is infeasible or not a number."""
    try:
        with np.errstate(all="ignore"):
            value = float(OBJECTIVES[instance.model](Data(**instance.inputs), **solution))
    except Violation:
        return np.inf
    return value if np.isfinite(value) else np.inf


def accurate(value: float, optimum: float) -> bool:
    return bool(np.isfinite(value)) and value - optimum <= ACCURACY * abs(optimum)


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


def logistic(d: Data, w: ndarray, b: float) -> ndarray:
    return np.logaddexp(0, -d.y * (d.X @ w + b))


def poisson(d: Data, w: ndarray, b: float) -> float:
    z = d.X @ w + b + d.offset
    return np.sum(np.exp(z) - d.y * z) + d.lam * norm1(w)


def multinomial(d: Data, W: ndarray, b: ndarray) -> float:
    log_p = special.log_softmax(d.X @ W + b, axis=1)
    return -log_p[np.arange(len(d.y)), d.y].sum() + d.lam * np.linalg.norm(W, axis=1).sum()


def huber(d: Data, w: ndarray) -> float:
    w = repaired(w, np.maximum(w, 0))
    loss = 2 * special.huber(1.35, d.X @ w - d.y).sum()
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
    "lasso": lambda d, w, b=0.0: misfit(d, w, b) + d.lam * norm1(w) + d.ridge / 2 * sumsq(w),
    "group lasso": lambda d, w, b=0.0: misfit(d, w, b) + d.lam * group_norm(w, d.g),
    "ridge": lambda d, w: misfit(d, w) + d.lam / 2 * sumsq(w),
    "l1 ball": lambda d, w: misfit(d, in_ball(d, w, 1)),
    "l2 ball": lambda d, w: misfit(d, in_ball(d, w, 2)),
    "weighted enet": lambda d, w, b: (
        misfit(d, w, b) / len(d.y) + d.a * norm1(d.v * w) + d.c * sumsq(w)
    ),
    "logistic": lambda d, w, b: logistic(d, w, b).sum() + d.lam * norm1(w),
    "group logistic": lambda d, w, b: d.s @ logistic(d, w, b) + d.lam * group_norm(w, d.g),
    "poisson": poisson,
    "multinomial": multinomial,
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
