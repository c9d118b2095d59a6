"""The size of the terms that a product adds up, from two more products."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from proxdsl.arrays import Array
from proxdsl.operators.base import Operator

PROBES = np.sin(np.arange(1.0, 2 * 4099 + 1) ** 2).reshape(2, -1)


def scattered(size: int, which: int) -> Array:
    """Numbers between -1 and 1 with no pattern that a matrix would share."""
    first = PROBES[which]
    return first[:size] if size <= len(first) else np.resize(first, size)


def term_sizes(product: Callable[[Array], Array], x: Array, floor: float) -> Array:
    """The size of the terms that each entry of a product adds up, or somewhat less.

    Each entry of x counts as at least `floor` times the largest.
    """
    sizes = np.abs(x)
    sizes += floor * sizes.max(initial=0.0)
    first, second = (np.abs(product(sizes * scattered(len(x), which))) for which in (0, 1))
    return np.maximum(first, second)


def column_sizes(factors: list[Operator], sums: Array) -> Array:
    """The same for the sums of a product's columns. Terms of one sign all round the same way."""
    sizes = np.ones(factors[0].height)
    for factor in factors:
        sizes = term_sizes(factor.adjoint, sizes, 0.0)
    count = max(factor.height for factor in factors)
    return sizes * np.sqrt(count) + np.abs(sums) * count / 64


def drift_of(operator: Operator, way: Array, share: float) -> Array:
    """The product, with zeros for the rows that cancel to this share of their terms."""
    change = operator.apply(way)
    return np.where(np.abs(change) > share * term_sizes(operator.apply, way, 0.0), change, 0.0)


def touches(product: Callable[[Array], Array], is_marked: Array) -> Array:
    """The entries of a product that read a marked one."""
    return term_sizes(product, 1.0 * is_marked, 0.0) > 0
