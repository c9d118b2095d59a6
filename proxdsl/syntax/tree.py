"""The expression tree. Nodes compare by structure; spans take no part in that."""

from __future__ import annotations

from dataclasses import dataclass, field

from proxdsl.errors import Span


@dataclass(frozen=True)
class Node:
    span: Span = field(compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Number(Node):
    value: float


@dataclass(frozen=True)
class Name(Node):
    name: str


@dataclass(frozen=True)
class Literal(Node):
    """A quoted string, `True`, `False` or `None`."""

    value: str | bool | None


@dataclass(frozen=True)
class List(Node):
    """`[1, 2]`, or the tuple `(1, 2)`."""

    items: tuple[Node, ...]


@dataclass(frozen=True)
class Sum(Node):
    """Two or more operands; `operators[i]`, "+" or "-", stands before `operands[i + 1]`."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Product(Node):
    """Like `Sum`, with "*", "/" and "@", applied from the left."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Negate(Node):
    operand: Node


@dataclass(frozen=True)
class Power(Node):
    base: Node
    exponent: Node


@dataclass(frozen=True)
class Transpose(Node):
    operand: Node


@dataclass(frozen=True)
class Slice(Node):
    start: Node | None
    stop: Node | None
    step: Node | None


@dataclass(frozen=True)
class Index(Node):
    operand: Node
    indices: tuple[Node, ...]


@dataclass(frozen=True)
class Call(Node):
    name: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...]


@dataclass(frozen=True)
class Norm(Node):
    """`||operand||_order`; the order is None where the bars stand alone."""

    operand: Node
    order: Node | None


@dataclass(frozen=True)
class Constraint(Node):
    """A chain of comparisons: "<=", ">=", "==", "<" or ">" between each pair of operands."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Declaration(Node):
    """A name after `over`. `sizes` is None without brackets, and () for `b[]`."""

    name: str
    sizes: tuple[Node, ...] | None


@dataclass(frozen=True)
class Program(Node):
    maximize: bool
    objective: Node
    declarations: tuple[Declaration, ...]
    constraints: tuple[Constraint, ...]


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
