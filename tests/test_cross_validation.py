"""Cross-validation against scikit-learn, and against folds that are run by hand."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import threadpoolctl
from scipy import sparse, special
from scipy.sparse.linalg import aslinearoperator
from sklearn import linear_model, model_selection

import proxdsl
from proxdsl import parallel
from proxdsl.paths.validation import running, threads
from proxdsl.paths.validation.design import Design
from proxdsl.paths.validation.rows import Rows

N, P = 43, 7
random = np.random.default_rng(0)
X = random.normal(size=(N, P)) * np.arange(1, P + 1) + 1
y = X[:, 0] - 0.5 * X[:, 1] + 2 * random.normal(size=N) + 5
s = random.uniform(0.1, 5, N)
DATA = {"X": X, "y": y, "s": s, "n": N, "root": np.sqrt(s), "variance": 1 / s}
DATA |= {"z": 1.0 * (y > np.median(y)), "counts": random.poisson(2, N), "Y": X[:, :2] + y[:, None]}
ROWS = ["X", "y", "s", "root", "variance", "z", "counts", "Y", "classes"]
ALPHAS = np.geomspace(3, 0.03, 6)
LASSO = "mean((X@w + b - y)^2)/2 + lam*norm1(w) over w, b"
PAIRS = list(model_selection.KFold(4).split(X))


def validated(text, values=ALPHAS, folds=PAIRS, **changes):
    options = {name: changes.pop(name) for name in list(changes) if name not in [*DATA, *ROWS]}
    data, used = DATA | changes, proxdsl.model.outline_of(text).first_use
    rows = [name for name in ROWS if name in used]
    options = {"tol": 1e-11, "rows": rows} | options
    return proxdsl.cross_validate(text, data, vary="lam", values=values, folds=folds, **options)


def reference(weights=None):
    model = linear_model.LassoCV(alphas=ALPHAS, cv=4, tol=1e-13, max_iter=10**5)
    return model.fit(X, y, sample_weight=weights)


def by_hand(fit, score, values=ALPHAS, pairs=PAIRS):
    return [[score(fit(train, lam), train, test) for train, test in pairs] for lam in values]


def test_the_defaults_are_those_of_lasso_cv():
    theirs = linear_model.LassoCV(tol=1e-12, max_iter=10**5).fit(X, y)
    ours = proxdsl.cross_validate(LASSO, X=X, y=y, vary="lam", rows=["X", "y"])
    np.testing.assert_allclose(ours.values, theirs.alphas_, rtol=1e-9)
    np.testing.assert_allclose(2 * ours.mean, theirs.mse_path_.mean(axis=1), rtol=1e-5)
    np.testing.assert_allclose(2 * ours.stderr, theirs.mse_path_.std(1, ddof=1) / 5**0.5, rtol=1e-5)
    assert ours.best == pytest.approx(theirs.alpha_)
    np.testing.assert_allclose(ours.result["w"], theirs.coef_, atol=1e-6)
    bar = (ours.mean + ours.stderr)[ours.mean.argmin()]
    assert ours.one_se == ours.values[ours.mean <= bar].max() > ours.best
    assert f"{ours.best:.6g}" in repr(pickle.loads(pickle.dumps(ours)))


R = "(X@w + b - y)"


@pytest.mark.parametrize(
    ("objective", "lam", "score"),
    [
        (f"0.5*sumsq{R} + lam*norm1(w)", N, 0.5),
        (f"sumsq{R}/(2*len(y)) + lam*norm1(w)", 1, 0.5),
        (f"sumsq{R}/(2*n) + lam*norm1(w)", 1, 0.5 / N),
        (f"sumsq({R}/sqrt(len(X))) + lam*norm1(w)", 2, 1),
        (f"0.5*{R}'@{R} + len(y)*lam*norm1(w)", 1, 0.5),
        (f"(||{R}||^2 + 2*lam*norm1(w))/len(y)/2", N, 0.5),
        (f"maximize -(sum({R}^2) + lam*norm1(w))", 2 * N, 1),
    ],
)
def test_a_weight_means_the_same_in_a_fold_however_the_loss_is_scaled(objective, lam, score):
    ours, theirs = validated(f"{objective} over w, b", lam * ALPHAS), reference()
    np.testing.assert_allclose(ours.scores / score, theirs.mse_path_, rtol=1e-7)
    np.testing.assert_allclose(ours.result["w"], theirs.coef_, atol=1e-7)


@pytest.mark.parametrize(
    ("objective", "lam", "score"),
    [
        (f"sum(s*{R}^2)/sum(s) + lam*norm1(w)", 2, 1),
        (f"sum(s/sum(s)*{R}^2) + lam*norm1(w)", 2, 1),
        (f"sum(s*{R}^2) + lam*norm1(w)", 2 * s.sum(), s.mean()),
        (f"s@{R}^2 + lam*sum(s)*norm1(w)", 2, s.mean()),
        (f"mean(s*{R}^2) + lam*norm1(w)", 2 * s.mean(), s.mean()),
        (f"sumsq(sqrt(s)*{R})/len(y) + lam*norm1(w)", 2 * s.mean(), s.mean()),
        (f"sumsq(root*{R}) + lam*norm1(w)", 2 * s.sum(), s.mean()),
        (f"sum({R}^2/variance) + lam*norm1(w)", 2 * s.sum(), s.mean()),
    ],
)
def test_sample_weights_count_as_repeated_rows(objective, lam, score):
    ours, theirs = validated(f"{objective} over w, b", lam * ALPHAS), reference(s)
    np.testing.assert_allclose(ours.scores / score, theirs.mse_path_, rtol=1e-7)


def test_a_size_follows_the_held_out_rows():
    ours = validated("mean((hstack(X, ones(len(y), 1))@w - y)^2)/2 + lam*norm1(w[:-1])")
    np.testing.assert_allclose(2 * ours.scores, reference().mse_path_, rtol=1e-7)


@pytest.mark.parametrize("unit", [1e-8, 1e12])
def test_a_positive_response_is_not_taken_for_weights(unit):
    ours = validated(LASSO, unit * ALPHAS, y=unit * (y + 50))
    np.testing.assert_allclose(2 * ours.scores / unit**2, reference().mse_path_, rtol=1e-7)


@pytest.mark.parametrize("loss", ["poisson_loss({z}, counts)", "exp({z}) - counts*({z})"])
def test_a_large_column_does_not_turn_counts_into_weights(loss):
    text = f"sum({loss.format(z='X@w + b')}) + lam*norm1(w) over w, b"
    plain, moved = (
        validated(text, [5], X=X + shift * np.eye(P)[4], tol=1e-9) for shift in (0, 1e6)
    )
    np.testing.assert_allclose(moved.scores, plain.scores, rtol=1e-4)


@pytest.mark.parametrize(
    ("fit", "degree", "weights"),
    [
        ("sum(exp(X@w + 800) - counts*(X@w))", 1, {}),  # it overflows
        ("-sum(s*log(X@w))", 1, {"s": 1}),  # few points are in its domain
        ("sum(huber(s*(X@w - y), 1))", 1, {}),
        ("sumsq((X@w - s)/s)", 1, {}),
        ("sum(s*maximum(0, X@w - y))/(len(y) - 1)", 0, {"s": 1}),
        ("||(X@w - y)/s||_3", 1 / 3, {"s": -1}),
        ("norm(root^2*(X@w - y), inf)", 0, {"root": 2}),
        ("norm(X@W - Y, 'fro')", 0.5, {}),
        ("mixed_norm(s[:, None]*(X@W - Y))", 1, {"s": 1}),
        ("sum(norm2(X@W - Y, axis=1))/sqrt(len(Y))", 0.5, {}),
        ("sum_largest(abs(X@w - y), len(y)/2)", 1, {}),
        ("added(X@w - y)", 1, {}),
        ("averaged(X@w - y)", 0, {}),
    ],
)
def test_how_a_fit_grows_is_read_from_its_form(fit, degree, weights):
    data = DATA | {"added": proxdsl.Smooth(lambda r: r @ r, lambda r: 2 * r)}
    data |= {"averaged": proxdsl.Smooth(lambda r: r @ r / len(r), lambda r: 2 * r / len(r))}
    outline = proxdsl.model.outline_of(f"lam*{fit}")
    rows = Rows(outline, data, [name for name in ROWS if name in outline.first_use], "lam")
    growth = Design(outline, rows, "lam", 1.0).growth
    assert growth.degrees == {0: pytest.approx(degree)} and growth.weights == weights


@pytest.mark.parametrize(
    "text",
    [
        f"mean({R}^2) + lam*norm1(std(X, axis=0)*w) over w, b",
        "mean(((X - mean(X, axis=0))@w - y + mean(y))^2) + lam*norm1(std(X, axis=0)*w)",
        "sumsq(((X - mean(X, axis=0))/std(X, axis=0)[None, :])@w - (y - mean(y)))/len(y)"
        " + lam*norm1(w)",
    ],
)
@pytest.mark.parametrize("folds", [4, 6, N])  # six make a square of the held-out rows
def test_constants_come_from_the_training_rows_alone(text, folds):
    def fit(train, lam):
        model = linear_model.Lasso(lam / 2, tol=1e-13, max_iter=10**5)
        return model.fit(X[train] / X[train].std(axis=0), y[train])

    def score(model, train, test):
        return np.mean((model.predict(X[test] / X[train].std(axis=0)) - y[test]) ** 2)

    ours = validated(text, ALPHAS[2:4], folds)
    np.testing.assert_allclose(ours.scores, by_hand(fit, score, ALPHAS[2:4], ours.folds), rtol=1e-6)


@pytest.mark.parametrize(
    ("loss", "same"),
    [
        ("sum(poisson_loss(X@w + b, counts))", "sum(exp(X@w + b)) - counts@(X@w + b)"),
        ("sum(logistic_loss(X@w + b, z))", "sum(logistic(X@w + b) - z*(X@w + b))"),
        ("sumsq(X@w - y) + sumsq(b)", "quad_form(w, X'@X) - 2*(X'@y)@w + y@y + sumsq(b)"),
    ],
)
def test_linear_parts_of_a_loss_are_scaled_and_scored_with_it(loss, same):
    one, other = (
        validated(f"{text} + lam*norm1(w) + 3*sum(w) over w, b[] s.t. w >= 0", 5 * ALPHAS, tol=1e-9)
        for text in (loss, same)
    )
    np.testing.assert_allclose(one.scores, other.scores, rtol=1e-4)


def test_a_weight_on_the_loss_is_left_out_of_the_score():
    weighted = validated(f"lam*sumsq{R} + norm1(w) over w, b", 1 / (2 * N * ALPHAS))
    np.testing.assert_allclose(weighted.scores, reference().mse_path_, rtol=1e-7)
    assert weighted.one_se == pytest.approx(1 / (2 * N * validated(LASSO).one_se))


@pytest.mark.parametrize(
    "objective",
    [
        f"mean({R}^2) + lam*mean(abs(X@w))",
        f"mean({R}^2) + lam*mean((X@w - 1)^2)",
        f"lam*mean({R}^2) + mean((X@w - 1)^2)",
        f"mean({R}^2) + mean((X@w)^2) + lam*norm1(w)",
    ],
)
def test_a_penalty_on_the_predictions_is_not_scored(objective):
    text = f"{objective} over w, b"

    def fit(train, lam):
        return proxdsl.solve(text, X=X[train], y=y[train], lam=lam, tol=1e-10)

    def score(result, _, test):
        return np.mean((X[test] @ result["w"] + result["b"] - y[test]) ** 2)

    ours = validated(text, [0.5], tol=1e-10)
    np.testing.assert_allclose(ours.scores, by_hand(fit, score, [0.5]), rtol=1e-4)


def test_a_bound_is_stronger_the_smaller_it_is():
    values = [0.5, 4.0, 0.0, 1.0, 1.9]
    ours = validated(f"sumsq{R} over w, b s.t. norm1(w) <= lam", values)

    def fit(train, lam):
        text = f"sumsq{R} over w, b s.t. norm1(w) <= lam"
        return proxdsl.solve(text, X=X[train], y=y[train], lam=lam, tol=1e-12)

    def score(result, _, test):
        return np.mean((X[test] @ result["w"] + result["b"] - y[test]) ** 2)

    np.testing.assert_allclose(ours.scores, by_hand(fit, score, values), rtol=1e-5)
    assert list(ours.values) == values
    bar = (ours.mean + ours.stderr)[ours.mean.argmin()]
    assert ours.one_se == ours.values[ours.mean <= bar].min() < ours.best


@pytest.mark.parametrize(
    "loss",
    [
        "mean(huber(X@w - y, lam))",
        "sum(pinball(X@w - y, lam))",
        "sum(pos(abs(X@w - y) - lam))",
        "sumsq((X@w - y)/lam)",
        "||X@w - y||_lam",
        "sum(exp(-lam*abs(y))*(X@w - y)^2)",
    ],
)
def test_a_parameter_of_the_loss_cannot_be_chosen_by_that_loss(loss):
    values = [1, 2] if "||" in loss else [0.2, 0.5]
    with pytest.raises(proxdsl.ModelError, match="`lam` changes the loss itself"):
        validated(f"{loss} + 0.1*norm1(w)", values)


def test_a_parameter_of_the_prediction_is_scored_at_its_own_value():
    text = "mean(huber(X@w + b + lam*X[:, 0] - y, 1)) + 0.1*norm1(w) over w, b"

    def fit(train, lam):
        return proxdsl.solve(text, X=X[train], y=y[train], lam=lam, tol=1e-12), lam

    def score(found, _, test):
        result, lam = found
        predicted = X[test] @ result["w"] + result["b"] + lam * X[test, 0]
        return 2 * special.huber(1, predicted - y[test]).mean()

    expected = by_hand(fit, score, [1, 2])
    np.testing.assert_allclose(validated(text, [1, 2]).scores, expected, rtol=1e-5)


def test_a_euclidean_norm_grows_as_the_root_of_the_rows():
    text = "norm2(X@w + b - y)/sqrt(len(y)) + lam*norm1(w) over w, b"

    def fit(train, lam):
        return proxdsl.solve(text, X=X[train], y=y[train], lam=lam, tol=1e-9)

    def score(result, _, test):
        return np.sqrt(np.mean((X[test] @ result["w"] + result["b"] - y[test]) ** 2))

    ours = validated(f"norm2{R} + lam*norm1(w) over w, b", [0.3 * N**0.5], tol=1e-9)
    np.testing.assert_allclose(ours.scores, by_hand(fit, score, [0.3]), rtol=1e-4)


def test_the_graphical_lasso_is_scored_on_the_held_out_covariance():
    text = "-log_det(T) + trace(X'@X@T)/len(X) + lam*norm1(T)"

    def score(result, _, test):
        return (
            np.sum(X[test] @ result["T"] * X[test]) / len(test) - np.linalg.slogdet(result["T"])[1]
        )

    expected = by_hand(
        lambda train, lam: proxdsl.solve(text, X=X[train], lam=lam, tol=1e-11), score
    )
    np.testing.assert_allclose(validated(text).scores, expected, rtol=1e-5)


def test_held_out_rows_may_lack_a_class():
    classes = np.array(["low", "middle", "high"])[np.digitize(y, np.quantile(y, [0.3, 0.6]))]
    text = "mean(softmax_loss(X@W + b, classes)) + lam*sumsq(W) over W, b"
    tests = [np.flatnonzero(classes == "low")[:3], np.array([7])]
    pairs = [(np.setdiff1d(np.arange(N), test), test) for test in tests]

    def fit(train, lam):
        return proxdsl.solve(text, X=X[train], classes=classes[train], lam=lam, tol=1e-11)

    def score(result, _, test):
        chances = special.log_softmax(X[test] @ result["W"] + result["b"], axis=1)
        return -chances[range(len(test)), np.unique(classes).searchsorted(classes[test])].mean()

    ours = validated(text, [1.0, 0.1], pairs, classes=list(classes))
    np.testing.assert_allclose(ours.scores, by_hand(fit, score, [1.0, 0.1], pairs), rtol=1e-4)
    with pytest.raises(proxdsl.ModelError, match="in fold 1, no training row is of the class"):
        validated(text, [1.0], [pairs[0][::-1]], classes=classes)


def test_a_count_of_folds_shares_out_each_class():
    labels = np.sort(DATA["z"])
    ours = validated("sum(logistic_loss(X@w + b, z)) + lam*norm1(w) over w, b", folds=4, z=labels)
    theirs = model_selection.StratifiedKFold(4).split(X, labels)
    for (train, test), pair in zip(ours.folds, theirs, strict=True):
        assert (train.tolist(), test.tolist()) == tuple(part.tolist() for part in pair)


def test_a_nonconvex_refit_comes_down_the_same_path():
    text = "mean((X@w + b - y)^2)/2 + mcp(w, lam, 3) over w, b"
    ours = validated(text, tol=1e-8)
    path = proxdsl.path(text, X=X, y=y, vary="lam", values=ALPHAS, tol=1e-8)
    np.testing.assert_allclose(ours.result["w"], path["w"][ours.mean.argmin()], atol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        aslinearoperator,
        lambda X: pd.DataFrame(X, index=np.arange(N)[::-1]),
        pl.DataFrame,
        np.ndarray.tolist,
    ],
)
def test_rows_are_taken_by_position_from_any_kind_of_data(form):
    series = pl.Series(y) if form is pl.DataFrame else pd.Series(y, index=np.arange(N)[::-1])
    ours = validated(LASSO, X=form(X), y=series)
    np.testing.assert_allclose(2 * ours.scores, reference().mse_path_, rtol=1e-4)


def test_folds_may_be_a_splitter_a_generator_or_masks():
    splitter = model_selection.ShuffleSplit(3, test_size=0.3, random_state=0)
    masks = [tuple(np.isin(range(N), part) for part in pair) for pair in splitter.split(X)]
    problem = proxdsl.Problem(LASSO, X=X, y=y, lam=1)
    first, *others = (
        problem.cross_validate(vary="lam", rows="X, y", values=ALPHAS, folds=folds, tol=1e-11)
        for folds in (splitter, splitter.split(X), masks)
    )
    for other in others:
        np.testing.assert_allclose(other.scores, first.scores, rtol=1e-7)
    single = validated(LASSO, folds=masks[:1])
    assert np.isnan(single.stderr).all() and single.one_se == single.best


def test_knots_of_all_the_rows_may_be_the_values():
    ours = validated(LASSO, "knots")
    path = proxdsl.path(LASSO, X=X, y=y, vary="lam", values="knots")
    np.testing.assert_allclose(ours.scores, validated(LASSO, path.values).scores, rtol=1e-7)


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(threads, "LEAST_SIZE", 0)
    for module in (parallel, threads):
        monkeypatch.setattr(module, "thread_count", lambda: 2)
    with threadpoolctl.threadpool_limits(2):
        before = threadpoolctl.threadpool_info()
        yield
        assert threadpoolctl.threadpool_info() == before


def test_folds_in_threads_give_the_same_curve(two_threads):
    np.testing.assert_allclose(2 * validated(LASSO).scores, reference().mse_path_, rtol=1e-7)


def test_a_failure_names_its_fold_and_value(two_threads):
    labels = 1.0 * (X[:, 0] > 1)
    labels[-1] = 1 - labels[-1]  # only the last fold is separable
    with pytest.raises(proxdsl.Unbounded, match="in fold 4, at lam = 0, "):
        text = "sum(logistic_loss(X@w + b, z)) + lam*norm1(w) over w, b"
        validated(text, [1, 0], X=X[:, :1], z=labels, tol=1e-6)


def test_a_path_that_is_scored_in_parts_gives_the_same_curve(monkeypatch):
    monkeypatch.setattr(running, "LEAST_TABLE", 0)
    ours = proxdsl.cross_validate(
        LASSO, X=X, y=y, vary="lam", rows="X y", values=np.tile(ALPHAS, 5), folds=4, tol=1e-11
    )
    np.testing.assert_allclose(2 * ours.scores, np.tile(reference().mse_path_, (5, 1)), rtol=1e-7)


def test_limits_leave_unreached_values_out():
    stopped = validated(LASSO, callback=lambda point: point.at < ALPHAS[1])
    assert np.isnan(stopped.mean).tolist() == [False] * 3 + [True] * 3
    assert stopped.best in ALPHAS[:3]


def test_points_that_a_limit_cut_short_are_not_scored():
    values = [1e3, 0.1]
    cut = validated(LASSO, values, method="ista", max_iter=200, X=X - 1 + 3 * X[:, -1:])
    assert np.isnan(cut.scores).tolist() == [[False] * 4, [True] * 4] and cut.best == 1e3
    with pytest.raises(proxdsl.NotConverged, match="no value of `lam` was solved in every fold"):
        validated(LASSO, [0.1], method="ista", time_limit=0)


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        (LASSO, {"rows": ["X"]}, "Add `y` to `rows`"),
        (LASSO, {"rows": ["X", "yy"]}, "Did you mean `y`"),
        (LASSO, {"rows": [X, y]}, "`rows` names the data"),
        (LASSO, {"rows": ["X", "y", "w"]}, "not among the arrays"),
        (f"sumsq{R}/n + lam*norm1(w) over w, b", {"rows": ["X", "y", "n"]}, "is one number"),
        (LASSO, {"folds": 1}, "from 2 to the 43 rows"),
        (LASSO, {"folds": 2.5}, "whole number"),
        (LASSO, {"folds": "five"}, "must be a count"),
        (LASSO, {"folds": [([0, 1], [N])]}, "positions from 0 to 42"),
        (LASSO, {"folds": [([0, 1, 2], [2, 3])]}, "row 2 among both"),
        (LASSO, {"folds": [([0, 1], [])]}, "no held-out rows"),
        (LASSO, {"folds": model_selection.GroupKFold(2)}, "groups"),
        (LASSO, {"X": np.where(X[30, 2] == X, np.nan, X)}, r"`X` holds NaN .* \[30, 2\]"),
        ("sumsq(x - y) + lam*tv(x)", {}, "`x` has entries for each row"),
        ("sumsq(w - 1) + lam*norm1(std(X, axis=0)*w)", {}, "no term of the objective fits"),
        (f"sum(s*{R}^2) + lam*norm1(w) over w, b", {"s": 1.0 * (np.arange(N) > 20)}, "all zero"),
    ],
)
def test_mistakes_are_named(text, changes, message):
    with pytest.raises(proxdsl.ModelError, match=message):
        validated(text, **changes)
