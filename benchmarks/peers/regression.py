"""What the four libraries of penalised regression share: scales, layouts, centring and paths.

All four average the loss over the rows. Each is called through its lightest public entry, with
input checks off.
"""

from collections.abc import Callable
from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.case import Solution
from benchmarks.peers.peer import Options, Peer

FOREVER = 10**6  # an iteration limit that the time cap reaches first


def given(value: Any) -> bool:
    """Whether weights or offsets are the case's own, not the neutral default."""
    return np.ndim(value) > 0


def is_tall(d: Data) -> bool:
    return not sparse.issparse(d.X) and d.X.shape[0] > d.X.shape[1] / 2


def by_columns(X: Any) -> Any:
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)


def row_shares(d: Data) -> np.ndarray:
    n = len(d.y)
    return d.s / d.s.sum() if given(d.s) else np.full(n, 1 / n, dtype=d.X.dtype)


def weighed(d: Data, X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
    """The rows scaled so that plain least squares is the weighted one."""
    if not given(d.s):
        return X, y
    roots = np.sqrt(d.s / d.s.mean())
    return np.multiply(X, roots[:, None], out=None if X is d.X else X), y * roots


def centres(d: Data) -> tuple[np.ndarray, Any] | None:
    """The means of X's columns and of y, if an intercept is to be centred away."""
    if not d.intercept:
        return None
    shares = row_shares(d)
    return d.X.T @ shares, shares @ d.y


def centred(d: Data) -> tuple[Any, np.ndarray, Any]:
    """X by columns, y and their means, without intercept or weights. Sparse X stays as it is."""
    X, y = by_columns(d.X), d.y
    if means := centres(d):
        y = y - means[1]
        if not sparse.issparse(X):
            X = np.subtract(X, means[0], out=None if X is d.X else X)
    return *weighed(d, X, y), means


def sparse_centring(d: Data, means: Any) -> Options:
    """How scikit-learn and celer are told to centre a sparse X as they go."""
    if means and sparse.issparse(d.X):
        return {"X_offset": means[0], "X_scale": np.ones_like(means[0])}
    return {}


def gram(d: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray, Any]:
    """XᵀX, Xᵀy, y and the means, centred for an intercept without a centred copy of X."""
    means = centres(d)
    X, y = weighed(d, d.X, d.y - means[1] if means else d.y)
    G = X.T @ X
    if means:
        G -= len(y) * np.outer(means[0], means[0])
    return G, X.T @ y, y, means


def strengths(d: Data, points: int = 1) -> np.ndarray:
    """The whole penalty's weights beside the mean loss: the case's path, or a short lead-in."""
    exponents = np.arange(points)[::-1] / points
    lams = d.values if d.path else d.lam * (d.lam_max / d.lam) ** exponents
    rows = 1 if d.averaged else d.s.sum() if given(d.s) else len(d.y)
    return lams * (1 + d.l2) / rows


def l1_ratio(d: Data) -> float:
    return 1 / (1 + d.l2)


def lead_ins(d: Data, *lengths: int) -> tuple[int, ...]:
    return (1,) if d.path else lengths


def answer(d: Data, ws: Any, bs: Any = None, means: Any = None) -> Solution:
    """From one row of coefficients for each λ, and their intercepts or the means that give them."""
    if not d.path:
        ws, bs = ws[-1:], None if bs is None else bs[-1:]
    if means:
        bs = means[1] - (ws @ means[0] if ws.ndim == 2 else means[0] @ ws)
    return {"w": ws, "b": np.asarray(bs)} if d.intercept else {"w": ws}


def library(
    name: str,
    module: str,
    solve: Callable[..., Solution],
    options: Callable[[Data], list[Options]],
    warm_up: Callable[[Data, Options], None] | None = None,
    **rest: Any,
) -> Peer:
    """A peer that may work on float32 data as they are, or widen them on the clock."""

    def widened(d: Data, widen: bool) -> Data:
        if not widen:
            return d
        return Data(**vars(d) | {"X": d.X.astype(float), "y": d.y.astype(float)})

    def solve_at_either(d: Data, tol: float, threads: int, widen: bool = False, **o: Any) -> Any:
        return solve(widened(d, widen), tol, threads, **o)

    def either(d: Data) -> list[Options]:
        single = d.X.dtype == np.float32
        return [o | {"widen": True} for o in options(d) if single] + options(d)

    return Peer(name, module, solve_at_either, either, warm_up=warm_up, **rest)
