"""The secant, screening and precision methods, against the plain loop and optimality rules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import isotonic_regression

import proxdsl
from proxdsl.atoms.isotonic import pool_loop


def regression(n, p, correlation=0.5):
    random = np.random.default_rng(0)
    X = np.sqrt(1 - correlation) * random.normal(size=(n, p))
    X += np.sqrt(correlation) * random.normal(size=(n, 1))
    y = X[:, :6] @ [2, 2, 2, -1, -1, 3] + random.normal(size=n) + 1
    return {"X": X, "y": y, "lams": np.linspace(0.4, 0.2, p) * n, "labels": y > 1}


def assert_as_fista(text, data, method):
    result = proxdsl.solve(text, data)
    slow = proxdsl.solve(text, data, method="fista", tol=1e-9)
    assert (result.method, result.status) == (method, "optimal")
    assert result.value == pytest.approx(slow.value, rel=2e-9)
    for name in slow:
        assert_allclose(result[name], slow[name], atol=1e-3)
    return result


@pytest.mark.parametrize("shape", [(40, 12), (60, 400)])
@pytest.mark.parametrize(
    ("text", "method"),
    [
        ("sumsq(X@w - y) + slope(w, lams)", "screening"),
        ("sumsq(X@w + b - y) + 2*slope(w, lams) over b, w", "screening"),
        ("sumsq(X@w - y) s.t. norm1(w) <= 6", "screening"),
        ("mean((X@w + b - y)^2) over w, b s.t. 2*norm1(w) <= 9", "screening"),
        ("sumsq(X@w - y) + 9*tv(w) + 9*norm1(w)", "secant"),
        ("sumsq(X@w + b - y) + 30*tv(w) over w, b s.t. w >= 0", "secant"),
        ("sumsq(X@w - y) s.t. diff(w) <= 0", "secant"),
        ("sumsq(X@w - y) + slope(w, lams) s.t. w >= 0", "secant"),
        ("sumsq(X@w - y) + norm1(w - 0.001) s.t. sum(w) == 1, 0 <= w <= 0.3", "secant"),
        ("9*sum(logistic_loss(X@w + b, labels)) + slope(w, lams) over w, b", "secant"),
    ],
)
def test_a_face_gives_the_exact_answer(text, method, shape):
    assert assert_as_fista(text, regression(*shape), method).gap < 1e-9


@pytest.mark.parametrize("penalty", ["+ slope(w, lams)", "+ 9*tv(w)", "s.t. norm1(w) <= 5"])
def test_sparse_designs_and_warm_starts(penalty):
    text, data = f"sumsq(X@w + b - y) {penalty} over w, b", regression(50, 200)
    data["X"] *= np.abs(data["X"]) > 1
    expected = proxdsl.solve(text, data).value
    start = {"w": np.ones(200)}
    result = proxdsl.solve(text, data | {"X": sparse.csr_array(data["X"])}, start=start)
    assert result.value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_screening_refuses_bad_data(bad):
    data = regression(30, 500)
    data["X"][3, 400] = bad
    with pytest.raises(proxdsl.ModelError, match="`X`"):
        proxdsl.solve("sumsq(X@w - y) + slope(w, lams)", data)


@pytest.mark.parametrize("rows", [8, 60])
@pytest.mark.parametrize("penalty", ["norm1(mask*T)", "norm1(T)"])
def test_precision_matrix(penalty, rows):
    S = np.cov(regression(rows, 12)["X"] * np.linspace(1, 3, 12), rowvar=False)
    text = f"-2*log_det(T) + 2*trace(S@T) + 0.8*{penalty}"
    T = assert_as_fista(text, {"S": S, "mask": 1 - np.eye(12)}, "precision")["T"]
    assert_array_equal(T, T.T)
    assert_array_equal(
        T == 0, np.abs(np.linalg.inv(T) - S) * (1 - np.eye(12)) + np.eye(12) < 0.3999
    )


def test_a_singular_covariance_needs_a_penalty():
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve("-log_det(T) + trace(S@T) + norm1(M*T)", S=np.diag([1, 0]), M=1 - np.eye(2))


@pytest.mark.parametrize("increasing", [True, False])
@pytest.mark.parametrize("size", [1, 2, 33, 1000])
def test_the_pooling_loop_agrees_with_scipy(size, increasing):
    v = np.random.default_rng(0).normal(size=size).round(1) + np.linspace(0, 3, size).round()
    assert_allclose(pool_loop(v, increasing), isotonic_regression(v, increasing=increasing).x)


def test_the_norm_of_order_zero_counts():
    assert_array_equal(proxdsl.prox("norm(w, 0)", [3.0, 1.0, -2.0]), [3, 0, -2])


def test_a_covariance_has_a_likeliest_inverse_only_if_it_has_full_rank():
    Z, text = np.random.default_rng(0).normal(size=(30, 6)), "-log_det(T) + trace(S@T)"
    result = proxdsl.solve(text, S=Z.T @ Z, tol=1e-12)
    np.testing.assert_allclose(result["T"], np.linalg.inv(Z.T @ Z), atol=1e-7)
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve(text, S=Z[:3].T @ Z[:3])
