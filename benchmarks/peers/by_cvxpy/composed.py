"""The models with composed terms or coupled constraints."""

import operator
from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.peers.by_cvxpy.writing import CONIC, QUADRATIC, least_squares, model, with_intercept


@model("trend filter", QUADRATIC)
def trend_filter(cp: Any, d: Data) -> list[Any]:
    x = cp.Variable(len(d.y), name="x")
    return [cp.sum_squares(x - d.y) / 2 + d.lam * cp.norm1(cp.diff(x, 2))]


@model("quantile lasso", QUADRATIC)
def quantile_lasso(cp: Any, d: Data) -> list[Any]:
    w, z = with_intercept(cp, d)
    # Written with `pos`, X enters the constraints once; with `maximum` or `abs`, twice.
    return [cp.sum(cp.pos(d.y - z)) - (1 - d.tau) * cp.sum(d.y - z) + d.lam * cp.norm1(w)]


@model("lad", QUADRATIC)
def lad(cp: Any, d: Data) -> list[Any]:
    _, z = with_intercept(cp, d)
    return [2 * cp.sum(cp.pos(d.y - z)) - cp.sum(d.y - z)]


@model("minimax", QUADRATIC)
def minimax(cp: Any, d: Data) -> list[Any]:
    return [cp.norm_inf(d.X @ cp.Variable(d.X.shape[1], name="w") - d.y)]


def hinge(cp: Any, d: Data) -> tuple[Any, Any]:
    w, z = with_intercept(cp, d)
    return w, cp.sum(cp.pos(1 - cp.multiply(d.y, z))) / len(d.y)


@model("svm", QUADRATIC)
def svm(cp: Any, d: Data) -> list[Any]:
    w, loss = hinge(cp, d)
    return [loss + d.lam * cp.sum_squares(w)]


@model("l1 svm", QUADRATIC)
def l1_svm(cp: Any, d: Data) -> list[Any]:
    w, loss = hinge(cp, d)
    return [loss + d.lam * cp.norm1(w)]


@model("sqrt lasso", CONIC)
def sqrt_lasso(cp: Any, d: Data) -> list[Any]:
    w = cp.Variable(d.X.shape[1], name="w")
    return [cp.norm2(d.X @ w - d.y) + d.lam * cp.norm1(w)]


@model("basis pursuit", QUADRATIC)
def basis_pursuit(cp: Any, d: Data) -> list[Any]:
    x = cp.Variable(d.A.shape[1], name="x")
    return [cp.norm1(x), d.A @ x == d.b]


@model("noisy pursuit", CONIC)
def noisy_pursuit(cp: Any, d: Data) -> list[Any]:
    x = cp.Variable(d.A.shape[1], name="x")
    return [cp.norm1(x), cp.norm2(d.A @ x - d.b) <= d.eps]


@model("overlapping groups", CONIC)
def overlapping_groups(cp: Any, d: Data) -> list[Any]:
    w, loss = least_squares(cp, d)
    blocks = cp.reshape(w[d.g.ravel()], d.g.shape, order="C")
    return [loss + d.lam * np.sqrt(d.g.shape[1]) * cp.sum(cp.norm(blocks, 2, axis=1))]


@model("sector portfolio", QUADRATIC)
def sector_portfolio(cp: Any, d: Data) -> list[Any]:
    w = cp.Variable(len(d.mu), name="w")
    limits = [w >= 0, w <= d.cap, d.G @ w <= d.sector_cap, cp.norm1(w - d.w0) <= d.turnover]
    return [d.gamma * cp.quad_form(w, d.S, assume_PSD=True) - d.mu @ w, cp.sum(w) == 1, *limits]


@model("cvar", QUADRATIC)
def cvar(cp: Any, d: Data) -> list[Any]:
    w, t = cp.Variable(len(d.mu), name="w"), cp.Variable(name="t")
    risk = t + cp.sum(cp.pos(-d.R @ w - t)) / (d.alpha * len(d.R))
    return [-d.mu @ w, risk <= d.k, cp.sum(w) == 1, w >= 0]


def polyhedron(d: Data, x: Any) -> list[Any]:
    """Equalities as such, and no infinite sides: the solvers do best so."""
    A, equal = sparse.csr_array(d.A), d.l == d.u
    below, above = np.isfinite(d.l) & ~equal, np.isfinite(d.u) & ~equal
    sides = [(equal, operator.eq, d.l), (below, operator.ge, d.l), (above, operator.le, d.u)]
    return [compare(A[rows] @ x, bound[rows]) for rows, compare, bound in sides if rows.any()]


@model("qp", QUADRATIC)
def qp(cp: Any, d: Data) -> list[Any]:
    x = cp.Variable(len(d.q), name="x")
    return [cp.quad_form(x, d.P, assume_PSD=True) / 2 + d.q @ x, *polyhedron(d, x)]


@model("lp", QUADRATIC)
def lp(cp: Any, d: Data) -> list[Any]:
    x = cp.Variable(len(d.q), name="x")
    return [d.q @ x, *polyhedron(d, x)]
