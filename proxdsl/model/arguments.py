"""Matching a call's arguments to a function's parameters, and converting each to its kind."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from inspect import Parameter
from typing import Any, Protocol

import numpy as np

from proxdsl.arrays import Shape, dense, is_opaque
from proxdsl.atoms import FUNCTIONS
from proxdsl.atoms.registry import Definition
from proxdsl.atoms.user import apply_user_function, is_function
from proxdsl.errors import ModelError, suggestion
from proxdsl.expression import Expression, require_finite
from proxdsl.model.data import read
from proxdsl.syntax import Call, Literal, Name, Node
from proxdsl.tape import assume, derive


class Source(Protocol):
    data: Mapping[str, Any]

    def value(self, node: Node) -> Expression: ...

    def raw(self, node: Node) -> Any: ...


def one_argument(x: Expression) -> Expression:
    """The signature of every function that a user passes as data."""
    return x


USER_FUNCTION = Definition(one_argument, ("f",), "user", shape_rule=None, symmetric=False)


def definition_of(source: Source, node: Call) -> Definition:
    if node.name in FUNCTIONS:
        return FUNCTIONS[node.name]
    if is_function(given := source.data.get(node.name)):
        return USER_FUNCTION
    if callable(given) and not is_opaque(given):
        raise ModelError(
            f"`{node.name}` is a Python function, and its value alone is not enough",
            node.span,
            "Pass `proxdsl.Smooth(value, gradient)` or `proxdsl.Proximable(value, prox)`.",
        )
    if node.name in source.data:
        raise ModelError(
            f"`{node.name}` is data, not a function",
            node.span,
            f"To multiply, write `{node.name}*(...)`; to index, `{node.name}[...]`.",
        )
    mend = suggestion(node.name, FUNCTIONS) or "The manual lists the functions."
    raise ModelError(f"there is no function `{node.name}`", node.span, mend)


def matched(definition: Definition, node: Call) -> list[tuple[Parameter, Node]]:
    """Each argument with its parameter: the positional ones, then the keywords."""
    keywords = tuple(name for name, _ in node.keywords)
    try:
        parameters = _parameters(definition, len(node.arguments), keywords)
    except TypeError as error:
        mend = f"Write `{node.name}{definition.parameters}`."
        if node.name in ("max", "min") and len(node.arguments) > 1:
            mend = (
                f"For the elementwise {node.name}imum of several arrays, write `{node.name}imum`."
            )
        raise ModelError(f"`{node.name}`: {error}", node.span, mend) from None
    return list(zip(parameters, (*node.arguments, *dict(node.keywords).values()), strict=True))


@lru_cache(maxsize=1024)
def _parameters(definition: Definition, count: int, keywords: tuple[str, ...]) -> list[Parameter]:
    definition.signature.bind(*range(count), **dict.fromkeys(keywords))
    named = definition.signature.parameters
    ordered = [p for p in named.values() if p.kind is not p.KEYWORD_ONLY]
    if not count and not keywords:
        raise TypeError("it needs an argument")
    return [ordered[min(place, len(ordered) - 1)] for place in range(count)] + [
        named[keyword] for keyword in keywords
    ]


def bind(source: Source, node: Call) -> tuple[Callable[..., Expression], list[Any], dict[str, Any]]:
    definition = definition_of(source, node)
    values = [convert(source, given, p.annotation) for p, given in matched(definition, node)]
    count = len(node.arguments)
    keywords = dict(zip(dict(node.keywords), values[count:], strict=True)) if node.keywords else {}
    build = definition.build
    if definition is USER_FUNCTION:
        build = partial(apply_user_function, derive(read, source.data, node.name), node.name)
    return build, values[:count], keywords


def convert(source: Source, node: Node, annotation: str) -> Any:
    """The argument as the kind of value that its parameter's annotation names."""
    if annotation == "Expression":
        return source.value(node)
    if annotation == "Any":
        return source.raw(node)
    kind, _, optional = annotation.partition(" | ")
    named = isinstance(node, Name) and node.name in source.data
    if optional and (named or isinstance(node, Literal)) and source.raw(node) is None:
        return None
    if kind in ("str", "bool"):
        if not (named or isinstance(node, Literal)):
            raise ModelError(f"a {kind} is needed here", node.span, "Put text in quotes.")
        return assume(str if kind == "str" else bool, source.raw(node))
    value = source.value(node)
    if kind == "Expression":
        return value
    if value.parts:
        raise ModelError("this must be a constant: data or numbers", node.span)
    if kind == "Array":
        return require_finite(derive(dense, value.squeezed().offset))
    if kind == "Shape":
        return assume(whole_numbers, value.offset)
    if value.size != 1:
        raise ModelError(f"one number is needed here, not shape {value.shape}", node.span)
    number = value.reshaped(()).offset
    if kind == "int":
        return assume(whole_numbers, number)[0]
    return assume(float, number) if kind == "float" else require_finite(number)


def whole_numbers(value: Any) -> Shape:
    numbers = np.ravel(dense(value))
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        raise ValueError("a size, an order or an axis must be a whole number")
    return tuple(map(int, numbers))
