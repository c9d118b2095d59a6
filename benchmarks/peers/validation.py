"""The lasso's cross-validation by each library's own routine. A curve is half the squared error."""

from contextlib import nullcontext
from types import SimpleNamespace as Data
from typing import Any

from benchmarks.case import Solution
from benchmarks.peers import by_adelie
from benchmarks.peers.peer import Peer
from benchmarks.peers.regression import FOREVER


def curve(kind: type, d: Data, tol: float, threads: int, **options: Any) -> Solution:
    from threadpoolctl import threadpool_limits

    folds = list(zip(d.training, d.held_out, strict=True))
    model = kind(alphas=d.values, cv=folds, tol=tol, n_jobs=threads, **options)
    with threadpool_limits(1) if threads > 1 else nullcontext():  # the threads go to the folds
        return {"curve": model.fit(d.X, d.y).mse_path_.mean(axis=1) / 2}


def sklearn(d: Data, tol: float, threads: int) -> Solution:
    from sklearn.linear_model import LassoCV

    return curve(LassoCV, d, tol, threads, precompute=False, max_iter=FOREVER)


def celer(d: Data, tol: float, threads: int, prune: bool) -> Solution:
    from celer import LassoCV

    return curve(LassoCV, d, tol, threads, prune=prune, max_iter=200)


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
        Peer("celer", "celer", celer, lambda d: [{"prune": False}, {"prune": True}], (0, 6, 10)),
        Peer("scikit-learn", "sklearn.linear_model", sklearn, digits=(0, 5, 10)),
    ]
}
