"""The smooth atoms of a program, as a Newton step sees them."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.methods.interior.parts import Nodes
from proxdsl.methods.interior.program import Curve


class Tangent:
    """A curve's value, slope and curvature at the current point."""

    def __init__(self, curve: Curve, at: Nodes) -> None:
        self.curve, self.at, atom = curve, at, curve.atom
        self.point = at.value[curve.inputs]
        self.scale = 1.0 if curve.scales is None else at.value[curve.scales]
        self.ratio = ratio = self.point / self.scale
        self.height, self.slope = atom.value(np, ratio), atom.gradient(np, ratio)
        self.curvature = atom.curvature(np, ratio) / self.scale
        self.intercept = self.height - self.slope * ratio
        self.price = curve.weight
        if curve.outputs is not None:
            self.price = np.maximum(at.force[curve.outputs], 0.0)

    def place(self, entries: Array, offset: Array) -> float:
        """Add the slope to the forces or to the matrix. Gives what it adds to the objective."""
        curve = self.curve
        if curve.outputs is None:
            self.at.force[curve.inputs] += curve.weight * self.slope
            return np.sum(curve.weight * self.height)
        if curve.scales is None:
            entries[curve.live], offset[curve.outputs] = self.slope, self.intercept
        else:
            rows = self.slope, self.intercept, np.ones(len(self.ratio)), -self.ratio
            entries[curve.live] = np.concatenate(rows)
        return 0.0

    def weigh(self) -> None:
        nodes = self.curve.inputs if self.curve.bends is None else self.curve.bends
        self.at.weight[nodes] += self.price * self.curvature

    def breach(self) -> float:
        """What the objective gains where the curve's rows are broken."""
        outputs = self.curve.outputs
        return 0.0 if outputs is None else self.price @ np.maximum(self.at.value[outputs], 0.0)

    def surprise(self, change: Array, length: float, room: float) -> tuple[float, float]:
        """What a step costs beyond Newton's model of it, and what that model's curvature costs.

        It is infinite if the curve would leave its tangent by more than its row's own size.
        """
        curve, move = self.curve, length * change[self.curve.inputs]
        growth = 0.0 if curve.scales is None else length * change[curve.scales]
        scale, point = self.scale + growth, self.point + move
        rise = scale * (curve.atom.value(np, point / scale) - self.intercept) - self.slope * point
        foretold = self.curvature * (move - self.ratio * growth) ** 2 / 2
        if curve.outputs is not None:
            size = self.scale * (np.abs(self.height) + np.abs(self.intercept))
            size += np.abs(self.at.value[curve.outputs]) + room * self.at.unit[curve.outputs]
            if not np.all(rise <= size):
                return np.inf, 0.0
        return np.sum(self.price * np.maximum(rise - foretold, 0.0)), np.sum(self.price * foretold)


class JointTangent(Tangent):
    """That of an atom which is not elementwise, as a term of the objective."""

    def __init__(self, curve: Curve, at: Nodes) -> None:
        atom: Any = curve.atom
        self.curve, self.at, self.point, self.price = (
            curve,
            at,
            at.value[curve.inputs],
            curve.weight,
        )
        self.height, self.slope = atom.value(np, self.point), atom.gradient(np, self.point)
        self.root, self.curvature = atom.hessian_root(self.point, at.unit[curve.inputs]), 1.0

    def place(self, entries: Array, offset: Array) -> float:
        entries[self.curve.live] = self.root.ravel()
        return super().place(entries, offset)

    def surprise(self, change: Array, length: float, room: float) -> tuple[float, float]:
        move = length * change[self.curve.inputs]
        rise = self.curve.atom.value(np, self.point + move) - self.height - self.slope @ move
        foretold = np.sum((self.root @ move) ** 2) / 2
        return np.sum(self.price * max(rise - foretold, 0.0)), np.sum(self.price * foretold)


def tangent_to(curve: Curve, at: Nodes) -> Tangent:
    return (Tangent if curve.atom.elementwise else JointTangent)(curve, at)
