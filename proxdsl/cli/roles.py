"""What the text says about its names, which decides how their files are read."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from proxdsl.atoms import FUNCTIONS
from proxdsl.model import Outline
from proxdsl.model.arguments import matched
from proxdsl.syntax import (
    Call,
    Constraint,
    Index,
    Name,
    Negate,
    Node,
    Product,
    Sum,
    Transpose,
    children,
)

BINARY_LOSSES = ("logistic_loss", "hinge_loss")
CLASS_LOSSES = (*BINARY_LOSSES, "softmax_loss")


class Roles:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.labels: dict[str, str] = {}  # with the function that takes them
        self.factors: set[str] = set()  # beside an `@`
        # For each `X@w - y`, the names left of the `@`, and those that the product is paired with.
        self.fits: list[tuple[frozenset[str], set[str]]] = []
        self.targets: list[tuple[str, str]] = []  # each such `X`, if it is uncut, with its `y`
        self._visit(outline.program)

    def _visit(self, node: Node) -> None:
        if isinstance(node, Call) and node.name in (*CLASS_LOSSES, "group_norm"):
            for parameter, given in matched(FUNCTIONS[node.name], node):
                if parameter.name in ("y", "groups") and isinstance(given, Name):
                    self.labels[given.name] = node.name
        for sides in products(node):
            for side in sides:
                if isinstance(side := side.operand if isinstance(side, Transpose) else side, Name):
                    self.factors.add(side.name)
        parts = list(paired(node))
        names = {part.name for part in parts if isinstance(part, Name)}
        for left, _ in (pair for part in parts for pair in products(part)):
            self.fits.append((self.outline.names_in[id(left)], names))
            # Any other factor is a sample weight, which may well be a feature too.
            targets = {p.name for p in paired(node, factors=False) if isinstance(p, Name)}
            targets |= names & {"y", "Y"}
            self.targets += product(uncut(left), sorted(targets))
        for child in children(node):
            self._visit(child)


def products(node: Node) -> list[tuple[Node, Node]]:
    """The two sides of each of the node's own `@`."""
    if not isinstance(node, Product):
        return []
    sides = zip(node.operands, node.operators, node.operands[1:], strict=False)
    return [(left, right) for left, operator, right in sides if operator == "@"]


def uncut(node: Node) -> Iterator[str]:
    if isinstance(node, Name):
        yield node.name
    elif not isinstance(node, Index):
        for child in children(node):
            yield from uncut(child)


def paired(node: Node, factors: bool = True) -> Iterator[Node]:
    """The names and products that a node combines entry by entry."""
    if isinstance(node, Name) or products(node):
        yield node
    elif (
        isinstance(node, Sum | Negate | Constraint)
        or (factors and isinstance(node, Product))
        or (isinstance(node, Call) and node.name.endswith("_loss"))
    ):
        for child in children(node):
            yield from paired(child, factors)
