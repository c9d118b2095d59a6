"""Makes a node each time the parser completes a rule, so nothing here recurses."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from proxdsl.errors import ModelError, Span
from proxdsl.syntax import tree
from proxdsl.syntax.limits import check_depth
from proxdsl.syntax.tokens import cover

# What a rule matched, in order: lark's tokens (each a str whose `value` is its span) and whatever
# the methods for the inner rules returned.
Parts = Sequence[Any]

_CONSTANTS = {"True": True, "False": False, "None": None}
_COMPARISONS = {"≤": "<=", "≥": ">="}


class Phrase(NamedTuple):
    """A finished node, with what its parent needs to know."""

    node: tree.Node
    span: Span  # the node's, widened over any parentheses and unary plus
    depth: int = 0  # operations on the longest way down to a leaf


class Argument(NamedTuple):
    keyword: Span | None
    phrase: Phrase


class Clause(NamedTuple):
    keyword: Span
    nodes: tuple[Any, ...]
    span: Span


class Builder:
    """One method for each rule of the grammar. It has no state, so all threads share one."""

    def program(self, parts: Parts) -> tree.Program:
        clauses: dict[str, tuple[Any, ...]] = {}
        for keyword, nodes, _ in (part for part in parts if isinstance(part, Clause)):
            kind = "declarations" if str(keyword) == "over" else "constraints"
            if kind in clauses:
                raise ModelError(
                    f"`{keyword}` opens a second list of {kind}.",
                    keyword,
                    "Write one list, separated by commas.",
                )
            clauses[kind] = nodes
        return tree.Program(
            maximize=parts[0] in ("maximize", "maximise"),
            objective=_nodes(parts)[0],
            declarations=clauses.get("declarations", ()),
            constraints=clauses.get("constraints", ()),
            span=_span(parts),
        )

    def over(self, parts: Parts) -> Clause:
        declarations = tuple(part for part in parts if isinstance(part, tree.Declaration))
        for repeat in _repeats((d.name, d.span) for d in declarations):
            raise ModelError("This variable is declared twice.", repeat, "List each name once.")
        return Clause(parts[0].value, declarations, _span(parts))

    def declaration(self, parts: Parts) -> tree.Declaration:
        sizes = _nodes(parts) if len(parts) > 1 else None
        return tree.Declaration(str(parts[0]), sizes, span=_span(parts))

    def subject_to(self, parts: Parts) -> Clause:
        constraints = tuple(part for part in parts if isinstance(part, tree.Constraint))
        return Clause(parts[0].value, constraints, _span(parts))

    def constraint(self, parts: Parts) -> tree.Constraint:
        if len(parts) == 1:
            raise ModelError(
                "This constraint has no comparison.",
                _span(parts),
                "Each constraint needs its own `<=`, `>=` or `==`, as in `w >= 0, b >= 0`.",
            )
        operators = tuple(_COMPARISONS.get(operator, operator) for operator in _operators(parts))
        return tree.Constraint(_nodes(parts), operators, span=_span(parts))

    def sum(self, parts: Parts) -> Phrase:
        return _operation(tree.Sum, parts, _nodes(parts), _operators(parts))

    def product(self, parts: Parts) -> Phrase:
        return _operation(tree.Product, parts, _nodes(parts), _operators(parts))

    def signed(self, parts: Parts) -> Phrase:
        sign, operand = parts
        if sign == "+":
            return operand._replace(span=_span(parts))
        return _operation(tree.Negate, parts, operand.node)

    def power(self, parts: Parts) -> Phrase:
        return _operation(tree.Power, parts, *_nodes(parts))

    def transpose(self, parts: Parts) -> Phrase:
        return _operation(tree.Transpose, parts, parts[0].node)

    def number(self, parts: Parts) -> Phrase:
        digits, span = str(parts[0]), parts[0].value
        value = float(digits)
        if math.isinf(value) and digits != "inf":
            mend = "The largest is about 1.8e308. For infinity, write `inf`."
            raise ModelError("This number is too large for floating point.", span, mend)
        if value == 0 and digits.lower().partition("e")[0].strip("0._"):
            mend = "The smallest is about 5e-324. For zero, write `0`."
            raise ModelError("This number is too small for floating point.", span, mend)
        return Phrase(tree.Number(value, span=span), span)

    def name(self, parts: Parts) -> Phrase:
        span = parts[0].value
        return Phrase(tree.Name(str(span), span=span), span)

    def literal(self, parts: Parts) -> Phrase:
        word, span = str(parts[0]), parts[0].value
        return Phrase(tree.Literal(_CONSTANTS.get(word, word[1:-1]), span=span), span)

    def parentheses(self, parts: Parts) -> Phrase:
        if len(parts) == 3:  # with no comma, they only group
            return parts[1]._replace(span=_span(parts))
        return self.brackets(parts)

    def brackets(self, parts: Parts) -> Phrase:
        return _operation(tree.List, parts, _nodes(parts))

    def norm(self, parts: Parts) -> Phrase:
        operand, *order = _nodes(parts)
        return _operation(tree.Norm, parts, operand, order[0] if order else None)

    def index(self, parts: Parts) -> Phrase:
        match _nodes(parts):
            case operand, tree.List(items, span=span) if len(parts) == 4 and str(span)[0] == "(":
                # As in NumPy, X[(0, 1)] is X[0, 1], not X[[0, 1]].
                if not items:
                    raise ModelError("This index is empty.", span, "Remove it.")
                return _operation(tree.Index, parts, operand, items)
            case nodes:
                return _operation(tree.Index, parts, nodes[0], nodes[1:])

    def slice(self, parts: Parts) -> Phrase:
        bounds: list[tree.Node | None] = [None, None, None]
        colons = 0
        for part in parts:
            if isinstance(part, Phrase):
                bounds[colons] = part.node
            else:
                colons += 1
        return _operation(tree.Slice, parts, *bounds)

    def argument(self, parts: Parts) -> Argument:
        return Argument(parts[0].value if len(parts) > 1 else None, parts[-1])

    def call(self, parts: Parts) -> Phrase:
        arguments = [part for part in parts if isinstance(part, Argument)]
        positional: list[tree.Node] = []
        keywords: list[tuple[str, tree.Node]] = []
        for keyword, phrase in arguments:
            if keyword:
                keywords.append((str(keyword), phrase.node))
            elif keywords:
                mend = f"Move it before `{keywords[0][0]}=`, or give it a keyword too."
                cause = "A positional argument can't follow a keyword argument."
                raise ModelError(cause, phrase.span, mend)
            else:
                positional.append(phrase.node)
        for repeat in _repeats((str(a.keyword), a.keyword) for a in arguments if a.keyword):
            cause = f"The keyword argument `{repeat}` is given twice."
            raise ModelError(cause, repeat, "Keep one of them.")
        flat = [parts[0], *(argument.phrase for argument in arguments), parts[-1]]
        return _operation(tree.Call, flat, str(parts[0]), tuple(positional), tuple(keywords))


def _operation(kind: type[tree.Node], parts: Parts, *fields: Any) -> Phrase:
    """A node of `kind` that covers `parts`, one level above the deepest of them."""
    span = _span(parts)
    depth = 1 + max((part.depth for part in parts if isinstance(part, Phrase)), default=0)
    check_depth(depth, span)
    return Phrase(kind(*fields, span=span), span, depth)


def _span(parts: Parts) -> Span:
    first, last = (p.span if hasattr(p, "span") else p.value for p in (parts[0], parts[-1]))
    return cover(first, last)


def _nodes(parts: Parts) -> tuple[tree.Node, ...]:
    return tuple(part.node for part in parts if isinstance(part, Phrase))


def _operators(parts: Parts) -> tuple[str, ...]:
    return tuple(str(token) for token in parts[1::2])


def _repeats(names: Iterable[tuple[str, Span]]) -> Iterable[Span]:
    """The places where a name occurs that has occurred before."""
    seen = set()
    for name, span in names:
        if name in seen:
            yield span
        seen.add(name)
