"""f(x) = ‖x_g‖₂ for each block g: the Euclidean norm, whole or along an axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape, is_nonnegative
from proxdsl.atoms.registry import function
from proxdsl.atoms.square import Square, square, upright
from proxdsl.errors import ModelError
from proxdsl.expression import Atom, Blocks, Expression, Groups, Whole, constant, scaled, summed
from proxdsl.expression.arithmetic import checked_axis
from proxdsl.operators import Adjoint, Diagonal, Select, Stretch
from proxdsl.operators.algebra import column_sums, factors_of, is_summation
from proxdsl.tape import assume, derive


def shrinkage(xp: Any, length: Array, threshold: Array) -> Array:
    """The factor that shortens a block of this length by `threshold`."""
    return xp.maximum(length - threshold, 0.0) / xp.maximum(length, 1e-300)


class Length(Atom):
    """The Euclidean length of each block."""

    formula = "||x_g||_2 for each block g"
    sign, monotone, homogeneous, radial, even = 1, "outward", True, True, True

    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks

    def value(self, xp: Any, x: Array) -> Array:
        return xp.sqrt(self.blocks.total(x * x))

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return v * self.blocks.spread(shrinkage(xp, self.value(xp, v), step))

    def gauge(self, xp: Any, v: Array) -> Array:
        return self.value(xp, v)

    def squared(self, x: Expression) -> Expression:
        if isinstance(self.blocks, Groups):
            count = self.blocks.count
            return square(x).mapped(Adjoint(Select(self.blocks.labels, count)), (count,))
        return summed(square(x))


def lanes(shape: Shape, axis: int) -> Groups:
    """The blocks of an array that run along one axis."""
    stretch = Stretch(shape, (axis,))
    return Groups(derive(lane_labels, stretch), stretch.width)


def lane_labels(stretch: Stretch) -> Array:
    return stretch.sources()


def as_vector(x: Expression, name: str, whole: str) -> Expression:
    """The argument of a function that needs `axis` on a matrix."""
    x = x.squeezed()
    if len(x.shape) > 1:
        mend = f"Write `{name}(..., axis=0)` for each column, or `axis=1` for each row{whole}."
        raise ModelError(f"on a matrix, `{name}` needs `axis`", mend=mend)
    return x


@function("norm2", kind="norm")
def norm2(x: Expression, *, axis: int | None = None) -> Expression:
    """The Euclidean norm of a vector, or of each column (`axis=0`) or row (`axis=1`)."""
    if axis is None:
        return norm_fro(as_vector(x, "norm2", ", or `norm_fro` for all entries"))
    axis = checked_axis(x, axis)
    if len(x.shape) == 1:
        return norm_fro(x)
    if not x.parts:
        return constant(derive(np.sqrt, summed(scaled(x, x), axis).offset))
    return x.through(Length(lanes(x.shape, axis)), (x.shape[1 - axis],))


@function("norm_fro", kind="norm")
def norm_fro(x: Expression) -> Expression:
    """The square root of the sum of all squared entries."""
    return upright(x).through(Length(Whole()), ())


def root_of_squares(x: Expression) -> Expression | None:
    """sqrt(x) as a norm, if x is a weighted sum of squares."""
    found = x.lone(Square) if x.offset is None else None
    if found is None:
        return None
    inner, operator = found[0].argument, found[1]
    sums = [factor for factor in factors_of(operator) if not isinstance(factor, Diagonal)]
    if x.size > 1 and not (len(sums) == 1 and is_summation(sums[0])):
        return None
    weights = column_sums(operator)
    if not assume(is_nonnegative, weights):
        return None
    roots = derive(np.sqrt, weights)
    inner = scaled(inner.reshaped((inner.size,)), roots)
    if x.size == 1:
        return norm_fro(inner).reshaped(x.shape)
    stretch: Any = sums[0].inner  # type: ignore[attr-defined]
    return inner.through(Length(lanes(stretch.shape, stretch.axes[0])), x.shape)
