"""Block coordinate ascent on the dual of the graphical lasso (Friedman, Hastie and Tibshirani).

The dual point is a covariance matrix within a box. Its best column, given the others, comes
from a lasso, whose coefficients are also the column of the precision matrix, up to a factor.
"""

from __future__ import annotations

from proxdsl.arrays import Array
from proxdsl.kernels.primitives import axpy, clear

MOST_PASSES = 200


def sweep_columns(
    covariance: Array,
    coefficients: Array,
    low: Array,
    high: Array,
    fitted: Array,
    accuracy: float,
    first: int,
    last: int,
) -> float:
    """Update these columns once, for a covariance with a unit diagonal. Returns the largest change.

    Row j of `coefficients` regresses variable j on the others. `fitted` is room to work in.
    """
    size, largest = len(covariance), 0.0
    for j in range(first, last):
        regress(covariance, coefficients[j], low[j], high[j], fitted, j, accuracy)
        for k in range(size):
            if k != j:
                largest = max(largest, abs(fitted[k] - covariance[j, k]))
                covariance[j, k] = covariance[k, j] = fitted[k]
    return largest


def regress(
    covariance: Array, beta: Array, low: Array, high: Array, fitted: Array, j: int, accuracy: float
) -> None:
    """Coordinate descent, until `fitted`, which is covariance @ beta, lies in the box."""
    clear(fitted)
    for k in range(len(beta)):
        if beta[k] != 0:
            axpy(beta[k], covariance[k], fitted)
    for _ in range(MOST_PASSES):
        largest, explained = 0.0, 0.0
        for k in range(len(beta)):
            others = fitted[k] - beta[k]
            change = min(max(others, low[k]), high[k]) - others - beta[k]
            if change != 0 and k != j:
                beta[k] += change
                axpy(change, covariance[k], fitted)
                largest = max(largest, abs(change))
        for k in range(len(beta)):
            explained += beta[k] * fitted[k]
        # The less variance is left, the smaller an error that would make the matrix indefinite.
        if largest <= accuracy * (1 - explained):
            return
