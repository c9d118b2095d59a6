"""A model as a sum of parts that can be weighed and evaluated one by one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from proxdsl.arrays import Array, dot
from proxdsl.expression import Expression, Variable
from proxdsl.model import Model, Outline, outline_of
from proxdsl.model.binder import Summands
from proxdsl.model.evaluator import Evaluator
from proxdsl.model.outline import signed_summands
from proxdsl.model.shapes import Inference
from proxdsl.paths.batches import apply_each
from proxdsl.solving import Data
from proxdsl.syntax import Name, Node, Product

Tables = Mapping[Variable, Array]  # for each variable, its stored entries at several points


@lru_cache(maxsize=64)
def weighable(
    outline: Outline, variables: frozenset[str], rows: frozenset[str]
) -> tuple[Outline, dict[int, str]]:
    """The same model with its brackets multiplied out, and a factor on each summand with rows.

    The factors are new data. Their names come with the places of their summands.
    """
    program, span = outline.program, outline.program.objective.span
    stem = "factor"
    while any(name.startswith(stem) for name in (*outline.first_use, *outline.called)):
        stem += "_"
    text, factors = "", {}
    for place, (sign, node, names) in enumerate(
        multiplied_out(outline, program.objective, variables)
    ):
        if names & rows:
            factors[place] = f"{stem}{place}"
            node = Product((Name(factors[place], span=span), node), ("*",), span=span)
        text += f" {'-' if sign < 0 else '+'} ({node})"
    objective = outline_of(text.removeprefix(" +")).program.objective
    return outline_of(str(replace(program, objective=objective))), factors


def multiplied_out(
    outline: Outline, node: Node, variables: Collection[str]
) -> Iterator[tuple[float, Node, frozenset[str]]]:
    """The summands with their signs and names, where c*(a + b) counts as c*a and c*b."""
    for sign, summand in signed_summands(node):
        names = outline.names_in[id(summand)]
        if isinstance(summand, Product) and "@" not in summand.operators:
            named = [outline.names_in[id(operand)] for operand in summand.operands]
            places = [place for place, own in enumerate(named) if not own.isdisjoint(variables)]
            if len(places) == 1:
                before, (inner, *after) = (
                    summand.operands[: places[0]],
                    summand.operands[places[0] :],
                )
                outer = frozenset().union(*named[: places[0]], *named[places[0] + 1 :])
                for own, part, within in multiplied_out(outline, inner, variables):
                    yield (
                        sign * own,
                        replace(summand, operands=(*before, part, *after)),
                        outer | within,
                    )
                continue
        yield sign, summand, names


class Reading(Evaluator):
    """The summands on one set of rows. Nodes whose ids are in `fixed` have those values."""

    def __init__(
        self,
        outline: Outline,
        data: Data,
        like: Evaluator | None = None,
        fixed: Mapping[int, Expression] | None = None,
    ) -> None:
        """The variables are those of `like`, if it is given."""
        super().__init__(outline, data)
        self.fixed = fixed or {}
        if like is None:
            Inference(self, outline.variables(data)).run()
        else:
            self.variables, self.intercepts = like.variables, like.intercepts

    def value(self, node: Node) -> Expression:
        return self.fixed[id(node)] if id(node) in self.fixed else super().value(node)

    def summand(self, place: int) -> Model:
        """One summand, as a term of what is minimised."""
        sign, node = self.outline.summands[place]
        sense = -1.0 if self.outline.program.maximize else 1.0
        parts = Summands(self)
        parts.add(self.value(node), sign * sense, node, sense)
        variables = list(self.variables.values())
        return Model(variables, parts.terms, parts.linear, [], parts.constant, [], [], 1.0, [])


def values_at(model: Model, tables: Tables) -> Array:
    """The model's value at each row of the tables."""
    count = len(next(iter(tables.values())))
    if any(term.is_nested for term in model.terms):
        points = ({v: table[row] for v, table in tables.items()} for row in range(count))
        return np.array([model.value(point) for point in points])
    total = np.full(count, model.constant) + sum(tables[v] @ c for v, c in model.linear.items())
    for atom, weight, parts, offset, *_ in model.terms:
        arguments: Array = sum(apply_each(operator, tables[v]) for v, operator in parts.items())
        arguments = arguments + (0.0 if offset is None else offset)
        if atom.elementwise:
            total += np.where(weight > 0, weight * atom.value(np, arguments), 0.0).sum(axis=1)
        else:
            total += [dot(weight, atom.value(np, row)) for row in arguments]
    return total
