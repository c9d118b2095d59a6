"""celer: least squares with L1, elastic net, groups or rows, and L1 logistic with no intercept."""

from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.case import Solution
from benchmarks.peers import regression
from benchmarks.peers.peer import Options
from benchmarks.peers.regression import answer, given, strengths


def solve(d: Data, tol: float, threads: int, **options: Any) -> Solution:
    from celer import homotopy

    X, y, means = regression.centred(d)
    alphas = strengths(d)
    options |= {"tol": tol, "max_iter": 200} | regression.sparse_centring(d, means)
    if d.penalty == "rows":
        return answer(d, homotopy.mtl_path(X, y, alphas=alphas, **options)[1].T, means=means)
    if d.loss == "logistic":  # its one loss that is a sum
        options |= {"pb": "logreg", "alphas": alphas * len(y)}
    elif d.penalty == "group":
        options |= {"pb": "grouplasso", "alphas": alphas * np.sqrt(d.block), "groups": d.block}
    else:
        options |= {"pb": "lasso", "alphas": alphas, "l1_ratio": regression.l1_ratio(d)}
    return answer(d, homotopy.celer_path(X, y, positive=d.positive, **options)[1].T, means=means)


def options(d: Data) -> list[Options]:
    sets = [{"p0": 100, "prune": 1}, {"p0": 100, "prune": 0}]
    sets += [{"p0": 10, "prune": 1}] * (not d.path)
    if given(d.v):  # it refuses a weight of zero
        return []
    if d.loss == "logistic" and d.penalty == "l1":
        plain = not (d.intercept or d.l2 or d.positive or given(d.s) or given(d.offset))
        return [*({"use_PN": True} | o for o in sets), sets[0]] if plain else []
    has = {
        "l1": True,
        "group": not (d.l2 or d.positive),
        "rows": not (d.l2 or sparse.issparse(d.X)),
    }
    return sets if d.loss == "squared" and has.get(d.penalty) else []


PEER = regression.library("celer", "celer", solve, options)
