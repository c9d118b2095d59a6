"""Least squares and ridge by the direct method, against closed forms and exact arithmetic."""

import subprocess
import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import proxdsl

RIDGE = "sumsq(X@w - y) + lam*sumsq(w)"
WITH_INTERCEPT = "sumsq(X@w + b - y) + lam*sumsq(w) over w, b"


def direct(text, **data):
    result = proxdsl.solve(text, **data)
    assert (result.method, result.status) == ("direct", "optimal")
    assert result.gap <= 1e-6
    assert result.iterations <= 3  # more would mean that it fell back on iterating
    return result


def regression(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    return random.standard_normal((rows, columns)), random.standard_normal(rows)


def ridge_by_svd(X, y, lam):
    left, values, right = np.linalg.svd(X, full_matrices=False)
    return (right.T * (values / (values**2 + lam))) @ (left.T @ y)


def exact_least_squares(X, y):
    rational = np.vectorize(Fraction, otypes=[object])
    system = rational(X).T @ rational(np.column_stack([X, y]))
    for row in range(len(system)):
        system[row] /= system[row, row]
        for other in set(range(len(system))) - {row}:
            system[other] -= system[other, row] * system[row]
    return system[:, -1].astype(float)


@pytest.mark.parametrize("shape", [(300, 70), (70, 300), (1, 5), (5, 1), (60, 60)])
@pytest.mark.parametrize("lam", [1e-9, 1.0, 1e6])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_ridge(shape, lam, form):
    X, y = regression(*shape)
    expected = ridge_by_svd(X, y, lam)
    w = direct(RIDGE, X=form(X), y=y, lam=lam)["w"]
    assert_allclose(w, expected, rtol=0, atol=1e-9 * np.abs(expected).max())


@pytest.mark.parametrize("condition", [1e2, 1e4, 1e6, 1e8, 1e10])
@pytest.mark.parametrize("noise", [0.0, 1e-6, 1.0])
def test_ill_conditioned_coefficients_match_exact_arithmetic(condition, noise):
    random = np.random.default_rng(1)
    left, right = (np.linalg.qr(random.standard_normal((size, 8)))[0] for size in (40, 8))
    X = left * np.geomspace(1, 1 / condition, 8) @ right
    y = X @ random.standard_normal(8) + noise * random.standard_normal(40)
    exact = exact_least_squares(X, y)
    w = direct("0.3*sumsq(X@w - y)", X=X, y=y)["w"]
    assert_allclose(w, exact, rtol=0, atol=1e-10 * np.abs(exact).max())


@pytest.mark.parametrize("shape", [(200, 10), (20, 200)])
@pytest.mark.parametrize("shift", [0.0, 1e6])
def test_a_shift_is_harmless_with_an_intercept(shape, shift):
    X, y = regression(*shape)
    expected = ridge_by_svd(X - X.mean(axis=0), y - y.mean(), 0.5)
    result = direct(WITH_INTERCEPT, X=X + shift, y=y + shift, lam=0.5)
    assert_allclose(result["w"], expected, atol=1e-9)
    assert abs(np.mean((X + shift) @ result["w"] + result["b"] - y - shift)) < 1e-8


@pytest.mark.parametrize("size", [1e-8, 1e8])
def test_units(size):
    X, y = regression(50, 7)
    units = np.geomspace(1e-6, 1e6, 7)
    w = direct("c*sumsq(X@w - y)", X=X * units, y=y * size, c=size)["w"]
    assert_allclose(w * units / size, np.linalg.lstsq(X, y)[0], rtol=1e-11)


@pytest.mark.parametrize("shift", [0.0, 1e6])
@pytest.mark.parametrize("kind", ["twice", "zero", "constant", "sum", "dummies", "wide"])
def test_dependent_columns_give_an_optimum(kind, shift):
    X, y = regression(30, 5)
    extra = {
        "twice": X[:, :2],
        "zero": np.zeros(30),
        "constant": np.full(30, 0.1),
        "sum": X[:, 0] + X[:, 1],
        "dummies": np.eye(3)[np.arange(30) % 3],
        "wide": regression(30, 60, seed=1)[0],
    }[kind]
    X = np.column_stack([X, extra])
    whole = np.column_stack([X, np.ones(30)])
    result = direct("sumsq(X@w + b - y) over w, b", X=X + shift, y=y)
    fitted = (X + shift) @ result["w"] + result["b"]
    assert_allclose(fitted, whole @ np.linalg.lstsq(whole, y, rcond=None)[0], atol=1e-7)


@pytest.mark.parametrize("shape", [(40, 6), (12, 50)])
def test_weights_centres_and_several_variables(shape):
    (X, y), (Z, s), (_, w0) = (
        regression(*shape),
        regression(shape[0], 2, 1),
        regression(shape[1], 1),
    )
    s = np.maximum(s + 1, 0.0)
    text = "sum(s*(X@w + Z@v + b - y)^2) + 2*sumsq(w - w0) + sum(v) over w, v, b"
    result = direct(text, X=X, Z=Z, y=y, s=s, w0=w0)
    pull = 2 * s * (X @ result["w"] + Z @ result["v"] + result["b"] - y)
    gradient = [X.T @ pull + 4 * (result["w"] - w0), Z.T @ pull + 1, [pull.sum()]]
    assert_allclose(np.concatenate(gradient), 0, atol=1e-11)


@pytest.mark.parametrize("shape", [(300, 200), (30, 400)])
def test_matrix_variable(shape):
    X, Y = regression(*shape)[0] + 50, regression(shape[0], 3, seed=1)[0]
    result = direct("sumsq(X@W + b - Y) + 2*sumsq(W) over W, b", X=X, Y=Y)
    expected = ridge_by_svd(X - X.mean(axis=0), Y - Y.mean(axis=0), 2.0)
    assert_allclose(result["W"], expected, atol=1e-11)
    assert_allclose(result["b"], Y.mean(axis=0) - X.mean(axis=0) @ expected, atol=1e-9)


@pytest.mark.parametrize("rank", [3, 6])
def test_prox_of_a_quadratic(rank):
    (root, _), (b, v) = regression(rank, 6), regression(2, 6, seed=1)[0]
    A = root.T @ root
    u = proxdsl.prox("0.5*quad_form(x, A) + b@x", v, step=0.7, A=A, b=b)
    assert_allclose(u, np.linalg.solve(np.eye(6) + 0.7 * A, v - 0.7 * b), rtol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_a_linear_term_must_be_in_the_range(seed):
    (root, z), (_, stray) = regression(3, 6, seed), regression(6, 1, seed + 9)
    text, A, b = "0.5*quad_form(x, A) + b@x", root.T @ root, root.T @ z
    assert_allclose(direct(text, A=A, b=b).value, -z @ z / 2, rtol=1e-12)
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve(text, A=A, b=b + 1e-7 * stray, method="direct")


def test_banded_smoothing():
    size = 20_000
    y = np.cumsum(regression(size, 1)[1])
    D = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(size - 2, size))
    x = direct("sumsq(x - y) + 1e4*sumsq(diff(x, 2))", y=y)["x"]
    assert_allclose(x + 1e4 * (D.T @ (D @ x)), y, atol=1e-7)
    assert_allclose(direct("sumsq(x - y) + 1e4*sumsq(D@x)", y=y, D=D)["x"], x, atol=1e-9)


def test_a_singular_band():
    y = regression(499, 1)[1]
    assert_allclose(np.diff(direct("sumsq(diff(x) - y) over x[500]", y=y)["x"]), y, atol=1e-10)
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve("sumsq(diff(x)) + sum(x) over x[500]")


def test_a_vanishing_ridge_gives_the_shortest_exact_fit():
    X, y = regression(30, 8000)
    assert_allclose(direct(RIDGE, X=X, y=y, lam=1e-15)["w"], np.linalg.pinv(X) @ y, atol=1e-15)


def test_large_sparse_and_matrix_free_problems_are_declined():
    scattered = sparse.random_array((2000, 2000), density=0.002, random_state=0)
    for X, reason in [(scattered, "too large"), (aslinearoperator(scattered), "matrix-free")]:
        with pytest.raises(proxdsl.ModelError, match=reason):
            proxdsl.solve(RIDGE, X=X, y=np.ones(2000), lam=1.0, method="direct")


@pytest.mark.parametrize("shape", [(8, 3), (3, 8)])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("lam", [0.0, 1.0])
def test_bad_data_are_named(shape, bad, lam):
    X, y = regression(*shape)
    X[1, 1] = bad
    with pytest.raises(proxdsl.ModelError, match="`X`"):
        proxdsl.solve(WITH_INTERCEPT, X=X, y=y, lam=lam)


def test_wide_ridge_does_not_copy_the_matrix():
    X, y = regression(100, 30_000)
    X += 100
    tracemalloc.start()
    direct(WITH_INTERCEPT, X=X, y=y, lam=1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_dense_ridge_leaves_scipy_unloaded():
    script = (
        "import sys, proxdsl\n"
        f"proxdsl.solve({WITH_INTERCEPT!r}, X=[[1, 0], [0, 1], [1, 1]], y=[1, 2, 4], lam=1)\n"
        "sys.exit('scipy.linalg' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_sparse_one_hot_design_in_which_a_category_is_fitted_exactly():
    X = np.hstack([np.eye(3)[[2, 0, 1, 1, 2, 2, 0, 2]], np.eye(4)[[1, 1, 1, 2, 2, 0, 1, 3]]])
    text, y = "0.5*sumsq(X@w + b - y) over w, b", [1, 0, 1, 1, 0, 0, 0, 0]
    result = proxdsl.solve(text, X=sparse.csc_array(X), y=y, method="direct")
    assert result.value == pytest.approx(0.125)
