"""f(x) = max over blocks g of ‖x_g‖ - radius_g. It is at most 0 where each block is in its ball."""

from __future__ import annotations

import operator as op
from typing import Any

from proxdsl.arrays import Array
from proxdsl.atoms.euclidean import Length, lanes
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.largest import LargestSize
from proxdsl.atoms.p_norm import PNorm
from proxdsl.calculus import DualBall
from proxdsl.expression import Atom, Whole
from proxdsl.operators import Identity, Operator
from proxdsl.operators.algebra import is_summation
from proxdsl.tape import derive


class WorstBlock(Atom):
    """How far the worst block is outside its ball. The norm is the one dual to `dual`."""

    formula = "||x_g|| <= radius for each block g"
    monotone, even = "outward", True
    blocks = Whole()

    def __init__(self, dual: Atom, radius: Array) -> None:
        self.dual, self.radius = dual, radius

    def value(self, xp: Any, x: Array) -> Array:
        return xp.max(self.dual.gauge(xp, x) - self.radius)

    def level_set(self, bound: Array, strict: bool) -> Atom:
        return DualBall(self.dual, derive(op.add, self.radius, bound))


def dual_norm(atom: Atom, operator: Operator) -> Atom | None:
    """The dual norm, if the operator applied to the atom's values is a norm of each block."""
    if isinstance(operator, Identity) and isinstance(atom, Length | PNorm):
        return PNorm(atom.q, atom.blocks) if isinstance(atom, PNorm) else atom
    is_abs = isinstance(atom, Kink) and type(atom.left) is float and atom.left == -atom.right == -1
    if is_abs and is_summation(operator):
        stretch: Any = operator.inner  # type: ignore[attr-defined]
        return LargestSize(lanes(stretch.shape, stretch.axes[0]))
    return None
