"""How often `norm0(w) <= k` finds the best subset. Run `python -m benchmarks.subsets`."""

from __future__ import annotations

import argparse
from itertools import combinations

import numpy as np

import proxdsl
from proxdsl.arrays import Array

MODEL = "sumsq(X@w - y) s.t. norm0(w) <= k"
ROWS, COLUMNS, KEPT = 50, 20, 5
CORRELATIONS = (0.0, 0.5, 0.9, 0.99)
SIGNAL_TO_NOISE = (10.0, 1.0, 0.1)


def regression(seed: int, correlation: float, signal_to_noise: float) -> tuple[Array, Array]:
    """Columns i and j have correlation^|i - j|, and `KEPT` coefficients are ±1."""
    random, lags = np.random.default_rng(seed), np.arange(COLUMNS)
    root = np.linalg.cholesky(correlation ** np.abs(lags[:, None] - lags))
    X = random.standard_normal((ROWS, COLUMNS)) @ root.T
    signal = X[:, random.choice(COLUMNS, KEPT, replace=False)] @ random.choice([-1.0, 1.0], KEPT)
    return X, signal + np.sqrt(signal.var() / signal_to_noise) * random.standard_normal(ROWS)


def exhaustive(X: Array, y: Array, k: int) -> float:
    """The least sum of squares over all subsets of k columns."""
    subsets = np.array(list(combinations(range(X.shape[1]), k)))
    grams, pulls = (X.T @ X)[subsets[:, :, None], subsets[:, None]], (X.T @ y)[subsets]
    explained = np.sum(pulls * np.linalg.solve(grams, pulls[..., None])[..., 0], axis=1)
    return float(y @ y - explained.max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50, help="problems in each cell")
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    print("| correlation |", *(f"signal/noise {ratio:g} |" for ratio in SIGNAL_TO_NOISE))
    print("|---" * (1 + len(SIGNAL_TO_NOISE)) + "|")
    excesses, seconds = [], []
    for correlation in CORRELATIONS:
        cells = []
        for ratio in SIGNAL_TO_NOISE:
            for seed in range(options.seeds):
                X, y = regression(seed, correlation, ratio)
                result = proxdsl.solve(MODEL, X=X, y=y, k=KEPT, method=options.method)
                excesses.append(result.value / exhaustive(X, y, KEPT) - 1)
                seconds.append(result.seconds)
            cells.append(f"{np.mean(np.array(excesses[-options.seeds :]) < 1e-9):.0%} |")
        print(f"| {correlation:g} |", *cells, flush=True)
    hits = sum(excess < 1e-9 for excess in excesses)
    print(f"\n{hits} of {len(excesses)} hits; the worst miss is {max(excesses):.1%} above the best")
    print(f"median time {1000 * np.median(seconds):.0f} ms")


if __name__ == "__main__":
    main()
