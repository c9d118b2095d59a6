"""max(a, b) = b + pos(a - b), entry by entry, and the minimum likewise."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from proxdsl.arrays import dense, is_zero
from proxdsl.atoms.kink import pos
from proxdsl.atoms.rearrange import vstack
from proxdsl.atoms.registry import call, function, same_shape
from proxdsl.errors import ModelError
from proxdsl.expression import Expression, common_shape, difference, negated, stretched, total
from proxdsl.tape import assume, derive


@function("maximum", kind="elementwise", shape=same_shape)
def maximum(*items: Expression) -> Expression:
    """The largest of two or more arrays, entry by entry."""
    if len(items) < 2:
        mend = "For the largest or least entry of one array, write `max` or `min`."
        raise ModelError("an elementwise maximum or minimum needs two arguments", mend=mend)
    shape = common_shape(items)
    whole = [stretched(item, shape) for item in items]
    curved = [item for item in whole if not item.is_affine]
    if len(curved) > 1:
        rows = vstack(*(item.reshaped((math.prod(shape),)) for item in curved))
        curved = [call("max", rows, axis=0).reshaped(shape)]
    constants = [item for item in whole if not item.parts]
    affine = [item for item in whole if item.parts and item.is_affine]
    # Constants come last, so that they are the outermost floor and give the result its sign.
    floors = [reduce(larger, constants)] if constants else []
    return reduce(larger, [*curved, *affine, *floors])


def larger(x: Expression, floor: Expression) -> Expression:
    """The maximum of x and an affine or constant floor."""
    if not x.parts:
        value = derive(np.maximum, derive(dense, x.offset), derive(dense, floor.offset))
        return Expression(np.shape(value), {}, value, x.spelled or floor.spelled)
    if not floor.parts and assume(is_zero, derive(dense, floor.offset)):
        return pos(x)
    return total([floor, pos(difference(x, floor))])


@function("minimum", kind="elementwise", shape=same_shape)
def minimum(*items: Expression) -> Expression:
    """The least of two or more arrays, entry by entry."""
    return negated(maximum(*map(negated, items)))
