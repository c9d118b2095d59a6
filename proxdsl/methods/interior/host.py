"""What the kernels leave to the interpreter: the curves, and a factor with pivoting."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.hinges import OVER
from proxdsl.kernels.interior.state import Iterate
from proxdsl.methods.interior.curves import Tangent, tangent_to
from proxdsl.methods.interior.parts import Nodes
from proxdsl.methods.interior.pivoted import Pivoted
from proxdsl.methods.interior.program import Curve

WIDEST_START = 2.0  # for an exponential's argument


class Host:
    def __init__(self, curves: list[Curve], at: Nodes, state: Iterate) -> None:
        self.curves, self.at, self.state = curves, at, state
        self.guarded = state.hinges.nodes[state.hinges.guarded]
        inputs = [own for c in curves for own in (c.inputs, c.scales) if own is not None]
        self.bent = np.unique(np.concatenate([np.zeros(0, int), *inputs]))
        self.tangents = list[Tangent]()
        self.pivoted: Pivoted | None = None

    def tame_inputs(self) -> None:
        """Start each curve inside its domain, and where its curvature is moderate."""
        value = self.at.value
        for inputs in (curve.inputs for curve in self.curves if curve.is_exponential):
            value[inputs] = value[inputs].clip(-WIDEST_START, WIDEST_START)
        for curve in (curve for curve in self.curves if not curve.atom.elementwise):
            if (inside := curve.atom.interior()) is not None:
                value[curve.inputs] = inside * np.maximum(self.at.unit, np.abs(value))[curve.inputs]
        value[self.guarded] = np.maximum(value[self.guarded], 0.0)

    def guard_inputs(self) -> None:
        self.at.value[self.guarded] = self.state.hinges.table[OVER, self.state.hinges.guarded]

    def widen_outputs(self) -> None:
        at = self.at
        for rows in (curve.outputs for curve in self.curves if curve.outputs is not None):
            at.unit[rows] = np.maximum(at.unit[rows], at.value[rows])

    def place_curves(self) -> float:
        """Put their tangents in the Newton system. Gives what they add to the objective."""
        self.tangents, total = [tangent_to(curve, self.at) for curve in self.curves], 0.0
        for tangent in self.tangents:
            total += tangent.place(self.state.matrix.entries, self.at.offset)
            tangent.weigh()
        return total

    def judge_curves(self, residuals: Array) -> tuple[Array, float]:
        """The other variables' residuals, and the objective that the curves' could gain."""
        at, bent, left = self.at, self.bent, np.abs(residuals)
        reach = np.minimum(left[bent] / at.weight[bent], at.unit[bent] + np.abs(at.value[bent]))
        lag = left[bent] @ reach + sum(tangent.breach() for tangent in self.tangents)
        left[bent] = 0.0
        return left, lag

    def trusted(self, change: Array, length: float) -> float:
        """The step, shortened until the curves bend no more than Newton's model allows."""
        now = self.state.now
        room = min(1.0, np.sqrt(now["gap"] / max(now["pairs"], 1) / now["price"]))
        for _ in range(60):
            excess, bend = np.sum([t.surprise(change, length, room) for t in self.tangents], axis=0)
            if excess <= (bend / length + length * now["gap"]) / 2 + 1e-14 * abs(now["total"]):
                break
            length /= 2
        return length
