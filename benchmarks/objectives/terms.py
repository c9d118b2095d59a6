"""Norms and constraint checks that the objectives share."""

from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import sparse

from benchmarks.case import ACCURACY


class Violation(Exception):
    """The point is too far outside the constraints."""


def require(excess: Any, scale: Any) -> None:
    """For constraints with no cheap repair: an excess must be slight beside its terms."""
    if not np.all(excess <= ACCURACY * scale):
        raise Violation


def require_between(low: Any, A: Any, x: ndarray, high: Any) -> None:
    """A row's terms are taken to be no smaller than its largest entry times x's largest."""
    sizes, Ax = abs(sparse.csr_array(A)), A @ x
    largest = sizes.max(axis=1).toarray().ravel() * np.abs(x).max()
    require(np.maximum(low - Ax, Ax - high), np.maximum(sizes @ np.abs(x), largest))


def repaired(x: ndarray, feasible: ndarray) -> ndarray:
    """Forgives a slight violation, but scores the feasible point so that nobody gains by it."""
    if not np.linalg.norm(x - feasible) <= ACCURACY * np.linalg.norm(feasible):
        raise Violation
    return feasible


def sumsq(x: ndarray) -> float:
    return np.sum(x * x)


def norm1(x: ndarray) -> float:
    return np.abs(x).sum()


def nuclear(M: ndarray) -> float:
    return np.linalg.svd(M, compute_uv=False).sum()


def group_norm(w: ndarray, labels: ndarray) -> float:
    return np.sqrt(np.bincount(labels) * np.bincount(labels, w * w)).sum()


def misfit(d: Data, w: ndarray, b: float = 0.0) -> float:
    return sumsq(d.X @ w + b - d.y) / 2
