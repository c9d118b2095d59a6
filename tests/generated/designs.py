"""Matrices that are awkward in the ways in which real ones are."""

import numpy as np


def duplicated(X, random):
    """Equal and opposite columns, a zero and a constant one, and equal rows, as they fit."""
    for place, column in enumerate([X[:, 0], -X[:, 0], 0.0, 1.5][: X.shape[1] // 2], start=1):
        X[:, place] = column
    X[-1] = X[0]
    return X


def collinear(X, random):
    X[:, -1] = X[:, 0] + 10 ** random.uniform(-4, -2) * X[:, -1]
    return X


def low_rank(X, random):
    """Its factors have few digits, so the product's rank is exact."""
    left, right = X[:, :2], random.normal(size=(min(2, X.shape[1]), X.shape[1]))
    return np.round(1024 * left) @ np.round(1024 * right) / 1024**2


def powers(X, random):
    return np.tanh(X[:, :1]) ** (np.arange(X.shape[1]) % 6)


# Each takes a matrix of normal numbers.
DESIGNS = {
    "plain": lambda X, random: X,
    "correlated": lambda X, random: np.asfortranarray(0.05 * X + random.normal(size=(len(X), 1))),
    "collinear": collinear,
    "low rank": low_rank,
    "duplicated": duplicated,
    "whole numbers": lambda X, random: np.round(X),  # ties, and degenerate vertices
    "uneven": lambda X, random: (X + 1) * 10.0 ** random.uniform(-3, 1, X.shape[1]),
    "powers": powers,
    "sparse": lambda X, random: X * (random.uniform(size=X.shape) < 0.25),
}
