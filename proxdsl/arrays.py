"""Portable helpers for dense arrays, sparse arrays and linear operators."""

from __future__ import annotations

import math
import os
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

Array = Any  # a float64 array, or a scalar that stands for one
Shape = tuple[int, ...]

EPSILON = 2.0**-52


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsc")  # unlike SciPy's own test, this costs no import


def is_opaque(value: Any) -> bool:
    """Whether this is a linear operator, whose entries can't be read."""
    return hasattr(value, "rmatvec")


def is_far(value: Any) -> bool:
    """Whether this is a matrix that stays where it is. It is opaque too."""
    return hasattr(value, "may_fetch")


def check_fits(shape: Shape, copies: int = 1) -> None:
    """Refuse an array that is too large for the memory."""
    entries = math.prod(shape)
    if entries > 2**24 and 8 * copies * entries > memory_size():
        raise ValueError(
            f"an array of shape {shape} is too large for this machine's memory. Check its sizes."
        )


@cache
def memory_size() -> int:
    """The machine's bytes, or fewer if the process or its container is held to fewer."""
    if not hasattr(os, "sysconf"):
        return 2**40
    import resource

    limits = [resource.getrlimit(resource.RLIMIT_AS)[0]]
    for name in "memory.max", "memory/memory.limit_in_bytes":
        with suppress(OSError, ValueError), open(f"/sys/fs/cgroup/{name}") as file:
            limits.append(int(file.read()))
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(limit for limit in (physical, *limits) if limit > 0)


def dense(value: Any) -> Array:
    if is_far(value):
        raise value.refusal()
    if is_opaque(value):
        raise ValueError(
            "a LinearOperator can only be multiplied with @, scaled or transposed. "
            "Pass an array or a sparse matrix here."
        )
    if is_sparse(value):
        check_fits(value.shape)
        return value.toarray()
    return value


def in_float64(value: Any) -> Any:
    return value.astype(float, copy=False) if isinstance(value, np.ndarray) else value


def readable(value: Any) -> Any:
    """A dense or sparse array as it is; a linear operator is refused."""
    return value if is_sparse(value) else dense(value)


def flatten(value: Any, shape: Shape) -> Array:
    """The entries of `value`, stretched to `shape`, as a vector. A scalar stays a scalar."""
    value = dense(value)
    if isinstance(value, float):
        return value
    return (value if value.shape == shape else np.broadcast_to(value, shape)).ravel()


def filled(value: Array, size: int) -> Array:
    """A vector of `size` entries, from such a vector or from a scalar."""
    return value if is_array(value) else np.full(size, value)


def pick(value: Array, index: Any) -> Array:
    """`value[index]`, where a scalar stands for equal entries."""
    return value[index] if is_array(value) else value


def is_array(value: Any) -> bool:
    return getattr(value, "ndim", 0) > 0


def dot(left: Array, right: Array) -> Array:
    """The inner product, where a scalar stands for equal entries."""
    if is_array(left):
        if is_array(right):
            return left @ right
        left, right = right, left
    return left * (np.add.reduce(right, None) if is_array(right) else right)


def ratio(top: Array, bottom: Array) -> Array:
    """`top / bottom`, and 0 where the bottom is 0."""
    if is_array(bottom):
        return top / np.where(bottom == 0, np.inf, bottom)
    return top / bottom if bottom else top * 0.0


def clip(xp: Any, v: Array, lower: Array, upper: Array) -> Array:
    return xp.minimum(xp.maximum(v, lower), upper)


def is_finite(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return is_opaque(value) or bool(np.isfinite(value.data if is_sparse(value) else value).all())


def is_nonnegative(value: Array) -> bool:
    return bool(value.min() >= 0 if is_array(value) else value >= 0)


def is_positive(value: Array) -> bool:
    return bool(value.min() > 0 if is_array(value) else value > 0)


def is_zero(value: Array) -> bool:
    return not (value.any() if is_array(value) else value)


def is_uniform(value: Array) -> bool:
    return not is_array(value) or bool((value == value.flat[0]).all())


def are_equal(left: Array, right: Array) -> bool:
    return bool(np.all(left == right))


def sign_of(value: Any) -> int:
    """1 if no entry is negative, -1 if none is positive, and otherwise 0."""
    if is_opaque(value):
        return 0
    entries = np.asarray(value.data if is_sparse(value) else value)
    sign = 1 if (entries >= 0).all() else -1 if (entries <= 0).all() else 0
    if sign or getattr(value, "has_canonical_format", True):
        return sign
    (value := value.copy()).sum_duplicates()  # entries of both signs may add up in one place
    return sign_of(value)
