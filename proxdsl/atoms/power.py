"""Powers and roots."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import dense, is_sparse
from proxdsl.atoms.euclidean import root_of_squares
from proxdsl.atoms.registry import function, same_shape
from proxdsl.atoms.square import square
from proxdsl.errors import ModelError
from proxdsl.expression import Expression, common_shape, constant, stretched
from proxdsl.tape import assume, derive


@function("power", kind="elementwise", shape=same_shape)
def power(x: Expression, p: Expression) -> Expression:
    """xᵖ, also written `x^p`."""
    if not (x.parts or p.parts):
        shape = common_shape([x, p])
        value = derive(raised, stretched(x, shape).offset, stretched(p, shape).offset)
        return Expression(shape, {}, value, x.spelled)
    if p.parts or p.size != 1:
        raise ModelError("the exponent must be one constant number")
    exponent = assume(float, p.reshaped(()).offset)
    if exponent == 1:
        return x
    if exponent == 2:
        return square(x)
    if exponent == 0.5 and (root := root_of_squares(x)):
        return root
    raise ModelError(f"no method takes the power {exponent:g} yet")


def raised(base: Any, exponent: Any) -> Any:
    if is_sparse(base) and not np.ndim(exponent) and exponent > 0:
        return base.copy().power(exponent)
    return op.pow(dense(base), dense(exponent))


@function("sqrt", kind="elementwise", shape=same_shape)
def sqrt(x: Expression) -> Expression:
    """√x. The root of a sum of squares is a norm."""
    return power(x, constant(derive(np.float64, 0.5)))
