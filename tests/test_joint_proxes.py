"""Sums of nonsmooth terms: each is solved exactly, or refused by name."""

import re

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_penalties import FIT, LAMS, METHODS, SHAPES, SIZE, agree, regression, sorted_l1

import proxdsl

SOME = np.tile([0.0, 1.0, 2.0], 4)
DATA = {"lams": LAMS, "some": SOME, "u": np.array([0.0, 1.0, 2.0, 3.0])}


def groups(w, weights=(3**0.5,) * 4):
    return sum(weight * cp.norm2(w[3 * g : 3 * g + 3]) for g, weight in enumerate(weights))


SUMS = {
    "2*norm1(w) s.t. -0.5 <= w <= 1": lambda w: (2 * cp.norm1(w), w >= -0.5, w <= 1),
    "norm1(some*(w - 1)) s.t. w >= 0.2": lambda w: (SOME @ cp.abs(w - 1), w >= 0.2),
    "norm1(w) + 2*group_norm(w, 3)": lambda w: (cp.norm1(w) + 2 * groups(w),),
    "norm1(some*w) + group_norm(w, 3, u)": lambda w: (SOME @ cp.abs(w) + groups(w, range(4)),),
    "sum(pos(w)) + 2*group_norm(w, 3) s.t. w[:5] >= 0": lambda w: (
        cp.sum(cp.pos(w)) + 2 * groups(w),
        w[:5] >= 0,
    ),
    "group_norm(w, 3, u) s.t. w >= 0": lambda w: (groups(w, range(4)), w >= 0),
    "2*group_norm(w, 3) + 3*norm2(w)": lambda w: (2 * groups(w) + 3 * cp.norm2(w),),
    "2*norm1(w) + 3*tv(w)": lambda w: (2 * cp.norm1(w) + 3 * cp.tv(w),),
    "2*norm1(w - 1) + 3*tv(w) + sumsq(w)": lambda w: (
        2 * cp.norm1(w - 1) + 3 * cp.tv(w) + cp.sum_squares(w),
    ),
    "3*tv(w) s.t. w >= 0": lambda w: (3 * cp.tv(w), w >= 0),
    "3*tv(w) + sum(pos(w))": lambda w: (3 * cp.tv(w) + cp.sum(cp.pos(w)),),
    "3*tv(w) s.t. 0.1 <= w <= 1": lambda w: (3 * cp.tv(w), w >= 0.1, w <= 1),
    "3*tv(w) + norm1(w) s.t. norm2(w) <= 1": lambda w: (
        3 * cp.tv(w) + cp.norm1(w),
        cp.norm2(w) <= 1,
    ),
    "3*tv(w[:6]) + 2*norm2(w[6:]) + norm1(w)": lambda w: (
        3 * cp.tv(w[:6]) + 2 * cp.norm2(w[6:]) + cp.norm1(w),
    ),
    "2*norm1(w) s.t. diff(w) <= 0": lambda w: (2 * cp.norm1(w), cp.diff(w) <= 0),
    "slope(w, lams) s.t. w >= 0": lambda w: (sorted_l1(w, LAMS), w >= 0),
    "5*norm_inf(w) + norm1(lams*w)": lambda w: (5 * cp.norm_inf(w) + LAMS @ cp.abs(w),),
    "5*max(w) + 2*norm1(w)": lambda w: (5 * cp.max(w) + 2 * cp.norm1(w),),
    "2*norm1(w) s.t. sum(w) == 0": lambda w: (2 * cp.norm1(w), cp.sum(w) == 0),
    "2*group_norm(w, 3) s.t. sum(w) == 0": lambda w: (2 * groups(w), cp.sum(w) == 0),
    "3*tv(w) s.t. lams@w == 1, w >= 0": lambda w: (3 * cp.tv(w), LAMS @ w == 1, w >= 0),
    "sum(lams*w^2) s.t. norm1(w) <= 2": lambda w: (LAMS @ w**2, cp.norm1(w) <= 2),
    "sum(some*w^2) s.t. sum(w) == 1, w >= 0": lambda w: (SOME @ w**2, cp.sum(w) == 1, w >= 0),
}


@METHODS
@SHAPES
@pytest.mark.parametrize("terms", SUMS)
def test_joint_prox(terms, rows, method):
    (X, y), w = regression(rows), cp.Variable(SIZE, name="w")
    penalty, *constraints = SUMS[terms](w)
    objective = cp.sum_squares(X @ w - y) / 2 + penalty
    agree(f"{FIT} + {terms}", objective, constraints, method, X=X, y=y, **DATA)


@METHODS
def test_fused_lasso_has_exact_zeros_and_ties(method):
    X, y = regression(40)
    w = proxdsl.solve(f"{FIT} + 10*norm1(w) + 20*tv(w)", X=X, y=y, method=method)["w"]
    for values in (w, np.diff(w)):
        assert np.count_nonzero(values) == np.count_nonzero(np.abs(values) > 1e-4) < len(values)


@METHODS
@pytest.mark.parametrize("scale", [1e-8, 1.0, 1e8])
def test_portfolio_with_trading_costs(scale, method):
    X, y = regression(40)
    S, mu, w0, c = X.T @ X / 40, X.T @ y / 40, np.full(SIZE, 1 / SIZE), LAMS / 9
    w = cp.Variable(SIZE, name="w")
    objective = 2 * cp.quad_form(w, S) - mu @ w + c @ cp.abs(w - w0)
    best = cp.Problem(cp.Minimize(objective), [cp.sum(w) == 1, w >= 0, w <= 0.2]).solve("CLARABEL")
    text = "gamma*quad_form(w, S) - mu@w + norm1(c*(w - w0)) s.t. sum(w) == 1, 0 <= w <= cap"
    data = {"gamma": 2 * scale, "S": S, "mu": scale * mu, "c": scale * c, "w0": w0, "cap": 0.2}
    result = proxdsl.solve(text, data, method=method)
    assert result.value == pytest.approx(scale * best, rel=1e-6, abs=0)
    assert result.gap is not None
    assert result["w"].sum() == pytest.approx(1, abs=1e-14)
    assert {0.2, 1 / SIZE} <= set(result["w"]) and result["w"].min() >= 0


@METHODS
@SHAPES
def test_huber_with_a_non_negative_sparse_group_penalty(rows, method):
    (X, y), w = regression(rows), cp.Variable(SIZE, name="w")
    objective = cp.sum(cp.huber(X @ w - y, 1.35)) + 2 * cp.norm1(w) + 3 * groups(w)
    text = "sum(huber(X@w - y, 1.35)) + a*norm1(w) + c*group_norm(w, g) s.t. w >= 0"
    result = agree(
        text, objective, [w >= 0], method, X=X, y=y, a=2.0, c=3.0, g=np.arange(SIZE) // 3
    )
    assert np.count_nonzero(result["w"]) == np.count_nonzero(result["w"] > 1e-4) < SIZE


@METHODS
def test_kinks_and_bounds_on_a_symmetric_variable(method):
    random, T = np.random.default_rng(0), cp.Variable((4, 4), symmetric=True, name="T")
    S, mask = np.cov(random.normal(size=(4, 30))), np.triu(random.random((4, 4)), 1)
    objective = -cp.log_det(T) + cp.trace(S @ T) + 0.2 * cp.sum(cp.multiply(mask, cp.abs(T)))
    text = "-log_det(T) + trace(S@T) + 0.2*norm1(mask*T) s.t. T[1, 0] >= 0.1"
    agree(text, objective, [T[1, 0] >= 0.1], method, S=S, mask=mask)


@METHODS
def test_transposes_and_several_variables(method):
    X, Y = regression(40, 3)
    W, b = cp.Variable((SIZE, 3), name="W"), cp.Variable(3, name="b")
    fit = cp.sum_squares(X @ W + cp.vstack([b] * 40) - Y) / 2
    penalty = 9 * cp.sum(cp.norm(W, 2, axis=1)) + LAMS @ cp.sum(cp.abs(W), axis=1) + 4 * cp.tv(b)
    text = (
        "0.5*sumsq(X@W + b[None, :] - Y) + 9*sum(norm2(W.T, axis=0)) + norm1(lams[:, None]*W)"
        " + 4*tv(b) over W, b[3] s.t. W.T[0] >= 0"
    )
    agree(text, fit + penalty, [W[:, 0] >= 0], method, X=X, Y=Y, lams=LAMS)


@pytest.mark.parametrize(
    ("v", "terms", "answer"),
    [
        ([3, 0, 1], "tv(w) + 0.5*norm1(w)", [1.5, 0.5, 0.5]),
        ([0.2, -0.1], "0 s.t. norm2(w) <= 1", [0.2, -0.1]),
        ([3, 1], "5*norm_inf(w)", [0, 0]),
        ([3e-8, -1e-8], "0 s.t. norm1(w) <= 1e-8", [1e-8, 0]),
        ([3, 0, 1], "0*group_norm(w, [0, 0, 1]) + tv(w)", [2, 1, 1]),
        ([3, 0, 1], "norm2(0*w) + tv(w)", [2, 1, 1]),
        ([3, 0, 1], "0*tv(w) + norm1([1, 2, 3]*w)", [2, 0, 0]),
        ([3, 0, 1], "0*norm1(diff(w, 2)) + norm1(w)", [2, 0, 0]),
    ],
)
def test_known_proxes(v, terms, answer):
    assert_allclose(proxdsl.solve(f"0.5*sumsq(w - v) + {terms}", v=v)["w"], answer, rtol=1e-14)


@pytest.mark.parametrize(
    ("terms", "named"),
    [
        ("0 s.t. norm1(w) <= 1, w <= 0.8", r"norm1\(w\) <= 1"),
        ("2*tv(w) + 3*abs(w[0])", r"2\*tv\(w\)"),
        ("group_norm(w, [[0, 1], [1, 2]], 1)", "group_norm"),
        ("tv(w) + norm1([1, 2, 3]*w)", r"tv\(w\)"),
        ("tv(w) + group_norm(w, [0, 0, 1])", "group_norm"),
        ("norm2(w) + norm1(w - 1)", r"norm2\(w\)"),
        ("norm_inf(w) s.t. w >= 1", r"norm_inf\(w\)"),
        ("norm1(w) + abs(w[0] - 1)", r"abs\(w\[0\] - 1\)"),
        ("0 s.t. norm1(w) <= 2, sum(w) == 1", r"sum\(w\) == 1"),
    ],
)
def test_proxes_that_do_not_compose_are_kept_apart(terms, named):
    composed = proxdsl.Problem(f"0.5*sumsq(w - v) + {terms}", v=[3, 4, 3]).split.composed
    assert any(re.match(named, term) for term in composed)


def test_a_kink_that_is_scaled_away_leaves_its_constant():
    assert proxdsl.solve("sumsq(w - [1, 2, 3]) + norm1(c*w - 1)", c=0.0).value == 3.0


@pytest.mark.parametrize("method", ["auto", "fista"])
@pytest.mark.parametrize("scale", [1e-8, 1.0, 1e8])
def test_a_euclidean_ball_joins_any_convex_prox(scale, method):
    random = np.random.default_rng(0)
    X, y, c = random.normal(size=(9, 14)), 3 * random.normal(size=9), random.uniform(size=14) / 4
    w = cp.Variable(14)
    objective = cp.sum_squares(X @ w - y) + cp.norm1(w) + cp.tv(w)
    problem = cp.Problem(cp.Minimize(objective), [cp.norm(w - c) <= 0.7, w <= 0.2])
    text = "sumsq(X@w - y) + s*norm1(w) + s*tv(w) s.t. norm2(w - c) <= 0.7*s, w <= 0.2*s"
    result = proxdsl.solve(text, X=X, y=scale * y, c=scale * c, s=scale, method=method)
    assert result.gap <= 1e-6
    assert result.value == pytest.approx(problem.solve(cp.CLARABEL) * scale**2, rel=1e-6)
    assert np.linalg.norm(result["w"] / scale - c) <= 0.7 + 1e-12


def test_a_ball_that_misses_the_bounds_is_infeasible():
    with pytest.raises(proxdsl.Infeasible, match="norm2"):
        proxdsl.solve("sumsq(w) over w[2] s.t. norm2(w) <= 1, w >= 0.8")
