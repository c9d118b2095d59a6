"""Building operators in their simplest form, and reading their structure back."""

from __future__ import annotations

import operator as op

from proxdsl.arrays import Array, filled, is_array, pick
from proxdsl.operators.base import Adjoint, Operator
from proxdsl.operators.combined import Added, Composed
from proxdsl.operators.entrywise import Diagonal, Entrywise, Identity, Select, Stretch
from proxdsl.tape import derive


def factors_of(operator: Operator) -> list[Operator]:
    if isinstance(operator, Composed):
        return operator.factors
    return [] if isinstance(operator, Identity) else [operator]


def from_factors(factors: list[Operator], width: int) -> Operator:
    return Composed(factors) if len(factors) > 1 else factors[0] if factors else Identity(width)


def is_one(factor: Array) -> bool:
    """Whether this is the compiler's own 1. Data are never plain floats, so they never are."""
    return type(factor) is float and factor == 1.0


def times(left: Array, right: Array) -> Array:
    if type(left) is float and type(right) is float:
        return left * right
    return right if is_one(left) else left if is_one(right) else derive(op.mul, left, right)


def compose(outer: Operator, inner: Operator) -> Operator:
    """x -> outer(inner(x)). Neighbouring diagonals merge, and scalars move to the outside."""
    if isinstance(inner, Identity):
        return outer
    before, after = factors_of(outer), factors_of(inner)
    first = after[0]
    if before and isinstance(first, Diagonal):
        if isinstance(last := before[-1], Diagonal):
            scale = times(last.scale, first.scale)
            merged = [] if is_one(scale) else [Diagonal(first.size, scale)]
            before, after = before[:-1], merged + after[1:]
        elif not is_array(first.scale):
            rest = from_factors(before + after[1:], inner.width)
            return compose(Diagonal(outer.height, first.scale), rest)
    return from_factors(before + after, inner.width)


def add(summands: list[Operator]) -> Operator:
    """The sum of operators of one shape. Diagonals merge."""
    diagonals = [summand for summand in summands if isinstance(summand, Diagonal)]
    if len(diagonals) > 1:
        scale = diagonals[0].scale
        for diagonal in diagonals[1:]:
            scale = derive(op.add, scale, diagonal.scale)
        others = [summand for summand in summands if not isinstance(summand, Diagonal)]
        summands = [Diagonal(diagonals[0].size, scale), *others]
    return Added(summands) if len(summands) > 1 else summands[0]


def split_scale(operator: Operator) -> tuple[Array, Operator]:
    """The diagonal on the outside of an operator, and the rest of it."""
    factors = factors_of(operator)
    if factors and isinstance(factors[0], Diagonal):
        return factors[0].scale, from_factors(factors[1:], operator.width)
    return 1.0, operator


def as_entrywise(operator: Operator) -> tuple[Array, Array | None] | None:
    """(scale, index) if the operator is x -> scale * x[index]; the index None is all of x."""
    scale: Array = 1.0
    index = None
    for factor in factors_of(operator):
        if isinstance(factor, Diagonal):
            own = factor.scale if index is None else derive(pick, factor.scale, index)
            scale = times(scale, own)
        elif isinstance(factor, Entrywise):
            sources = factor.index if isinstance(factor, Select) else derive(sources_of, factor)
            index = sources if index is None else derive(op.getitem, sources, index)
        else:
            return None
    return scale, index


def sources_of(operator: Entrywise) -> Array:
    return operator.sources()


def column_sums(operator: Operator) -> Array:
    """ones @ operator, as a scalar where all its entries are plainly equal."""
    sums: Array = 1.0
    for factor in factors_of(operator):
        if isinstance(factor, Diagonal):
            sums = times(sums, factor.scale)
        elif is_array(sums) or not is_summation(factor):
            sums = derive(pull_back, factor, sums)
    return sums


def is_summation(operator: Operator) -> bool:
    return isinstance(operator, Adjoint) and isinstance(operator.inner, Stretch)


def pull_back(operator: Operator, weights: Array) -> Array:
    return operator.adjoint(filled(weights, operator.height))


def operator_sign(operator: Operator) -> int:
    return operator.sign()
