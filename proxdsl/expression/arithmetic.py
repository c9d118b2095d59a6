"""Sums, elementwise products and their broadcasting rules."""

from __future__ import annotations

import operator as op
from collections.abc import Sequence
from typing import Any

import numpy as np

from proxdsl.arrays import Shape, check_fits, dense, is_array, is_opaque, is_sparse
from proxdsl.errors import ModelError
from proxdsl.expression.core import Expression, constant, require_finite
from proxdsl.operators import Adjoint, Diagonal, Operator, Stretch
from proxdsl.operators.algebra import add, times
from proxdsl.tape import derive


def common_shape(operands: Sequence[Expression]) -> Shape:
    """The shape of an elementwise combination. Nothing becomes an outer product by accident."""
    arrays = [operand for operand in operands if operand.size != 1]
    if not arrays:
        return max((operand.shape for operand in operands), key=len)
    shapes = {operand.shape for operand in arrays}
    if len(shapes) == 1:
        return arrays[0].shape
    if all(operand.spelled for operand in arrays if len(operand.shape) > 1 and 1 in operand.shape):
        matrices = {shape for shape in shapes if len(shape) == 2}
        rows, columns = ({shape[axis] for shape in matrices} - {1} for axis in (0, 1))
        if len(rows) == len(columns) == 1:
            return (*rows, *columns)
    largest = max(arrays, key=lambda operand: (operand.size, -len(operand.shape)))
    return (largest.size,) if largest.shape[1:] == (1,) and not largest.spelled else largest.shape


def stretched(x: Expression, shape: Shape) -> Expression:
    """x as an array of `shape`. A constant scalar stays a scalar."""
    if x.shape == shape or not (x.parts or x.shape):
        return x
    if x.size == 1 and not x.parts:
        return x.reshaped(())
    axes = stretch_axes(x, shape)
    if not axes:
        return x.reshaped(shape)
    check_fits(shape)
    if x.parts:
        return x.mapped(Stretch(shape, axes), shape)
    narrow = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return Expression(
        shape, {}, derive(np.broadcast_to, as_dense(x.reshaped(narrow).offset), shape)
    )


def stretch_axes(x: Expression, shape: Shape) -> tuple[int, ...]:
    if x.size == 1:
        return tuple(axis for axis, size in enumerate(shape) if size > 1)
    column = x.shape[1:] == (1,) and not x.spelled  # it acts as a vector
    if (column or len(x.shape) == 1) and shape in ((x.size,), (1, x.size)):
        return ()
    if len(shape) == 1 and x.shape == (1, *shape):
        return ()
    if len(shape) == 2 and min(shape) > 1:
        if x.shape == (shape[0], 1):
            return (1,)
        if x.shape == (1, shape[1]) or (column and x.size == shape[1]):
            return (0,)
        if x.shape == shape[1:] and (x.spelled or shape[0] != shape[1]):
            return (0,)
    mend = "Check the data's shapes; `*` is elementwise, and `@` is the matrix product."
    if len(x.shape) == 1 and len(shape) == 2 and x.size in shape:
        mend = "Say which way the vector runs: `v[:, None]` down the rows, `v[None, :]` across."
    elif x.spelled and len(shape) == 1:
        mend = "For every pair of entries, spell out both sides: `a[:, None] - b[None, :]`."
    raise ModelError(f"shapes {x.shape} and {shape} can't be combined entry by entry", mend=mend)


def total(operands: Sequence[Expression]) -> Expression:
    """The elementwise sum."""
    shape = common_shape(operands)
    gathered: dict[Any, list[Operator]] = {}
    offset = None
    for operand in operands:
        operand = stretched(operand, shape)
        for part, operator in operand.parts.items():
            gathered.setdefault(part, []).append(operator)
        if operand.offset is not None:
            offset = operand.offset if offset is None else plus(offset, operand.offset)
    if gathered:
        offset = as_dense(offset)
    parts = {part: add(operators) for part, operators in gathered.items()}
    return Expression(shape, parts, offset, any(operand.spelled for operand in operands))


def plus(left: Any, right: Any) -> Any:
    if not (is_sparse(left) and is_sparse(right)):
        left, right = as_dense(left), as_dense(right)
    return derive(op.add, left, right)


def as_dense(value: Any) -> Any:
    return derive(dense, value) if is_sparse(value) or is_opaque(value) else value


def negated(x: Expression) -> Expression:
    offset = None if x.offset is None else derive(op.neg, x.offset)
    return x.with_operator(Diagonal(x.size, -1.0), x.shape, offset)


def difference(left: Expression, right: Expression) -> Expression:
    return total([left, negated(right)])


def scaled(x: Expression, factor: Any) -> Expression:
    """The elementwise product with a constant, given as an expression or as its value."""
    if not isinstance(factor, Expression):
        factor = constant(factor)
    spelled = x.spelled or factor.spelled
    if factor.shape:
        shape = common_shape([x, factor])
        x, factor = stretched(x, shape), stretched(factor, shape)
    else:
        shape = x.shape
    if not x.parts:
        return Expression(shape, {}, product(x.offset, factor.offset), spelled)
    if is_sparse(factor.offset) or is_opaque(factor.offset):
        factor = constant(as_dense(factor.offset))
    require_finite(factor.offset)
    offset = None if x.offset is None else times(factor.offset, x.offset)
    scale = factor.flat_offset() if factor.shape else factor.offset
    result = x.with_operator(Diagonal(x.size, scale), shape, offset)
    result.spelled = spelled
    return result


def product(left: Any, right: Any) -> Any:
    if is_array(left) and is_array(right) and (is_sparse(left) or is_sparse(right)):
        return derive(sparse_product, *((left, right) if is_sparse(left) else (right, left)))
    if is_array(left) and is_array(right):
        left, right = as_dense(left), as_dense(right)
    return times(left, right)


def sparse_product(matrix: Any, other: Any) -> Any:
    """The elementwise product, reading `other` only where the matrix has entries."""
    if is_sparse(other):
        return matrix.multiply(other).tocsc()
    entries = matrix.tocoo(copy=True)
    entries.data *= dense(other)[entries.row, entries.col]
    return entries.tocsc()


def checked_axis(x: Expression, axis: int) -> int:
    if not -len(x.shape) <= axis < len(x.shape):
        mend = "Axis 0 runs down the rows, and a matrix's axis 1 across them."
        raise ModelError(f"there is no axis {axis} in an array of shape {x.shape}", mend=mend)
    return axis % len(x.shape)


def summed(x: Expression, axis: int | None = None) -> Expression:
    """The sum of all entries, or along one axis."""
    axes = tuple(range(len(x.shape))) if axis is None else (checked_axis(x, axis),)
    shape = tuple(size for own, size in enumerate(x.shape) if own not in axes)
    if x.size == 1:
        return x.reshaped(shape)
    if not x.parts:
        return constant(derive(sum_along, x.offset, x.shape, axis))
    return x.mapped(Adjoint(Stretch(x.shape, axes)), shape)


def sum_along(value: Any, shape: Shape, axis: int | None) -> Any:
    if is_sparse(value):  # summing a sparse array may reorder it in place, so sum a copy
        return np.asarray(value.copy().sum(axis=axis))[()]
    return np.sum(np.broadcast_to(dense(value), shape), axis=axis)
