"""The splitter's answer: an objective over one flat vector, and the way back to the variables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, Shape
from proxdsl.calculus import Objective
from proxdsl.errors import ModelError, Span
from proxdsl.model import Model
from proxdsl.operators import Operator
from proxdsl.split.multipliers import Multiplier


class Split(NamedTuple):
    """The model's terms by class, each as the user wrote it."""

    smooth: list[str]
    prox: list[str]
    composed: list[str]


class Slot:
    """A variable is `operator` applied to its own entries of x, which begin at `start`."""

    def __init__(self, name: str, shape: Shape, start: int, operator: Operator) -> None:
        self.name, self.shape, self.start, self.operator = name, shape, start, operator

    def unpack(self, x: Array) -> Array:
        entries = self.operator.apply(x[self.start : self.start + self.operator.width])
        return (entries + 0.0).reshape(self.shape)  # a copy, without negative zeros


class Task(NamedTuple):
    """All that a solve needs."""

    objective: Objective  # the model's, less `constant`, and times `sense`
    constant: Array
    sense: float  # -1 to maximise
    slots: list[Slot]
    multipliers: list[Multiplier] | None = None  # None where h hides them

    def value(self, objective_value: float) -> float:
        """The objective as written."""
        return float(self.sense * (objective_value + self.constant)) + 0.0


class Plan(NamedTuple):
    model: Model
    task: Task
    packing: list[Operator | None]  # for each variable, its change of coordinates
    smooth: list[Span]
    prox: list[Span]
    composed: list[Span]
    rules: list[str]  # how the prox is computed

    @property
    def split(self) -> Split:
        classes = self.smooth, self.prox, self.composed
        return Split(*(list(map(str, dict.fromkeys(spans))) for spans in classes))

    def pack(self, point: dict[str, Array]) -> Array:
        """x from flat values of the variables. Those left out are zero."""
        x = np.zeros(self.task.objective.operator.width)
        for variable, slot, change in zip(
            self.model.variables, self.task.slots, self.packing, strict=True
        ):
            if slot.name in point:
                entries = variable.pack(point[slot.name])
                entries = entries if change is None else change.apply(entries)
                x[slot.start : slot.start + variable.size] = entries
        return x


class NoJointProx(ModelError):
    """The model is not g + h. Only the user of a nonconvex model hears of this."""


def refusal(span: Span, reason: str) -> NoJointProx:
    return NoJointProx(
        f"no method takes `{span!s:.200}` in a nonconvex model: {reason}",
        span,
        "A nonconvex model must be smooth terms plus terms with a joint prox; the manual lists "
        "those.",
    )
