"""Every convex proximal-gradient model, small and large. At the large size CVXPY takes seconds."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import fft, special

from benchmarks import generate
from benchmarks.case import Case
from benchmarks.generate import labels, noisy, zeroing_weight
from benchmarks.suites.sizes import BLOCK, Values, small_and_large
from benchmarks.traits import traits

CASES: list[Case] = []
LOGISTIC = {"loss": "logistic", "intercept": True}

family = partial(small_and_large, CASES)


def scores(rng: Generator, n: int, p: int, block: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """A design, and a linear predictor of unit variance that uses a twentieth of it."""
    X = generate.dense_design(rng, n, p, rho=0.5)
    z = X @ generate.coefficients(rng, p, max(2, p // block // 20), block)
    return X, z / z.std()


def regression(rng: Generator, n: int, p: int, block: int = 1) -> tuple[np.ndarray, np.ndarray]:
    X, z = scores(rng, n, p, block)
    return X, noisy(rng, z)


def penalised(gradient: np.ndarray, fraction: float, block: int = 1, **hints: Any) -> Values:
    """λ as a fraction of its maximum, and the model's traits."""
    lam_max = zeroing_weight(gradient, block)
    kind = {"penalty": "group", "block": block} if block > 1 else {}
    return {"lam": fraction * lam_max, "hints": traits(lam_max=lam_max, **kind, **hints)}


@family("lasso", "0.5*sumsq(X@w - y) + lam*norm1(w)", (50, 100), (500, 2000))
def lasso(rng: Generator, n: int, p: int) -> Values:
    X, y = regression(rng, n, p)
    return {"X": X, "y": y} | penalised(X.T @ y, 0.05)


@family("ridge", "0.5*||y - X@w||^2 + lam/2*||w||^2", (100, 50), (2000, 500))
def ridge(rng: Generator, n: int, p: int) -> Values:
    X, y = regression(rng, n, p)
    return {"X": X, "y": y, "lam": 0.01 * n}


@family("l1 ball", "0.5*||y - X@w||^2 s.t. ||w||_1 < theta", (50, 100), (400, 1500))
def l1_ball(rng: Generator, n: int, p: int) -> Values:
    X, y = regression(rng, n, p)
    return {"X": X, "y": y, "theta": 0.6 * np.sqrt(p / 20)}


@family("l2 ball", "0.5*||y - X@w||^2 s.t. ||w||_2 < theta", (100, 50), (2000, 500))
def l2_ball(rng: Generator, n: int, p: int) -> Values:
    X, y = regression(rng, n, p)
    return {"X": X, "y": y, "theta": 0.5}


@family("group lasso", "0.5*||y - X@w||_2^2 + lam*group_norm(w, g)", (50, 100), (500, 2000))
def group_lasso(rng: Generator, n: int, p: int) -> Values:
    X, y = regression(rng, n, p, BLOCK)
    data = {"X": X, "y": y, "g": np.arange(p) // BLOCK}
    return data | penalised(X.T @ y, 0.05, BLOCK)


@family(
    "weighted enet",
    "mean((X@w + b - y)^2)/2 + a*norm1(v*w) + c*sumsq(w) over w, b",
    (50, 100),
    (500, 2000),
)
def weighted_enet(rng: Generator, n: int, p: int) -> Values:
    X, y = regression(rng, n, p)
    v = rng.uniform(0.5, 2, p)
    v[rng.choice(p, 5, replace=False)] = 0
    return {"X": X, "y": y + 1, "v": v, "a": 0.05 * zeroing_weight(X.T @ y) / n, "c": 0.01}


@family(
    "logistic", "sum(logistic_loss(X@w + b, y)) + lam*norm1(w) over w, b", (100, 50), (500, 1000)
)
def logistic(rng: Generator, n: int, p: int) -> Values:
    X, z = scores(rng, n, p)
    y = labels(rng, z)
    return {"X": X, "y": y} | penalised(X.T @ (y - y.mean()) / 2, 0.1, **LOGISTIC)


@family(
    "group logistic",
    "sum(s*logistic_loss(X@w + b, y)) + lam*group_norm(w, g) over w, b",
    (100, 50),
    (500, 1000),
)
def group_logistic(rng: Generator, n: int, p: int) -> Values:
    X, z = scores(rng, n, p, BLOCK)
    y, s = labels(rng, z), rng.uniform(0.5, 2, n)
    gradient = X.T @ (s * (y - np.average(y, weights=s))) / 2
    data = {"X": X, "y": y, "s": s, "g": np.arange(p) // BLOCK}
    return data | penalised(gradient, 0.1, BLOCK, **LOGISTIC)


@family(
    "poisson",
    "sum(poisson_loss(X@w + b + offset, y)) + lam*norm1(w) over w, b",
    (100, 50),
    (1000, 500),
)
def poisson(rng: Generator, n: int, p: int) -> Values:
    X, z = scores(rng, n, p)
    exposure = rng.uniform(0.5, 2, n)
    y = rng.poisson(exposure * np.exp(1.5 + z / 2)).astype(float)
    gradient = X.T @ (y - exposure * y.sum() / exposure.sum())
    data = {"X": X, "y": y, "offset": np.log(exposure)}
    return data | penalised(gradient, 0.05, loss="poisson", intercept=True)


@family(
    "multinomial",
    "sum(softmax_loss(X@W + b, y)) + lam*sum(norm2(W, axis=1)) over W, b",
    (100, 20),
    (500, 200),
)
def multinomial(rng: Generator, n: int, p: int, classes: int = 4) -> Values:
    X = generate.dense_design(rng, n, p, rho=0.5)
    W = generate.coefficients(rng, p * classes, max(4, p // 20), classes).reshape(p, classes)
    y = np.argmax(X @ W + rng.gumbel(size=(n, classes)), axis=1)
    Y = np.eye(classes)[y]
    pulls = np.linalg.norm(X.T @ (Y - Y.mean(axis=0)), axis=1)
    kind = {"loss": "multinomial", "penalty": "rows", "intercept": True}
    return {"X": X, "y": y} | penalised(pulls, 0.1, **kind)


@family(
    "huber",
    "sum(huber(X@w - y, 1.35)) + a*norm1(w) + c*group_norm(w, g) s.t. w >= 0",
    (50, 100),
    (500, 1500),
)
def huber(rng: Generator, n: int, p: int) -> Values:
    X = generate.dense_design(rng, n, p, rho=0.5)
    y = X @ np.abs(generate.coefficients(rng, p, max(2, p // 100), BLOCK)) + rng.standard_t(2, n)
    weight = 0.05 * zeroing_weight(2 * X.T @ np.clip(y, -1.35, 1.35))
    return {"X": X, "y": y, "a": weight, "c": weight, "g": np.arange(p) // BLOCK}


@family("fused lasso", "0.5*sumsq(X@w - y) + a*norm1(w) + c*tv(w)", (50, 100), (400, 1500))
def fused_lasso(rng: Generator, n: int, p: int) -> Values:
    X = generate.dense_design(rng, n, p, rho=0.3)
    y = noisy(rng, X @ np.repeat(generate.coefficients(rng, p // BLOCK, max(2, p // 100)), BLOCK))
    lam_max = zeroing_weight(X.T @ y)
    return {"X": X, "y": y, "a": 0.02 * lam_max, "c": 0.05 * lam_max}


@family("slope", "0.5*sumsq(X@w - y) + slope(w, lams)", (50, 50), (200, 400))
def slope(rng: Generator, n: int, p: int) -> Values:
    X, y = regression(rng, n, p)
    lams = special.ndtri(1 - 0.1 * np.arange(1, p + 1) / (2 * p))  # Benjamini–Hochberg
    largest = np.max(np.cumsum(np.sort(np.abs(X.T @ y))[::-1]) / np.cumsum(lams))
    return {"X": X, "y": y, "lams": 0.1 * largest * lams}


@family("deconvolution", "0.5*sumsq(convolve(k, x) - y) + lam*norm1(x)", (200,), (10000,))
def deconvolution(rng: Generator, n: int) -> Values:
    k = np.exp(-(np.arange(-10, 11) ** 2) / 18)
    y = noisy(rng, np.convolve(k, generate.coefficients(rng, n, n // 50)), snr=10)
    return {"k": k, "y": y, "lam": 0.02 * zeroing_weight(np.correlate(y, k))}


@family("dct", "0.5*sumsq(A@x - y) + lam*norm1(dct(x))", (50, 100), (250, 750))
def dct(rng: Generator, n: int, p: int) -> Values:
    A = generate.dense_design(rng, n, p)
    y = noisy(rng, A @ fft.idct(generate.coefficients(rng, p, p // 20), norm="ortho"), snr=10)
    return {"A": A, "y": y, "lam": 0.05 * zeroing_weight(fft.dct(A.T @ y, norm="ortho"))}


@family("isotonic", "sumsq(x - y) s.t. diff(x) >= 0", (200,), (100000,))
def isotonic(rng: Generator, n: int) -> Values:
    return {"y": noisy(rng, np.sqrt(np.linspace(0, 1, n)), snr=2)}


@family(
    "robust pca",
    "0.5*sumsq(L + S - M) + a*nuclear(L) + c*norm1(S) over L, S",
    (20, 15),
    (100, 80),
)
def robust_pca(rng: Generator, n: int, p: int) -> Values:
    outliers = 5 * generate.coefficients(rng, n * p, n * p // 20).reshape(n, p)
    M = noisy(rng, generate.low_rank(rng, n, p, max(2, p // 20)), snr=10) + outliers
    return {"M": M, "a": 0.25 * np.sqrt(n), "c": 0.25}


@family("completion", "0.5*sumsq(mask*(L - M)) + lam*nuclear(L)", (20, 15), (120, 100))
def completion(rng: Generator, n: int, p: int) -> Values:
    mask = (rng.random((n, p)) < 0.4).astype(float)
    M = mask * noisy(rng, generate.low_rank(rng, n, p, max(2, p // 20)), snr=10)
    return {"M": M, "mask": mask, "lam": 0.05 * np.linalg.norm(M, 2)}


@family("graphical lasso", "-log_det(T) + trace(S@T) + lam*norm1(mask*T)", (15,), (80,))
def graphical_lasso(rng: Generator, p: int) -> Values:
    S = np.corrcoef(generate.dense_design(rng, 2 * p, p, rho=0.6), rowvar=False)
    return {"S": (S + S.T) / 2, "mask": 1 - np.eye(p), "lam": 0.1}


@family(
    "portfolio",
    "gamma*quad_form(w, S) - mu@w + norm1(c*(w - w0)) s.t. sum(w) == 1, 0 <= w <= cap",
    (50,),
    (1500,),
)
def portfolio(rng: Generator, p: int) -> Values:
    loadings = 0.05 * rng.standard_normal((p, 10))
    S = loadings @ loadings.T + np.diag(rng.uniform(0.01, 0.09, p))
    market = {"S": S, "mu": rng.normal(0.08, 0.03, p), "c": rng.uniform(0.001, 0.01, p)}
    return market | {"gamma": 5.0, "w0": np.full(p, 1 / p), "cap": 10 / p}


@family("nnls", "0.5*sumsq(X@w - y) s.t. w >= 0", (100, 50), (1500, 600))
def nnls(rng: Generator, n: int, p: int) -> Values:
    X = generate.dense_design(rng, n, p, rho=0.5)
    return {"X": X, "y": noisy(rng, X @ np.abs(generate.coefficients(rng, p, p // 4)))}


@family("tv", "0.5*sumsq(x - y) + lam*tv(x)", (200,), (100000,))
def tv(rng: Generator, n: int) -> Values:
    return {"y": noisy(rng, generate.steps(rng, n, max(5, n // 500))), "lam": 3.0}
