"""Nonsmooth penalties against hand-written CVXPY, by default and by the emitted source."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import proxdsl
from proxdsl import ModelError

METHODS = pytest.mark.parametrize("method", ["auto", "fista"])
SHAPES = pytest.mark.parametrize("rows", [40, 8], ids=["tall", "wide"])
FIT = "0.5*sumsq(X@w - y)"
SIZE = 12
LAMS = np.linspace(6.0, 1.0, SIZE)
EDGES = np.linspace(1.0, 5.0, SIZE - 1)


def regression(rows, targets=None):
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows, SIZE)) * np.geomspace(0.5, 2.0, SIZE)
    truth = np.repeat([0.0, 2.0, 0.0, -1.0], SIZE // 4)
    if targets is None:
        return X, X @ truth + random.normal(size=rows)
    return X, X @ np.outer(truth, np.arange(1, targets + 1)) + random.normal(size=(rows, targets))


def agree(text, objective, constraints=(), method="auto", certified=True, **data):
    """Solve both ways, and judge our point by CVXPY's own objective and constraints."""
    oracle = cp.Problem(cp.Minimize(objective), list(constraints))
    best = oracle.solve(solver="CLARABEL")
    result = proxdsl.solve(text, data, method=method)
    for variable in oracle.variables():
        variable.value = result[variable.name()]
    assert result.status == "optimal"
    assert result.value == pytest.approx(objective.value, rel=1e-10)
    assert result.value == pytest.approx(best, rel=1e-6)
    assert all(np.max(constraint.violation()) <= 1e-10 for constraint in constraints)
    assert result.gap is not None or not certified
    return result


def sorted_l1(w, weights):
    drops = weights - np.append(weights[1:], 0.0)
    return sum(drop * cp.sum_largest(cp.abs(w), k + 1) for k, drop in enumerate(drops))


VECTOR_PENALTIES = {
    "5*norm(w, 1.5)": lambda w: 5 * cp.pnorm(w, 1.5),
    "5*||w||_4": lambda w: 5 * cp.pnorm(w, 4),
    "9*norm_inf(w)": lambda w: 9 * cp.norm_inf(w),
    "9*max(abs(w))": lambda w: 9 * cp.norm_inf(w),
    "9*norm(lams*w, inf)": lambda w: 9 * cp.norm_inf(cp.multiply(LAMS, w)),
    "9*norm_inf(w[1:11] - 1)": lambda w: 9 * cp.norm_inf(w[1:11] - 1),
    "9*max(w) + sumsq(w)": lambda w: 9 * cp.max(w) + cp.sum_squares(w),
    "sumsq(w) - 9*min(w)": lambda w: cp.sum_squares(w) - 9 * cp.min(w),
    "3*sum_largest(w, 3) + sumsq(w)": lambda w: 3 * cp.sum_largest(w, 3) + cp.sum_squares(w),
    "slope(w, lams)": lambda w: sorted_l1(w, LAMS),
    "4*tv(w)": lambda w: 4 * cp.tv(w),
    "4*norm1(diff(w))": lambda w: 4 * cp.tv(w),
    "sum(abs(4*(w[:-1] - w[1:])))": lambda w: 4 * cp.tv(w),
    "norm1(edges*diff(w))": lambda w: EDGES @ cp.abs(cp.diff(w)),
    "4*norm1(diff(w - lams))": lambda w: 4 * cp.tv(w - LAMS),
}


@METHODS
@SHAPES
@pytest.mark.parametrize("penalty", VECTOR_PENALTIES)
def test_vector_penalty(penalty, rows, method):
    (X, y), w = regression(rows), cp.Variable(SIZE, name="w")
    objective = cp.sum_squares(X @ w - y) / 2 + VECTOR_PENALTIES[penalty](w)
    agree(f"{FIT} + {penalty}", objective, method=method, X=X, y=y, lams=LAMS, edges=EDGES)


MATRIX_PENALTIES = {
    "9*nuclear(W)": lambda W: 9 * cp.normNuc(W),
    "9*normNuc(W.T)": lambda W: 9 * cp.normNuc(W),
    "30*sigma_max(W)": lambda W: 30 * cp.sigma_max(W),
    "9*sum(norm_inf(W, axis=1))": lambda W: 9 * cp.sum(cp.max(cp.abs(W), axis=1)),
    "9*sum(max(W, axis=0)) + sumsq(W)": lambda W: 9 * cp.sum(cp.max(W, axis=0)) + cp.sum_squares(W),
    "9*sum(norm(W, 3, axis=1))": lambda W: 9 * sum(cp.pnorm(row, 3) for row in W),
    "9*mixed_norm(W, 2, 1)": lambda W: 9 * cp.mixed_norm(W, 2, 1),
}


@METHODS
@SHAPES
@pytest.mark.parametrize("penalty", MATRIX_PENALTIES)
def test_matrix_penalty(penalty, rows, method):
    (X, Y), W = regression(rows, 3), cp.Variable((SIZE, 3), name="W")
    objective = cp.sum_squares(X @ W - Y) / 2 + MATRIX_PENALTIES[penalty](W)
    agree(f"0.5*sumsq(X@W - Y) + {penalty}", objective, method=method, X=X, Y=Y)


@METHODS
def test_a_maximum_needs_no_ridge(method):
    (X, y), w = regression(40), cp.Variable(SIZE, name="w")
    agree(f"{FIT} + 9*max(w)", cp.sum_squares(X @ w - y) / 2 + 9 * cp.max(w), [], method, X=X, y=y)


@METHODS
def test_robust_pca(method):
    random = np.random.default_rng(0)
    M = np.outer(random.normal(size=8), random.normal(size=6)) + 5 * (random.random((8, 6)) < 0.1)
    L, S = cp.Variable(M.shape, name="L"), cp.Variable(M.shape, name="S")
    objective = cp.sum_squares(L + S - M) / 2 + cp.normNuc(L) + 0.4 * cp.sum(cp.abs(S))
    text = "0.5*sumsq(L + S - M) + a*nuclear(L) + c*norm1(S) over L, S"
    result = agree(text, objective, method=method, M=M, a=1.0, c=0.4)
    assert np.linalg.matrix_rank(result["L"]) <= 2
    assert np.mean(result["S"] == 0) > 0.7


@METHODS
def test_matrix_completion(method):
    random = np.random.default_rng(1)
    M, mask = np.outer(random.normal(size=8), random.normal(size=6)), random.random((8, 6)) < 0.7
    L = cp.Variable(M.shape, name="L")
    objective = cp.sum_squares(cp.multiply(mask, L - M)) / 2 + 0.3 * cp.normNuc(L)
    agree("0.5*sumsq(mask*(L - M)) + 0.3*nuclear(L)", objective, method=method, M=M, mask=mask)


def test_zeros_and_ties_are_exact():
    X, y = regression(40)
    sparse = proxdsl.solve(f"{FIT} + 5*slope(w, lams)", X=X, y=y, lams=LAMS)["w"]
    assert np.count_nonzero(sparse) == np.count_nonzero(np.abs(sparse) > 1e-4) < SIZE
    jumps = np.diff(proxdsl.solve(f"{FIT} + 20*tv(w)", X=X, y=y)["w"])
    assert np.count_nonzero(jumps) == np.count_nonzero(np.abs(jumps) > 1e-4) < SIZE - 3


@pytest.mark.parametrize("p", [1.001, 1.1, 1.5, 3.0, 20.0, 1000.0])
@pytest.mark.parametrize("share", [1e-9, 0.3, 0.999])
def test_p_norm_prox_meets_moreaus_identity(p, share):
    v, q = np.append(np.random.default_rng(0).normal(size=30), 0.0), p / (p - 1)
    unit = np.abs(v).max()
    step = share * unit * np.linalg.norm(v / unit, q)
    x = proxdsl.prox("norm(x, p)", v, step=step, p=p)
    # v - x is the projection on the dual ball, and is aligned with x.
    size = np.abs(x).max() * np.linalg.norm(x / np.abs(x).max(), p)
    assert abs(step * np.linalg.norm((v - x) / step, q) - step) <= 1e-13 * unit
    assert abs((v - x) @ x - step * size) <= 1e-13 * (v @ v)


@pytest.mark.parametrize("kind", ["noise", "ramp", "zigzag"])
def test_long_tv_prox_is_optimal(kind):
    n, random = 200_000, np.random.default_rng(0)
    v = {"noise": random.normal(size=n), "ramp": np.linspace(0, 9, n), "zigzag": np.arange(n) % 2}
    x = proxdsl.prox("tv(x)", v[kind], step=3.0)
    dual, jumps = np.cumsum(x - v[kind]), np.diff(x)
    assert abs(dual[-1]) <= 1e-6 and np.abs(dual).max() <= 3 + 1e-6
    assert_allclose(dual[:-1][jumps != 0], 3 * np.sign(jumps[jumps != 0]), atol=1e-6)


def test_values_of_constants_are_cvxpys():
    M, v = np.random.default_rng(0).normal(size=(4, 5)), np.array([3.0, -1.0, 2.0, 0.5])
    expected = {
        "tv(M)": cp.tv(M).value,
        "tv([[0], [1], [3], [0]])": 6.0,
        "norm_inf(M)": np.abs(M).max(),
        'norm(M, "nuc")': cp.normNuc(M).value,
        "sigma_max(M)": cp.sigma_max(M).value,
        "pnorm(v, 3)": cp.pnorm(v, 3).value,
        "sum(min(M, axis=0))": M.min(axis=0).sum(),
        "sum_largest(v, 1.5)": 4.0,
        "sum_smallest(v, 2)": -0.5,
        "mixed_norm(M, 1, 2)": cp.mixed_norm(M, 1, 2).value,
    }
    for text, value in expected.items():
        result = proxdsl.solve(f"w^2 + {text} over w[]", {"M": M, "v": v})
        assert result.value == pytest.approx(value), text


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("slope(w, [1, 2, 3])", "may not rise"),
        ("slope(w, [2, 1, -1])", "negative"),
        ("slope(w, [2, 1]) over w[3]", "3 weights"),
        ("norm(w, 0.5)", "at least 1"),
        ("sum_largest(w, 0)", "positive"),
        ("max(w, 1)", "maximum"),
        ("min(w)", "not convex"),
    ],
)
def test_refusals(term, message):
    with pytest.raises(ModelError, match=message):
        proxdsl.solve(f"sumsq(w - [1, 2, 3]) + {term}")


def test_slope_gives_its_variable_a_shape():
    assert proxdsl.solve("sumsq(w - 3) + slope(w, [2, 1])")["w"].tolist() == [2.25, 2.25]


def test_the_variation_of_an_image_is_composed():
    assert proxdsl.Problem("sumsq(U - B) + tv(U)", B=np.eye(4)).split.composed == ["tv(U)"]
