"""Logistic, Poisson and multinomial regression.

Only adelie has offsets, sample weights with groups, and the grouped multinomial.
"""

from types import SimpleNamespace as Data
from typing import Any

import numpy as np

from benchmarks.case import Solution
from benchmarks.peers.least_squares import FOREVER, corner, lead_in, skglm_tolerance
from benchmarks.peers.peer import Options, Peer


def grpnet(
    d: Data, glm: Any, scale: float, tol: float, threads: int, options: Options, **extra: Any
) -> Solution:
    """adelie's fit, where its loss is ours divided by `scale`."""
    import adelie

    state = adelie.grpnet(
        np.asfortranarray(d.X),
        glm,
        groups=np.arange(0, d.X.shape[1], d.block),
        lmda_path=lead_in(d, d.lam / scale, options["points"]),
        tol=tol,
        irls_tol=tol * options["irls_slack"],
        max_iters=FOREVER,
        n_threads=threads,
        early_exit=False,
        progress_bar=False,
        **extra,
    )
    return {"w": state.betas[-1].toarray().ravel(), "b": state.intercepts[-1]}


def adelie_logistic(d: Data, tol: float, threads: int, **options: Any) -> Solution:
    from adelie import glm

    weights = getattr(d, "s", np.ones(len(d.y)))
    family = glm.binomial((d.y + 1) / 2, weights=weights / weights.sum())
    return grpnet(d, family, weights.sum(), tol, threads, options)


def adelie_poisson(d: Data, tol: float, threads: int, **options: Any) -> Solution:
    from adelie import glm

    return grpnet(d, glm.poisson(d.y), len(d.y), tol, threads, options, offsets=d.offset)


def adelie_multinomial(d: Data, tol: float, threads: int, **options: Any) -> Solution:
    from adelie import glm

    Y = np.eye(d.y.max() + 1)[d.y]
    p = d.X.shape[1]
    # adelie averages this loss over the classes as well as the rows.
    fit = grpnet(d, glm.multinomial(Y), Y.size, tol, threads, options, penalty=np.ones(p))
    return {"W": fit["w"].reshape(p, -1), "b": fit["b"]}


def by_adelie(solve: Any) -> Peer:
    options = [{"points": k, "irls_slack": slack} for k in (1, 5) for slack in (1, 100)]
    return Peer("adelie", "adelie", solve, lambda d: options, digits=(0, 8, 14))


def skglm_logistic(d: Data, tol: float, threads: int, solver: str, p0: int) -> Solution:
    from skglm import datafits, penalties, solvers

    strength = d.lam / len(d.y)
    method = getattr(solvers, solver)(p0=p0, max_iter=500, tol=skglm_tolerance(tol, strength))
    w, _, _ = method.solve(np.asfortranarray(d.X), d.y, datafits.Logistic(), penalties.L1(strength))
    return {"w": w[:-1], "b": w[-1]}


def warm_skglm(d: Data, options: Options) -> None:
    skglm_logistic(corner(d), 1e-3, 1, **options)


def sklearn_logistic(d: Data, tol: float, threads: int, **options: Any) -> Solution:
    from sklearn.linear_model import LogisticRegression

    fit = LogisticRegression(
        C=1 / d.lam, l1_ratio=1.0, tol=tol, max_iter=FOREVER, random_state=0, **options
    ).fit(d.X, d.y)
    return {"w": fit.coef_[0], "b": fit.intercept_[0]}


SKGLM_OPTIONS = [{"solver": s, "p0": p0} for s in ("ProxNewton", "AndersonCD") for p0 in (100, 10)]
# liblinear penalises the intercept; a large constant column makes that negligible.
SKLEARN_OPTIONS = [{"solver": "liblinear", "intercept_scaling": 1e3}, {"solver": "saga"}]

PEERS = {
    "logistic": [
        by_adelie(adelie_logistic),
        Peer("skglm", "skglm", skglm_logistic, lambda d: SKGLM_OPTIONS, (-1, 2, 9), warm_skglm),
        Peer("scikit-learn", "sklearn.linear_model", sklearn_logistic, lambda d: SKLEARN_OPTIONS),
    ],
    "group logistic": [by_adelie(adelie_logistic)],
    "poisson": [by_adelie(adelie_poisson)],
    "multinomial": [by_adelie(adelie_multinomial)],
}
