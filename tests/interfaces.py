"""One model through each way in, and each method. A way gives the variables by name."""

import io
import json
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import proxdsl
from proxdsl.cli import main
from proxdsl.emit import load
from proxdsl.methods import METHODS
from proxdsl.sklearn import ProxClassifier, ProxRegressor


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def by_solve(text, data, **options):
    result = proxdsl.solve(text, data, **options)
    assert result.status == "optimal"
    return result.variables


def by_path(text, data, **options):
    """With `lam` between two other values, so that it is solved from a warm start."""
    lam = data["lam"]
    path = proxdsl.path(text, data, vary="lam", values=[1.25 * lam, lam, 0.9 * lam], **options)
    assert set(path.statuses) == {"optimal"}
    return path.point(1).variables


def by_cross_validation(text, data, **options):
    """The refit. Each fold holds out one row."""
    folds = {"rows": ["X", "y"], "folds": 3}
    curve = proxdsl.cross_validate(text, data, vary="lam", values=[data["lam"]], **folds, **options)
    assert curve.result.status == "optimal"
    return curve.result.variables


def by_estimator(text, data, **options):
    params = {name: value for name, value in data.items() if name not in ("X", "y")}
    kind = ProxClassifier if "logistic" in text else ProxRegressor
    fit = kind(text, params, **options).fit(data["X"], data.get("y"))
    return {"w": fit.coef_.ravel()}


def by_module(text, data, method="auto", emitted_for=None, **options):
    module = load(proxdsl.Problem(text, emitted_for or data).emit())
    return module["solve"](data, **options)


def by_command(text, data, method="auto", tol=1e-6):
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.prox")
        model.write_text(text, encoding="utf-8")
        values = [f"{name}={saved(value, Path(folder, name))}" for name, value in data.items()]
        words = ["solve", str(model), *values, "--method", method, "--tol", str(tol), "--json"]
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
            code = main(words)
    facts = json.loads(printed.getvalue())
    outcomes = {
        (2, "error"): proxdsl.ModelError,
        (1, "infeasible"): proxdsl.Infeasible,
        (1, "unbounded"): proxdsl.Unbounded,
    }
    if error := outcomes.get((code, facts["status"])):
        raise error(facts["error"])
    assert (code, facts["status"]) == (0, "optimal"), facts
    return {name: np.array(value) for name, value in facts["variables"].items()}


def saved(value, stem):
    """A number as it is, and anything else as the name of a file that holds it."""
    if isinstance(value, int | float):
        return value
    if isinstance(value, pd.Series | pd.DataFrame):
        value.to_csv(path := f"{stem}.csv")
    elif sparse.issparse(value):
        sparse.save_npz(path := f"{stem}.npz", value)
    else:
        np.save(path := f"{stem}.npy", value)
    return path


WAYS = {
    "solve": by_solve,
    "path": by_path,
    "cv": by_cross_validation,
    "estimator": by_estimator,
    "module": by_module,
    "command": by_command,
}


def methods_for(way, text, data):
    """The default, and the other methods that take the model. A module has its own."""
    found = ["auto"]
    for method in METHODS if way != "module" else ():
        try:
            proxdsl.solve(text, data, method=method, max_iter=1)
        except (proxdsl.ModelError, proxdsl.SolveError) as error:
            if "can't take this model" in str(error):
                continue
        found.append(method)
    # These ways hand the method on to a solve or a path, so one other shows that they do.
    return found[:2] if way in ("cv", "estimator", "command") else found
