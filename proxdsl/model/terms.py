"""The model in its normal form: a sum of weight × atom(affine map), and bounds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from proxdsl.arrays import Array, dot, filled, flatten, ratio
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
    """lower <= Σ parts[v] @ v <= upper, entry by entry. Either may be infinite.

    A part may be an atom's values, and the bound is then an upper one.
    """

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


class Exchange:
    """From the multiplier of a comparison's plain form to that of the comparison as written.

    The written side is `scale` times the plain one, near the bound. With an `atom`, it is
    `scale` times that atom of the plain side plus `shift`.
    """

    def __init__(
        self, signed: bool, scale: Array = 1.0, atom: Atom | None = None, shift: Array = 0.0
    ) -> None:
        self.signed, self.scale, self.atom, self.shift = signed, scale, atom, shift

    def price(self, y: Array, lower: Array, upper: Array) -> Array:
        atom = self.atom
        if atom is None:
            own = y if self.signed else np.abs(y)
        elif hasattr(atom, "gradient"):
            edge = np.where(y > 0, upper, np.where(y < 0, lower, 1.0 - self.shift)) + self.shift
            own = ratio(y, atom.gradient(np, edge))
        else:
            own = atom.gauge(np, y) if atom.homogeneous else atom.blocks.total(y)
        return np.asarray(ratio(own, self.scale))


class Comparison(NamedTuple):
    """lower <= x <= upper as written. `plain` says the same, with fewer atoms if it can."""

    x: Expression
    lower: Array
    upper: Array
    plain: Bounds
    exchange: Exchange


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
    comparisons: list[Comparison]  # `bounds` and `limits` restate these
    linear_sizes: Mapping[Variable, Array] = {}  # of the terms that `linear` adds up, where it does

    def every_term(self) -> list[Term]:
        """The terms of the objective and of the limits."""
        return [*self.terms, *(term for limit in self.limits for term in limit.terms)]

    def items(self) -> list[Term | Bounds]:
        """Everything that reads the variables through operators."""
        return [*self.every_term(), *self.bounds]

    def nested(self) -> list[Application]:
        """The atoms that stand inside other atoms, or inside bounds."""
        found = [p for item in self.items() for p in item.parts if type(p) is Application]
        seen = dict.fromkeys(found)
        while found:
            inner = [p for p in found.pop().argument.parts if type(p) is Application]
            found += [part for part in inner if part not in seen]
            seen |= dict.fromkeys(inner)
        return list(seen)

    @property
    def is_convex(self) -> bool:
        return all(item.atom.convex for item in (*self.every_term(), *self.nested()))  # type: ignore[attr-defined]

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
        for expression, lower, upper, _, _ in self.comparisons:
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
