"""Indexes and slices, with NumPy's meaning."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, dense, is_sparse
from proxdsl.errors import ModelError
from proxdsl.expression import Expression
from proxdsl.tape import assume, derive


def indexed(x: Expression, keys: list[Any]) -> Expression:
    plain = [key is None or isinstance(key, slice) for key in keys]
    key = tuple(k if simple else derive(as_index, k) for k, simple in zip(keys, plain, strict=True))
    shape = assume(shape_after, x.shape, key)
    if len(shape) > 2 or 0 in shape:
        fault = "selects nothing" if 0 in shape else "gives more than two axes"
        raise ModelError(f"this index {fault} from an array of shape {x.shape}")
    if all(k is None or (isinstance(k, slice) and k == slice(None)) for k in key):
        result = x.reshaped(shape)
    else:
        result = x.rearranged(subscript, key)
    if any(k is None for k in key):
        result = Expression(shape, result.parts, result.offset, spelled=True)
    return result


def as_index(value: Any) -> Array:
    index = np.asarray(value)
    if index.dtype == bool:
        return index
    if index.dtype.kind not in "iuf" or not (np.abs(index) < 2**53).all() or (index % 1).any():
        raise ValueError("an index must be whole numbers, or a mask of booleans")
    return index.astype(int)[()]


def shape_after(shape: tuple[int, ...], key: tuple[Any, ...]) -> tuple[int, ...]:
    return np.shape(np.broadcast_to(False, shape)[key])


def subscript(value: Any, key: tuple[Any, ...]) -> Array:
    if not is_sparse(value):
        return dense(value)[key]
    # SciPy's versions disagree on the shape of a single row or column.
    part, shape = value[key], shape_after(value.shape, key)
    return part if len(shape) == 2 else np.reshape(dense(part), shape)[()]
