"""Models with no optimum raise Unbounded, and those with one never do."""

import numpy as np
import pytest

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
