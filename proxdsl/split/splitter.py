"""Sorts a model's terms into the smooth g, the prox-friendly h and, if need be, links."""

from __future__ import annotations

from contextlib import suppress

from proxdsl.arrays import is_zero
from proxdsl.errors import ModelError
from proxdsl.expression import Variable
from proxdsl.model import Bounds, Model, Term
from proxdsl.operators.algebra import split_scale
from proxdsl.split.assembly import Layout, assemble, without
from proxdsl.split.composed import composed_plan
from proxdsl.split.penalty import Penalty
from proxdsl.split.plan import NoJointProx, Plan, refusal
from proxdsl.split.rewrites import rewrite
from proxdsl.split.substitution import substitute
from proxdsl.tape import assume


def split(model: Model) -> Plan:
    """g + h where a rule gives h a prox. Otherwise any convex model has a composed plan."""
    try:
        return fused_plan(model)
    except NoJointProx as error:
        refused = error
    # Only now, so that a plan which doesn't need a zero weight also serves any other.
    if idle := [t for t in model.terms if not hasattr(t.atom, "gradient") and is_idle(t)]:
        rest = model._replace(terms=without(model.terms, idle))
        with suppress(NoJointProx):
            plan = fused_plan(rest) if not rest.is_convex else split(rest)
            return plan._replace(model=model, prox=[*plan.prox, *(term.span for term in idle)])
    if not model.is_convex:
        raise ModelError(*refused.args)
    return composed_plan(model)


def is_idle(term: Term) -> bool:
    """Whether a weight of zero, outside the atom or inside a norm, leaves nothing of the term."""
    scales = (split_scale(operator)[0] for operator in term.parts.values())
    inside = term.atom.homogeneous and term.offset is None
    return assume(is_zero, term.weight) or (inside and all(assume(is_zero, s) for s in scales))


def fused_plan(written: Model) -> Plan:
    for item in written.items():
        if any(type(part) is not Variable for part in item.parts):
            raise refusal(item.span, "it applies one nonlinear function to another")
    model, changes = substitute(rewrite(written))
    penalties = {variable: Penalty(variable.size) for variable in model.variables}

    def owner(item: Term | Bounds) -> Penalty:
        return penalties[next(iter(item.parts))]

    smooth: list[Term] = []
    prox = []
    for term in model.terms:
        if hasattr(term.atom, "gradient"):
            smooth.append(term)
        else:
            owner(term).add_term(term)
            prox.append(term.span)
    for bounds in model.bounds:
        owner(bounds).add_bounds(bounds)
        prox.append(bounds.span)
    for limit in model.limits:
        owner(limit.terms[-1]).add_limit(limit)
        prox.append(limit.span)
    # A gradient that grows without bound at the edge of a domain is better met by a prox.
    barriers = [term for term in smooth if is_barrier(term) and owner(term).take_barrier(term)]
    prox += [term.span for term in barriers]
    smooth, layout = without(smooth, barriers), Layout(model.variables)
    plan = assemble(
        model, layout, smooth, penalties, changes, [], None if written.comparisons else []
    )
    return plan._replace(model=written, prox=prox)


def is_barrier(term: Term) -> bool:
    return term.atom.elementwise and hasattr(term.atom, "prox") and term.atom.interior() is not None
