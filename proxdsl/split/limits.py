"""A bound on a convex function, as the indicator of its level set."""

from __future__ import annotations

import operator as op
from collections.abc import Callable

from proxdsl.arrays import Array, is_array, is_positive, is_zero
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.square import Square
from proxdsl.calculus import Ball, Function, Level, Weighted
from proxdsl.model import Limit, Term
from proxdsl.split.fusion import Coupled
from proxdsl.split.plan import refusal
from proxdsl.split.reading import as_coupled, reading
from proxdsl.split.separable import Separable
from proxdsl.split.substitution import is_distinct
from proxdsl.tape import assume, derive

# From some nonsmooth terms and some squares to their sum, if that has a prox.
Summing = Callable[[list[Term], list[Term]], Function | None]


def as_level(limit: Limit, add_up: Summing) -> Coupled:
    """The constraint as the indicator of a level set."""
    rule = f"the projection on `{limit.span}`"
    squares = [term for term in limit.terms if isinstance(term.atom, Square)]
    terms = [term for term in limit.terms if not isinstance(term.atom, Square)]
    readings = [reading(term) for term in terms]
    if not terms or not all(readings) or len({next(iter(term.parts)) for term in limit.terms}) > 1:
        raise refusal(limit.span, "it limits a function that mixes entries or variables")
    if len(limit.terms) == 1 and hasattr(terms[0].atom, "level_set"):
        if is_array(terms[0].weight) or not assume(is_positive, terms[0].weight):
            raise refusal(limit.span, "its weight must be one positive number")
        indicator = terms[0].atom.level_set(
            derive(op.truediv, limit.bound, terms[0].weight), limit.strict
        )
        item = as_coupled(terms[0]._replace(atom=indicator, weight=1.0), *readings[0])  # type: ignore[misc]
        return item._replace(rule=rule)
    if not all(term.atom.homogeneous and hasattr(term.atom, "prox") for term in terms):
        raise refusal(limit.span, "only norms, with or without a ridge, can be limited")
    if len(limit.terms) == 1:
        item = as_norm(terms[0], *readings[0])  # type: ignore[misc]
        ball = Ball(item.function, limit.bound)
        return item._replace(function=ball, rule=rule, homogeneous=False, fusing=False)
    function = add_up(terms, squares)
    if function is None or any(term.offset is not None for term in limit.terms):
        raise refusal(limit.span, "its terms have no joint prox")
    return Coupled(Level(function, limit.bound), None, None, limit.span, rule)


def as_norm(term: Term, scale: Array, index: Array | None) -> Coupled:
    if not isinstance(term.atom, Kink):
        return as_coupled(term, scale, index)
    operator = next(iter(term.parts.values()))
    own = index is not None and assume(is_distinct, index)
    kinks = Separable(operator.height if own else operator.width)
    kinks.set_kinks([(term, scale, None if own else index)])
    assert kinks.kink
    if not assume(is_zero, kinks.constant):
        raise refusal(term.span, "some of its entries are constants")
    function = Weighted(kinks.kink, kinks.weight)
    return Coupled(function, index if own else None, kinks.centre, term.span, "", absolute=True)
