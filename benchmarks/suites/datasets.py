"""Designs for the regression suites, generated and real, each with a numeric response."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import generate
from benchmarks.case import Source

# Takes the source and the group size; gives X and y.
Dataset = Callable[[Source, int], tuple[Any, np.ndarray]]


def dense(n: int, p: int, active: int, rho: float = 0.0, equal: bool = False) -> Dataset:
    def make(source: Source, block: int) -> tuple[Any, np.ndarray]:
        X = generate.dense_design(source.rng, source.size(n), source.size(p, block), rho, equal)
        return X, _response(source, X, active, block)

    return make


def scattered(n: int, p: int, active: int, density: float) -> Dataset:
    def make(source: Source, block: int) -> tuple[Any, np.ndarray]:
        X = generate.sparse_design(source.rng, source.size(n), source.size(p, block), density)
        return X, _response(source, X, active, block)

    return make


def real(
    name: str, standardise: bool = False, response: str = "y", rows: int | None = None
) -> Dataset:
    def make(source: Source, block: int) -> tuple[Any, np.ndarray]:
        file = source.load(name)
        y = file[response][:rows]
        if "X" not in file:
            parts = file["data"], file["indices"], file["indptr"]
            return sparse.csc_matrix(parts, shape=tuple(file["shape"]))[:rows], y
        X = file["X"][:rows]
        return ((X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()) if standardise else (X, y)

    return make


def in_groups(dataset: Dataset, size: int) -> Dataset:
    """The same numbers whatever group size the model has."""
    return lambda source, block: dataset(source, size)


def _response(source: Source, X: Any, active: int, block: int) -> np.ndarray:
    w = generate.coefficients(source.rng, X.shape[1], active, block)
    return generate.noisy(source.rng, X @ w)


def laid_out(X: Any, layout: str) -> Any:
    return X.asformat(layout) if sparse.issparse(X) else np.asarray(X, order=layout)


def weight(source: Source, lam_max: float, fraction: float) -> float:
    """λ near `fraction` of its maximum."""
    return lam_max * float(np.clip(source.vary(fraction, 0.25), 0.005, 0.2))
