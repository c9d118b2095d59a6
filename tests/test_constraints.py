"""Constraint sets against hand-written CVXPY, and their projections at extreme scales."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression
from test_penalties import FIT, LAMS, METHODS, SHAPES, SIZE, agree, regression, sorted_l1

import proxdsl
from proxdsl import Infeasible, ModelError

A = np.random.default_rng(5).normal(size=(6, SIZE))
TWICE = np.vstack([A, A[0] - A[1]])
DATA = {"lams": LAMS, "A": A, "b": A @ LAMS, "twice": TWICE, "c": TWICE @ LAMS}

VECTOR_SETS = {
    "||w||_1 < 3": lambda w: [cp.norm1(w) <= 3],
    "norm1(lams*(w - 0.1)) <= 9": lambda w: [LAMS @ cp.abs(w - 0.1) <= 9],
    "sum(pos(w)) <= 1, w >= 0": lambda w: [cp.sum(w) <= 1, w >= 0],
    "||w||_2 <= 1": lambda w: [cp.norm2(w) <= 1],
    "||w||_3 <= 1": lambda w: [cp.pnorm(w, 3) <= 1],
    "norm(w, 1.5) <= 1, w >= 0": lambda w: [cp.pnorm(w, 1.5) <= 1, w >= 0],
    "norm_inf(w - 0.1) <= 0.5": lambda w: [cp.norm_inf(w - 0.1) <= 0.5],
    "max(w) <= 0.5, min(w) >= -0.2": lambda w: [w <= 0.5, w >= -0.2],
    "group_norm(w, 3, 1) <= 2": lambda w: [sum(cp.norm2(w[i : i + 3]) for i in (0, 3, 6, 9)) <= 2],
    "slope(w, lams) <= 9": lambda w: [sorted_l1(w, LAMS) <= 9],
    "tv(w) <= 2": lambda w: [cp.tv(w) <= 2],
    "norm1(diff(w)) <= 2": lambda w: [cp.tv(w) <= 2],
    "norm1(w) + sumsq(w) <= 3": lambda w: [cp.norm1(w) + cp.sum_squares(w) <= 3],
    "sum(w) == 1, w >= 0": lambda w: [cp.sum(w) == 1, w >= 0],
    "sum(w) == 1, 0 <= w <= 1": lambda w: [cp.sum(w) == 1, w >= 0],
    "sum(w) == 1, 0 <= w <= 0.3": lambda w: [cp.sum(w) == 1, w >= 0, w <= 0.3],
    "1 <= lams@w <= 2, w >= -0.1": lambda w: [LAMS @ w >= 1, LAMS @ w <= 2, w >= -0.1],
    "diff(w) >= 0": lambda w: [cp.diff(w) >= 0],
    "diff(w) <= 0, w >= 0": lambda w: [cp.diff(w) <= 0, w >= 0],
    "w[1:] >= w[:-1], -0.1 <= w <= 0.1": lambda w: [cp.diff(w) >= 0, cp.abs(w) <= 0.1],
    "w[:-1] + 0.1 <= w[1:]": lambda w: [cp.diff(w) >= 0.1],
    "-2*diff(w[1:]) >= 0": lambda w: [cp.diff(w[1:]) <= 0],
    "A@w == b": lambda w: [A @ w == A @ LAMS],
    "twice@w == c, sum(w) == 1": lambda w: [A @ w == A @ LAMS, cp.sum(w) == 1],
}


@METHODS
@SHAPES
@pytest.mark.parametrize("constraint", VECTOR_SETS)
def test_vector_set(constraint, rows, method):
    (X, y), w = regression(rows), cp.Variable(SIZE, name="w")
    objective, constraints = cp.sum_squares(X @ w - y) / 2, VECTOR_SETS[constraint](w)
    certified = rows > SIZE or constraint != "A@w == b"
    agree(f"{FIT} s.t. {constraint}", objective, constraints, method, certified, X=X, y=y, **DATA)


MATRIX_SETS = {
    "nuclear(W) <= 5": lambda W: [cp.normNuc(W) <= 5],
    "sigma_max(W) <= 1": lambda W: [cp.sigma_max(W) <= 1],
    "norm2(W, axis=1) <= 1": lambda W: [cp.norm(W, 2, axis=1) <= 1],
    "2*norm2(W, axis=0) <= [1, 2, 3], W >= 0": lambda W: [
        2 * cp.norm(W, 2, axis=0) <= np.array([1, 2, 3]),
        W >= 0,
    ],
    "sum(W^2, axis=0) <= 4": lambda W: [cp.norm(W, 2, axis=0) <= 2],
    "norm1(W, axis=1) <= 1": lambda W: [cp.sum(cp.abs(W), axis=1) <= 1],
    "norm(W, 3, axis=0) <= 1": lambda W: [cp.pnorm(column, 3) <= 1 for column in W.T],
    "norm_inf(W, axis=1) <= lams/9": lambda W: [cp.max(cp.abs(W), axis=1) <= LAMS / 9],
    "sum(W, axis=1) == 1, W >= 0": lambda W: [cp.sum(W, axis=1) == 1, W >= 0],
    "sum(W, axis=0) <= [1, 50, 3], W >= 0": lambda W: [
        cp.sum(W, axis=0) <= np.array([1, 50, 3]),
        W >= 0,
    ],
    "sum(W, axis=1) == 1": lambda W: [cp.sum(W, axis=1) == 1],
}


@METHODS
@SHAPES
@pytest.mark.parametrize("constraint", MATRIX_SETS)
def test_matrix_set(constraint, rows, method):
    (X, Y), W = regression(rows, 3), cp.Variable((SIZE, 3), name="W")
    objective, constraints = cp.sum_squares(X @ W - Y) / 2, MATRIX_SETS[constraint](W)
    text = f"0.5*sumsq(X@W - Y) s.t. {constraint}"
    agree(text, objective, constraints, method, X=X, Y=Y, lams=LAMS)


@pytest.mark.parametrize("weighted", [False, True])
def test_isotonic_regression_is_one_prox(weighted):
    random = np.random.default_rng(0)
    y, s = np.linspace(0, 3, 1000) + random.normal(size=1000), random.random(1000) + 0.1
    fit = "sum(s*(x - y)^2)" if weighted else "sumsq(x - y)"
    result = proxdsl.solve(f"{fit} s.t. diff(x) >= 0", {"y": y, "s": s})
    assert (result.method, result.gap) == ("prox", 0.0)
    assert (np.diff(result["x"]) >= 0).all()
    assert_allclose(result["x"], isotonic_regression(y, weights=s if weighted else None).x)


SCALABLE = [
    "norm1(w) <= t",
    "norm2(w) <= t",
    "norm(w, 3) <= t",
    "tv(w) <= t",
    "slope(w, lams) <= t",
    "group_norm(w, 3) <= t",
    "sum(w) == t, w >= 0",
    "sum(w) == t, 0 <= w <= t/5",
    "A@w == t*b",
]


@pytest.mark.parametrize("scale", [1e-8, 1e8])
@pytest.mark.parametrize("constraint", SCALABLE)
def test_units_do_not_matter(constraint, scale):
    (X, y), text = regression(40), f"{FIT} s.t. {constraint}"
    plain = proxdsl.solve(text, {**DATA, "X": X, "y": y, "t": 1.0})
    scaled = proxdsl.solve(text, {**DATA, "X": X, "y": scale * y, "t": scale})
    assert scaled.value == pytest.approx(scale**2 * plain.value, rel=1e-6, abs=0)
    assert scaled.gap is not None


@pytest.mark.parametrize("size", [1e8, 1e16, 1e30])
@pytest.mark.parametrize(
    "constraint", ["norm1(w) <= 1", "sum(w) == 1, w >= 0", "sum(w) == 1, 0 <= w <= 0.6"]
)
def test_a_distant_point_lands_on_the_set(constraint, size):
    w = proxdsl.prox(f"0 s.t. {constraint}", size * np.array([3.0, 2.0, -1.0]))
    assert_allclose(w, [0.6, 0.4, 0.0] if "0.6" in constraint else [1, 0, 0], rtol=1e-14)


@pytest.mark.parametrize("constraint", ["sum(w) == 1e9, 0 <= w <= 4e8", "A@w == 1e9*b"])
def test_the_first_point_is_feasible(constraint):
    X, y = regression(40)
    problem = proxdsl.Problem(f"{FIT} s.t. {constraint}", {**DATA, "X": X, "y": y})
    assert problem.check(w=problem.solve(max_iter=1, method="ista")["w"]).violation <= 1e-4


@pytest.mark.parametrize(
    "constraint",
    [
        "twice@w == c + 1e-6*lams[:7]^2",
        "sum(w) == 1, 2*sum(w) == 1",
        "sum(w) == 1, 0 <= w <= 0.01",
        "norm_inf(w) <= -1",
        "max(w) <= 0, w >= 1e-6",
    ],
)
def test_infeasible(constraint):
    with pytest.raises(Infeasible):
        proxdsl.solve(f"sumsq(w - lams) s.t. {constraint}", DATA)


@pytest.mark.parametrize(
    ("constraint", "named"),
    [("A@w == b, w >= 0", "A@w == b"), ("A@w <= b", "A@w <= b"), ("0 <= diff(w) <= 1", "diff")],
)
def test_sets_with_no_projection_are_composed(constraint, named):
    (composed,) = proxdsl.Problem(f"sumsq(w - lams) s.t. {constraint}", DATA).split.composed
    assert named in composed


def test_an_affine_set_is_indifferent_to_its_columns_units():
    (X, y), units, text = regression(40), np.geomspace(1e-6, 1e6, SIZE), f"{FIT} s.t. A@w == 1"
    plain = proxdsl.solve(text, X=X, y=y, A=A)
    assert_allclose(
        proxdsl.solve(text, X=X * units, y=y, A=A * units)["w"] * units, plain["w"], 1e-4
    )


def test_bad_data_in_an_affine_set_are_refused():
    with pytest.raises(ModelError, match="NaN"):
        proxdsl.solve("sumsq(w) s.t. A@w == 1", A=A * np.nan)


def test_emitted_projection_follows_new_data():
    X, y = regression(40)
    text, module = f"{FIT} s.t. A@w == b", {}
    exec(proxdsl.Problem(text, X=X, y=y, A=A, b=A @ LAMS).emit(), module)
    other = {"X": X, "y": y, "A": A[::-1] + 1, "b": np.ones(6)}
    assert_allclose(module["solve"](other)["w"], proxdsl.solve(text, other)["w"], atol=1e-6)


@pytest.mark.parametrize("first", [[1, 0], [1e-8, 0], [1, 1]])
def test_a_large_row_does_not_hide_a_contradiction_between_others(first):
    with pytest.raises(proxdsl.Infeasible):
        proxdsl.solve("sumsq(w) s.t. A@w == b", A=[first, [0, 1], [0, 1]], b=[1e9, 1, 2])


def test_equations_that_agree_but_for_rounding_are_met():
    A, x = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 1], [0, 0, 3]]), [1e9 + 0.1, 1.3, 0]
    result = proxdsl.solve("sumsq(w) s.t. A@w == b", A=A, b=A @ x)
    np.testing.assert_allclose(result["w"], x, rtol=1e-6, atol=1e-12)
