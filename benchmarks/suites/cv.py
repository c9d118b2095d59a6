"""The lasso's cross-validation on wide data: 5 folds, 100 values, and the refit."""

from dataclasses import replace

import numpy as np

from benchmarks.case import Case, Instance, Source, Target
from benchmarks.suites import regression
from benchmarks.suites.datasets import Dataset, dense, real, scattered

FOLDS = 5
# Held-out error moves with the coefficients, and their error is the root of the objective's.
ACCURACY = 1e-3


def case(name: str, dataset: Dataset, layout: str) -> Case:
    def whole_folds(source: Source, block: int) -> tuple:
        """With equal folds, a mean over the folds is a mean over the rows."""
        X, y = dataset(source, block)
        n = len(y) - len(y) % FOLDS
        return X[:n], y[:n]

    def make(source: Source) -> Instance:
        path = regression.build(source, whole_folds, layout, None, intercept=True, averaged=True)
        # adelie takes only a seed, so everyone gets the folds that it draws.
        n = len(path.data["y"])
        held_out = np.random.RandomState(source.seed).choice(n, n, replace=False).reshape(FOLDS, -1)
        training = np.array([np.setdiff1d(np.arange(n), rows) for rows in held_out])
        folds = list(zip(training, held_out, strict=True))
        return replace(
            path,
            model="cv",
            hints=path.hints | {"seed": source.seed, "training": training, "held_out": held_out},
            call="cross_validate",
            options=path.options | {"rows": ["X", "y"], "folds": folds},
            target=Target.REFERENCE,
            accuracy=ACCURACY,
        )

    return Case(name, make)


CASES = [
    case("cv-wide", dense(250, 5000, 20, 0.3), "F"),
    case("cv-correlated", dense(150, 2000, 15, 0.9), "C"),
    case("cv-riboflavin", real("riboflavin", standardise=True), "C"),
    case("cv-sparse", scattered(600, 5000, 30, 0.02), "csc"),
]
