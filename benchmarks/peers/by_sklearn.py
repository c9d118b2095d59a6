"""scikit-learn: coordinate descent for least squares, and liblinear or SAGA for two classes."""

from types import SimpleNamespace as Data
from typing import Any

import numpy as np

from benchmarks.case import Solution
from benchmarks.peers import regression
from benchmarks.peers.peer import Options
from benchmarks.peers.regression import FOREVER, answer, given, l1_ratio, strengths


def least_squares(d: Data, tol: float, precompute: bool, points: int) -> Solution:
    from sklearn.linear_model import enet_path

    if precompute:
        G, Xy, y, means = regression.gram(d)
        X, options = d.X, {"precompute": G, "Xy": Xy}
    else:
        X, y, means = regression.centred(d)
        options = {"precompute": False} | regression.sparse_centring(d, means)
    options |= {"l1_ratio": l1_ratio(d), "positive": d.positive, "tol": tol, "max_iter": FOREVER}
    _, path, _ = enet_path(
        X, np.asfortranarray(y), alphas=strengths(d, points), check_input=False, **options
    )
    return answer(d, path.T, means=means)


def classifier(d: Data, tol: float, **options: Any) -> Solution:
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    options |= {"tol": tol, "max_iter": FOREVER, "random_state": 0, "fit_intercept": d.intercept}
    if d.loss == "hinge":
        model = LinearSVC(penalty="l1", dual=False, **options)
    else:
        model = LogisticRegression(l1_ratio=l1_ratio(d), warm_start=True, **options)
    ws, bs = [], []
    for lam in d.values if d.path else [d.lam]:
        model.C = 1 / (lam * (1 + d.l2))
        model.fit(d.X, d.y, sample_weight=d.s if given(d.s) else None)
        ws.append(model.coef_[0].copy())
        bs.append(np.ravel(model.intercept_)[0])
    return answer(d, np.array(ws), bs)


def solve(d: Data, tol: float, threads: int, **options: Any) -> Solution:
    return (least_squares if d.loss == "squared" else classifier)(d, tol, **options)


def options(d: Data) -> list[Options]:
    if given(d.v) or given(d.offset) or d.penalty not in ("l1", "rows"):
        return []
    if d.loss == "squared":
        choices = [True] * (regression.is_tall(d) and d.y.ndim == 1) + [False]
        lengths = regression.lead_ins(d, 1, 5)
        return [{"precompute": choice, "points": k} for choice in choices for k in lengths]
    # liblinear penalises the intercept; a large constant column makes that negligible.
    liblinear = [] if d.l2 else [{"intercept_scaling": 1e3}]
    has = {
        "hinge": liblinear,
        "logistic": [o | {"solver": "liblinear"} for o in liblinear] + [{"solver": "saga"}],
    }
    return [] if d.positive else has.get(d.loss, [])


PEER = regression.library("scikit-learn", "sklearn.linear_model", solve, options)
