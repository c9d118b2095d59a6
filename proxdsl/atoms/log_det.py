"""f(X) = -log det X, for a positive definite X. Only the symmetric part of X counts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.atoms.log import NegativeLog
from proxdsl.atoms.logarithms import EDGE
from proxdsl.atoms.rearrange import require_square
from proxdsl.atoms.registry import SQUARE, function
from proxdsl.expression import Atom, Expression, Whole, negated


def triangular_inverse(lower: Array) -> Array:
    """By halves, in matrix products: NumPy's own inverse doesn't know of the zeros."""
    if len(lower) <= 32:
        return np.linalg.inv(lower)
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    first = inverse[:half, :half] = triangular_inverse(lower[:half, :half])
    second = inverse[half:, half:] = triangular_inverse(lower[half:, half:])
    inverse[half:, :half] = -second @ (lower[half:, :half] @ first)
    return inverse


class Factored:
    """A symmetric matrix with its Cholesky factor, which is None unless it is positive definite."""

    def __init__(self, matrix: Array) -> None:
        self.matrix, self.known_inverse = matrix, None
        try:
            self.lower = np.linalg.cholesky(matrix) if np.isfinite(matrix).all() else None
        except np.linalg.LinAlgError:
            self.lower = None

    def log_determinant(self) -> float:
        return -np.inf if self.lower is None else 2 * np.log(self.lower.diagonal()).sum()

    def inverse(self) -> Array:
        if self.lower is None:
            return np.full_like(self.matrix, np.nan)
        if self.known_inverse is None:
            root = triangular_inverse(self.lower)
            self.known_inverse = root.T @ root
        return self.known_inverse


class NegativeLogDet(Atom):
    """-log det X, for a square matrix X of `order` rows."""

    formula = "-log(det(X))"
    blocks, asymptotic = Whole(), True

    def __init__(self, order: int) -> None:
        self.order, self.latest = order, Factored(np.ones((1, 1)))

    def symmetric_part(self, x: Array) -> Array:
        matrix = x.reshape(self.order, self.order)
        return (matrix + matrix.T) / 2

    def factored(self, x: Array) -> Factored:
        """The value, gradient and curvature at one point share a factorisation."""
        matrix, latest = self.symmetric_part(x), self.latest
        if not np.array_equal(matrix, latest.matrix):
            latest = self.latest = Factored(matrix)
        return latest

    def value(self, xp: Any, x: Array) -> Array:
        return -self.factored(x).log_determinant()

    def gradient(self, xp: Any, x: Array) -> Array:
        return -self.factored(x).inverse().ravel()

    def curvature(self, xp: Any, x: Array) -> Array:
        inverse = self.factored(x).inverse()
        return (xp.outer(inverse.diagonal(), inverse.diagonal()) + inverse * inverse).ravel() / 2

    def hessian(self, xp: Any, x: Array) -> Callable[[Array], Array]:
        inverse = self.factored(x).inverse()
        return lambda direction: self.symmetric_part(
            inverse @ direction.reshape(inverse.shape) @ inverse
        ).ravel()

    def hessian_root(self, x: Array, units: Array) -> Array:
        """The direction D goes to L⁻¹·D·L⁻ᵀ, for the Cholesky factor L."""
        if (lower := self.factored(x).lower) is None:
            return np.full((len(x), len(x)), np.nan)
        inverse = triangular_inverse(lower)
        root = np.einsum("ik,jl->ijkl", inverse, inverse)
        return (root + root.swapaxes(2, 3)).reshape(len(x), -1) / 2

    def on_eigenvalues(self, xp: Any, v: Array, change: Callable[[Array], Array]) -> Array:
        """v with the eigenvalues of its symmetric part changed."""
        matrix = self.symmetric_part(v)
        values, vectors = xp.linalg.eigh(matrix)
        changed = self.symmetric_part((vectors * change(values)) @ vectors.T)
        return changed.ravel() + (v - matrix.ravel())

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return self.on_eigenvalues(xp, v, lambda values: NegativeLog().prox(xp, values, step))

    def flat(self, xp: Any, v: Array) -> Array:
        return self.on_eigenvalues(xp, v, lambda values: NegativeLog().flat(xp, values))

    def conjugate(self, xp: Any, v: Array) -> Array:
        matrix = self.symmetric_part(v)
        if xp.abs(v - matrix.ravel()).max() > EDGE * xp.abs(v).max():
            return xp.inf
        return -Factored(-matrix).log_determinant() - self.order

    def interior(self) -> Array:
        return np.eye(self.order).ravel()


@function("log_det", kind="structured", shape=lambda result, arguments: SQUARE, symmetric=True)
def log_det(X: Expression) -> Expression:
    """log det X for a positive definite X, which is concave. Its matrix variable is symmetric."""
    require_square(X, "log_det")
    return negated(X.through(NegativeLogDet(X.shape[0]), ()))
