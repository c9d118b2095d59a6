"""The lasso's cross-validation and refit. A curve is half the held-out squared error."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace as Data

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.case import Solution
from benchmarks.peers import by_adelie, by_celer
from benchmarks.peers.peer import Peer
from benchmarks.peers.regression import FOREVER


def sklearn(d: Data, tol: float, threads: int) -> Solution:
    from sklearn.linear_model import LassoCV

    folds = list(zip(d.training, d.held_out, strict=True))
    options = {"tol": tol, "max_iter": FOREVER, "precompute": False, "n_jobs": threads}
    with threadpool_limits(1):  # the threads go to the folds
        fit = LassoCV(alphas=d.values, cv=folds, **options).fit(d.X, d.y)
    return {"curve": fit.mse_path_.mean(axis=1) / 2}


def celer(d: Data, tol: float, threads: int, prune: int) -> Solution:
    """What celer's `LassoCV` does. That class (0.7.4) fails to start with scikit-learn 1.9."""

    def fit(**changes: object) -> Solution:
        return by_celer.solve(Data(**vars(d) | changes), tol, threads, prune=prune)

    def errors(training: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        path = fit(X=d.X[training], y=d.y[training])
        residuals = d.X[held_out] @ path["w"].T + path["b"] - d.y[held_out, None]
        return np.mean(residuals**2, axis=0) / 2

    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        each = pool.map if threads > 1 else map
        curve = np.mean(list(each(errors, d.training, d.held_out)), axis=0)
    fit(path=False, lam=d.values[curve.argmin()])
    return {"curve": curve}


def adelie(d: Data, tol: float, threads: int) -> Solution:
    from adelie import cv_grpnet, grpnet

    X, glm = by_adelie.design(d, "columns", threads), by_adelie.family(d)
    settings = {"tol": tol, "max_iters": FOREVER, "n_threads": threads, "progress_bar": False}
    grid = {"min_ratio": d.values[-1] / d.values[0], "lmda_path_size": len(d.values)}
    fit = cv_grpnet(X, glm, n_folds=len(d.held_out), seed=d.seed, **grid, **settings)
    grpnet(X, glm, lmda_path=fit.lmdas[: fit.best_idx + 1], early_exit=False, **settings)
    return {"curve": fit.avg_losses + d.y @ d.y / (2 * len(d.y))}  # its loss leaves out y²/2


PEERS = {
    "cv": [
        Peer("adelie", "adelie", adelie, digits=(0, 10, 15)),
        Peer("celer", "celer", celer, lambda d: [{"prune": 0}, {"prune": 1}], (0, 6, 10)),
        Peer("scikit-learn", "sklearn.linear_model", sklearn, digits=(0, 5, 10)),
    ]
}
