"""Composed terms and coupled constraints, small and large, and the Maros–Mészáros QPs."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import sparse

from benchmarks import generate
from benchmarks.case import Case, Instance, Source, Target
from benchmarks.generate import labels, noisy, zeroing_weight
from benchmarks.suites import families
from benchmarks.suites.families import regression, scores
from benchmarks.suites.sizes import BLOCK, Values, small_and_large

CASES: list[Case] = []
family = partial(small_and_large, CASES)
constrained = partial(family, target=Target.REFERENCE)

TREND = "0.5*sumsq(x - y) + lam*norm1(diff(x, 2))"
QP = "0.5*quad_form(x, P) + q@x s.t. l <= A@x <= u"
MAROS_MESZAROS = (
    *("HS21", "HS35", "HS76", "HS118", "GENHS28", "LOTSCHD", "QAFIRO"),
    *("DUAL1", "DUALC1", "PRIMAL1", "CVXQP1_S", "QPCBLEND", "QADLITTL", "DPKLO1"),
)


@family("trend filter", TREND, (500,), (30000,))
def trend_filter(rng: Generator, n: int) -> Values:
    knots = np.linspace(0, n, n // 100 + 1)
    trend = np.interp(np.arange(n), knots, rng.standard_normal(len(knots)))
    return {"y": noisy(rng, trend), "lam": 50.0}


def heavy_tailed(rng: Generator, n: int, p: int) -> Values:
    X, z = scores(rng, n, p)
    return {"X": X, "y": 1 + z + rng.standard_t(3, n) / 3}


@family(
    "quantile lasso",
    "sum(pinball(y - X@w - b, tau)) + lam*norm1(w) over w, b",
    (100, 20),
    (2000, 150),
)
def quantile_lasso(rng: Generator, n: int, p: int) -> Values:
    return heavy_tailed(rng, n, p) | {"tau": 0.8, "lam": 0.5 * np.sqrt(n)}


family("lad", "norm1(X@w + b - y) over w, b", (100, 10), (5000, 60))(heavy_tailed)


@family("minimax", "norm_inf(X@w - y)", (100, 10), (5000, 60))
def minimax(rng: Generator, n: int, p: int) -> Values:
    X, z = scores(rng, n, p)
    return {"X": X, "y": z + rng.uniform(-0.5, 0.5, n)}


@family("l1 svm", "mean(hinge_loss(X@w + b, y)) + lam*norm1(w) over w, b", (100, 20), (2000, 150))
@family("svm", "mean(hinge_loss(X@w + b, y)) + lam*sumsq(w) over w, b", (100, 20), (3000, 150))
def two_classes(rng: Generator, n: int, p: int) -> Values:
    X, z = scores(rng, n, p)
    return {"X": X, "y": labels(rng, z), "lam": 0.01}


@family("sqrt lasso", "norm2(X@w - y) + lam*norm1(w)", (50, 100), (300, 1500))
def sqrt_lasso(rng: Generator, n: int, p: int) -> Values:
    X, y = regression(rng, n, p)
    return {"X": X, "y": y, "lam": 0.3 * zeroing_weight(X.T @ y) / np.linalg.norm(y)}


@constrained("basis pursuit", "norm1(x) s.t. A@x == b", (40, 100), (300, 1000))
def basis_pursuit(rng: Generator, n: int, p: int) -> Values:
    A = generate.dense_design(rng, n, p)
    return {"A": A, "b": A @ generate.coefficients(rng, p, n // 5)}


@constrained("noisy pursuit", "norm1(x) s.t. norm2(A@x - b) <= eps", (40, 100), (300, 1000))
def noisy_pursuit(rng: Generator, n: int, p: int) -> Values:
    clean = basis_pursuit(rng, n, p)
    b = noisy(rng, clean["b"], snr=20)
    return clean | {"b": b, "eps": np.linalg.norm(b - clean["b"])}


@family("overlapping groups", "0.5*sumsq(X@w - y) + lam*group_norm(w, g)", (50, 100), (300, 1500))
def overlapping_groups(rng: Generator, n: int, p: int) -> Values:
    X, y = regression(rng, n, p, BLOCK)
    g = [list(range(start, start + 2 * BLOCK)) for start in range(0, p - BLOCK, BLOCK)]
    return {"X": X, "y": y, "g": g, "lam": 0.05 * zeroing_weight(X.T @ y, BLOCK)}


@constrained(
    "sector portfolio",
    "gamma*quad_form(w, S) - mu@w"
    " s.t. sum(w) == 1, 0 <= w <= cap, G@w <= sector_cap, norm1(w - w0) <= turnover",
    (50,),
    (1200,),
)
def sector_portfolio(rng: Generator, p: int, sectors: int = 10) -> Values:
    market = families.portfolio(rng, p)
    del market["c"]
    G = np.eye(sectors)[:, np.arange(p) % sectors]
    market["mu"] += rng.normal(0, 0.02, sectors) @ G
    return market | {"G": G, "sector_cap": 1.2 / sectors, "turnover": 0.5}


@constrained(
    "cvar",
    "maximize mu@w over w, t[] s.t. t + mean(pos(-R@w - t))/alpha <= k, sum(w) == 1, w >= 0",
    (200, 10),
    (3000, 100),
)
def cvar(rng: Generator, n: int, p: int, alpha: float = 0.05) -> Values:
    risks = rng.uniform(0.01, 0.04, p)
    R = risks * (0.1 + generate.dense_design(rng, n, p, rho=0.3, equal=True))
    # The limit is the risk of equal weights, so that it can be met and yet binds.
    losses = np.sort(-R.mean(axis=1))[-int(alpha * n) :]
    return {"R": R, "mu": 0.1 * risks, "alpha": alpha, "k": losses.mean()}


def polyhedron(rng: Generator, m: int, n: int) -> Values:
    """Sparse rows around a known point: a tenth are equalities, and some have one side only."""
    A = sparse.vstack([generate.sparse_design(rng, m, n, 8 / n), sparse.eye(n)], format="csc")
    centre = A @ rng.standard_normal(n)
    low, high = centre - rng.uniform(0.1, 2, m + n), centre + rng.uniform(0.1, 2, m + n)
    low[: m // 10] = high[: m // 10] = centre[: m // 10]
    low[m // 2 : m] = -np.inf
    return {"A": A, "l": low, "u": high, "q": rng.standard_normal(n)}


@constrained("qp", QP, (50, 50), (1500, 1500))
def qp(rng: Generator, m: int, n: int) -> Values:
    F = generate.sparse_design(rng, n // 2, n, 4 / n)
    return polyhedron(rng, m, n) | {"P": (F.T @ F + 0.01 * sparse.eye(n)).tocsc()}


constrained("lp", "q@x s.t. l <= A@x <= u", (50, 50), (1500, 1500))(polyhedron)


def maros_meszaros(name: str, source: Source) -> Instance:
    file = source.load(f"maros_meszaros/{name}")
    return Instance("qp", QP, {key: file[key] for key in "PqAlu"}, target=Target.REFERENCE)


CASES += [Case(f"mm-{name.lower()}", partial(maros_meszaros, name)) for name in MAROS_MESZAROS]
