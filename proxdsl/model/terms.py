"""The model in its normal form: a sum of weight × atom(affine map), and bounds."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from proxdsl.arrays import Array, dot, filled, flatten
from proxdsl.errors import Span
from proxdsl.expression import Application, Atom, Expression, Variable
from proxdsl.operators import Operator

Point = dict[Variable, Array]


class Term(NamedTuple):
    """Σ weight · atom(Σ parts[v] @ v + offset), with no negative weight."""

    atom: Atom
    weight: Array
    parts: dict[Any, Operator]
    offset: Array | None
    span: Span

    @property
    def is_nested(self) -> bool:
        return any(type(part) is not Variable for part in self.parts)


class Bounds(NamedTuple):
    """lower <= Σ parts[v] @ v <= upper, entry by entry. Either may be infinite."""

    parts: dict[Any, Operator]
    lower: Array
    upper: Array
    span: Span


class Limit(NamedTuple):
    """The sum of the terms is at most `bound`, or below it if `strict`."""

    terms: list[Term]
    bound: Array
    strict: bool
    span: Span


class Model(NamedTuple):
    """Minimise the terms + Σ linear[v]·v + constant. To maximise, `sense` is -1."""

    variables: list[Variable]
    terms: list[Term]
    linear: dict[Variable, Array]
    linear_spans: list[Span]
    constant: Array
    bounds: list[Bounds]
    limits: list[Limit]
    sense: float
    comparisons: list[tuple[Expression, Array, Array]]  # every constraint, with its bounds

    def every_term(self) -> list[Term]:
        """The terms of the objective and of the limits."""
        return [*self.terms, *(term for limit in self.limits for term in limit.terms)]

    def items(self) -> list[Term | Bounds]:
        """Everything that reads the variables through operators."""
        return [*self.every_term(), *self.bounds]

    def value(self, point: Point) -> float:
        """The objective as written."""
        total = self.constant + sum(dot(c, point[variable]) for variable, c in self.linear.items())
        for term in self.terms:
            values = term.atom.value(np, evaluate(term.parts, term.offset, point))
            total += np.where(term.weight > 0, term.weight * values, 0.0).sum()
        return float(self.sense * total)

    def violation(self, point: Point) -> float:
        """The most by which the point breaks a constraint."""
        worst = 0.0
        for expression, lower, upper in self.comparisons:
            value = evaluate(expression.parts, None, point)
            worst = max(worst, np.max(lower - value), np.max(value - upper))
        return float(worst)


def evaluate(parts: dict[Any, Operator], offset: Array | None, point: Point) -> Array:
    total = 0.0 if offset is None else offset
    for part, operator in parts.items():
        if isinstance(part, Application):
            inner = part.argument
            shift = None if inner.offset is None else flatten(inner.offset, inner.shape)
            entries = filled(part.atom.value(np, evaluate(inner.parts, shift, point)), 1)
        else:
            entries = point[part]
        total = total + operator.apply(entries)
    return total
