"""f(x) = xᵀPx, as the sum of squares of a factor of P, which also proves it convex."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, Shape, dense, is_sparse, ratio, sign_of
from proxdsl.atoms.registry import function
from proxdsl.atoms.square import square, sumsq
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
from proxdsl.tape import assume, derive


def square_root(matrix: Any) -> Array:
    """R with R.T @ R equal to the symmetric part of a positive semidefinite matrix."""
    matrix = (matrix + matrix.T) / 2
    lengths = np.sqrt(np.maximum(matrix.diagonal(), 0.0))
    if is_sparse(matrix) and matrix.shape[0] > 1000:
        return sparse_square_root(matrix, lengths)
    matrix = dense(matrix)
    if matrix[lengths == 0].any():
        raise indefinite()
    # With a unit diagonal, the tests below don't depend on the variables' units.
    unit = matrix * np.outer(ratio(1.0, lengths), ratio(1.0, lengths))
    try:
        root = np.linalg.cholesky(unit).T
        if root.diagonal().min() > 1e-5:
            return root * lengths
    except np.linalg.LinAlgError:
        pass
    values, vectors = np.linalg.eigh(unit)
    if values[0] < -1e-10 * values[-1]:
        raise indefinite()
    values[values < 4 * len(values) * EPSILON * values[-1]] = 0.0
    return np.sqrt(values)[:, None] * vectors.T * lengths


def sparse_square_root(matrix: Any, lengths: Array) -> Array:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    if abs(matrix.tocsr()[np.flatnonzero(lengths == 0)]).sum():
        raise indefinite()
    scaling = sparse.diags_array(ratio(1.0, lengths))
    # Elimination without pivoting is Cholesky's; the shift lets it pass a singular matrix.
    unit = scaling @ matrix @ scaling + 1e-14 * sparse.eye_array(len(lengths))
    options = {"SymmetricMode": True, "Equil": False}
    factors = splu(unit.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options=options)
    pivots = factors.U.diagonal()
    if pivots.min() <= 0 or (factors.perm_r != factors.perm_c).any():
        raise indefinite()
    root = sparse.csc_array(sparse.diags_array(np.sqrt(pivots)) @ factors.L.T)
    return (root[:, factors.perm_c] @ sparse.diags_array(lengths)).tocsc()


def indefinite() -> ValueError:
    return ValueError(
        "the matrix of this quadratic form is indefinite, so it is neither convex nor concave. "
        "If rounding made it so, clip its eigenvalues at zero or add a small multiple of `eye`."
    )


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
    return sumsq(matmul(constant(derive(square_root, matrix)), x))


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
    return quad_form(x, matmul(as_constant(first, transpose=True), as_constant(second)))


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
