"""Sorts a model's terms into the smooth g and the prox-friendly h."""

from __future__ import annotations

import operator as op
from itertools import accumulate
from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_zero
from proxdsl.atoms.square import Square
from proxdsl.calculus import Function, Objective, Pieces, Weighted
from proxdsl.errors import ModelError
from proxdsl.expression import Variable
from proxdsl.model import Bounds, Model, Term
from proxdsl.operators import Joined, Operator, Select, Stacked, Stretch
from proxdsl.operators.algebra import compose, factors_of, split_scale
from proxdsl.split.penalty import Penalty
from proxdsl.split.plan import Plan, Slot, Task, refusal
from proxdsl.split.rewrites import rewrite
from proxdsl.split.substitution import substitute
from proxdsl.tape import assume, derive

MOST_INTERCEPTS = 64


def split(written: Model) -> Plan:
    try:
        return plan_of(written, written)
    except ModelError:
        # Only now, so that a plan which doesn't need a zero weight also serves any other.
        idle = [t for t in written.terms if not hasattr(t.atom, "gradient") and is_idle(t)]
        if not idle:
            raise
    plan = plan_of(written._replace(terms=without(written.terms, idle)), written)
    return plan._replace(prox=[*plan.prox, *(term.span for term in idle)])


def is_idle(term: Term) -> bool:
    """Whether a weight of zero, outside the atom or inside a norm, leaves nothing of the term."""
    scales = (split_scale(operator)[0] for operator in term.parts.values())
    inside = term.atom.homogeneous and term.offset is None
    return assume(is_zero, term.weight) or (inside and all(assume(is_zero, s) for s in scales))


def plan_of(model: Model, written: Model) -> Plan:
    model, changes = substitute(rewrite(model))
    variables = model.variables
    penalties = {variable: Penalty(variable.size) for variable in variables}

    def owner(item: Term | Bounds) -> Penalty:
        if any(type(part) is not Variable for part in item.parts):
            raise refusal(item.span, "it applies one nonlinear function to another")
        return penalties[next(iter(item.parts))]

    smooth: list[Term] = []
    prox = []
    for term in model.terms:
        penalty = owner(term)
        if hasattr(term.atom, "gradient"):
            smooth.append(term)
        else:
            penalty.add_term(term)
            prox.append(term.span)
    for bounds in model.bounds:
        owner(bounds).add_bounds(bounds)
        prox.append(bounds.span)
    for limit in model.limits:
        [*_, penalty] = map(owner, limit.terms)
        penalty.add_limit(limit)
        prox.append(limit.span)
    # A gradient that grows without bound at the edge of a domain is better met by a prox.
    barriers = [term for term in smooth if is_barrier(term) and owner(term).take_barrier(term)]
    prox += [term.span for term in barriers]
    smooth = without(smooth, barriers)
    smooth_spans = [term.span for term in smooth] + model.linear_spans

    functions = {variable: penalty.function() for variable, penalty in penalties.items()}
    smooth = without(smooth, fold_ridges(smooth, penalties, functions))
    edges = [0, *accumulate(variable.size for variable in variables)]
    starts, width = dict(zip(variables, edges, strict=False)), edges[-1]
    places = [slice(starts[v], starts[v] + v.size) for v in variables]
    linear = [model.linear.get(variable, 0.0) for variable in variables]
    objective = Objective(
        *smooth_part(smooth, starts, width),
        derive(assembled, linear, places, width) if model.linear else None,
        summed(list(functions.values()), places, width),
        find_intercepts(smooth, functions, starts),
    )
    constant = model.constant
    for penalty in penalties.values():
        constant = derive(op.add, constant, penalty.separable.constant)
    slots = []
    for v in variables:
        unpacking = compose(v.unpacking, changes[v].backward) if v in changes else v.unpacking
        slots.append(Slot(v.name, v.shape, starts[v], unpacking))
    rules = [
        f"{v.name}: {'after a change of variables, ' if v in changes else ''}{penalty.rule}"
        for v, penalty in penalties.items()
        if penalty.rule
    ]
    packing = [changes[v].forward if v in changes else None for v in variables]
    return Plan(
        written, Task(objective, constant, model.sense, slots), packing, smooth_spans, prox, rules
    )


def is_barrier(term: Term) -> bool:
    return term.atom.elementwise and hasattr(term.atom, "prox") and term.atom.interior() is not None


def without(terms: list[Term], taken: list[Term]) -> list[Term]:
    return [term for term in terms if not any(term is other for other in taken)] if taken else terms


def fold_ridges(
    smooth: list[Term], penalties: dict[Variable, Penalty], functions: dict[Variable, Function]
) -> list[Term]:
    """Move one sum of squares of each variable into its prox; return the terms moved."""
    folded: dict[Variable, Term] = {}
    for term in smooth:
        variable = next(iter(term.parts))
        if isinstance(term.atom, Square) and variable not in folded:
            penalty = penalties[variable]
            if ridged := penalty.with_ridge(functions[variable], term):
                functions[variable], folded[variable] = ridged, term
                penalty.rule = ", then ".join(
                    filter(None, [f"shrink for `{term.span}`", penalty.rule])
                )
    return list(folded.values())


def smooth_part(
    terms: list[Term], starts: dict[Variable, int], width: int
) -> tuple[Function, Operator, Array]:
    """The loss, the operator and the offset of g."""
    if not terms:
        return Function(), Select(derive(np.arange, 0), width), 0.0
    operators = [joined(term.parts, starts, width) for term in terms]
    losses: list[Function] = [Weighted(term.atom, term.weight) for term in terms]
    offsets = [0.0 if term.offset is None else term.offset for term in terms]
    if len(terms) == 1:
        return losses[0], operators[0], offsets[0]
    stacked = Stacked(operators)
    offset = derive(assembled, offsets, stacked.places, stacked.height)
    return Pieces(losses, stacked.places, stacked.height), stacked, offset


def joined(parts: dict[Any, Operator], starts: dict[Variable, int], width: int) -> Operator:
    blocks = list(parts.values())
    return (
        blocks[0] if blocks[0].width == width else Joined(blocks, [starts[v] for v in parts], width)
    )


def summed(functions: list[Function], places: list[slice], size: int) -> Function:
    if len(functions) > 1:
        return Pieces(functions, places, size)
    return functions[0] if functions else Function()


def assembled(pieces: list[Array], places: list[slice], size: int) -> Array:
    whole = np.empty(size)
    for piece, place in zip(pieces, places, strict=True):
        whole[place] = piece
    return whole


def find_intercepts(
    smooth: list[Term], functions: dict[Variable, Function], starts: dict[Variable, int]
) -> range:
    """The entries of a small unpenalised variable whose columns are orthogonal."""
    for variable, function in functions.items():
        if type(function) is Function and variable.size <= MOST_INTERCEPTS:
            uses = [factors_of(term.parts[variable]) for term in smooth if variable in term.parts]
            stretched = all(
                len(factors) == 1 and isinstance(factors[0], Stretch) for factors in uses
            )
            if uses and len(functions) > 1 and (variable.size == 1 or stretched):
                return range(starts[variable], starts[variable] + variable.size)
    return range(0)
