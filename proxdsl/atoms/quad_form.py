"""f(x) = xᵀPx, as the sum of squares of a factor of P, which also proves it convex."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape, dense, is_array, is_sparse, sign_of
from proxdsl.atoms.registry import function
from proxdsl.atoms.square import Square, square, sumsq
from proxdsl.errors import ModelError
from proxdsl.expression import (
    Expression,
    constant,
    matmul,
    negated,
    require_finite,
    scaled,
    summed,
)
from proxdsl.operators import Diagonal, Identity, Matrix, Operator
from proxdsl.operators.algebra import compose, factors_of, split_scale, times
from proxdsl.operators.square_root import SquareRoot
from proxdsl.tape import assume, derive


class FactoredSquare(Square):
    """x², where x comes from a computed factor that is off by `doubt` on a unit diagonal."""

    def __init__(self, doubt: Array) -> None:
        self.doubt = doubt


def diagonal_sign(matrix: Any) -> int:
    return sign_of(matrix.diagonal())


def shape_from_matrix(result: Shape | None, arguments: dict[str, Any]) -> Shape | None:
    return arguments["P"].shape[:1] if "P" in arguments else None


@function("quad_form", kind="structured", shape=shape_from_matrix)
def quad_form(x: Expression, P: Expression) -> Expression:
    """xᵀPx, for a constant P that is positive (or negative) semidefinite. Also `x'@P@x`."""
    x = x.squeezed() if x.size > 1 else x.reshaped((1,))
    P = P if P.size > 1 else P.reshaped((1, 1))
    if P.shape != x.shape * 2 or (P.parts and x.parts):
        raise ModelError(
            f"`quad_form` needs a vector and a constant square matrix of its size, "
            f"not shapes {x.shape} and {P.shape}"
        )
    if not x.parts:
        return matmul(x, matmul(P, x))
    matrix = require_finite(P.offset if is_sparse(P.offset) else derive(dense, P.offset))
    if assume(diagonal_sign, matrix) < 0:
        return negated(quad_form(x, constant(derive(op.neg, matrix))))
    root = derive(SquareRoot, matrix)
    image = matmul(constant(derive(getattr, root, "factor")), x)
    return summed(image.through(FactoredSquare(derive(getattr, root, "doubt"))))


def common_origin(left: Expression, right: Expression) -> tuple[Expression, Operator, Operator]:
    """x, A and B such that the two sides of a product are A x and B x."""
    ancestors = dict(lineage(left))
    for origin, operator in lineage(right):
        if origin in ancestors:
            return origin, ancestors[origin], operator
    raise ModelError(
        "a product of two different expressions in the variables is not provably convex",
        mend="One side must be data, unless this is a square such as `r'@r` or `w'@S@w`.",
    )


def lineage(x: Expression) -> list[tuple[Expression, Operator]]:
    found: list[tuple[Expression, Operator]] = [(x, Identity(x.size))]
    while x.origin is not None:
        x, step = x.origin
        found.append((x, compose(found[-1][1], step)))
    return found


def elementwise_square(left: Expression, right: Expression) -> Expression:
    """left * right, where both are entrywise multiples of one expression."""
    x, first, second = common_origin(left, right)
    if not (isinstance(first, Diagonal) and isinstance(second, Diagonal)):
        raise ModelError(
            "this elementwise product of expressions in the variables is not provably convex",
            mend="For a quadratic form, write `quad_form(w, S)` or `w'@S@w`.",
        )
    squares = square(x).reshaped((x.size,))
    return scaled(squares, times(first.scale, second.scale)).reshaped(left.shape)


def inner_square(left: Expression, right: Expression) -> Expression:
    """left @ right for vectors that are linear maps of one expression: `r'@r`, `w'@S@w`."""
    x, first, second = common_origin(left, right)
    if isinstance(first, Diagonal) and isinstance(second, Diagonal):
        return summed(elementwise_square(left, right))
    x = x.reshaped((x.size,))
    if isinstance(second, Identity) and (squares := gram_square(x, first)):
        return squares
    return quad_form(x, matmul(as_constant(first, transpose=True), as_constant(second)))


def gram_square(x: Expression, operator: Operator) -> Expression | None:
    """`x'@X'@X@x` as a sum of squares: forming XᵀX would square its condition number."""
    scale, rest = split_scale(operator)
    factors: list[Any] = factors_of(rest)
    if is_array(scale) or [type(factor) for factor in factors] != [Matrix, Matrix]:
        return None
    outer, inner = factors
    if not assume(are_transposes, outer.matrix, inner.matrix):
        return None
    return scaled(sumsq(x.mapped(inner, (inner.height,))), scale)


def are_transposes(left: Any, right: Any) -> bool:
    dense_both = isinstance(left, np.ndarray) and isinstance(right, np.ndarray)
    return dense_both and np.array_equal(left.T, right)


def as_constant(operator: Operator, transpose: bool = False) -> Expression:
    scale, rest = split_scale(operator)
    factors = factors_of(rest)
    if len(factors) == 1 and isinstance(factors[0], Matrix) and factors[0].explicit:
        matrix = derive(scale_rows, factors[0].matrix, scale)
    else:
        matrix = derive(all_columns, operator)
    return constant(derive(getattr, matrix, "T") if transpose else matrix)


def scale_rows(matrix: Any, scale: Array) -> Any:
    return matrix * np.reshape(scale, (-1, 1)) if np.ndim(scale) else matrix * scale


def all_columns(operator: Operator) -> Array:
    return operator.columns(np.arange(operator.width))
