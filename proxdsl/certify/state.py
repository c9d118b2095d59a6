"""What a method reports after each of its steps."""

from __future__ import annotations

import math
from typing import Any

from proxdsl.arrays import Array

MARGIN = 16  # by which a rounding level overstates the usual error


class State:
    """A point x with what is known of it.

    `status` is "running", "optimal", "stationary", "unbounded", "infeasible" or "stalled".
    `value` is the objective, `bound` a proven lower bound on the optimum, and `gap` their distance
    relative to the optimum's size. If that can't be told from zero, and the distance is within the
    objective's `rounding` error, it is relative to `floor`. In a composed model, `duals` has a dual
    point for each link, and `slope` the subgradient of h that goes with them.
    """

    slope: Array = None
    memory: Any = None  # what else the method wants for a warm start
    source: Any = None  # the task and the method's name, if another method has taken over

    def __init__(
        self,
        x: Array,
        status: str = "running",
        value: float | None = None,
        bound: float | None = None,
        floor: float = 0.0,
        duals: list[Array] | None = None,
        rounding: float = math.inf,
    ) -> None:
        self.x, self.status, self.value, self.bound, self.floor = x, status, value, bound, floor
        self.duals, self.rounding = duals, rounding
        self.gap = None if value is None else self.gap_of(value)

    @property
    def leans_on_rounding(self) -> bool:
        """Whether `tol` alone did not cover the gap."""
        return 0 < self.rounding < math.inf

    def gap_of(self, value: float) -> float | None:
        """The relative gap of any point at which the objective is `value`."""
        if self.bound is None or self.value is None:
            return None
        excess = max(float(value - self.bound), 0.0)
        if (size := max(self.bound, -self.value)) <= self.rounding / MARGIN:
            size = max(size, self.floor if excess <= self.rounding else self.rounding)
        return excess / float(size or 5e-324)

    def is_within(self, tol: float) -> bool:
        """Whether the gap is under `tol`, or is only the rounding error of terms that cancel."""
        if self.gap is None or self.bound is None or self.value is None:
            return False
        return self.gap <= tol or self.value - self.bound <= self.rounding < math.inf
