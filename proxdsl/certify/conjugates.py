"""Moving a link's dual point to where its conjugate is finite."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, ratio
from proxdsl.calculus import Epigraph, Function, Weighted
from proxdsl.expression import Whole

STRETCH = 1e4  # a longer proximal step moves y less, but costs the conjugate more of its digits


def priced(function: Function, z: Array, y: Array) -> tuple[Function, int]:
    """An epigraph acts as its atom of the first entries of z, weighted by the price of the rest."""
    if not isinstance(function, Epigraph):
        return function, len(z)
    price, atom = np.maximum(-y[function.size :], 0.0), function.atom
    return Weighted(atom, price[0] if isinstance(atom.blocks, Whole) else price), function.size


def admitted(function: Any, z: Array, y: Array, worth: float = 0.0) -> tuple[Array, float]:
    """A point near y in the domain of the function's conjugate, and the conjugate there.

    `worth` is the objective's size, for a function of which only the prox is known.
    """
    if isinstance(function, Epigraph):
        term, size = priced(function, z, y)
        own, conjugate = admitted(term, z[:size], y[:size], worth)
        if isinstance(function.atom.interior(), float):  # at no price, its domain still binds
            is_priced = function.atom.blocks.spread(y[size:]) < 0
            own = np.where(is_priced, own, np.minimum(y[:size], 0.0))
        return np.concatenate([own, np.minimum(y[size:], 0.0)]), conjugate
    if not isinstance(function, Weighted):
        y = y - function.flat(y)
        return y, function.conjugate(y)
    atom = function.atom
    if atom.sublinear:  # Moreau's identity
        return y - function.prox(y, 1.0), 0.0
    if function.has_conjugate:
        y = np.where(function.spread > 0, y - function.flat(y), 0.0)
        if np.isfinite(conjugate := function.conjugate(y)):
            return y, conjugate
    if hasattr(atom, "gradient"):
        y = function.gradient(z)
    elif not y.any() and np.isfinite(least := least_value(function, z)):
        return y, -least
    else:
        slope = np.abs(y).max()
        step = STRETCH * ratio(max(np.abs(z).max(), ratio(worth, slope)), slope) or 1.0
        z, before = function.prox(z + step * y, step), z
        y = y + (before - z) / step
    return y, y @ z - function.value(z)


def least_value(function: Function, z: Array) -> float:
    """Where ever longer proximal steps end, or minus infinity if they go on falling."""
    near, far = (function.value(function.prox(z, step)) for step in (1e50, 1e100))
    return far if far == near else -np.inf
