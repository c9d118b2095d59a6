"""What a method is."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State

# From a start (None for no preference) and a tolerance to states, of which the last one is
# not "running". No state is more than a moment's work after the one before it.
Iteration = Callable[[Array | None, float], Iterator[State]]


class Method(NamedTuple):
    name: str
    summary: str
    # The iteration for this objective, or the reason why the method declines it.
    prepare: Callable[[Objective], Iteration | str]
    # Whether it raises FloatingPointError on NaN or infinity in the operator, in its first pass.
    notices_bad_data: bool = False
