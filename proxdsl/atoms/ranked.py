"""f(x) = Σ weight_i · x_(i), with the entries or their sizes sorted from the largest down."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape, filled, ratio
from proxdsl.atoms.isotonic import pooled
from proxdsl.atoms.registry import function
from proxdsl.errors import ModelError
from proxdsl.expression import Atom, Expression, Whole, negated
from proxdsl.tape import assume, derive


def ranked_prox(v: Array, thresholds: Array) -> Array:
    """Take the i-th threshold off the i-th largest entry, and pool those that change places."""
    order, x = (-v).argsort(), np.empty(len(v))
    x[order] = pooled(v[order] - thresholds, False)
    return x


def slope_prox(v: Array, thresholds: Array) -> Array:
    """The same for the entries' sizes, which stop at zero."""
    x, sizes = np.zeros(len(v)), np.abs(v)
    live = (sizes > thresholds[-1]).nonzero()[0]  # the rest end at zero unsorted
    if len(live):
        shrunk = ranked_prox(sizes[live], thresholds[: len(live)])
        x[live] = np.sign(v[live]) * np.maximum(shrunk, 0.0) + 0.0
    return x


class Ranked(Atom):
    """The sorted entries, times weights that never rise."""

    formula = "sum_i weight_i * (i-th largest x)"
    monotone, fusing, asymptotic, sublinear = "increasing", True, True, True
    blocks = Whole()

    def __init__(self, weights: Array) -> None:
        self.weights = weights

    def value(self, xp: Any, x: Array) -> Array:
        return self.weights @ xp.sort(x)[::-1]

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return ranked_prox(v, step * self.weights)


class Slope(Atom):
    """The sorted absolute values, times weights that never rise and are not negative."""

    formula = "sum_i weight_i * (i-th largest |x|)"
    sign, monotone, homogeneous, even = 1, "outward", True, True
    blocks = Whole()

    def __init__(self, weights: Array) -> None:
        self.weights = weights

    def value(self, xp: Any, x: Array) -> Array:
        return self.weights @ xp.sort(xp.abs(x))[::-1]

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return slope_prox(v, step * self.weights)

    def flat(self, xp: Any, v: Array) -> Array:
        return 0.0 if self.weights[0] > 0 else v

    def gauge(self, xp: Any, v: Array) -> Array:
        return ratio(xp.cumsum(xp.sort(xp.abs(v))[::-1]), xp.cumsum(self.weights)).max()


def are_ranked(weights: Array) -> bool:
    return bool(weights[-1] >= 0 and (weights[:-1] >= weights[1:]).all())


def shape_from_weights(result: Shape | None, arguments: dict[str, Any]) -> Shape | None:
    return np.shape(arguments.get("weights", 0.0)) or None


@function("slope", kind="structured", shape=shape_from_weights)
def slope(w: Expression, weights: Array) -> Expression:
    """Σ weights_i·|w|_(i), the sorted L1 norm: the first weight goes with the largest size.

    There is one weight for each entry. They may not rise, nor be negative.
    """
    if np.shape(weights) not in ((), (w.size,)):
        raise ModelError(f"`slope` needs a vector of {w.size} weights, not {np.shape(weights)}")
    weights = derive(filled, weights, w.size)
    if not assume(are_ranked, weights):
        raise ModelError(
            "the weights of `slope` may not rise, nor be negative",
            mend="Sort them from the largest down: the first goes with the largest entry.",
        )
    return w.through(Slope(weights), ())


def leading_ones(count: float, size: int) -> Array:
    return np.clip(count - np.arange(size), 0.0, 1.0)


@function("sum_largest", kind="structured")
def sum_largest(x: Expression, k: float) -> Expression:
    """The sum of the k largest entries. A fractional k takes that part of the next one."""
    if not k > 0:
        raise ModelError(f"`k` must be positive, not {k:g}")
    return x.through(Ranked(derive(leading_ones, k, x.size)), ())


@function("sum_smallest", kind="structured")
def sum_smallest(x: Expression, k: float) -> Expression:
    """The sum of the k smallest entries. It is concave."""
    return negated(sum_largest(negated(x), k))
