"""The gap is never smaller than the true error, and "optimal" is never said without cause."""

import numpy as np
import pytest
from generated import PENALTIES, generate

import proxdsl
from proxdsl.certify import certify
from proxdsl.model import bind, outline_of
from proxdsl.split import split


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", ["weighted", "huber", "logistic", "poisson"])
def test_the_bound_from_any_feasible_point_lies_below_the_optimum(loss, penalty):
    model = generate(loss, penalty, seed=3)
    outline = outline_of(model.text)
    plan = split(bind(outline, outline.gather(model.data, {})))
    objective, best = plan.task.objective, proxdsl.solve(model.text, model.data, tol=1e-9)
    solution = plan.pack({name: np.ravel(value) for name, value in best.items()})
    random, bounds = np.random.default_rng(0), []
    with np.errstate(all="ignore"):
        for distance in 10.0 ** -np.arange(0, 12):
            moved = solution * (1 + distance * random.normal(size=len(solution)))
            state = certify(objective, objective.penalty.prox(moved, 1e-300), 1e-6, effort=30)
            bounds += [] if state.bound is None else [plan.task.value(state.bound)]
    assert (
        best.value - 1e-6 * abs(best.value) <= max(bounds) <= best.value + 1e-11 * abs(best.value)
    )


@pytest.mark.parametrize("method", ["working_set", "fista", "ista"])
@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_solve_that_is_stopped_early_owns_up_to_its_error(method, steps):
    model = generate("squares", "free entries", seed=4, design="correlated", shape=(60, 900))
    best = proxdsl.solve(model.text, model.data, tol=1e-10).value
    early = proxdsl.solve(model.text, model.data, method=method, max_iter=steps)
    error = (early.value - best) / best
    assert early.gap is not None or early.status == "iteration_limit"
    assert early.gap is None or early.gap >= error - 1e-10
    assert early.status == "iteration_limit" or error <= 1e-6


@pytest.mark.parametrize(
    "text",
    ["-sum(log(w)) over w[3]", "maximize sum(sqrt(w)) over w[3]", "sum(inv_pos(w)) over w[3]"],
)
@pytest.mark.parametrize("method", ["auto", "fista"])
def test_a_vanishing_slope_is_not_taken_for_an_optimum(text, method):
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve(text, method=method)


def test_an_optimum_of_zero_is_proven_to_rounding():
    q = np.array([0.2, 1.5, 3.0])
    result = proxdsl.solve("sum(kl_div(w, q))", q=q)
    np.testing.assert_allclose(result["w"], q, rtol=1e-6)


def test_steps_that_are_merely_short_prove_nothing():
    S = np.cov(np.random.default_rng(0).normal(size=(4, 30)))
    text, start = "-log_det(T) + trace(S@T) + 0.1*norm1(T)", {"T": np.diag([1e-14, 1e8, 1e8, 1])}
    best = proxdsl.solve(text, S=S).value
    try:
        result = proxdsl.solve(text, S=S, method="fista", start=start, max_iter=3000)
    except proxdsl.NotConverged as error:
        result = error.result
    assert result.status != "optimal" or result.value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("shift", [1e3, 1e6, 1e7])
def test_a_gram_matrix_that_has_lost_its_digits_is_not_trusted(shift):
    random = np.random.default_rng(0)
    Z = random.normal(size=(200, 4))
    X, y = Z + shift, Z @ [1, 2, -1, 0] + random.normal(size=200)
    best = proxdsl.solve("sumsq(X@w - y) + sumsq(w)", X=X, y=y).value
    spelled_out = proxdsl.solve("w'@X'@X@w - 2*y'@X@w + y'@y + sumsq(w)", X=X, y=y)
    assert spelled_out.value == pytest.approx(best, rel=1e-6)
    text, data = "quad_form(w, S) - 2*q@w + y'@y + sumsq(w)", {"S": X.T @ X, "q": X.T @ y, "y": y}
    if shift == 1e3:
        assert proxdsl.solve(text, data).value == pytest.approx(best, rel=1e-6)
    else:
        with pytest.raises(proxdsl.NotConverged):
            proxdsl.solve(text, data)


@pytest.mark.parametrize("method", ["auto", "fista"])
@pytest.mark.parametrize("size", [1e6, 1e12, 1e15])
def test_a_start_far_out_in_the_null_space_changes_nothing(size, method):
    random = np.random.default_rng(0)
    X = np.c_[np.eye(3)[random.integers(0, 3, 40)], random.normal(size=(40, 3))]
    problem = proxdsl.Problem(
        "sumsq(X@w + b - y) + norm1(w[3:]) over w, b", X=X, y=random.normal(size=40)
    )
    start = {"w": size * np.array([1.0, 1, 1, 0, 0, 0]), "b": -size}
    result = problem.solve(start=start, method=method)
    assert result.value == pytest.approx(problem.solve().value, rel=1e-6)


@pytest.mark.parametrize("constraint", ["", "s.t. sum(w) <= 1"])
def test_a_gentle_slope_in_h_alone_is_not_mistaken_for_none(constraint):
    text = f"1e-6*sum(pos((1.6e-5*w)[1:-1] + [-1, 1, 2, -1, 2])) over w[7] {constraint}"
    assert proxdsl.solve(text).value == pytest.approx(0, abs=1e-18)
