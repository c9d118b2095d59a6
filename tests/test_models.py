"""Least-squares models against CVXPY, and against what is known in closed form."""

import numpy as np
import pytest
from least_squares import (
    LASSO,
    MODELS,
    SHAPES,
    by_every_method,
    emitted_solve,
    make_data,
    reference,
)
from numpy.testing import assert_allclose

import proxdsl
from proxdsl import Problem, prox

DATA = make_data("tall")
X, y, lam = DATA["X"], DATA["y"], DATA["lam"]
V = np.array([3.0, -0.2, 0.7, -2.0])


def soft_threshold(v, threshold):
    return np.sign(v) * np.maximum(np.abs(v) - threshold, 0)


def answers(text, **data):
    results = by_every_method(Problem(text, DATA, **data), tol=1e-13)
    return [result["w"] for result in results.values()]


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("text", MODELS)
def test_every_method_and_the_emitted_module_agree_with_cvxpy(text, kind):
    data, truth = make_data(kind), reference(text, kind)
    problem = Problem(text, data)
    for result in by_every_method(problem).values():
        assert result.status == "optimal"
        assert result.gap <= 1e-6
        assert result.value == pytest.approx(truth.value_at(result), rel=1e-10)
        truth.assert_optimal(result)
    truth.assert_optimal(emitted_solve(problem)(data))


def test_ridge_solves_the_normal_equations():
    expected = np.linalg.solve(X.T @ X + lam * np.eye(X.shape[1]), X.T @ y)
    for w in answers("sumsq(X@w - y) + lam*sumsq(w)"):
        assert_allclose(w, expected, atol=1e-6)


def test_a_coefficient_is_exactly_zero_where_its_correlation_is_below_lambda():
    for w in answers(LASSO, lam=10.0):
        below = np.abs(X.T @ (y - X @ w)) < 10 * (1 - 1e-5)
        assert 0 < below.sum() < len(w)
        assert ((w == 0) == below).all()


def test_the_lasso_on_orthonormal_columns_is_a_soft_threshold():
    Q = np.linalg.qr(X)[0]
    for w in answers(LASSO, X=Q):
        assert_allclose(w, soft_threshold(Q.T @ y, lam), atol=1e-6)


def test_groups_of_one_give_the_lasso():
    lasso = answers(LASSO)[0]
    for w in answers("0.5*sumsq(X@w - y) + lam*group_norm(w, 1)"):
        assert_allclose(w, lasso, atol=1e-6)


@pytest.mark.parametrize("norm", ["norm1(w)", "norm2(w)", "sumsq(w)", "group_norm(w, g)"])
def test_a_bound_and_its_multiplier_give_the_same_solution(norm):
    penalised = answers(f"0.5*sumsq(X@w - y) + lam*{norm}")[0]
    theta = proxdsl.solve(norm, DATA, w=penalised).value
    for w in answers(f"0.5*sumsq(X@w - y) s.t. {norm} <= theta", theta=theta):
        assert_allclose(w, penalised, atol=1e-5)


@pytest.mark.parametrize("step", [1e-3, 0.5, 40.0])
class TestProxTable:
    def test_constant(self, step):
        assert (prox("3", V, step=step) == V).all()

    def test_affine(self, step):
        assert_allclose(prox("a@x + 2", V, step=step, a=y[:4]), V - step * y[:4], rtol=1e-12)

    def test_quadratic(self, step):
        A, b = DATA["S"][:4, :4], y[:4]
        expected = np.linalg.solve(np.eye(4) + step * A, V - step * b)
        assert_allclose(prox("0.5*x'@A@x + b@x + 1", V, step=step, A=A, b=b), expected, rtol=1e-7)

    def test_norm1(self, step):
        assert_allclose(prox("norm1(x)", V, step=step), soft_threshold(V, step), rtol=1e-12)

    def test_group_norm(self, step):
        blocks = V.reshape(2, 2)
        lengths = np.linalg.norm(blocks, axis=1)
        expected = blocks * (soft_threshold(lengths, step * np.array([2, 3])) / lengths)[:, None]
        shrunk = prox("group_norm(x, 2, [2, 3])", V, step=step)
        assert_allclose(shrunk, expected.ravel(), rtol=1e-12)
