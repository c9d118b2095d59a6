"""Functions of data alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape, check_fits, dense, is_sparse
from proxdsl.atoms.registry import function
from proxdsl.errors import ModelError
from proxdsl.expression import Expression, constant
from proxdsl.expression.arithmetic import checked_axis
from proxdsl.tape import derive


@function("len", kind="constant")
def length(x: Any) -> Expression:
    """The number of entries of a vector, or of rows of a matrix."""
    return constant(derive(first_size, x))


def first_size(value: Any) -> Array:
    if sizes := getattr(value, "shape", None):
        return np.float64(sizes[0])
    if sizes is not None or not hasattr(value, "__len__"):
        raise ValueError("only a vector, a matrix or a list has a length")
    return np.float64(len(value))


@function("std", kind="constant")
def std(x: Expression, *, axis: int | None = None, ddof: int = 0) -> Expression:
    """The standard deviation of all entries, or along `axis`."""
    if x.parts:
        mend = "For a variable, write `norm2(w - mean(w))/sqrt(len(w))`."
        raise ModelError("`std` takes data only", mend=mend)
    axis = None if axis is None else checked_axis(x, axis)
    return constant(derive(standard_deviation, x.offset, axis, ddof))


def standard_deviation(value: Any, axis: int | None, ddof: int) -> Array:
    count = np.prod(value.shape) if axis is None else value.shape[axis]
    if count <= ddof:
        raise ValueError(f"`std` needs more than ddof={ddof} values")
    if not is_sparse(value):
        # About the first value, so that a constant column gets exactly zero.
        value = dense(value)
        first = np.ravel(value)[0] if axis is None else np.take(value, [0], axis=axis)
        return np.std(value - first, axis=axis, ddof=ddof)
    entries = value.tocoo(copy=True)
    entries.sum_duplicates()
    lanes = 0 * entries.row if axis is None else (entries.col, entries.row)[axis]
    size = 1 if axis is None else value.shape[1 - axis]
    means = np.bincount(lanes, entries.data, size) / count
    squares = np.bincount(lanes, (entries.data - means[lanes]) ** 2, size)
    squares += (count - np.bincount(lanes, minlength=size)) * means**2
    deviations = np.sqrt(squares / (count - ddof))
    return deviations[0] if axis is None else deviations


@function("ones", kind="constant")
def ones(shape: Shape, columns: int | None = None) -> Expression:
    """A vector or matrix of ones: `ones(n)`, `ones(n, k)`."""
    shape = shape if columns is None else (*shape, columns)
    if len(shape) > 2 or min(shape, default=1) < 1:
        raise ModelError("`ones` takes one or two positive sizes")
    check_fits(shape)
    return constant(derive(np.ones, shape))


@function("eye", kind="constant")
def eye(n: int) -> Expression:
    """The n × n identity matrix."""
    if n < 1:
        raise ModelError("`eye` takes a positive size")
    check_fits((n, n))
    return constant(derive(np.eye, n))
