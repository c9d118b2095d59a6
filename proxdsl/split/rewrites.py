"""Terms and bounds on differences of neighbours, rewritten as atoms that have a prox."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import Array, are_equal, filled, is_array, is_positive, is_zero
from proxdsl.atoms.isotonic import Isotonic
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.tv import TotalVariation
from proxdsl.model import Bounds, Model, Term
from proxdsl.operators import Added, Diagonal, Difference, Identity, Operator, Select
from proxdsl.operators.algebra import as_entrywise, factors_of, from_factors, split_scale, times
from proxdsl.split.substitution import has_no_zero
from proxdsl.tape import assume, derive


def rewrite(model: Model) -> Model:
    terms = [as_total_variation(term) or term for term in model.terms]
    if not (model.bounds or model.limits):
        return model if all(map(op.is_, terms, model.terms)) else model._replace(terms=terms)
    cones = [as_isotonic(bounds) for bounds in model.bounds]
    return model._replace(
        terms=[*terms, *filter(None, cones)],
        bounds=[bounds for bounds, cone in zip(model.bounds, cones, strict=True) if not cone],
        limits=[
            limit._replace(terms=[as_total_variation(term) or term for term in limit.terms])
            for limit in model.limits
        ],
    )


def as_total_variation(term: Term) -> Term | None:
    """`norm1(diff(x))`, perhaps with a weight on each difference."""
    kink = term.atom
    if not (isinstance(kink, Kink) and (found := as_differences(term.parts))):
        return None
    scale, parts, count = found
    if not (
        assume(are_equal, kink.right, derive(op.neg, kink.left)) and assume(has_no_zero, scale)
    ):
        return None
    weight, edges = times(times(term.weight, kink.right), derive(abs, scale)), 1.0
    if is_array(weight):
        if not assume(is_positive, weight):
            return None
        weight, edges = 1.0, weight
    offset = None if term.offset is None else derive(with_differences, term.offset, scale, count)
    return Term(TotalVariation(edges), weight, parts, offset, term.span)


def as_isotonic(bounds: Bounds) -> Term | None:
    """`diff(x) >= c` or `diff(x) <= c`."""
    found = as_differences(bounds.parts)
    if not found or found[2] == 1:  # a single inequality is a slab, which fuses with more
        return None
    scale, parts, count = found
    if not (side := assume(finite_side, bounds.lower, bounds.upper)):
        return None
    rising = assume(is_positive, scale)
    if not (rising or assume(is_positive, derive(op.neg, scale))):
        return None
    end, offset = bounds.lower if side > 0 else bounds.upper, None
    if not assume(is_zero, end):
        offset = derive(with_differences, derive(op.neg, end), scale, count)
    return Term(Isotonic(rising == (side > 0)), 1.0, parts, offset, bounds.span)


def as_differences(parts: dict[Any, Operator]) -> tuple[Array, dict[Any, Operator], int] | None:
    """(scale, parts of z, count) if these parts make the `count` entries of scale · diff(z)."""
    variable, operator = next(iter(parts.items()))
    if len(parts) > 1 or isinstance(operator, Diagonal):
        return None
    scale, rest = split_scale(operator)
    first, *others = factors_of(rest)
    if isinstance(first, Added) and (walk := as_walk(first)):
        scale, others = times(scale, walk[0]), [*factors_of(walk[1]), *others]
    elif not (isinstance(first, Difference) and first.height == first.width - 1):
        return None
    inner = from_factors(others, operator.width)
    return (scale, {variable: inner}, first.height) if as_entrywise(inner) else None


def as_walk(added: Added) -> tuple[Array, Operator] | None:
    """`x[1:] - x[:-1]` and its like, as the scale and the entries whose differences it takes."""
    one, other, *more = map(as_entrywise, added.summands)
    if more or not (one and other) or one[1] is None or other[1] is None:
        return None
    if not assume(are_equal, one[0], derive(op.neg, other[0])):
        return None
    for (scale, later), (_, earlier) in ((one, other), (other, one)):
        if assume(is_one_behind, earlier, later):
            index = derive(np.append, earlier, derive(op.getitem, later, -1))
            whole = assume(is_in_order, index, added.width)
            return scale, Identity(added.width) if whole else Select(index, added.width)
    return None


def is_one_behind(earlier: Array, later: Array) -> bool:
    return np.array_equal(earlier[1:], later[:-1])


def is_in_order(index: Array, size: int) -> bool:
    return np.array_equal(index, np.arange(size))


def finite_side(lower: Array, upper: Array) -> int:
    """1 if just the lower bounds are finite, -1 if just the upper ones, and otherwise 0."""
    if np.isfinite(lower).all() and np.isinf(upper).all():
        return 1
    return -1 if np.isinf(lower).all() and np.isfinite(upper).all() else 0


def with_differences(offset: Array, scale: Array, count: int) -> Array:
    """A vector whose differences, times `scale`, are `offset`."""
    return np.append(0.0, np.cumsum(filled(offset / scale, count)))
