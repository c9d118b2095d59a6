"""What can be told from a text alone: its names, and which of its parts are the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import fields
from functools import lru_cache
from typing import Any

from proxdsl.atoms import FUNCTIONS
from proxdsl.errors import ModelError, Span, nearest, suggestion
from proxdsl.syntax import Call, Name, Negate, Node, Norm, Product, Sum, Transpose, children, parse

FROBENIUS = ("fro", "F")  # as the order of norm bars
OPTIONS = ("tol", "method", "max_iter", "time_limit", "start", "callback", "verbose")


class Outline:
    def __init__(self, text: str) -> None:
        self.program = program = parse(text)
        self.keys: dict[int, int] = {}  # for each node's id; equal subtrees share a key
        self.names_in: dict[int, frozenset[str]] = {}
        self.holds_product: set[int] = set()  # nodes that are linear in a matrix product
        self.first_use: dict[str, Span] = {}
        self.uses: Counter[str] = Counter()
        self.called: set[str] = set()
        self.symmetric: set[str] = set()
        self.factors: set[str] = set()  # names that stand beside an `@`
        self._distinct: dict[Any, int] = {}
        for child in children(program):
            self._visit(child)
        self.declared = {declaration.name: declaration for declaration in program.declarations}
        self.summands = signed_summands(program.objective)

    def _visit(self, node: Node) -> None:
        below = children(node)
        if isinstance(node, Norm) and isinstance(node.order, Name) and node.order.name in FROBENIUS:
            below, self.names_in[id(node.order)] = below[:1], frozenset()
        for child in below:
            self._visit(child)
        names = frozenset().union(*(self.names_in[id(child)] for child in below))
        if isinstance(node, Name):
            names = frozenset([node.name])
            self.first_use.setdefault(node.name, node.span)
            self.uses[node.name] += 1
        elif isinstance(node, Call):
            self.called.add(node.name)
            if node.name in FUNCTIONS and FUNCTIONS[node.name].symmetric:
                self.symmetric |= names
        elif isinstance(node, Product | Sum | Negate | Transpose) and (
            "@" in getattr(node, "operators", ())
            or any(id(child) in self.holds_product for child in below)
        ):
            self.holds_product.add(id(node))
        if isinstance(node, Product):
            self.factors |= factors_in(node)
        self.names_in[id(node)] = names
        form = type(node), *(self._form(getattr(node, f.name)) for f in fields(node) if f.compare)
        self.keys[id(node)] = self._distinct.setdefault(form, len(self._distinct))

    def _form(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._form, value))
        return self.keys.get(id(value), -1) if isinstance(value, Node) else value

    def gather(self, mapping: Mapping[str, Any] | None, keywords: dict[str, Any]) -> dict[str, Any]:
        """The data that the text uses. A keyword that it doesn't use is a mistake."""
        for name in keywords:
            if name in self.declared:
                raise ModelError(
                    f"`{name}` is listed after `over`, so it is a variable and takes no data",
                    self.declared[name].span,
                    f"To start from a value, pass `start={{{name!r}: ...}}`.",
                )
            if name not in self.first_use and (name in FUNCTIONS or name not in self.called):
                raise self.unused(name, keywords)
        if mapping is None:
            return keywords
        if not (hasattr(mapping, "keys") or hasattr(mapping, "columns")):
            raise ModelError(
                f"data come as keywords or in a mapping, not as a {type(mapping).__name__}",
                mend='Write `solve(text, X=X, y=y)` or `solve(text, {"X": X, "y": y})`.',
            )
        wanted = [*self.first_use, *(self.called - FUNCTIONS.keys())]
        given = {n: mapping[n] for n in wanted if n in mapping and n not in self.declared}
        return given | keywords

    def unused(self, keyword: str, keywords: Collection[str]) -> ModelError:
        cause = f"the text doesn't use the keyword `{keyword}`"
        if keyword in self.called:
            return ModelError(cause, mend="It calls the built-in one, so give yours another name.")
        if keyword in OPTIONS:
            return ModelError(cause, mend="It is an option of `solve`: pass it there.")
        meant = nearest(
            keyword, (name for name in (*self.first_use, *OPTIONS) if name not in keywords)
        )
        if meant is None:
            return ModelError(cause, mend="Remove it, or pass spare data in a mapping.")
        return ModelError(cause, self.first_use.get(meant), f"Did you mean `{meant}`?")

    def variables(self, data: Collection[str]) -> list[str]:
        """The names with no data."""
        unbound = [name for name in self.first_use if name not in data]
        for name, declaration in self.declared.items():
            if name not in self.first_use:
                raise ModelError(
                    f"the variable `{name}` occurs nowhere in the model",
                    declaration.span,
                    suggestion(name, unbound) or "Remove it from the list after `over`.",
                )
        unlisted = [name for name in unbound if name not in self.declared]
        if len(unlisted) > (0 if self.declared else 1):
            listed = ", ".join(f"`{name}`" for name in unlisted)
            mend = f"Pass the missing data, or list every variable: `over {', '.join(unbound)}`."
            if option := next((name for name in unlisted if name in OPTIONS), None):
                mend += f" The keyword `{option}` is an option, so pass such data in a mapping."
            raise ModelError(f"there are no data for {listed}", self.first_use[unlisted[-1]], mend)
        return list(self.declared) or unbound


def factors_in(product: Product) -> set[str]:
    """The names that a product with an `@` multiplies, perhaps after a scale or a transpose."""

    def bare(node: Node) -> set[str]:
        if isinstance(node, Product | Negate | Transpose):
            return set().union(*map(bare, children(node)))
        return {node.name} if isinstance(node, Name) else set()

    return bare(product) if "@" in product.operators else set()


def signed_summands(node: Node, sign: float = 1.0) -> list[tuple[float, Node]]:
    if isinstance(node, Negate):
        return signed_summands(node.operand, -sign)
    if not isinstance(node, Sum):
        return [(sign, node)]
    signs = (sign if operator == "+" else -sign for operator in ("+", *node.operators))
    pairs = zip(node.operands, signs, strict=True)
    return [summand for operand, own in pairs for summand in signed_summands(operand, own)]


def outline_of(text: str) -> Outline:
    return _outline(text) if isinstance(text, str) else Outline(text)


@lru_cache(maxsize=128)
def _outline(text: str) -> Outline:
    return Outline(text)
