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
