"""Routines that solve one model each: ridge, SLOPE, graphical lasso, NNLS, isotonic regression."""

from types import SimpleNamespace as Data

from scipy import optimize

from benchmarks.case import Solution
from benchmarks.peers.peer import EXACT, Options, Peer


def ridge(d: Data, tol: float, threads: int, solver: str) -> Solution:
    from sklearn.linear_model import ridge_regression

    # scikit-learn's objective is twice ours, so alpha is λ.
    return {"w": ridge_regression(d.X, d.y, d.lam, solver=solver, tol=tol, check_input=False)}


def slope(d: Data, tol: float, threads: int, **options: str) -> Solution:
    from sortedl1 import Slope

    model = Slope(d.lams, alpha=1 / len(d.y), fit_intercept=False, tol=tol, **options)
    return {"w": model.fit(d.X, d.y).coef_}


def slope_options(d: Data) -> list[Options]:
    orders = [{"hybrid_cd_type": order} for order in ("cyclical", "permuted")]
    return [*orders, {"screening": "none"}, {"solver": "fista"}]


def graphical_lasso(d: Data, tol: float, threads: int, inner: float) -> Solution:
    from sklearn.covariance import graphical_lasso

    # It leaves the diagonal unpenalised, as the case's mask does.
    _, precision = graphical_lasso(d.S, d.lam, tol=tol, enet_tol=inner * tol, max_iter=1000)
    return {"T": precision}


def nnls(d: Data, tol: float, threads: int) -> Solution:
    return {"w": optimize.nnls(d.X, d.y)[0]}


def scipy_isotonic(d: Data, tol: float, threads: int) -> Solution:
    return {"x": optimize.isotonic_regression(d.y).x}


def sklearn_isotonic(d: Data, tol: float, threads: int) -> Solution:
    from sklearn.isotonic import isotonic_regression

    return {"x": isotonic_regression(d.y)}


RIDGE_OPTIONS = [{"solver": solver} for solver in ("cholesky", "lsqr", "sparse_cg")]
GRAPHICAL_OPTIONS = [{"inner": inner} for inner in (1e-2, 1e-4, 1.0)]

PEERS = {
    "ridge": [Peer("scikit-learn", "sklearn.linear_model", ridge, lambda d: RIDGE_OPTIONS)],
    "slope": [Peer("sortedl1", "sortedl1", slope, slope_options, digits=(0, 4, 10))],
    "graphical lasso": [
        Peer(
            "scikit-learn",
            "sklearn.covariance",
            graphical_lasso,
            lambda d: GRAPHICAL_OPTIONS,
            digits=(0, 3, 8),
        )
    ],
    "nnls": [Peer("SciPy", "scipy.optimize", nnls, digits=EXACT)],
    "isotonic": [
        Peer("SciPy", "scipy.optimize", scipy_isotonic, digits=EXACT),
        Peer("scikit-learn", "sklearn.isotonic", sklearn_isotonic, digits=EXACT),
    ],
}
