"""Rows of a constraint that cancel to nothing, as that of `sum(w - mean(w)) == 0` does.

In floating point they keep a trace, which a method that equilibrates would take for a constraint.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import EPSILON, Array
from proxdsl.model import Bounds
from proxdsl.operators import Added, Composed, Diagonal, Operator
from proxdsl.operators.algebra import compose, factors_of
from proxdsl.operators.entrywise import Entrywise
from proxdsl.operators.sizes import term_sizes
from proxdsl.tape import assume, derive


def without_void_rows(bounds: Bounds) -> Bounds:
    void = {
        variable: compose(Diagonal(operator.height, derive(live_rows, operator)), operator)
        for variable, operator in bounds.parts.items()
        if can_cancel(operator) and assume(has_void_rows, operator)
    }
    return bounds._replace(parts=bounds.parts | void) if void else bounds


def can_cancel(operator: Operator) -> bool:
    sums = [factor for factor in factors_of(operator) if not isinstance(factor, Entrywise)]
    return len(sums) > 1 or any(isinstance(factor, Added) for factor in sums)


def has_void_rows(operator: Operator) -> bool:
    return not live_rows(operator).all()


def live_rows(operator: Operator) -> Array:
    """1 for each row that is more than the rounding error of its terms, and otherwise 0."""
    ones = np.ones(operator.width)
    return 1.0 * ~(
        term_sizes(operator.apply, ones, 0.0) < 16 * EPSILON * uncancelled(operator, ones)
    )


def uncancelled(operator: Operator, x: Array) -> Array:
    """The size of each row's terms, with those that cancel between factors or summands."""
    if isinstance(operator, Added):
        return sum(uncancelled(summand, x) for summand in operator.summands)
    if not isinstance(operator, Composed):
        return term_sizes(operator.apply, x, 0.0)
    for factor in reversed(operator.factors):
        x = uncancelled(factor, x)
    return x
