"""Lays the variables out in one vector, and builds the objective from the sorted terms."""

from __future__ import annotations

import operator as op
from itertools import accumulate
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.atoms.square import Square
from proxdsl.calculus import Function, Link, Objective, Pieces, Weighted
from proxdsl.expression import Variable
from proxdsl.model import Model, Term
from proxdsl.operators import Joined, Operator, Select, Stacked, Stretch
from proxdsl.operators.algebra import compose, factors_of
from proxdsl.split.multipliers import Multiplier
from proxdsl.split.penalty import Penalty
from proxdsl.split.plan import Plan, Slot, Task
from proxdsl.split.substitution import Change
from proxdsl.tape import derive

MOST_INTERCEPTS = 64


class Layout:
    """x holds the variables one after another."""

    def __init__(self, variables: list[Variable]) -> None:
        edges = [0, *accumulate(variable.size for variable in variables)]
        self.places = {v: slice(at, at + v.size) for v, at in zip(variables, edges, strict=False)}
        self.width = edges[-1]

    def joined(self, parts: dict[Any, Operator]) -> Operator:
        """Operators on single variables as one on x."""
        blocks = list(parts.values())
        if blocks[0].width == self.width:
            return blocks[0]
        return Joined(blocks, [self.places[variable].start for variable in parts], self.width)

    def positions(self, variable: Variable, index: Array | None) -> Array:
        """Where these entries of a variable, or all of them, lie in x."""
        place = self.places[variable]
        if index is None:
            return derive(np.arange, place.start, place.stop)
        return derive(op.add, index, place.start)


def assemble(
    model: Model,
    layout: Layout,
    smooth: list[Term],
    penalties: dict[Variable, Penalty],
    changes: dict[Variable, Change],
    links: list[Link],
    multipliers: list[Multiplier] | None,
) -> Plan:
    """The plan, but for its lists of nonsmooth terms. Lifted variables have no penalty."""
    spans = [term.span for term in smooth] + model.linear_spans
    functions = {
        v: penalties[v].function() if v in penalties else Function() for v in layout.places
    }
    smooth = without(smooth, fold_ridges(smooth, penalties, functions))
    places, width = list(layout.places.values()), layout.width
    linear = [model.linear.get(variable, 0.0) for variable in layout.places]
    sizes = [model.linear_sizes.get(variable, 0.0) for variable in layout.places]
    objective = Objective(
        *smooth_part(smooth, layout),
        derive(assembled, linear, places, width) if model.linear else None,
        summed(list(functions.values()), places, width),
        range(0) if links else find_intercepts(smooth, functions, layout),
        links or (),
        derive(assembled, sizes, places, width) if model.linear_sizes else None,
    )
    constant = model.constant
    for penalty in penalties.values():
        constant = derive(op.add, constant, penalty.separable.constant)
    slots = []
    for v in model.variables:
        unpacking = compose(v.unpacking, changes[v].backward) if v in changes else v.unpacking
        slots.append(Slot(v.name, v.shape, layout.places[v].start, unpacking))
    rules = [
        f"{v.name}: {'after a change of variables, ' if v in changes else ''}{penalty.rule}"
        for v, penalty in penalties.items()
        if penalty.rule
    ]
    packing = [changes[v].forward if v in changes else None for v in model.variables]
    task = Task(objective, constant, model.sense, slots, multipliers)
    return Plan(model, task, packing, spans, [], [], rules)


def without(terms: list[Term], taken: list[Term]) -> list[Term]:
    return [term for term in terms if not any(term is other for other in taken)] if taken else terms


def fold_ridges(
    smooth: list[Term], penalties: dict[Variable, Penalty], functions: dict[Variable, Function]
) -> list[Term]:
    """Move one sum of squares of each variable into its prox; return the terms moved."""
    folded: dict[Variable, Term] = {}
    for term in smooth:
        variable = next(iter(term.parts))
        if isinstance(term.atom, Square) and variable in penalties and variable not in folded:
            penalty = penalties[variable]
            if ridged := penalty.with_ridge(functions[variable], term):
                functions[variable], folded[variable] = ridged, term
                penalty.rule = ", then ".join(
                    filter(None, [f"shrink for `{term.span}`", penalty.rule])
                )
    return list(folded.values())


def smooth_part(terms: list[Term], layout: Layout) -> tuple[Function, Operator, Array]:
    """The loss, the operator and the offset of g."""
    if not terms:
        return Function(), Select(derive(np.arange, 0), layout.width), 0.0
    operators = [layout.joined(term.parts) for term in terms]
    losses: list[Function] = [Weighted(term.atom, term.weight) for term in terms]
    offsets = [0.0 if term.offset is None else term.offset for term in terms]
    if len(terms) == 1:
        return losses[0], operators[0], offsets[0]
    stacked = Stacked(operators)
    offset = derive(assembled, offsets, stacked.places, stacked.height)
    return Pieces(losses, stacked.places, stacked.height), stacked, offset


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
    smooth: list[Term], functions: dict[Variable, Function], layout: Layout
) -> range:
    """The entries of a small unpenalised variable whose columns are orthogonal."""
    for variable, function in functions.items():
        if type(function) is Function and variable.size <= MOST_INTERCEPTS:
            uses = [factors_of(term.parts[variable]) for term in smooth if variable in term.parts]
            stretched = all(
                len(factors) == 1 and isinstance(factors[0], Stretch) for factors in uses
            )
            if uses and len(functions) > 1 and (variable.size == 1 or stretched):
                return range(layout.width)[layout.places[variable]]
    return range(0)
