"""What the regressor and the classifier share: parameters, input checks, and the solve."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_consistent_length, check_X_y
from sklearn.utils.validation import check_is_fitted, validate_data

from proxdsl.arrays import Array, is_sparse
from proxdsl.errors import ModelError, from_plain, suggestion
from proxdsl.methods import Options
from proxdsl.model import Outline, outline_of
from proxdsl.model.data import table_entries, unmasked
from proxdsl.paths.validation.rows import rows_of
from proxdsl.result import Result
from proxdsl.sklearn.prediction import coefficients_in
from proxdsl.sklearn.weighting import WEIGHTS, weighted
from proxdsl.solving import solve_outline
from proxdsl.tables import labels_in, unlabel

PREFIX = "params__"
BOUND = ("X", "y", "w", "W", "b", WEIGHTS)
MATRIX = {"accept_sparse": ("csc", "csr"), "dtype": (np.float64, np.float32)}


class ProxEstimator(BaseEstimator):
    def __init__(
        self,
        text: str,
        params: Mapping[str, Any] | None = None,
        *,
        tol: float = 1e-8,  # scikit-learn compares predictions, which are less exact than the gap
        method: str = "auto",
        max_iter: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.text, self.params = text, params
        self.tol, self.method, self.max_iter, self.time_limit = tol, method, max_iter, time_limit

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, each entry of `params` is listed too, as `params__name`."""
        found = super().get_params(deep=False)
        if deep and isinstance(self.params, Mapping):
            found |= {f"{PREFIX}{name}": value for name, value in self.params.items()}
        return found

    def set_params(self, **params: Any) -> Self:
        """`params__lam=1` sets one entry of `params`. So does `lam=1`, if that entry exists."""
        entries = {k.removeprefix(PREFIX): v for k, v in params.items() if k.startswith(PREFIX)}
        held = params.get("params", self.params)
        if isinstance(held, Mapping):
            own = self._get_param_names()
            entries |= {k: v for k, v in params.items() if k in held and k not in own}
            params = {k: v for k, v in params.items() if k in own or k not in held}
        super().set_params(**{k: v for k, v in params.items() if not k.startswith(PREFIX)})
        if entries:  # in a new dict, because the old one is the user's
            self.params = {**(self.params or {}), **entries}
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: Any, y: Any, weights: Any, **y_checks: Any) -> tuple[Array, Array, Any]:
        """The arrays, without the rows of weight zero."""
        named, X, y = X, as_array(X), y.to_numpy() if hasattr(y, "to_numpy") else unmasked(y)
        if not (is_plain(X, 2) and is_plain(y, 1) and len(X) == len(y) and np.isfinite(y).all()):
            # The solve finds NaN in X without a pass of its own.
            X, y = check_X_y(X, y, **MATRIX, ensure_all_finite=False, estimator=self, **y_checks)
        validate_data(self, named if labels_in({"X": named}) else X, skip_check_array=True)
        if weights is None:
            return X, y, None
        weights = np.full(len(y), weights) if np.isscalar(weights) else unmasked(weights)
        weights = check_array(weights, dtype=float, ensure_2d=False, input_name=WEIGHTS)
        check_consistent_length(y, weights)
        if weights.ndim != 1 or weights.min() < 0 or not weights.any():
            cause = f"`{WEIGHTS}` needs one weight for each row: none negative, and not all zero"
            raise ModelError(cause, mend="Leave it out for equal weights.")
        if weights.all():
            return X, y, weights
        kept = np.flatnonzero(weights)
        return rows_of(X, kept), y[kept], weights[kept]

    def _solve(self, X: Array, y: Array, weights: Any, given: Mapping[str, Any]) -> Result:
        """`given` holds the data as the user passed them, perhaps with labels."""
        began, outline = perf_counter(), outline_of(self.text)
        params = checked_params(outline, self.params)
        data: Any = {**params, "X": X, "y": y}
        if WEIGHTS in outline.first_use:
            data[WEIGHTS] = np.ones(len(y)) if weights is None else weights
        elif weights is not None:
            outline, data[WEIGHTS] = weighted(outline, data), weights
        data, labels = unlabel(outline, data, known=labels_in(given))
        options = Options(self.tol, self.method, self.max_iter, self.time_limit)
        result = solve_outline(outline, data, options, began)
        if result.status not in ("optimal", "stationary"):
            message = f"the solve ended at its {result.status.replace('_', ' ')}, without a proof"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return result.dressed(labels, None) if labels else result

    def _linear_parts(self, result: Result) -> tuple[Array, Array]:
        """The coefficients with a row for each output, and the intercepts."""
        w = result.variables[coefficients_in(outline_of(self.text))]
        b = result.variables.get("b", 0.0)
        if np.shape(b) not in ((), w.shape[1:]):
            cause = "`b` must be one intercept, or one for each column of the scores"
            raise ModelError(cause, mend="Declare it as `b[]`.")
        return w.T, b + np.zeros(w.shape[1:])

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, as_ndarray(X), reset=False, **MATRIX)
        return X @ self.coef_.T + self.intercept_


def as_array(X: Any) -> Any:
    """A table is read as `solve` reads it, which is faster, and names a column that is at fault."""
    try:
        return table_entries(X, "X") if labels_in({"X": X}) and not is_sparse(X) else as_ndarray(X)
    except ValueError as error:
        raise from_plain(error) from None


def as_ndarray(X: Any) -> Any:
    """scikit-learn would read what lies under a mask, and refuse an `np.matrix`."""
    return np.asarray(X) if isinstance(X, np.matrix) else unmasked(X)


def is_plain(value: Any, axes: int) -> bool:
    """Whether scikit-learn's checks, which cost more than a small solve, would change nothing."""
    is_array = type(value) is np.ndarray and value.dtype == np.float64
    return is_array and value.ndim == axes and value.size > 0


def checked_params(outline: Outline, params: Any) -> dict[str, Any]:
    if not isinstance(params, Mapping | None):
        cause = f"`params` is a dict of the text's other data, not a {type(params).__name__}"
        raise ModelError(cause, mend='Write it as `params={"lam": 0.1}`.')
    params = dict(params or {})
    for name in params:
        if name in BOUND and (name != "W" or coefficients_in(outline) == "W"):
            cause = f"`{name}` can't be in `params`: `fit` gives or finds it"
            raise ModelError(cause, outline.first_use.get(name), "Give yours another name.")
        if name not in outline.first_use and name not in outline.called:
            mend = suggestion(str(name), outline.first_use) or "Remove it."
            raise ModelError(f"the text doesn't use `{name}`, which is in `params`", mend=mend)
    for name, span in outline.first_use.items():
        if not (name in params or name in BOUND or name in outline.declared):
            cause = f"there is no value for `{name}`"
            raise ModelError(cause, span, f"Pass it as `params={{{name!r}: ...}}`.")
    return outline.gather(None, params)
