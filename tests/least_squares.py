"""Least-squares models, each as text and as hand-written CVXPY, and the ways to solve them."""

from functools import cache
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
from scipy import sparse

import proxdsl
from proxdsl.methods import METHODS

LASSO = "0.5*sumsq(X@w - y) + lam*norm1(w)"
TINY = {"X": np.array([[1.0, 0], [0, 1], [1, 1]]), "y": np.array([3, 0.5, 3.5]), "lam": 1.0}
TINY_ANSWER = [8 / 3, 1 / 6]
SHAPES = {"tall": (40, 12), "wide": (15, 24), "sparse": (40, 12)}


def make_data(kind, seed=0):
    random, (n, p) = np.random.default_rng(seed), SHAPES[kind]
    X = random.normal(size=(n, p)) + 0.3
    if kind == "sparse":
        X = sparse.csc_array(X * (random.random((n, p)) < 0.3))
    truth = random.normal(size=p) * (np.arange(p) < 6)
    return {
        "X": X,
        "y": X @ truth + 1 + 0.5 * random.normal(size=n),
        "Y": random.normal(size=(n, 3)) + (X @ truth)[:, None],
        "Z": random.normal(size=(n, 3)),
        "s": random.uniform(0.5, 2, n) * (np.arange(n) > 1),
        "v": random.uniform(0.5, 2, p) * (np.arange(p) % 5 > 0),
        "g": random.permutation(np.arange(p) // 3),
        "gw": random.uniform(0.5, 2, p // 3) * (np.arange(p // 3) > 0),
        "S": np.cov(random.normal(size=(p, 3 * p))),
        "lam": random.uniform(2, 4),
        "c": random.uniform(0.3, 0.8),
    }


def fit(d, residual=0):
    return 0.5 * cp.sum_squares(d.X @ d.w + residual - d.y)


def groups(d, weights=None, measure=lambda members, part: part):
    members = [np.flatnonzero(d.g == label) for label in np.unique(d.g)]
    weights = np.sqrt([len(m) for m in members]) if weights is None else weights
    return sum(a * cp.norm2(measure(m, d.w[m])) for a, m in zip(weights, members, strict=True))


FIT, FIT_B = "0.5*sumsq(X@w - y)", "0.5*sumsq(X@w + b - y)"
# Each gives the objective, and then any constraints.
MODELS = {
    LASSO: lambda d: [fit(d) + d.lam * cp.norm1(d.w)],
    "0.5*||y - X@w||^2 + lam/2*||w||^2": lambda d: [fit(d) + d.lam / 2 * cp.sum_squares(d.w)],
    f"{FIT} + lam*norm1(w) + c*sumsq(w)": lambda d: [
        fit(d) + d.lam * cp.norm1(d.w) + d.c * cp.sum_squares(d.w)
    ],
    f"{FIT} + lam*group_norm(w, g)": lambda d: [fit(d) + d.lam * groups(d)],
    f"{FIT} s.t. ||w||_1 < c": lambda d: [fit(d), cp.norm1(d.w) <= d.c],
    f"{FIT} s.t. ||w||_2 <= c": lambda d: [fit(d), cp.norm2(d.w) <= d.c],
    f"{FIT} s.t. group_norm(w, g) <= lam": lambda d: [fit(d), groups(d) <= d.lam],
    f"{FIT} s.t. norm1(w) + c*sumsq(w) <= 1": lambda d: [
        fit(d),
        cp.norm1(d.w) + d.c * cp.sum_squares(d.w) <= 1,
    ],
    f"{FIT} + lam*norm2(w)": lambda d: [fit(d) + d.lam * cp.norm2(d.w)],
    f"{FIT} + lam*norm1(v*w)": lambda d: [fit(d) + d.lam * cp.norm1(cp.multiply(d.v, d.w))],
    f"{LASSO} s.t. 0 <= w <= c": lambda d: [fit(d) + d.lam * cp.norm1(d.w), d.w >= 0, d.w <= d.c],
    f"{FIT_B} + lam*norm1(w) over w, b": lambda d: [fit(d, d.b) + d.lam * cp.norm1(d.w)],
    f"{FIT_B} over w, b s.t. norm1(v*w) <= c": lambda d: [
        fit(d, d.b),
        cp.norm1(cp.multiply(d.v, d.w)) <= d.c,
    ],
    "mean((X@w + b - y)^2)/2 + c/5*norm1(v*w) + c*sumsq(w) over w, b": lambda d: [
        fit(d, d.b) / len(d.y)
        + d.c / 5 * cp.norm1(cp.multiply(d.v, d.w))
        + d.c * cp.sum_squares(d.w)
    ],
    "sum(s*(X@w + b - y)^2) + lam*group_norm(w, g, gw) over w, b": lambda d: [
        d.s @ cp.square(d.X @ d.w + d.b - d.y) + d.lam * groups(d, d.gw)
    ],
    f"{FIT} + c*group_norm(w, g, orthonormalize=X)": lambda d: [
        fit(d) + d.c * groups(d, measure=lambda members, part: d.X[:, members] @ part)
    ],
    f"{LASSO} + c*group_norm(w, g) s.t. w >= 0": lambda d: [
        fit(d) + d.lam * cp.norm1(d.w) + d.c * groups(d),
        d.w >= 0,
    ],
    "0.5*sumsq(X@w + Z@u + b - y) + lam*norm1(w) + c*norm2(u) over w, u, b": lambda d: [
        fit(d, d.Z @ d.u + d.b) + d.lam * cp.norm1(d.w) + d.c * cp.norm2(d.u)
    ],
    "0.5*sumsq(X@W + u - Y) + lam*sum(norm2(W, axis=1)) over W, u": lambda d: [
        0.5 * cp.sum_squares(d.X @ d.W + cp.vstack([d.u] * len(d.y)) - d.Y)
        + d.lam * cp.sum(cp.norm(d.W, 2, axis=1))
    ],
    "quad_form(w, S) - v@w + c*norm1(w) + 7": lambda d: [
        cp.quad_form(d.w, d.S) - d.v @ d.w + d.c * cp.norm1(d.w) + 7
    ],
}


class Reference:
    """CVXPY's optimum of a model, and its judgement of other points."""

    def __init__(self, text, data):
        p = data["X"].shape[1]
        shapes = {"w": p, "b": (), "u": 3, "W": (p, 3)}
        self.variables = {name: cp.Variable(shape) for name, shape in shapes.items()}
        self.objective, *self.constraints = MODELS[text](SimpleNamespace(**data, **self.variables))
        problem = cp.Problem(cp.Minimize(self.objective), self.constraints)
        self.optimum = problem.solve("CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9)

    def value_at(self, point):
        for name, value in point.items():
            self.variables[name].value = value
        assert all(np.max(constraint.violation()) <= 1e-9 for constraint in self.constraints)
        return self.objective.value

    def assert_optimal(self, point):
        assert abs(self.value_at(point) - self.optimum) <= 1e-6 * abs(self.optimum)


@cache
def reference(text, kind, seed=0):
    return Reference(text, make_data(kind, seed))


def by_every_method(problem, **options):
    """The result of "auto", and of each method that takes the problem and gives exact zeros."""
    results = {}
    for method in ("auto", *(name for name in METHODS if name != "splitting")):
        try:
            results[method] = problem.solve(method=method, **options)
        except proxdsl.ModelError as error:
            if "can't take this model" not in error.cause:
                raise
    assert {"auto", "fista", "ista"} <= results.keys()
    return results


def emitted_solve(problem):
    module = {"__name__": "emitted"}
    exec(problem.emit(), module)
    return module["solve"]
