"""adelie: four losses with groups, weights, offsets and bounds. It weights a group by √size."""

from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.case import Solution
from benchmarks.peers import regression
from benchmarks.peers.peer import Options
from benchmarks.peers.regression import FOREVER, answer, by_columns, given, strengths


def family(d: Data) -> Any:
    from adelie import glm

    weights = regression.row_shares(d)
    if d.loss == "logistic":
        return glm.binomial((d.y + 1) / 2, weights=weights)
    if d.loss == "poisson":
        return glm.poisson(d.y, weights=weights)
    if d.loss == "multinomial":
        return glm.multinomial(np.eye(d.y.max() + 1)[d.y], weights=weights)
    return (glm.gaussian if d.y.ndim == 1 else glm.multigaussian)(d.y, weights=weights)


def design(d: Data, form: str, threads: int) -> Any:
    from adelie import matrix

    X = by_columns(d.X) if form == "columns" else d.X
    return matrix.sparse(X, n_threads=threads) if sparse.issparse(X) else X


def solve(
    d: Data, tol: float, threads: int, points: int, form: str = "columns", irls_slack: float = 1
) -> Solution:
    import adelie

    n, p = d.X.shape
    settings = {
        "groups": np.arange(0, p, d.block),
        "alpha": regression.l1_ratio(d),
        "lmda_path": strengths(d, points),
        "tol": tol,
        "max_iters": FOREVER,
        "early_exit": False,
        "progress_bar": False,
    }
    if given(d.v):
        settings["penalty"] = d.v
    if d.positive:
        zeros = np.zeros(d.block)
        settings["constraints"] = [adelie.constraint.lower(zeros) for _ in settings["groups"]]
    if form == "gram":
        G, Xy, _, means = regression.gram(d)
        # The threads go to BLAS; adelie's own would only compete with them.
        state = adelie.gaussian_cov(G.T / n, Xy / n, n_threads=1, **settings)
        return answer(d, state.betas, means=means)
    glm = family(d)
    if glm.is_multi:  # these losses are averaged over the columns of y too
        settings |= {"penalty": np.ones(p), "lmda_path": settings["lmda_path"] / glm.y.shape[1]}
    state = adelie.grpnet(
        design(d, form, threads),
        glm,
        offsets=d.offset if given(d.offset) else None,
        intercept=d.intercept,
        irls_tol=tol * irls_slack,
        n_threads=threads,
        **settings,
    )
    return answer(d, state.betas, state.intercepts)


def forms(d: Data) -> list[str]:
    in_rows = not sparse.issparse(d.X) and d.X.flags.c_contiguous
    return ["columns"] + ["as given"] * in_rows


def options(d: Data) -> list[Options]:
    if d.loss in ("huber", "hinge") or d.penalty not in ("l1", "group", "rows"):
        return []
    if d.loss == "squared":
        tried = ["gram"] * (regression.is_tall(d) and d.y.ndim == 1) + forms(d)
        return [{"points": k, "form": f} for f in tried for k in regression.lead_ins(d, 5, 1, 12)]
    return [
        {"points": k, "form": form, "irls_slack": slack}
        for form in forms(d)
        for k in regression.lead_ins(d, 5, 1)
        for slack in (100, 1)
    ]


PEER = regression.library("adelie", "adelie", solve, options, digits=(0, 8, 15))
