"""The expression tree. Nodes compare by structure; spans take no part in that.

`str(node)` is text that parses back to an equal node; `str(node.span)` is what the user wrote.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from proxdsl.errors import Span


@dataclass(frozen=True)
class Node:
    span: Span = field(compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Number(Node):
    value: float

    def __str__(self) -> str:
        return repr(float(self.value)).removesuffix(".0")


@dataclass(frozen=True)
class Name(Node):
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Literal(Node):
    """A quoted string, `True`, `False` or `None`."""

    value: str | bool | None

    def __str__(self) -> str:
        if not isinstance(self.value, str):
            return str(self.value)
        return f"'{self.value}'" if '"' in self.value else f'"{self.value}"'


@dataclass(frozen=True)
class List(Node):
    """`[1, 2]`, or the tuple `(1, 2)`."""

    items: tuple[Node, ...]

    def __str__(self) -> str:
        return f"[{_commas(self.items)}]"


@dataclass(frozen=True)
class Sum(Node):
    """Two or more operands; `operators[i]`, "+" or "-", stands before `operands[i + 1]`."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    def __str__(self) -> str:
        return _chain([_above(Sum, node) for node in self.operands], self.operators, " ")


@dataclass(frozen=True)
class Product(Node):
    """Like `Sum`, with "*", "/" and "@", applied from the left."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    def __str__(self) -> str:
        return _chain([_above(Product, node) for node in self.operands], self.operators, "")


@dataclass(frozen=True)
class Negate(Node):
    operand: Node

    def __str__(self) -> str:
        return f"-{_above(Product, self.operand)}"


@dataclass(frozen=True)
class Power(Node):
    base: Node
    exponent: Node

    def __str__(self) -> str:
        return f"{_above(Power, self.base)}^{_above(Product, self.exponent)}"


@dataclass(frozen=True)
class Transpose(Node):
    operand: Node

    def __str__(self) -> str:
        return f"{_above(Power, self.operand)}.T"


@dataclass(frozen=True)
class Slice(Node):
    start: Node | None
    stop: Node | None
    step: Node | None

    def __str__(self) -> str:
        bounds = (self.start, self.stop, self.step) if self.step else (self.start, self.stop)
        return ":".join(str(bound) if bound else "" for bound in bounds)


@dataclass(frozen=True)
class Index(Node):
    operand: Node
    indices: tuple[Node, ...]

    def __str__(self) -> str:
        return f"{_above(Power, self.operand)}[{_commas(self.indices)}]"


@dataclass(frozen=True)
class Call(Node):
    name: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...]

    def __str__(self) -> str:
        keywords = [f"{keyword}={value}" for keyword, value in self.keywords]
        return f"{self.name}({_commas([*self.arguments, *keywords])})"


@dataclass(frozen=True)
class Norm(Node):
    """`||operand||_order`; the order is None where the bars stand alone."""

    operand: Node
    order: Node | None

    def __str__(self) -> str:
        return f"||{self.operand}||" + (f"_{self.order}" if self.order else "")


@dataclass(frozen=True)
class Constraint(Node):
    """A chain of comparisons: "<=", ">=", "==", "<" or ">" between each pair of operands."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    def __str__(self) -> str:
        return _chain([str(node) for node in self.operands], self.operators, " ")


@dataclass(frozen=True)
class Declaration(Node):
    """A name after `over`. `sizes` is None without brackets, and () for `b[]`."""

    name: str
    sizes: tuple[Node, ...] | None

    def __str__(self) -> str:
        return self.name if self.sizes is None else f"{self.name}[{_commas(self.sizes)}]"


@dataclass(frozen=True)
class Program(Node):
    maximize: bool
    objective: Node
    declarations: tuple[Declaration, ...]
    constraints: tuple[Constraint, ...]

    def __str__(self) -> str:
        text = f"{'maximize' if self.maximize else 'minimize'} {self.objective}"
        if self.declarations:
            text += f" over {_commas(self.declarations)}"
        if self.constraints:
            text += f" subject to {_commas(self.constraints)}"
        return text


def children(node: Node) -> tuple[Node, ...]:
    """The nodes directly below `node`, in the order of the text."""
    found: list[Node] = []
    pending = [value for name, value in vars(node).items() if name in node.__match_args__][::-1]
    while pending:
        value = pending.pop()
        if isinstance(value, Node):
            found.append(value)
        elif isinstance(value, tuple):
            pending.extend(reversed(value))
    return tuple(found)


_LOOSEST_FIRST = (Sum, Product, Negate, Power)


def _above(level: type[Node], node: Node) -> str:
    """The text of `node`, in parentheses unless it binds more tightly than `level`."""
    too_loose = _LOOSEST_FIRST[: _LOOSEST_FIRST.index(level) + 1]
    return f"({node})" if isinstance(node, too_loose) else str(node)


def _chain(operands: Sequence[str], operators: Sequence[str], space: str) -> str:
    pairs = zip(operators, operands[1:], strict=True)
    return operands[0] + "".join(f"{space}{operator}{space}{text}" for operator, text in pairs)


def _commas(items: Sequence[Node | str]) -> str:
    return ", ".join(map(str, items))
