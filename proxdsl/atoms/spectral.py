"""f(X) = a norm of X's singular values. The prox is that norm's, on the singular values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.largest import LargestSize
from proxdsl.atoms.registry import function
from proxdsl.calculus import Ball, Weighted
from proxdsl.expression import Atom, Expression, Whole


def singular_values(x: Array, shape: Shape) -> Array:
    if not np.isfinite(x).all():  # a trial step may overflow, and LAPACK would raise
        return np.full(min(shape), np.inf)
    return np.linalg.svd(x.reshape(shape), compute_uv=False)


def with_singular_values(
    x: Array, shape: Shape, change: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """x with its singular values changed, and the new values."""
    if not np.isfinite(x).all():
        return x, singular_values(x, shape)
    left, values, right = np.linalg.svd(x.reshape(shape), full_matrices=False)
    values = change(values)
    rank = np.count_nonzero(values)
    return ((left[:, :rank] * values[:rank]) @ right[:rank]).ravel(), values


def shrunk_by_gram(x: Array, shape: Shape, threshold: float) -> tuple[Array, Array]:
    """The soft threshold of the singular values, in half the time of an SVD.

    The Gram matrix blurs the small ones, so the threshold must lie well above its rounding.
    """
    wide = shape[0] < shape[1]
    tall = (x.reshape(shape).T if wide else x.reshape(shape)) / threshold
    squares, vectors = np.linalg.eigh(tall.T @ tall)
    first = squares.searchsorted(1.0, "right")
    values, vectors = np.sqrt(squares[first:]), vectors[:, first:]
    kept = threshold * (values - 1)
    shrunk = (tall @ (vectors * (kept / values))) @ vectors.T
    return (shrunk.T if wide else shrunk).ravel(), kept


class SpectralNorm(Atom):
    """A symmetric norm of the singular values of a matrix of `shape`."""

    sign, homogeneous, even = 1, True, True
    blocks = Whole()

    def __init__(self, norm: Atom, shape: Shape) -> None:
        self.norm, self.shape, self.of_values = norm, shape, Weighted(norm, 1.0)
        self.latest = np.empty(0), np.empty(0)  # the last prox, and its singular values

    @property
    def formula(self) -> str:  # type: ignore[override]
        return f"the {'sum of the' if self.norm.elementwise else 'largest of the'} singular values"

    def value(self, xp: Any, x: Array) -> Array:
        known, values = self.latest
        same = xp.array_equal(x, known)
        return self.of_values.value(values if same else singular_values(x, self.shape))

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        if self.norm.elementwise and step > 0 and xp.linalg.norm(v / step) < 1e3:
            x, values = shrunk_by_gram(v, self.shape, step)
        else:
            x, values = with_singular_values(v, self.shape, lambda s: self.of_values.prox(s, step))
        self.latest = x.copy(), values
        return x

    def gauge(self, xp: Any, v: Array) -> Array:
        return self.of_values.gauge(singular_values(v, self.shape))

    def level_set(self, bound: Array, strict: bool) -> Atom:
        return SpectralBall(self.norm, self.shape, bound)


class SpectralBall(Atom):
    """The indicator of such a norm's ball. The multiplier is sought after one SVD."""

    formula = "a norm of the singular values is bounded"
    sign, even = 1, True
    blocks = Whole()

    def __init__(self, norm: Atom, shape: Shape, bound: Array) -> None:
        self.norm, self.shape, self.bound = norm, shape, bound
        self.of_values = Ball(Weighted(norm, 1.0), bound)

    def value(self, xp: Any, x: Array) -> Array:
        return 0.0

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return with_singular_values(v, self.shape, lambda s: self.of_values.prox(s, 1.0))[0]

    def conjugate(self, xp: Any, v: Array) -> Array:
        return self.of_values.conjugate(singular_values(v, self.shape))


def spectral(X: Expression, norm: Atom) -> Expression:
    return X.through(SpectralNorm(norm, X.shape if len(X.shape) == 2 else (X.size, 1)), ())


@function("nuclear", "normNuc", kind="norm")
def nuclear(X: Expression) -> Expression:
    """The sum of the singular values. Also `norm(X, "nuc")`."""
    return spectral(X, Kink(-1.0, 1.0))


@function("sigma_max", kind="norm")
def sigma_max(X: Expression) -> Expression:
    """The largest singular value."""
    return spectral(X, LargestSize(Whole()))
