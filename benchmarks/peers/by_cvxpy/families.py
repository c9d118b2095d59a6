"""The proximal-gradient models."""

from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from scipy import fft, sparse

from benchmarks.peers.by_cvxpy.writing import (
    CONIC,
    QUADRATIC,
    SEMIDEFINITE,
    least_squares,
    model,
    with_intercept,
)


def group_norm(cp: Any, w: Any, labels: np.ndarray) -> Any:
    """One vectorised norm over the equal groups compiles far faster than a sum of norms."""
    size = int(np.sum(labels == 0))
    return np.sqrt(size) * cp.sum(cp.norm(cp.reshape(w, (size, -1), order="F"), 2, axis=0))


@model("lasso", QUADRATIC)
def lasso(cp: Any, d: Data) -> list[Any]:
    w, loss = least_squares(cp, d)
    return [loss + d.lam * cp.norm1(w)]


@model("ridge", QUADRATIC)
def ridge(cp: Any, d: Data) -> list[Any]:
    w, loss = least_squares(cp, d)
    return [loss + d.lam / 2 * cp.sum_squares(w)]


@model("l1 ball", QUADRATIC)
def l1_ball(cp: Any, d: Data) -> list[Any]:
    w, loss = least_squares(cp, d)
    return [loss, cp.norm1(w) <= d.theta]


@model("l2 ball", CONIC)
def l2_ball(cp: Any, d: Data) -> list[Any]:
    w, loss = least_squares(cp, d)
    return [loss, cp.norm2(w) <= d.theta]


@model("group lasso", CONIC)
def group_lasso(cp: Any, d: Data) -> list[Any]:
    w, loss = least_squares(cp, d)
    return [loss + d.lam * group_norm(cp, w, d.g)]


@model("weighted enet", QUADRATIC)
def weighted_enet(cp: Any, d: Data) -> list[Any]:
    w, z = with_intercept(cp, d)
    penalty = d.a * cp.norm1(cp.multiply(d.v, w)) + d.c * cp.sum_squares(w)
    return [cp.sum_squares(z - d.y) / (2 * len(d.y)) + penalty]


@model("logistic", CONIC)
def logistic(cp: Any, d: Data) -> list[Any]:
    w, z = with_intercept(cp, d)
    return [cp.sum(cp.logistic(cp.multiply(-d.y, z))) + d.lam * cp.norm1(w)]


@model("group logistic", CONIC)
def group_logistic(cp: Any, d: Data) -> list[Any]:
    w, z = with_intercept(cp, d)
    return [d.s @ cp.logistic(cp.multiply(-d.y, z)) + d.lam * group_norm(cp, w, d.g)]


@model("poisson", CONIC)
def poisson(cp: Any, d: Data) -> list[Any]:
    w, z = with_intercept(cp, d)
    return [cp.sum(cp.exp(z + d.offset)) - d.y @ (z + d.offset) + d.lam * cp.norm1(w)]


@model("multinomial", CONIC)
def multinomial(cp: Any, d: Data) -> list[Any]:
    Y = np.eye(d.y.max() + 1)[d.y]
    W = cp.Variable((d.X.shape[1], Y.shape[1]), name="W")
    Z = d.X @ W + np.ones((len(Y), 1)) @ cp.Variable((1, Y.shape[1]), name="b")
    loss = cp.sum(cp.log_sum_exp(Z, axis=1)) - cp.sum(cp.multiply(Y, Z))
    return [loss + d.lam * cp.sum(cp.norm(W, 2, axis=1))]


@model("huber", CONIC)
def huber(cp: Any, d: Data) -> list[Any]:
    w = cp.Variable(d.X.shape[1], name="w", nonneg=True)
    return [cp.sum(cp.huber(d.X @ w - d.y, 1.35)) + d.a * cp.sum(w) + d.c * group_norm(cp, w, d.g)]


@model("fused lasso", QUADRATIC)
def fused_lasso(cp: Any, d: Data) -> list[Any]:
    w, loss = least_squares(cp, d)
    return [loss + d.a * cp.norm1(w) + d.c * cp.tv(w)]


@model("slope", QUADRATIC)
def slope(cp: Any, d: Data) -> list[Any]:
    w, loss = least_squares(cp, d)
    return [loss + cp.dotsort(cp.abs(w), d.lams)]


@model("deconvolution", QUADRATIC)
def deconvolution(cp: Any, d: Data) -> list[Any]:
    x = cp.Variable(len(d.y) - len(d.k) + 1, name="x")
    # A banded matrix compiles much faster than cp.convolve.
    K = sparse.diags(d.k, -np.arange(len(d.k)), shape=(len(d.y), x.size), format="csc")
    return [cp.sum_squares(K @ x - d.y) / 2 + d.lam * cp.norm1(x)]


@model("dct", QUADRATIC)
def dct(cp: Any, d: Data) -> list[Any]:
    x = cp.Variable(d.A.shape[1], name="x")
    D = fft.dct(np.eye(x.size), norm="ortho", axis=0)
    return [cp.sum_squares(d.A @ x - d.y) / 2 + d.lam * cp.norm1(D @ x)]


@model("isotonic", QUADRATIC)
def isotonic(cp: Any, d: Data) -> list[Any]:
    x = cp.Variable(len(d.y), name="x")
    return [cp.sum_squares(x - d.y), cp.diff(x) >= 0]


@model("robust pca", SEMIDEFINITE)
def robust_pca(cp: Any, d: Data) -> list[Any]:
    L, S = cp.Variable(d.M.shape, name="L"), cp.Variable(d.M.shape, name="S")
    return [cp.sum_squares(L + S - d.M) / 2 + d.a * cp.normNuc(L) + d.c * cp.sum(cp.abs(S))]


@model("completion", SEMIDEFINITE)
def completion(cp: Any, d: Data) -> list[Any]:
    L = cp.Variable(d.M.shape, name="L")
    return [cp.sum_squares(cp.multiply(d.mask, L - d.M)) / 2 + d.lam * cp.normNuc(L)]


@model("graphical lasso", SEMIDEFINITE)
def graphical_lasso(cp: Any, d: Data) -> list[Any]:
    T = cp.Variable(d.S.shape, name="T", symmetric=True)
    penalty = d.lam * cp.sum(cp.abs(cp.multiply(d.mask, T)))
    return [-cp.log_det(T) + cp.sum(cp.multiply(d.S, T)) + penalty]


@model("portfolio", QUADRATIC)
def portfolio(cp: Any, d: Data) -> list[Any]:
    w = cp.Variable(len(d.mu), name="w")
    risk = d.gamma * cp.quad_form(w, d.S, assume_PSD=True)
    return [risk - d.mu @ w + d.c @ cp.abs(w - d.w0), cp.sum(w) == 1, w >= 0, w <= d.cap]


@model("nnls", QUADRATIC)
def nnls(cp: Any, d: Data) -> list[Any]:
    w, loss = least_squares(cp, d)
    return [loss, w >= 0]


@model("tv", QUADRATIC)
def tv(cp: Any, d: Data) -> list[Any]:
    x = cp.Variable(len(d.y), name="x")
    return [cp.sum_squares(x - d.y) / 2 + d.lam * cp.tv(x)]
