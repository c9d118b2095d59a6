"""The lasso's exact path: against the published one, scikit-learn, and single solves."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn import datasets, linear_model

import proxdsl

LASSO = "0.5*sumsq(X@w - y) + lam*norm1(w)"
SHIFTED = "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b"


def knots(text, **data):
    path = proxdsl.path(text, data, vary="lam", values="knots")
    assert set(path.statuses) == {"optimal"}
    assert (np.diff(path.values) < 0).all() and path.values[-1] == 0
    return path


def generated(n, p, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p)) + random.normal(size=(n, 1))
    return X, X[:, :3].sum(axis=1) + random.normal(size=n)


def assert_straight_between(path, text, data):
    """Halfway between two knots, the mean of their points is optimal too."""
    problem = proxdsl.Problem(text, data, lam=1)
    for row in range(len(path) - 1):
        lam = path.values[row : row + 2].mean()
        halfway = {name: rows[row : row + 2].mean(axis=0) for name, rows in path.variables.items()}
        value = proxdsl.Problem(text, data, lam=lam).check(halfway).value
        assert value == pytest.approx(problem.solve(lam=lam, tol=1e-10).value, rel=1e-8)


def test_the_diabetes_variables_enter_in_the_published_order():
    X, y = datasets.load_diabetes(return_X_y=True)
    w = knots(SHIFTED, X=X, y=y)["w"]
    inside = (w[:-1] != 0) | (w[1:] != 0)  # on each straight piece
    changes = np.diff(inside.astype(int), axis=0, prepend=0)
    events = [(column + 1) * changes[row, column] for row, column in np.argwhere(changes)]
    assert events == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1, -7, 7]
    sizes = np.abs(w).sum(axis=1)
    assert sizes[-1] == pytest.approx(3460.00, abs=0.03)
    assert (np.flatnonzero(inside[np.searchsorted(sizes, 1000) - 1]) + 1).tolist() == [3, 4, 7, 9]


@pytest.mark.parametrize("shape", [(100, 20), (25, 20), (20, 60)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, aslinearoperator])
def test_the_knots_are_scikit_learns(shape, form):
    X, y = generated(*shape)
    alphas, _, coefficients = linear_model.lars_path(X, y, method="lasso")
    path = knots(LASSO, X=form(X), y=y)
    np.testing.assert_allclose(path.values, len(y) * alphas, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(path["w"], coefficients.T, atol=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        "mean(s*(X@w + b - y)^2) + lam/3*norm1(v*w) over w, b",
        "sumsq(X@w + b - y) + lam*norm1(v*w) over w, b s.t. w >= 0",
        "sumsq(X@w + b - y) + lam*norm1(w) + 2*sumsq(w) over w, b",
        "sumsq(X@w - y) + lam*sum(pinball(w, 0.2)) - v@w + sumsq(w - v)",
        "sumsq(X@w - y) + lam*norm1(w[2:])",
        "sumsq(w - y) + lam*norm1(w)",
        "sumsq(X[:, :3]@W - X[:, 3:5]) + lam*norm1(W)",
        "sumsq(X@w - y) + lam*norm1(dct(w))",
    ],
)
@pytest.mark.parametrize("shape", [(30, 8), (9, 12)])
def test_relatives_of_the_lasso_have_straight_paths(text, shape):
    X, y = generated(*shape, seed=1)
    data = {"X": X, "y": y, "s": np.arange(len(y)) % 4, "v": np.arange(shape[1]) % 5 / 2}
    assert_straight_between(knots(text, **data), text, data)


@pytest.mark.parametrize("seed", range(12))
def test_ties_and_dependent_columns(seed):
    random = np.random.default_rng(seed)
    X = random.integers(-1, 2, size=(6, 9)).astype(float)
    X = np.column_stack([X, X[:, 0], -X[:, 1], (X[:, 2] + X[:, 3]) / 2, np.zeros(6), np.ones(6)])
    data, text = {"X": X, "y": random.integers(-2, 3, size=6)}, (LASSO, SHIFTED)[seed % 2]
    assert_straight_between(knots(text, **data), text, data)


def test_entries_that_tie_enter_at_one_knot():
    path = knots(LASSO, X=np.eye(4), y=[2, -2, 1, 0])
    assert path.values.tolist() == [2, 1, 0]
    assert path["w"].tolist() == [[0, 0, 0, 0], [1, -1, 0, 0], [2, -2, 1, 0]]


@pytest.mark.parametrize("shape", [(100, 20), (20, 60)])
def test_an_exact_fit_ends_the_path(shape):
    X = np.random.default_rng(0).normal(size=shape)
    path = knots(LASSO, X=X, y=X[:, :2] @ [3, 2])
    assert len(path) == 3 and np.flatnonzero(path["w"][-1]).tolist() == [0, 1]
    assert knots(SHIFTED, X=X, y=np.full(shape[0], 0.1)).values.tolist() == [0]


@pytest.mark.parametrize(("unit", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e5)])
def test_units_and_shifts_move_no_knot(unit, shift):
    X, y = generated(25, 20)
    plain, moved = knots(SHIFTED, X=X, y=y), knots(SHIFTED, X=X + shift, y=unit * y + shift)
    np.testing.assert_allclose(moved.values / unit, plain.values, rtol=1e-6)
    np.testing.assert_allclose(moved["w"] / unit, plain["w"], atol=1e-6)


@pytest.mark.parametrize("offset", [100, 1000, 1e6])
@pytest.mark.parametrize("seed", range(4))
def test_an_offset_adds_no_knot_to_a_perfect_fit(offset, seed):
    random = np.random.default_rng(seed)
    X, y = random.integers(2, size=(10, 20)), random.integers(3, size=10)
    assert knots(SHIFTED, X=X, y=y + offset).values[-2] > 1e-4


@pytest.mark.parametrize("noise", [0, 1e-4])
@pytest.mark.parametrize(("seed", "apart"), [(0, 1e-4), (0, 1e-7), (1, 1e-7), (2, 1e-7)])
def test_the_path_reaches_least_squares_past_a_near_twin(noise, seed, apart):
    X, _ = generated(60, 20, seed)
    random = np.random.default_rng(9)
    X[:, -1] = X[:, 1] + apart * random.normal(size=60)
    y = X[:, :3].sum(axis=1) + noise * random.normal(size=60)
    least = np.linalg.lstsq(X, y)[1][0] / 2
    assert knots(LASSO, X=X, y=y).objectives[-1] == pytest.approx(least, rel=1e-6, abs=1e-20)


def test_knots_beyond_proof_are_an_error_that_keeps_the_others():
    X, y = generated(20, 8)
    twins = np.hstack([X, X + 1e-11 * generated(20, 8, seed=1)[0]])
    with pytest.raises(proxdsl.NotConverged, match="too nearly dependent") as caught:
        knots(LASSO, X=twins, y=y)
    reached, plain = caught.value.result, knots(LASSO, X=X, y=y)
    sums = reached["w"][:, :8] + reached["w"][:, 8:]
    for value, w in zip(plain.values[:-1], plain["w"], strict=False):
        np.testing.assert_allclose(sums[np.abs(reached.values - value).argmin()], w, atol=1e-6)


def test_max_iter_counts_knots():
    X, y = generated(20, 60)
    first = proxdsl.path(LASSO, X=X, y=y, vary="lam", values="knots", max_iter=4)
    np.testing.assert_array_equal(first["w"], knots(LASSO, X=X, y=y)["w"][:4])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("sum(huber(X@w - y, 1)) + lam*norm1(w)", "not a sum of squares"),
        ("sumsq(X@w - y) + lam*norm2(w)", "not a sum of absolute values"),
        ("sumsq(X@w - y) + lam^2*norm1(w)", "not just a factor"),
        ("sumsq(X@w - y) + lam*(norm1(w) + sumsq(w))", "not just a factor"),
        ("sumsq(X@w - y) + lam*norm1(w) s.t. w <= 1", "bounds other than signs"),
    ],
)
def test_other_models_are_refused(text, reason):
    X, y = generated(10, 4)
    with pytest.raises(proxdsl.ModelError, match=reason):
        knots(text, X=X, y=y)
