"""The affine functions that only move entries about."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape, check_fits, dense, is_sparse, readable
from proxdsl.atoms.registry import SQUARE, function
from proxdsl.errors import ModelError
from proxdsl.expression import Expression, constant, summed, total
from proxdsl.operators import Adjoint, Select
from proxdsl.operators.combined import join_blocks
from proxdsl.tape import derive


def placed(x: Expression, positions: Array, shape: Shape) -> Expression:
    """An array of `shape` with the entries of x at these flat positions, and zeros elsewhere."""
    return x.mapped(Adjoint(Select(positions, math.prod(shape))), shape)


def diagonal_of(matrix: Any) -> Array:
    return readable(matrix).diagonal()


def require_square(x: Expression, name: str) -> None:
    if len(x.shape) != 2 or x.shape[0] != x.shape[1]:
        raise ModelError(f"`{name}` needs a square matrix, not shape {x.shape}")


@function("trace", kind="affine", shape=lambda result, arguments: SQUARE)
def trace(X: Expression) -> Expression:
    """The sum of the diagonal of a square matrix."""
    require_square(X, "trace")
    return summed(X.rearranged(diagonal_of))


@function("diag", kind="affine")
def diag(x: Expression) -> Expression:
    """The diagonal of a square matrix, or the diagonal matrix of a vector."""
    x = x.squeezed()
    if len(x.shape) == 2:
        require_square(x, "diag")
        return x.rearranged(diagonal_of)
    shape = (x.size, x.size)
    check_fits(shape)
    return placed(x.reshaped((x.size,)), derive(np.arange, 0, x.size**2, x.size + 1), shape)


def reshape_in_order(value: Any, shape: Shape, order: Any) -> Array:
    return np.reshape(dense(value), shape, order=order)


def shape_before_reshape(result: Shape | None, arguments: dict[str, Any]) -> Shape | None:
    sizes = result or arguments.get("shape", (-1,))
    return (math.prod(sizes),) if min(sizes) > 0 else None


@function("reshape", kind="affine", shape=shape_before_reshape)
def reshape(x: Expression, shape: Shape, order: str | None = None) -> Expression:
    """The same entries in another shape. `order` is "C" (by rows) or "F" (by columns)."""
    if len(shape) > 2:
        raise ModelError("arrays have at most two axes")
    to_matrix = len(shape) == 2 and 1 not in shape
    if order not in ("C", "F") and (order or to_matrix or len(x.squeezed().shape) == 2):
        mend = 'Add `order="C"` to go row by row as NumPy does, or `order="F"` as CVXPY does.'
        raise ModelError("with a matrix, the order of the entries must be given", mend=mend)
    if order == "F":
        return x.rearranged(reshape_in_order, shape, order)
    return x.reshaped(np.broadcast_to(0, x.size).reshape(shape).shape)


@function("vec", kind="affine")
def vec(x: Expression, order: str | None = None) -> Expression:
    """All entries as one vector. A matrix needs `order`, as for `reshape`."""
    return reshape(x, (x.size,), order)


def concatenated(items: tuple[Expression, ...], axis: int) -> Expression:
    others = {item.shape[:axis] + item.shape[axis + 1 :] for item in items}
    if len(others) != 1:
        raise ModelError(f"shapes {', '.join(str(item.shape) for item in items)} can't be stacked")
    other, length = others.pop(), sum(item.shape[axis] for item in items)
    shape = (*other[:axis], length, *other[axis:])
    if not any(item.parts for item in items):
        values = [readable(item.offset) for item in items]
        return constant(derive(join_blocks if any(map(is_sparse, values)) else join, values, axis))
    pieces, start = [], 0
    for item in items:
        stop = start + item.shape[axis]
        pieces.append(placed(item, derive(band_positions, shape, axis, start, stop), shape))
        start = stop
    return total(pieces)


def join(values: list[Array], axis: int) -> Array:
    return np.concatenate([dense(value) for value in values], axis=axis)


def band_positions(shape: Shape, axis: int, start: int, stop: int) -> Array:
    band = [np.arange(start, stop) if own == axis else np.arange(n) for own, n in enumerate(shape)]
    return np.ravel_multi_index(np.ix_(*band), shape).ravel()


@function("hstack", kind="affine")
def hstack(*items: Expression) -> Expression:
    """Vectors end to end, or matrices side by side. Beside a matrix, a vector is a column."""
    if all(len(item.shape) < 2 for item in items):
        return concatenated(tuple(item.reshaped((item.size,)) for item in items), 0)
    columns = (item if len(item.shape) == 2 else item.reshaped((item.size, 1)) for item in items)
    return concatenated(tuple(columns), 1)


@function("vstack", kind="affine")
def vstack(*items: Expression) -> Expression:
    """Matrices one above another. A vector is a row."""
    rows = (item if len(item.shape) == 2 else item.reshaped((1, item.size)) for item in items)
    return concatenated(tuple(rows), 0)
