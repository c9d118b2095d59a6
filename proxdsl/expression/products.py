"""Transposes, and matrix products in which one side is constant."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import Array, check_fits, in_float64, is_opaque, is_sparse
from proxdsl.errors import ModelError
from proxdsl.expression.core import Expression, constant
from proxdsl.operators import Matrix
from proxdsl.tape import derive


class Stored(Expression):
    """A matrix of the data, which may be in float32. Only its `offset` would be a copy."""

    __slots__ = ("stored",)

    def __init__(self, stored: Array) -> None:
        super().__init__(stored.shape, {}, None)
        self.stored = stored
        del self.offset

    def __getattr__(self, name: str) -> Any:
        if name != "offset":
            raise AttributeError(name)
        self.offset = derive(in_float64, self.stored)
        return self.offset


def transposed(x: Expression) -> Expression:
    if len(x.shape) < 2:
        return x
    if x.parts and 1 in x.shape:
        return x.reshaped(x.shape[::-1])
    result = x.rearranged(transpose)
    result.spelled = x.spelled
    return result


def transpose(matrix: Any) -> Any:
    return matrix.T


def aligned(left: Expression, right: Expression) -> tuple[Expression, Expression]:
    """The two sides of `@`, once their inner sizes agree."""
    if not (left.shape and right.shape):
        raise ModelError("`@` needs a vector or a matrix on both sides", mend="To scale, use `*`.")
    if left.shape[-1] != right.shape[0] and left.shape == (right.shape[0], 1):
        left = left.squeezed()  # one column acts as a vector
    if left.shape[-1] != right.shape[0]:
        raise ModelError(
            f"shapes {left.shape} and {right.shape} don't match for `@`",
            mend="The left side needs as many columns as the right has rows; `.T` transposes.",
        )
    return left, right


def matmul(left: Expression, right: Expression) -> Expression:
    """left @ right, of which at least one is constant."""
    left, right = aligned(left, right)
    shape = left.shape[:-1] + right.shape[1:]
    if left.parts:
        return transposed(matmul(transposed(right), transposed(left)))
    matrix = left.stored if right.parts and isinstance(left, Stored) else left.offset
    if not right.parts:
        if len(shape) == 2 and (is_opaque(matrix) or is_opaque(right.offset)):
            return constant(derive(operator_product, matrix, right.offset))
        if not (is_sparse(matrix) and is_sparse(right.offset)):
            check_fits(shape)
        return constant(derive(op.matmul, matrix, right.offset))
    if len(left.shape) == 1:
        matrix = derive(np.atleast_2d, matrix)
    copies = right.shape[1] if len(right.shape) == 2 else 1
    return right.mapped(Matrix(matrix, copies), shape)


def operator_product(left: Any, right: Any) -> Any:
    """The product of two matrices, of which one or both are linear operators."""
    from scipy.sparse.linalg import aslinearoperator

    if isinstance(right, np.ndarray):
        return left @ right
    if isinstance(left, np.ndarray):
        return (right.T @ left.T).T
    return aslinearoperator(left) @ aslinearoperator(right)
