"""The scikit-learn estimators."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from proxdsl import ModelError
from proxdsl.sklearn import ProxClassifier, ProxRegressor

# Beside array-api-compat, scikit-learn 1.6 imports its checks only if this is set.
with mock.patch.dict("os.environ", SCIPY_ARRAY_API="1"):
    from sklearn.utils.estimator_checks import check_estimator

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 4))
y = X @ [1, -1, 0, 0.5] + 1 + RANDOM.normal(size=60)
COUNTS, WEIGHTS = RANDOM.poisson(np.exp(y / 2)), RANDOM.integers(0, 4, 60)
KINDS = np.array(["mid", "low", "high"])[np.digitize(y, [0, 2])]
LASSO = "mean((X@w + b - y)^2)/2 + lam*norm1(w) over w, b"
RIDGED = "{} + lam*sumsq(w) over w, b"
LOGISTIC = RIDGED.format("sum(logistic_loss(X@w + b, y))")
SOFTMAX = RIDGED.format("sum(softmax_loss(X@w + b, y))")
POISSON = RIDGED.format("mean(poisson_loss(X@w + b, y))")


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (ProxRegressor, LASSO),
        (ProxRegressor, "0.5*sumsq(X@w - y) + lam*norm1(w)"),
        (ProxRegressor, POISSON),
        (ProxClassifier, LOGISTIC.replace("sumsq", "norm1")),
        (ProxClassifier, SOFTMAX.replace("sumsq", "norm1")),
        (ProxClassifier, RIDGED.format("mean(hinge_loss(X@w + b, y))")),
    ],
)
def test_scikit_learns_own_checks(kind, text):
    outcomes = check_estimator(kind(text, {"lam": 0.01}), on_skip=None)
    # That check needs SCIPY_ARRAY_API to be set before SciPy is imported.
    others = {outcome["check_name"] for outcome in outcomes if outcome["status"] != "passed"}
    assert len(outcomes) > 50 and others <= {"check_array_api_input"}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("weights", [None, WEIGHTS + 0.5])
def test_regressors_agree_with_scikit_learn(form, weights):
    rows = "mean((X@W + b - y)^2) + lam*sum(norm2(W, axis=1)) over W, b"
    pairs = [
        (LASSO, linear_model.Lasso(0.1, tol=1e-12), y),
        (POISSON, linear_model.PoissonRegressor(alpha=0.2, tol=1e-12), COUNTS),
        (rows, linear_model.MultiTaskLasso(0.1, tol=1e-12), np.column_stack([y, COUNTS])),
    ]
    for text, theirs, target in pairs[: 3 if weights is None else 2]:
        ours = ProxRegressor(text, {"lam": 0.1}).fit(form(X), target, weights)
        theirs.fit(X, target, *[weights] * (weights is not None))
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
        assert_allclose(ours.predict(form(X)), theirs.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    "loss",
    [
        "sum(logistic_loss(X@w + b, y))",
        "sum(logistic(-y*(X@w + b)))",
        "sum(log(1 + exp(-(y*(b + X@w)))))",
        "sum(logistic(X@w + b) - y*(X@w + b))",
    ],
)
@pytest.mark.parametrize("labels", [KINDS, np.where(y > 1, "yes", "no")], ids=["three", "two"])
def test_each_spelling_of_the_logistic_loss(loss, labels):
    ours = ProxClassifier(RIDGED.format(loss), {"lam": 0.5}).fit(X, labels)
    theirs = OneVsRestClassifier(linear_model.LogisticRegression(tol=1e-12)).fit(X, labels)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_softmax_on_a_table():
    table = pd.DataFrame(X, columns=list("pqrs"))
    ours = ProxClassifier(SOFTMAX, {"lam": 0.5}).fit(table, pd.Series(KINDS), WEIGHTS)
    theirs = linear_model.LogisticRegression(tol=1e-12).fit(table, KINDS, WEIGHTS)
    assert_allclose(ours.predict_proba(table), theirs.predict_proba(table), atol=1e-5)
    assert list(ours.feature_names_in_) == list(ours.results_[0]["w"].index) == list("pqrs")
    assert list(ours.results_[0]["b"].index) == list(ours.classes_) == ["high", "low", "mid"]


def test_only_a_likelihood_gives_probabilities():
    squared_hinge = ProxClassifier(RIDGED.format("sumsq(pos(1 - y*(X@w + b)))"), {"lam": 1})
    assert squared_hinge.fit(X, y > 1).score(X, y > 1) > 0.75
    assert not hasattr(squared_hinge, "predict_proba")
    for loss in "logistic_loss(X@w, y)", "logistic(-y*(X@w))", "softmax_loss(X@w, y)":
        for total in "sum({}^2)", "sumsq({})", "max({})":
            assert not hasattr(ProxClassifier(total.format(loss)), "predict_proba")
        assert hasattr(ProxClassifier(f"mean(sample_weight*{loss})/2"), "predict_proba")


def test_a_likelihood_written_by_hand_gets_its_link():
    for loss in "sum(exp(X@w)) - y@(X@w)", "sum(X@w + y*exp(-X@w))":
        means = ProxRegressor(loss).fit(X, np.exp(X[:, 0]))
        assert_allclose(means.predict(X), np.exp(X[:, 0]), rtol=1e-4)
    shares = ProxRegressor("sum(logistic(X@w) - y*(X@w))").fit(X, expit(X[:, 0]))
    assert_allclose(shares.predict(X), expit(X[:, 0]), atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "(X@w - y)'@(X@w - y)/len(y) + 0.1*norm1(std(X, axis=0)*w)",
        "||y - X@w|| + sumsq(w)",
        "norm1(X@w - y) + sumsq(w)",
        "norm(X@w - y, 3) + sumsq(w)",
        "norm_inf(X@w - y) + sumsq(w)",
        "sumsq(X@w - y) + 2*group_norm(w, 2, orthonormalize=X - mean(X, axis=0))",
        "sumsq(w) s.t. mean(huber(X@w - y)) <= 3*std(y, ddof=1)^2/4",
        "sum(sample_weight*(X@w - y)^2)",
    ],
)
def test_a_weight_counts_as_repeated_rows(text):
    repeated = ProxRegressor(text).fit(X.repeat(WEIGHTS, axis=0), y.repeat(WEIGHTS))
    weighted = ProxRegressor(text).fit(X, y, WEIGHTS)
    assert_allclose(weighted.result_.value, repeated.result_.value, rtol=1e-7)
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-3)


def test_a_grid_search_in_worker_processes():
    params, grid = {"lam": 1.0}, [0.01, 0.3]
    steps = make_pipeline(StandardScaler(), ProxRegressor(LASSO, params))
    ours = GridSearchCV(steps, {"proxregressor__params__lam": grid}, cv=2, n_jobs=2).fit(X, y)
    steps = make_pipeline(StandardScaler(), linear_model.Lasso(tol=1e-12))
    theirs = GridSearchCV(steps, {"lasso__alpha": grid}, cv=2).fit(X, y)
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)), 1e-6)
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X), atol=1e-6)
    changed = ProxRegressor(LASSO, params).set_params(lam=2)
    assert clone(changed).get_params()["params__lam"] == 2 and params == {"lam": 1.0}


@pytest.mark.parametrize(
    ("kind", "text", "words"),
    [
        (ProxRegressor, "sumsq((X - mean(X, axis=0))@w - y)", "in a pipeline"),
        (ProxRegressor, "sumsq(X@w - b - y) over w, b", "Write it as `X@w \\+ b`"),
        (ProxRegressor, "sumsq(X@w + y)", "can't tell"),
        (ProxRegressor, "sumsq(X@w - log(y))", "missing from the predictions"),
        (ProxRegressor, "sumsq(X@w + w[0] - y)", "missing from the predictions"),
        (ProxRegressor, "sumsq(X@(2*w) - y)", "can't tell"),
        (ProxRegressor, "sum(poisson_loss(2*(X@w), y))", "can't tell"),
        (ProxRegressor, "sum(poisson_loss(-X@w, y))", "can't tell"),
        (ProxRegressor, "sum(exp(-X@w) + y*(X@w))", "can't tell"),
        (ProxRegressor, "sum(exp(X@w)) - 2*y@(X@w)", "can't tell"),
        (ProxRegressor, "sumsq(X@beta - y)", "must use `w`"),
        (ProxRegressor, LASSO, "no value for `lam`"),
        (ProxClassifier, "sum(logistic(y*(X@w))) + sumsq(w)", "logistic_loss"),
        (ProxClassifier, "sumsq(pos(1 + y*(X@w))) + sumsq(w)", "can't tell"),
    ],
)
def test_a_text_that_it_cannot_predict_from_is_refused(kind, text, words):
    with pytest.raises(ModelError, match=words):
        kind(text).fit(X, COUNTS + 1)


def test_other_refusals_and_limits():
    with pytest.raises(ModelError, match="Did you mean `lam`"):
        ProxRegressor(LASSO, {"lamb": 1}).fit(X, y)
    with pytest.raises(ModelError, match="how sample weights enter"):
        ProxRegressor("sum_largest(abs(X@w - y), 5)").fit(X, y, WEIGHTS)
    with pytest.raises(ModelError, match="different orders"):
        ProxRegressor(LASSO, {"lam": 1}).fit(pd.DataFrame(X), pd.Series(y).sort_values())
    with pytest.warns(ConvergenceWarning, match="iteration limit"):
        ProxRegressor(LASSO, {"lam": 0.01}, method="ista", max_iter=1).fit(X, y)
