"""f(x) = max x_g, or max |x_g|, for each block g. The prox cuts the largest entries level."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import Array, are_equal, clip
from proxdsl.atoms.euclidean import lanes
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.registry import function
from proxdsl.calculus.water import water_level
from proxdsl.expression import Atom, Blocks, Expression, Whole, negated, scaled
from proxdsl.expression.arithmetic import checked_axis
from proxdsl.operators import Identity
from proxdsl.tape import assume, derive


class Largest(Atom):
    """The largest entry of each block."""

    formula = "max_i x_i"
    monotone, fusing, asymptotic, sublinear = "increasing", True, True, True

    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks

    def value(self, xp: Any, x: Array) -> Array:
        return self.blocks.largest(x)

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return xp.minimum(v, cut_level(self.blocks, v, step))

    def level_bounds(self, bound: Array) -> tuple[Array, Array]:
        return -np.inf, derive(spread_bound, self.blocks, bound)


class LargestSize(Atom):
    """The largest absolute value in each block."""

    formula = "max_i |x_i|"
    sign, monotone, homogeneous, even = 1, "outward", True, True

    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks

    def value(self, xp: Any, x: Array) -> Array:
        return self.blocks.largest(xp.abs(x))

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        level = xp.maximum(cut_level(self.blocks, xp.abs(v), step), 0.0)
        return clip(xp, v, -level, level)

    def gauge(self, xp: Any, v: Array) -> Array:
        return self.blocks.total(xp.abs(v))

    def level_bounds(self, bound: Array) -> tuple[Array, Array]:
        upper = derive(spread_bound, self.blocks, bound)
        return derive(op.neg, upper), upper


def cut_level(blocks: Blocks, heights: Array, amount: Array) -> Array:
    """For each entry, the level at which cutting its block takes off `amount` in all."""
    top, drop = water_level(blocks, heights, 1.0, amount)
    return blocks.spread(top - drop)


def spread_bound(blocks: Blocks, bound: Array) -> Array:
    return blocks.spread(bound)


def blocks_along(x: Expression, axis: int | None) -> tuple[Blocks, tuple[int, ...]]:
    """The blocks that a function of all entries, or along `axis`, reduces; and its shape."""
    axis = axis if axis is None else checked_axis(x, axis)
    if axis is None or len(x.shape) == 1:
        return Whole(), ()
    return lanes(x.shape, axis), (x.shape[1 - axis],)


@function("norm_inf", kind="norm")
def norm_inf(x: Expression, *, axis: int | None = None) -> Expression:
    """The largest absolute value of all entries, or along `axis`. Also `max(abs(x))`."""
    blocks, shape = blocks_along(x, axis)
    return x.through(LargestSize(blocks), shape)


@function("max", kind="structured")
def largest_entry(x: Expression, *, axis: int | None = None) -> Expression:
    """The largest of all entries, or along `axis`."""
    found = x.lone(Kink) if x.offset is None else None
    if found and isinstance(found[1], Identity):
        kink: Any = found[0].atom
        if assume(are_equal, kink.right, derive(op.neg, kink.left)):
            inner = scaled(found[0].argument, kink.right)
            return norm_inf(inner.reshaped(x.shape), axis=axis)
    blocks, shape = blocks_along(x, axis)
    return x.through(Largest(blocks), shape)


@function("min", kind="structured")
def smallest_entry(x: Expression, *, axis: int | None = None) -> Expression:
    """The smallest of all entries, or along `axis`. It is concave."""
    return negated(largest_entry(negated(x), axis=axis))
