"""Inferring the variables' shapes from their use.

Each round carries shapes down the tree from the parts that are known, and settles the
variables for which the evidence is strongest. A matrix beats a vector, which may be stretched.
"""

from __future__ import annotations

from collections import Counter
from enum import IntEnum
from typing import NamedTuple

from proxdsl.arrays import Shape
from proxdsl.atoms.registry import SQUARE
from proxdsl.errors import ModelError, from_plain
from proxdsl.expression import Expression, Variable
from proxdsl.model import arguments
from proxdsl.model.evaluator import FAULTS, Evaluator
from proxdsl.model.outline import signed_summands
from proxdsl.syntax import (
    Call,
    Constraint,
    Name,
    Negate,
    Node,
    Power,
    Product,
    Sum,
    Transpose,
    children,
)


class Evidence(IntEnum):
    FIRM = 0  # a matrix product with a known result, or a matrix beside it
    ELEMENTWISE = 1
    PRODUCT = 2  # a matrix product, whose result may yet have columns
    FAINT = 3  # an array that may stand for a scalar or a vector


class Hint(NamedTuple):
    evidence: Evidence
    shape: Shape
    unsqueezed: Shape = ()  # that of a row or a column which acts as a vector


def hint_from(shape: Shape | None, spelled: bool = False) -> Hint | None:
    if not shape or (spelled and 1 in shape):
        return None
    if 1 in shape:
        size = max(shape)
        return Hint(Evidence.FAINT if size == 1 else Evidence.ELEMENTWISE, (size,), shape)
    return Hint(Evidence.FIRM if len(shape) == 2 else Evidence.ELEMENTWISE, shape)


def better(first: Hint | None, second: Hint | None) -> Hint | None:
    if first is None or second is None:
        return first or second
    return min(first, second, key=lambda hint: (hint.evidence, -len(hint.shape)))


class Inference:
    def __init__(self, evaluator: Evaluator, names: list[str]) -> None:
        self.evaluator, self.outline, self.unknown = evaluator, evaluator.outline, set(names)
        self.names = names
        self.hints: dict[str, Hint] = {}
        self.beside: Counter[str] = Counter()  # uses next to a matrix product in the objective
        self.offsets: dict[str, Shape] = {}  # the shape that each would have as an intercept
        self.in_objective = True

    def run(self, shape: Shape | None = None) -> None:
        """Settle every variable. A `shape` is that of the only one."""
        program = self.outline.program
        for declaration in program.declarations:
            if declaration.sizes is not None and declaration.name in self.unknown:
                try:
                    sizes = [arguments.convert(self.evaluator, s, "int") for s in declaration.sizes]
                except FAULTS as error:
                    raise self.evaluator.located(error, declaration) from None
                self.settle(declaration.name, tuple(sizes))
        if shape is not None and self.names:
            self.impose(shape)
        while self.unknown:
            self.hints, self.beside, self.offsets, self.in_objective = {}, Counter(), {}, True
            for _, summand in self.outline.summands:
                self.walk(summand, None)
            self.in_objective = False
            for constraint in program.constraints:
                self.walk(constraint, None)
            self.settle_round()

    def impose(self, shape: Shape) -> None:
        name, *others = self.names
        if others:
            raise ModelError(
                f"a prox has one variable, but there are {len(self.names)}",
                self.outline.first_use[others[0]],
                "Pass data for all but one of them.",
            )
        if name in self.unknown:
            self.settle(name, shape)
        elif self.evaluator.variables[name].shape != shape:
            raise ModelError(
                f"`{name}` takes the shape of `v`, which is {shape}",
                self.outline.declared[name].span,
                "Leave out its sizes.",
            )

    def settle_round(self) -> None:
        best = min((hint.evidence for hint in self.hints.values()), default=None)
        found = {name: hint.shape for name, hint in self.hints.items() if hint.evidence == best}
        for name, shape in self.offsets.items():
            if self.beside[name] == self.outline.uses[name]:
                found[name] = shape
                self.evaluator.intercepts.add(name)
        if not found:
            name = next(name for name in self.outline.first_use if name in self.unknown)
            doubt = ": it may be one intercept, or one for each row" if self.beside[name] else ""
            raise ModelError(
                f"nothing in the model fixes the shape of `{name}`{doubt}",
                self.outline.first_use[name],
                f"Declare it after `over`: `{name}[]` for a scalar, `{name}[n]` for a vector, "
                f"`{name}[n, k]` for a matrix.",
            )
        for name, shape in found.items():
            self.settle(name, shape)

    def settle(self, name: str, shape: Shape) -> None:
        declaration = self.outline.declared.get(name)
        span = declaration.span if declaration else self.outline.first_use[name]
        if len(shape) > 2 or min(shape, default=1) < 1:
            cause = "a variable has at most two axes, each of size 1 or more"
            raise ModelError(cause, span, "Check its sizes.")
        symmetric = name in self.outline.symmetric and len(shape) == 2 and shape[0] == shape[1]
        try:
            self.evaluator.variables[name] = Variable(name, shape, symmetric)
        except ValueError as error:
            raise from_plain(error, span) from None
        self.unknown.remove(name)

    def is_open(self, node: Node) -> bool:
        return not self.unknown.isdisjoint(self.outline.names_in[id(node)])

    def walk(self, node: Node, hint: Hint | None) -> None:
        """Note what follows for the variables in `node` if it has the hinted shape."""
        if not self.is_open(node):
            return
        if isinstance(node, Name):
            if hint and hint.shape != SQUARE:
                self.hints[node.name] = better(self.hints.get(node.name), hint) or hint
        elif isinstance(node, Product):
            self.walk_product(node, hint)
        elif isinstance(node, Call):
            self.walk_call(node, hint)
        elif isinstance(node, Sum):
            self.walk_sum([summand for _, summand in signed_summands(node)], hint)
        elif isinstance(node, Constraint):
            sides = [summand for side in node.operands for _, summand in signed_summands(side)]
            self.walk_sum(sides, None)
        elif isinstance(node, Transpose):
            self.walk(node.operand, hint and Hint(hint.evidence, hint.shape[::-1]))
        else:
            for child in children(node):
                self.walk(child, hint if isinstance(node, Negate | Power) else None)

    def known_hint(self, known: Expression) -> Hint | None:
        return hint_from(known.shape, known.spelled)

    def walk_sum(self, operands: list[Node], hint: Hint | None) -> None:
        for operand in operands:
            if not self.is_open(operand):
                hint = better(hint, self.known_hint(self.evaluator.value(operand)))
        products = [operand for operand in operands if id(operand) in self.outline.holds_product]
        for operand in operands:
            name = self.bare_variable(operand) if products else None
            if name is None:
                self.walk(operand, hint)
            elif self.in_objective:
                self.beside[name] += 1
                if hint or not any(map(self.is_open, products)):
                    self.offsets[name] = hint.shape[1:] if hint else ()

    def bare_variable(self, node: Node) -> str | None:
        """The name, if the node is a variable of unknown shape, or a scalar multiple of one."""
        if isinstance(node, Product) and "@" not in node.operators:
            found = [operand for operand in node.operands if self.is_open(operand)]
            others = (operand for operand in node.operands if not self.is_open(operand))
            if len(found) == 1 and all(self.evaluator.value(x).size == 1 for x in others):
                return self.bare_variable(found[0])
        return node.name if isinstance(node, Name) and node.name in self.unknown else None

    def walk_product(self, node: Product, hint: Hint | None) -> None:
        first = next(place for place, operand in enumerate(node.operands) if self.is_open(operand))
        for place in range(len(node.operands) - 1, first, -1):
            operand, is_matmul = node.operands[place], node.operators[place - 1] == "@"
            if self.is_open(operand):
                hint = None if is_matmul else hint
                self.walk(operand, hint)
            elif is_matmul:
                hint = through_matrix(self.evaluator.value(operand).shape, hint, on_left=False)
            else:
                hint = through_factor(self.known_hint(self.evaluator.value(operand)), hint)
        if first:
            try:
                left = self.evaluator.product(node, first)
            except FAULTS as error:
                raise self.evaluator.located(error, node) from None
            if node.operators[first - 1] == "@":
                hint = through_matrix(left.shape, hint, on_left=True)
            else:
                hint = through_factor(self.known_hint(left), hint)
        self.walk(node.operands[first], hint)

    def walk_call(self, node: Call, hint: Hint | None) -> None:
        definition = arguments.definition_of(self.evaluator, node)
        pairs = arguments.matched(definition, node)
        inner = None
        if definition.shape_rule:
            try:
                known = {
                    parameter.name: arguments.convert(self.evaluator, given, parameter.annotation)
                    for parameter, given in pairs
                    if not self.is_open(given)
                }
                shape = definition.shape_rule(hint and hint.shape, known)
            except FAULTS as error:
                raise self.evaluator.located(error, node) from None
            inner = hint if hint and shape == hint.shape else hint_from(shape)
        for _, given in pairs:
            self.walk(given, inner)


def through_factor(factor: Hint | None, result: Hint | None) -> Hint | None:
    """The shape of x, from that of `factor * x`."""
    if factor and result and len(factor.shape) == 2 and result.shape == factor.shape[:1]:
        return Hint(result.evidence, factor.shape[1:])  # `X*w - y`: lead to the error about `@`
    return better(result, factor)


def through_matrix(matrix: Shape, result: Hint | None, on_left: bool) -> Hint | None:
    """The shape of x, from that of `matrix @ x`, or of `x @ matrix` if it is not `on_left`."""
    if not matrix:
        return Hint(Evidence.FAINT, (1,))  # any shape leads to the error about `@`
    if result and result.shape == SQUARE:
        return Hint(Evidence.FIRM, matrix[::-1])
    order = 1 if on_left else -1
    *outer, inner = matrix[::order]
    if result is None or result.evidence == Evidence.FAINT or len(result.shape) > len(matrix):
        return Hint(Evidence.FAINT if outer and inner == 1 else Evidence.PRODUCT, (inner,))
    # A product with one row can match a longer row only if x has as many columns.
    is_row = outer == [1] and len(result.unsqueezed) == 2 and result.unsqueezed[::order][0] == 1
    others = (result.unsqueezed if is_row else result.shape)[::order][len(outer) :]
    evidence = Evidence.PRODUCT if result.evidence == Evidence.PRODUCT else Evidence.FIRM
    return Hint(evidence, (inner, *others)[::order])
