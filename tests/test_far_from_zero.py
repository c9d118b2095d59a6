"""A response, a column or a start far from zero changes no answer."""

import numpy as np
import pytest

import proxdsl

random = np.random.default_rng(1)
X = random.normal(size=(120, 6))
y = X[:, 0] + random.normal(size=120)
SIGNS = np.array([1.0, -1.0, 1.0, -1.0])


@pytest.mark.parametrize("shift", [1e6, 1.7e9])
@pytest.mark.parametrize(
    ("misfit", "order", "too_tight"),
    [("norm2({})", 2, 5.0), ("norm1({})", 1, 40.0), ("abs({})", np.inf, 1.0)],
)
def test_a_bound_on_the_residuals_holds(misfit, order, too_tight, shift):
    text = f"norm1(w) over w, b[] s.t. {misfit.format('X@w + b - y')} <= most"
    most = 1.05 * np.linalg.norm(y - y.mean() - X[:, 0], order)
    best = proxdsl.solve(text, X=X, y=y, most=most).value
    result = proxdsl.solve(text, X=X, y=y + shift, most=most)
    assert result.value == pytest.approx(best, rel=1e-4)
    assert np.linalg.norm(X @ result["w"] + result["b"] - y - shift, order) <= most * (1 + 1e-4)
    with pytest.raises(proxdsl.SolveError):
        proxdsl.solve(text, X=X, y=y + shift, most=too_tight)


def test_a_small_change_to_large_holdings_is_made():
    held = 1e9 * np.arange(1.0, 6.0)
    result = proxdsl.solve("norm1(w - held) s.t. A@w >= A@held + 5", held=held, A=np.tri(2, 5))
    assert result.value == pytest.approx(5.0, rel=1e-4)


@pytest.mark.parametrize("shift", [1e5, 1e7])
def test_a_constant_that_cancels_the_rest_costs_no_digits(shift):
    text = "sum(X@w + b - y) + lam*norm1(w) over w, b[] s.t. X@w + b >= y"
    best = proxdsl.solve(text, X=X, y=y, lam=1).value
    assert proxdsl.solve(text, X=X, y=y + shift, lam=1).value == pytest.approx(best, rel=1e-6)
    path = proxdsl.path(text, X=X, y=y + shift, vary="lam", values=[2, 1])
    assert path.point(1).value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("far", [1e11, 1e15])
@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("sumsq(sum(x)) over x[4] s.t. sum(x) >= 1", 1.0),
        ("0.3*sum(x) over x[4] s.t. 0.7*sum(x) >= 1", 3 / 7),
        ("sumsq(sum(x)) - 0.3*sum(x) over x[4]", -0.0225),
    ],
)
def test_a_start_far_along_a_flat_direction_is_ignored(text, best, far):
    assert proxdsl.solve(text, start={"x": far * SIGNS}).value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("loss", ["poisson_loss", "logistic_loss"])
def test_no_events_at_all_have_no_optimum(loss):
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve(f"sum({loss}(X@w + b, y)) + sumsq(w) over w, b", X=X, y=0 * y)


@pytest.mark.parametrize("seed", [2, 4, 6])
@pytest.mark.parametrize("code", [2000, 1e6])
@pytest.mark.parametrize("penalty", ["norm1", "sumsq"])
def test_a_category_with_no_events_is_found_under_any_code(penalty, code, seed):
    random = np.random.default_rng(seed)
    X, labels = random.normal(size=(100, 5)), random.integers(2, size=100)
    X[:, 0], labels[:5] = code + (np.arange(100) < 5), 0
    text = f"sum(logistic_loss(X@w + b, labels)) + 3*{penalty}(w[1:]) over w, b"
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve(text, X=X, labels=labels)
