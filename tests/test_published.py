"""Answers that are in print."""

import numpy as np
import pandas as pd
import pytest
from least_squares import LASSO, by_every_method
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes

from proxdsl import Problem, solve

PROSTATE_LASSO = [2.468, 0.533, 0.169, 0, 0.002, 0.094, 0, 0, 0]
PROSTATE = {  # Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, table 3.3
    "sumsq(X@w + b - y) over w, b": (
        [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267]
    ),
    "sumsq(X@w + b - y) + 24.1764*sumsq(w) over w, b[] s.t. b == mean(y)": (
        [2.452, 0.420, 0.238, -0.046, 0.162, 0.227, 0.000, 0.040, 0.133]
    ),
    "0.5*sumsq(X@w + b - y) + 13.9*norm1(std(X, axis=0, ddof=1)*w) over w, b": PROSTATE_LASSO,
    "sumsq(X@w + b - y) over w, b s.t. norm1(std(X, axis=0, ddof=1)*w) <= 0.847684": PROSTATE_LASSO,
}
BIRTH_WEIGHT = [  # Breheny's grpreg vignette
    *(0.14045, 0.62608, 0.37684, 0.74715, -0.15826, 0.58291, 0.18345, -0.06108),
    *(-0.18778, -0.17423, 0.05711, -0.29777, -0.38051, 0, 0, 0),
]


def results(text, **data):
    return by_every_method(Problem(text, data), tol=1e-12).values()


@pytest.mark.parametrize("text", PROSTATE)
def test_prostate(text, data_folder):
    table = pd.read_csv(data_folder / "classics" / "prostate.csv")
    X, train = table.iloc[:, :8], table["train"] == 1
    X = (X - X.mean()) / X.std()
    for result in results(text, X=X[train], y=table["lpsa"][train]):
        assert_allclose([result["b"], *result["w"]], PROSTATE[text], atol=5e-4)


def test_birth_weight(data_folder):
    table = pd.read_csv(data_folder / "classics" / "birthwt.csv")
    table -= table.mean()
    text = "sumsq(X@w - y)/(2*n) + 0.05/sqrt(n)*group_norm(w, g, orthonormalize=X)"
    g = np.repeat(range(8), [3, 3, 2, 1, 2, 1, 1, 3])
    for result in results(text, X=table.iloc[:, :16], y=table["bwt"], g=g, n=len(table)):
        assert_allclose(result["w"], BIRTH_WEIGHT, atol=5e-4)
        assert not np.any(np.asarray(result["w"])[-3:])


class TestDiabetes:
    """Efron, Hastie, Johnstone and Tibshirani 2004, who count the variables from 1."""

    X, y = load_diabetes(return_X_y=True)
    bounded = Problem("sumsq(X@w - y) s.t. norm1(w) <= t", X=X, y=y - y.mean(), t=1000)

    def test_four_variables_are_in_at_a_bound_of_1000(self):
        for result in by_every_method(self.bounded).values():
            assert list(np.flatnonzero(result["w"]) + 1) == [3, 4, 7, 9]

    def test_the_norm_ends_at_3460(self):
        # scikit-learn rounds the raw data, which moves the printed 3460.00 by 0.02.
        least_squares = np.linalg.lstsq(self.X, self.y - self.y.mean(), rcond=None)[0]
        norm = np.abs(self.bounded.solve(t=5000, tol=1e-13)["w"]).sum()
        assert norm == pytest.approx(np.abs(least_squares).sum(), abs=5e-3)
        assert round(norm) == 3460

    def test_the_norm_ends_at_3460_00_on_the_authors_own_table(self, data_folder):
        table = pd.read_csv(data_folder / "classics" / "diabetes.csv")
        y = table.pop("y")
        w = solve(LASSO, X=table, y=y - y.mean(), lam=0, tol=1e-13)["w"]
        assert f"{np.abs(w).sum():.2f}" == "3460.00"

    def test_the_order_of_entry(self):
        bounds = [30, 300, 800, 1000, 1350, 1500, 1700, 2000, 2150, 2500, 2830, 3000]
        solutions = (self.bounded.solve(t=t, tol=1e-12)["w"] for t in bounds)
        supports = [np.flatnonzero(w) + 1 for w in solutions]
        assert list(dict.fromkeys(np.concatenate(supports))) == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1]
