"""What a method is."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, dot, filled
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.certify.gap import squared_size
from proxdsl.emit.start import NO_STEP

# From a start (None for no preference) and a tolerance to states, of which the last one is
# not "running". No state is more than a moment's work after the one before it.
Iteration = Callable[..., Iterator[State]]
# The same for a sequence of objectives that share g and differ in h. Each state that is not
# "running" ends one objective, and the states after it belong to the next.
Following = Callable[[Sequence[Objective], Array | None, float], Iterator[State]]


def helpful_start(objective: Objective, x: Array) -> Array | None:
    """The user's start, unless it is so large that its rounding errors would swamp the answer.

    No step shrinks what the start has in the operator's null space.
    """
    origin, h = np.zeros(len(x)), objective.penalty
    if not h.separable and 0 < 1e8 * np.abs(h.prox(origin, NO_STEP)).max() < np.abs(x).max():
        return None  # a constraint on a sum sets the scale
    scores = objective.scores(origin)
    curvatures = filled(objective.loss.curvature(scores), len(scores))
    natural = abs(objective.value(origin, scores)) + curvatures @ (scores * scores)
    if not natural:  # the data set none, but the start's own terms may cancel
        moved = objective.operator.apply(x)
        natural = curvatures @ (moved * moved) + abs(dot(objective.tilt(), x)) or 1e-300
    size = squared_size(objective, x, scores) + 100 * dot(objective.tilt_size(), np.abs(x))
    return None if 1e10 * natural < size else x


class Method(NamedTuple):
    name: str
    summary: str
    # The iteration for this objective, or the reason why the method declines it.
    prepare: Callable[[Objective], Iteration | str]
    # Whether it raises FloatingPointError on NaN or infinity in the operator, in its first pass.
    notices_bad_data: bool = False
    # Faster than a warm start at each point of a path whose first objective `prepare` accepts.
    follow: Following | None = None
    # Whether it takes composed plans, and no others. Its iteration has a third argument then: None,
    # or the last state of an earlier solve with links of the same sizes, as a warm start.
    composed: bool = False
