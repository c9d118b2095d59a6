"""The affine functions that sum or difference entries."""

from __future__ import annotations

from typing import Any

from proxdsl.arrays import Shape
from proxdsl.atoms.euclidean import as_vector
from proxdsl.atoms.registry import function, same_shape
from proxdsl.errors import ModelError
from proxdsl.expression import Expression, scaled, summed
from proxdsl.expression.arithmetic import checked_axis
from proxdsl.operators import Difference, RunningSum


@function("sum", kind="affine")
def sum_entries(x: Expression, *, axis: int | None = None) -> Expression:
    """The sum of all entries, or along `axis`."""
    return summed(x, axis)


@function("mean", kind="affine")
def mean(x: Expression, *, axis: int | None = None) -> Expression:
    """The mean of all entries, or along `axis`."""
    sums = summed(x, axis)
    return scaled(sums, sums.size / x.size)


def with_axis(x: Expression, axis: int | None, name: str) -> tuple[Expression, int]:
    if axis is None:
        x, axis = as_vector(x, name, ""), 0
    return x, checked_axis(x, axis)


def shape_before_diff(result: Shape | None, arguments: dict[str, Any]) -> Shape | None:
    if not result:
        return None
    axis = (arguments.get("axis") or 0) % len(result)
    return (*result[:axis], result[axis] + arguments.get("k", 1), *result[axis + 1 :])


@function("diff", kind="affine", shape=shape_before_diff)
def diff(x: Expression, k: int = 1, *, axis: int | None = None) -> Expression:
    """Differences of order k between neighbours. A matrix needs `axis`."""
    x, axis = with_axis(x, axis, "diff")
    if not 0 <= k < x.shape[axis]:
        raise ModelError(f"the order of `diff` must be from 0 to {x.shape[axis] - 1} here")
    operator = Difference(x.shape, k, axis)
    return x.mapped(operator, operator.result_shape) if k else x


@function("cumsum", kind="affine", shape=same_shape)
def cumsum(x: Expression, *, axis: int | None = None) -> Expression:
    """Running sums. A matrix needs `axis`."""
    x, axis = with_axis(x, axis, "cumsum")
    return x.mapped(RunningSum(x.shape, axis), x.shape)
