"""Multipliers against CVXPY's, and the proofs that a model has no optimum."""

import pickle

import cvxpy as cp
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

import proxdsl
from proxdsl import Infeasible, Unbounded
from proxdsl.certify import certify_composed
from proxdsl.model import bind, outline_of
from proxdsl.split import composed_plan

random = np.random.default_rng(3)
X, A, y = random.normal(size=(30, 6)), random.normal(size=(3, 6)), 4 * random.normal(size=30)
c = np.array([1.0, -2.0, 3.0, -1.0, 0.5, 2.0])
DATA = {"X": X, "A": A, "y": y, "c": c}
w = cp.Variable(6)
W = cp.reshape(w, (2, 3), order="C")
CONSTRAINTS = {
    "w >= 0": [w >= 0],
    "-0.2 <= w <= 0.3": [w >= -0.2, w <= 0.3],
    "c*w <= 0.1, w[:2] >= -0.1": [cp.multiply(c, w) <= 0.1, w[:2] >= -0.1],
    "w <= 0.1, w <= 5, 1 <= 2": [w <= 0.1, w <= 5, cp.Constant(1) + 0 * w[0] <= 2],
    "w[0] == 1": [w[0] == 1],
    "sum(w) == 1, w >= 0": [cp.sum(w) == 1, w >= 0],
    "1 == sum(w), w[0] == w[1] + 1": [cp.sum(w) == 1, w[0] == w[1] + 1],
    "A@w == 1": [A @ w == 1],
    "-0.1 <= A@w <= 0.2": [A @ w >= -0.1, A @ w <= 0.2],
    "diff(w) >= 0": [cp.diff(w) >= 0],
    "norm1(w) <= 0.5": [cp.norm1(w) <= 0.5],
    "3*norm2(A@w - 1) <= 0.5": [3 * cp.norm2(A @ w - 1) <= 0.5],
    "2*sumsq(w) <= 0.3": [2 * cp.sum_squares(w) <= 0.3],
    "2*abs(A@w + 1) <= 0.2": [2 * cp.abs(A @ w + 1) <= 0.2],
    "norm_inf(w) <= 0.1, max(A@w) <= -0.1": [cp.norm_inf(w) <= 0.1, cp.max(A @ w) <= -0.1],
    "exp(w - 1) <= 0.3": [cp.exp(w - 1) <= 0.3],
    "log(w + 1) >= 0.1": [cp.log(w + 1) >= 0.1],
    "sum(exp(w)) <= 4 + w[0]": [cp.sum(cp.exp(w)) <= 4 + w[0]],
    "norm2(reshape(w, [2, 3], order='C'), axis=1) <= 0.2": [cp.norm(W, 2, axis=1) <= 0.2],
}


@pytest.mark.parametrize("text", CONSTRAINTS)
@pytest.mark.parametrize("penalty", ["0", "norm1(w + 0.15) + sumsq(w)", "norm1(X@w - 1)"])
def test_multipliers_are_cvxpys(text, penalty):
    terms = {"0": 0, "norm1(X@w - 1)": cp.norm1(X @ w - 1)}
    term = terms.get(penalty, cp.norm1(w + 0.15) + cp.sum_squares(w))
    oracle.optimum(cp.sum_squares(X @ w - y) + term, constraints := CONSTRAINTS[text])
    duals = proxdsl.solve(f"sumsq(X@w - y) + {penalty} s.t. {text}", DATA).duals
    assert len(duals) == len(constraints)
    for own, constraint in zip(duals, constraints, strict=True):
        assert own.shape == constraint.shape
        assert_allclose(own, constraint.dual_value, rtol=2e-4, atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "fista", "interior", "splitting"])
def test_every_method_has_them_and_a_maximum_keeps_their_signs(method):
    constraints = [cp.sum(w) == 1, w >= 0]
    cp.Problem(cp.Maximize(c @ w - cp.sum_squares(X @ w) / 9), constraints).solve(cp.CLARABEL)
    result = proxdsl.solve(
        "maximize c@w - sumsq(X@w)/9 s.t. sum(w) == 1, w >= 0", DATA, method=method
    )
    for own, constraint in zip(pickle.loads(pickle.dumps(result)).duals, constraints, strict=True):
        assert_allclose(own, constraint.dual_value, atol=1e-3)


def test_a_large_fit_has_the_multipliers_of_its_gradient():
    matrix, target = random.normal(size=(1000, 120)), random.normal(size=1000)
    result = proxdsl.solve("0.5*sumsq(X@w - y) s.t. w >= 0", X=matrix, y=target)
    assert_allclose(result.duals[0], matrix.T @ (matrix @ result["w"] - target), atol=1e-5)


def test_models_without_multipliers():
    assert proxdsl.solve("sumsq(X@w - y) + norm1(w)", DATA).duals == []
    assert proxdsl.solve("sumsq(X@w - y) s.t. norm0(w) <= 2", DATA).duals is None


def test_data_that_changed_in_place_give_no_stale_multipliers():
    result = proxdsl.solve("sumsq(X@w - y) s.t. w >= 0", X=(matrix := X.copy()), y=y)
    matrix *= 2
    with pytest.raises(proxdsl.ModelError, match="changed in place"):
        _ = result.duals


@pytest.mark.parametrize("scale", [1e-8, 1.0, 1e8])
@pytest.mark.parametrize(
    ("text", "named", "spared"),
    [
        ("sum(w) >= 7*s, w <= s, w[0] - w[1] <= 9*s", ["sum(w) >= 7*s", "w <= s"], "w[0]"),
        ("A@w >= s, A@w/2 <= 0.499999*s, norm2(w) <= 99*s", ["A@w >= s", "A@w/2"], "norm2"),
        ("X@w == s*y, w >= -99*s", ["X@w == s*y"], "99"),
        ("norm2(w) <= s, c@w >= 5*s", ["norm2(w) <= s", "c@w >= 5*s"], "domain"),
        ("norm1(w) + max(w) <= s, sum(w) == 2*s", ["norm1(w) + max(w)", "sum(w)"], "domain"),
    ],
)
def test_a_conflict_is_named(text, named, spared, scale):
    with pytest.raises(Infeasible) as error:
        proxdsl.solve(f"norm1(X@w) s.t. {text}", DATA, s=scale)
    assert all(name in str(error.value) for name in named) and spared not in str(error.value)


@pytest.mark.parametrize("constraint", ["sum(w) == 0", "sum(w) == -1", "sum(w) == 1, w[0] >= 1"])
def test_a_barrier_has_a_domain(constraint):
    with pytest.raises(Infeasible, match=r"domain of -log"):
        proxdsl.solve(f"-sum(log(w)) over w[4] s.t. {constraint}")


@pytest.mark.parametrize(
    "text",
    [
        "quad_form(w, A'@A) + c@w s.t. sum(w) == 1",
        "c@w s.t. A@w <= 1",
        "norm1(A@w - 1) + 1e-9*c@w",
        "0.1*norm2(X@w - y) + 9*c@w s.t. norm2(A@w) <= 1",
        "max(A@w) + norm1(diff(w, 2))/99",
        "-sum(log(w + 1)) s.t. A[0]@w >= 1, diff(w) <= 1",
        "sum(logistic(A@w)) + norm1(diff(w[:3]))",
    ],
)
def test_unbounded(text):
    with pytest.raises(Unbounded):
        proxdsl.solve(text, DATA)


def test_a_far_optimum_is_no_ray():
    result = proxdsl.solve("c@w s.t. A@w <= 1, abs(cumsum(w)) <= 1e9", DATA)
    bounded = oracle.optimum(c @ w, [A @ w <= 1e-9, cp.abs(cp.cumsum(w)) <= 1])
    assert result.value == pytest.approx(1e9 * bounded, rel=1e-6)


def test_a_matrix_has_a_domain_too():
    with pytest.raises(Infeasible, match="trace"):
        proxdsl.solve("trace(K) - log_det(K) over K[3, 3] s.t. trace(K) <= -1, norm1(K) <= 3")


@pytest.mark.parametrize("size", [1e10, 1e30])
@pytest.mark.parametrize("tilt", ["", "+ c@w"])
def test_huge_duals_prove_nothing(size, tilt):
    outline = outline_of(f"sumsq(X@w - y) {tilt} s.t. A@w <= 0, -A@w <= 0, c@w <= 1")
    objective = composed_plan(bind(outline, outline.gather(DATA, {}))).task.objective
    feasible = np.linalg.svd(A)[2][-1] / 99
    duals = [np.full(3, size), np.full(3, size), np.zeros(1)]
    for settled in (False, True):
        assert certify_composed(objective, feasible, duals, 1e-6, None, settled).status == "running"
