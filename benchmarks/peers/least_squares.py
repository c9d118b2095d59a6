"""Lasso, elastic net and group lasso by adelie, celer, scikit-learn and skglm.

All four divide the loss by n, and so get λ/n. Each is called through its lightest public entry,
with input checks off. Only adelie weights a group by √size unasked.
"""

from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.case import Solution
from benchmarks.peers.peer import Options, Peer

FOREVER = 10**6  # an iteration limit that the time cap reaches first


def is_tall(d: Data) -> bool:
    return not sparse.issparse(d.X) and d.X.shape[0] > d.X.shape[1] / 2


def by_columns(X: Any) -> Any:
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)


def column_means(d: Data) -> np.ndarray:
    return d.X.T @ np.full(len(d.y), 1 / len(d.y))


def centred(d: Data) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """X by columns, y and X's means, with any intercept centred away. Sparse X stays as it is."""
    X = by_columns(d.X)
    if not d.intercept:
        return X, d.y, None
    means = column_means(d)
    if not sparse.issparse(X):
        X = np.subtract(X, means, out=None if X is d.X else X)
    return X, d.y - d.y.mean(), means


def gram(d: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """XᵀX, Xᵀy and X's means, centred for an intercept without a copy of X."""
    if not d.intercept:
        return d.X.T @ d.X, d.X.T @ d.y, None
    means = column_means(d)
    return d.X.T @ d.X - len(d.y) * np.outer(means, means), d.X.T @ (d.y - d.y.mean()), means


def uncentred(d: Data, w: np.ndarray, means: np.ndarray | None) -> Solution:
    return {"w": w} if means is None else {"w": w, "b": d.y.mean() - means @ w}


def strength_and_mix(d: Data) -> tuple[float, float]:
    """The elastic net as (alpha, l1_ratio) in scikit-learn's terms."""
    return (d.lam + d.ridge) / len(d.y), d.lam / (d.lam + d.ridge)


def lead_in(d: Data, last: float, points: int) -> np.ndarray:
    """A short path from just below the weight that zeroes everything, down to `last`."""
    return last * (d.lam_max / d.lam) ** (np.arange(points)[::-1] / points)


def by_adelie(d: Data, tol: float, threads: int, points: int, form: str) -> Solution:
    import adelie

    n, p = d.X.shape
    strength, mix = strength_and_mix(d)
    settings = {
        "groups": np.arange(0, p, d.block),
        "alpha": mix,
        "lmda_path": lead_in(d, strength, points),
        "tol": tol,
        "max_iters": FOREVER,
        "early_exit": False,
        "progress_bar": False,
    }
    if form == "gram":
        G, Xy, means = gram(d)
        # The threads go to BLAS; adelie's own would only compete with them.
        state = adelie.gaussian_cov(G.T / n, Xy / n, n_threads=1, **settings)
        return uncentred(d, state.betas[-1].toarray().ravel(), means)
    X = by_columns(d.X) if form == "columns" else d.X
    if sparse.issparse(X):
        X = adelie.matrix.sparse(X, n_threads=threads)
    family = adelie.glm.gaussian(d.y)
    state = adelie.grpnet(X, family, intercept=d.intercept, n_threads=threads, **settings)
    w = state.betas[-1].toarray().ravel()
    return {"w": w, "b": state.intercepts[-1]} if d.intercept else {"w": w}


def adelie_options(d: Data) -> list[Options]:
    in_rows = not sparse.issparse(d.X) and d.X.flags.c_contiguous
    forms = ["gram"] * is_tall(d) + ["columns"] + ["as given"] * in_rows
    return [{"points": points, "form": form} for form in forms for points in (5, 1, 12)]


def by_celer(d: Data, tol: float, threads: int, **options: Any) -> Solution:
    from celer import celer_path

    X, y, means = centred(d)
    strength, mix = strength_and_mix(d)
    if d.intercept and sparse.issparse(X):
        options |= {"X_offset": means, "X_scale": np.ones_like(means)}
    if d.block > 1:
        strength *= np.sqrt(d.block)
        options |= {"pb": "grouplasso", "groups": d.block}
    else:
        options |= {"pb": "lasso", "l1_ratio": mix}
    _, path, _ = celer_path(X, y, alphas=[strength], tol=tol, max_iter=200, **options)
    return uncentred(d, path[:, 0], means)


def celer_options(d: Data) -> list[Options]:
    return [{"p0": 100, "prune": 1}, {"p0": 10, "prune": 1}, {"p0": 100, "prune": 0}]


def by_sklearn(d: Data, tol: float, threads: int, precompute: bool, points: int) -> Solution:
    from sklearn.linear_model import enet_path

    strength, mix = strength_and_mix(d)
    if precompute:
        G, Xy, means = gram(d)
        X, y = d.X, d.y - d.y.mean() if d.intercept else d.y
        extra = {"precompute": G, "Xy": Xy}
    else:
        X, y, means = centred(d)
        extra = {"precompute": False}
        if d.intercept and sparse.issparse(X):
            extra |= {"X_offset": means, "X_scale": np.ones_like(means)}
    alphas = lead_in(d, strength, points)
    _, path, _ = enet_path(
        X, y, l1_ratio=mix, alphas=alphas, tol=tol, max_iter=FOREVER, check_input=False, **extra
    )
    return uncentred(d, path[:, -1], means)


def sklearn_options(d: Data) -> list[Options]:
    choices = [True, False] if is_tall(d) else [False]
    return [{"precompute": choice, "points": points} for choice in choices for points in (1, 5)]


def skglm_tolerance(tol: float, strength: float) -> float:
    """skglm's tolerance is in the units of λ, so shift the powers of ten to match."""
    return tol * 10.0 ** round(np.log10(strength))


def by_skglm(d: Data, tol: float, threads: int, centre: bool, **options: Any) -> Solution:
    from skglm import datafits, penalties, solvers

    X, y, means = centred(d) if centre else (by_columns(d.X), d.y, None)
    p = X.shape[1]
    strength, mix = strength_and_mix(d)
    if d.block > 1:
        groups = np.arange(0, p + 1, d.block, dtype=np.int32), np.arange(p, dtype=np.int32)
        weights = np.full(p // d.block, np.sqrt(d.block))
        solver, datafit = solvers.GroupBCD, datafits.QuadraticGroup(*groups)
        penalty = penalties.WeightedGroupL2(strength, weights, *groups)
    else:
        solver, datafit = solvers.AndersonCD, datafits.Quadratic()
        penalty = penalties.L1_plus_L2(strength, mix) if d.ridge else penalties.L1(strength)
    fit_intercept = d.intercept and not centre
    options |= {"tol": skglm_tolerance(tol, strength), "fit_intercept": fit_intercept}
    w, _, _ = solver(max_iter=500, max_epochs=50_000, **options).solve(X, y, datafit, penalty)
    return {"w": w[:p], "b": w[p]} if fit_intercept else uncentred(d, w, means)


def skglm_options(d: Data) -> list[Options]:
    centre = d.intercept and not sparse.issparse(d.X)
    options = [{"centre": centre, "p0": 100}, {"centre": centre, "p0": 10}]
    options += [option | {"ws_strategy": "fixpoint"} for option in options]
    return options + [{"centre": False, "p0": 100}] * centre


def corner(d: Data) -> Data:
    """A tiny problem with the same types as `d`, to run the JIT on."""
    X, y = d.X[:60, : 4 * d.block], d.y[:60]
    if sparse.issparse(X):
        X = sparse.csc_matrix(X.toarray() + np.eye(*X.shape))
    y = np.where(np.arange(len(y)) % 2, 1.0, -1.0)
    return Data(**vars(d) | {"X": X, "y": y, "lam": 0.1 * np.abs(X.T @ y).max()})


def warm_skglm(d: Data, options: Options) -> None:
    by_skglm(corner(d), 1e-3, 1, **options)


ADELIE = Peer("adelie", "adelie", by_adelie, adelie_options, digits=(0, 8, 16))
CELER = Peer("celer", "celer", by_celer, celer_options)
SKGLM = Peer("skglm", "skglm", by_skglm, skglm_options, digits=(-1, 2, 9), warm_up=warm_skglm)
SKLEARN = Peer("scikit-learn", "sklearn.linear_model", by_sklearn, sklearn_options)

PEERS = {"lasso": [ADELIE, CELER, SKLEARN, SKGLM], "group lasso": [ADELIE, CELER, SKGLM]}
