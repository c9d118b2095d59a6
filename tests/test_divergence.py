"""Models with no optimum raise Unbounded, and those with one never do."""

import numpy as np
import pytest
from scipy import sparse

import proxdsl

pytestmark = pytest.mark.parametrize("method", ["auto", "fista"])


def wide(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(4, 6)) * np.exp(random.normal(size=6))
    return {"X": X, "y": 3 * random.normal(size=4)}


@pytest.mark.parametrize(
    "text", ["max(w) over w[3]", "sum_largest(w, 2) over w[3]", "max(w) over w[3] s.t. w <= 1"]
)
def test_a_penalty_that_falls_for_ever(text, method):
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve(text, method=method)


@pytest.mark.parametrize("seed", range(6))
def test_a_slope_that_the_loss_does_not_see(seed, method):
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve("sumsq(X@w - y) + sum(w)", **wide(seed), method=method)


@pytest.mark.parametrize("seed", range(6))
def test_a_slope_that_the_loss_sees(seed, method):
    text, data = "sumsq(X@w - y) + sum(X@w)", wide(seed)
    value = proxdsl.solve(text, **data, method=method).value
    assert value == pytest.approx(data["y"].sum() - 1, rel=1e-6)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("max(w) over w[3] s.t. w >= -1e9", -1e9),
        ("max(w) + 1e-12*sumsq(w) over w[2]", -1.25e11),
        ("max(w) + sumsq(sum(w) - 3) over w[3]", 1 - 1 / 36),
    ],
)
def test_a_distant_optimum(text, value, method):
    assert proxdsl.solve(text, method=method).value == pytest.approx(value, rel=1e-6)


def test_separable_classes_are_found_where_the_loss_is_spelled_out(method):
    X = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve("sum(logistic(X@w) - y*(X@w))", X=X, y=X @ [1, -2, 1] > 0, method=method)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "objective",
    [
        "sum(logistic_loss(X@w + b, c)) + norm1(w[3:])",
        "sum(logistic_loss(X@w + b, c)) + tv(w[3:])",
        "sum(logistic_loss(X@w + b, c)) + norm_inf(w[3:])",
        "sum(logistic(X@w + b)) - c@(X@w + b)",
        "sum(poisson_loss(X@w + b, c))",
        "sum(softmax_loss(X@w + b, c))",
    ],
)
def test_a_category_without_events_leaves_no_optimum(objective, seed, method):
    random = np.random.default_rng(seed)
    X, c, category = random.normal(size=(60, 6)), random.integers(0, 2, 60), np.arange(60) % 3
    c[category == 0], X[:, 0], X[:, 1] = 0, category == 1, category == 2
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve(f"{objective} over w, b", X=X, c=c, method=method)
    c[0] = 1
    assert proxdsl.solve(f"{objective} over w, b", X=X, c=c, method=method).status == "optimal"


def test_the_gentlest_slope_that_nothing_resists_is_unbounded(method):
    X = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve("sumsq(X@w - 1) + 1e-12*t over w, t[]", X=X, method=method)


@pytest.mark.parametrize("has_events", [False, True])
def test_a_category_with_no_events_is_found_among_many_columns(has_events, method):
    rows = np.arange(8 * 1200)
    X = sparse.csc_array((np.ones(len(rows)), (rows, rows // 8)))
    y = rows % 8 <= rows // 8 % 5
    y[0] = has_events
    problem = proxdsl.Problem("sum(logistic_loss(X@w, y))", X=X, y=y)
    if has_events:
        assert problem.solve(method=method).status == "optimal"
    else:
        with pytest.raises(proxdsl.Unbounded):
            problem.solve(method=method)
