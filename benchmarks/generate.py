"""Random designs and responses."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import signal, sparse, special


def dense_design(rng: Generator, n: int, p: int, rho: float = 0.0, equal: bool = False) -> Any:
    """Gaussian columns i and j correlated by rho^|i - j|, or all by rho if `equal`."""
    X = rng.standard_normal((n, p))
    if equal:
        X *= np.sqrt(1 - rho)
        X += np.sqrt(rho) * rng.standard_normal((n, 1))
    elif rho:
        X[:, 1:] *= np.sqrt(1 - rho**2)
        X = signal.lfilter([1.0], [1.0, -rho], X, axis=1)
    return X


def sparse_design(rng: Generator, n: int, p: int, density: float) -> Any:
    count = round(n * p * density)
    rows, columns = (rng.integers(size, size=count, dtype=np.int32) for size in (n, p))
    return sparse.csc_matrix((rng.standard_normal(count), (rows, columns)), shape=(n, p))


def coefficients(rng: Generator, p: int, active: int, block: int = 1) -> np.ndarray:
    """A vector that is zero but for `active` blocks."""
    w = np.zeros((p // block, block))
    w[rng.choice(len(w), active, replace=False)] = rng.standard_normal((active, block))
    return w.ravel()


def noisy(rng: Generator, clean: np.ndarray, snr: float = 3.0) -> np.ndarray:
    return clean + clean.std() / snr * rng.standard_normal(clean.shape)


def labels(rng: Generator, z: np.ndarray) -> np.ndarray:
    return np.where(rng.random(len(z)) < special.expit(2 * z + 0.5), 1.0, -1.0)


def steps(rng: Generator, n: int, pieces: int) -> np.ndarray:
    """A piecewise-constant signal."""
    edges = np.sort(rng.choice(n, pieces - 1, replace=False))
    return rng.standard_normal(pieces)[np.searchsorted(edges, np.arange(n))]


def low_rank(rng: Generator, n: int, p: int, rank: int) -> np.ndarray:
    return rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p)) / np.sqrt(rank)


def zeroing_weight(gradient: np.ndarray, block: int = 1) -> float:
    """The least weight of `norm1`, or of `group_norm`, at which zero is the solution."""
    return float(np.linalg.norm(gradient.reshape(-1, block), axis=1).max() / np.sqrt(block))
