"""The regressor and the classifier."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from proxdsl.arrays import Array, dense
from proxdsl.errors import ModelError
from proxdsl.model import outline_of
from proxdsl.sklearn.base import ProxEstimator
from proxdsl.sklearn.prediction import form_of, link_of

INVERSE_LINKS: dict[str, Any] = {"identity": np.asarray, "log": np.exp, "logit": expit}


class ProxRegressor(RegressorMixin, ProxEstimator):
    """A regression whose model is `text`, in the data `X` and `y` and the variables `w` and `b`.

    `params` holds the text's other data. It predicts `X@w + b`, through the loss's inverse link.
    A fit sets `coef_`, `intercept_`, `n_iter_`, and `result_`, which holds the certificate.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.link_ = link_of(outline_of(self.text))
        given = {"X": X, "y": y, "sample_weight": sample_weight}
        several = self.link_ == "identity"
        X, y, weights = self._read(X, y, sample_weight, multi_output=several, y_numeric=True)
        self.result_ = self._solve(X, dense(y), weights, given)
        coefficients, intercept = self._linear_parts(self.result_)
        self.coef_ = coefficients.reshape(*y.shape[1:], -1)
        self.intercept_ = intercept.reshape(y.shape[1:])[()]
        self.n_iter_ = self.result_.iterations
        return self

    def predict(self, X: Any) -> Array:
        scores = self._scores(X)
        return INVERSE_LINKS[self.link_](scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(ModelError):  # `fit` says what is wrong with the text
            is_linear = link_of(outline_of(self.text)) == "identity"
            tags.target_tags.multi_output, tags.target_tags.positive_only = is_linear, not is_linear
        return tags


def has_probabilities(classifier: ProxClassifier) -> bool:
    return form_of(outline_of(classifier.text)).log_odds


class ProxClassifier(ClassifierMixin, ProxEstimator):
    """A classifier whose model is `text`, in the data `X` and `y` and the variables `w` and `b`.

    `params` holds the text's other data. `softmax_loss` fits all classes at once, and a loss for
    two classes fits each against the rest. A fit sets `classes_`, `coef_`, `intercept_`,
    `n_iter_`, and `results_`, which hold the certificates.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        negative = form_of(outline_of(self.text)).negative
        given = {"X": X, "y": y, "sample_weight": sample_weight}
        X, y, weights = self._read(X, y, sample_weight)
        check_classification_targets(y)
        classes, numbers = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            cause = f"`y` holds only one class, {classes.tolist()[0]!r}"
            raise ModelError(cause, mend="A classifier needs rows of at least two.")
        targets = [y]
        if negative is not None:
            chosen = range(len(classes) == 2, len(classes))
            targets = [np.where(numbers == number, 1.0, negative) for number in chosen]
        self.results_ = [self._solve(X, target, weights, given) for target in targets]
        coefficients, intercepts = zip(*map(self._linear_parts, self.results_), strict=True)
        self.coef_, self.intercept_ = np.vstack(coefficients), np.hstack(intercepts)
        if negative is None:  # only differences count, so the solver's level is arbitrary
            self.intercept_ -= self.intercept_.mean()
        if len(classes) == len(self.coef_) == 2:  # scikit-learn gives two classes one score
            self.coef_, self.intercept_ = np.diff(self.coef_, axis=0), np.diff(self.intercept_)
        self.classes_, self.n_iter_ = classes, max(result.iterations for result in self.results_)
        return self

    def decision_function(self, X: Any) -> Array:
        """A score for each class. With two classes, one score that is positive for the second."""
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    @available_if(has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """For the logistic and softmax losses. Those of separate fits are scaled to sum to 1."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return expit(np.column_stack([-scores, scores]))
        return softmax(scores if len(self.results_) == 1 else log_expit(scores), axis=1)
