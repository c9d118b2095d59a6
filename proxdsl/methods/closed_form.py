"""A ridge and a penalty with nothing else: the answer is one prox."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from proxdsl.arrays import Array, dot, filled, is_array
from proxdsl.calculus import Objective, Ridged
from proxdsl.calculus.sums import pieces_of
from proxdsl.certify import State
from proxdsl.methods.method import Iteration, Method


def prepare(objective: Objective) -> Iteration | str:
    penalty, size = objective.penalty, objective.operator.width
    pieces = pieces_of(penalty)
    ridged = [(f, place) for f, place in pieces if isinstance(f, Ridged)]
    if size and (objective.operator.height or len(ridged) < len(pieces)):
        return "g is more than a sum of squares of each variable"

    def iterate(start: Array | None, tol: float) -> Iterator[State]:
        v = 0.0 if objective.linear is None else -objective.linear
        if isinstance(penalty, Ridged) and is_array(penalty.centre):  # spare the copies
            x = penalty.maximiser(v)
            x = x.copy() if x is penalty.centre else x
        else:
            x, v = np.empty(size), filled(v, size)
            for function, place in ridged:
                x[place] = function.maximiser(v[place])
        value = float(penalty.value(x) - (dot(v, x) if is_array(v) else 0.0))
        if not np.isfinite(value):
            yield State(x, "stalled", value)
        elif not penalty.convex:
            yield State(x, "stationary", value)
        else:  # The only dual point is v, and x attains the conjugate there: the gap is zero.
            yield State(x, "optimal", value, bound=value)

    return iterate


CLOSED_FORM = Method("prox", "one exact prox", prepare)
