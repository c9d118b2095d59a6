"""How a term reads its variable, and the term as a function of the entries that it reads."""

from __future__ import annotations

import operator as op

from proxdsl.arrays import Array, is_array, ratio
from proxdsl.calculus import Function, Scaled, Weighted
from proxdsl.expression import Whole
from proxdsl.model import Bounds, Term
from proxdsl.operators.algebra import as_entrywise, is_one, times
from proxdsl.split.fusion import Coupled
from proxdsl.split.plan import refusal
from proxdsl.split.substitution import has_no_zero, is_distinct
from proxdsl.tape import assume, derive


def reading(item: Term | Bounds) -> tuple[Array, Array | None] | None:
    """(scale, index) if the item reads scale · x[index] of a single variable."""
    return as_entrywise(next(iter(item.parts.values()))) if len(item.parts) == 1 else None


def centre_of(term: Term, scale: Array, default: float | None = None) -> Array | None:
    """Where the term's argument is zero."""
    if term.offset is None:
        return default
    return derive(op.neg, term.offset if is_one(scale) else derive(ratio, term.offset, scale))


def as_coupled(term: Term, scale: Array, index: Array | None) -> Coupled:
    atom = term.atom
    if (is_array(scale) and not atom.elementwise) or not (
        index is None or assume(is_distinct, index)
    ):
        raise refusal(
            term.span, "it reads an entry twice, or weighs entries in a way that it can't"
        )
    function: Function = Weighted(atom, term.weight)
    if not is_one(scale):
        pulls_out = atom.homogeneous and atom.even and not is_array(scale)
        if not ((pulls_out and term.offset is None) or assume(has_no_zero, scale)):
            raise refusal(term.span, "it scales the variable by zero")
        outside = Weighted(atom, times(term.weight, derive(abs, scale))) if pulls_out else None
        function = outside or Scaled(function, scale)
    return Coupled(
        function,
        index,
        centre_of(term, scale),
        term.span,
        f"the prox of {atom.formula}",
        homogeneous=atom.homogeneous,
        absolute=atom.even and atom.monotone == "outward",
        spherical=atom.radial and isinstance(atom.blocks, Whole),
        fusing=atom.fusing,
    )
