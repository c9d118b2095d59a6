"""A column that is constant in the training rows leaves the level to the intercept."""

import numpy as np
import pytest

import proxdsl

RANDOM = np.random.default_rng(0)
X = np.column_stack([RANDOM.normal(size=(40, 3)), np.ones(40)])
y = X @ [2, -1, 0, 0] + 50 + RANDOM.normal(size=40)


@pytest.mark.parametrize(
    "text",
    [
        "norm2(X@w + b - y) + 0.1*norm1(s*w) over w, b",
        "norm2(y - X@w - b) + 0.1*sumsq(s*w) over b, w",
    ],
)
def test_the_square_root_method(text):
    fit = proxdsl.solve(text, X=X, y=y, s=X.std(axis=0), method="square_root")
    assert fit["w"][3] == pytest.approx(0, abs=1e-6) and fit["b"] == pytest.approx(50, abs=1)


@pytest.mark.parametrize("method", ["auto", "fista", "interior"])
@pytest.mark.parametrize(("level", "rows"), [(0.0, 30), (0.1, 30), (0.9, 3000)])
@pytest.mark.parametrize("loss", ["sumsq(X@w + b)/2", "sum(huber(X@w + b))"])
def test_the_rounding_of_a_linear_term_is_no_slope(loss, level, rows, method):
    random = np.random.default_rng(1)
    X, y = random.normal(size=(rows, 4)), np.tanh(random.normal(size=rows))
    text, y = f"{loss} - y@(X@w + b) over w, b", y - y.mean() + level
    best = proxdsl.solve(text, X=X, y=y).value
    wider = np.column_stack([X, np.full(rows, 3.3), X[:, 0] + 7])
    assert proxdsl.solve(text, X=wider, y=y, method=method).value == pytest.approx(best, rel=1e-6)
