"""From nodes of the tree to expressions, with the data bound."""

from __future__ import annotations

import operator as op
from collections.abc import Mapping
from typing import Any

import numpy as np

from proxdsl.arrays import dense, is_finite, is_sparse
from proxdsl.atoms import FUNCTIONS
from proxdsl.atoms.quad_form import elementwise_square, inner_square
from proxdsl.atoms.registry import call
from proxdsl.errors import ModelError
from proxdsl.expression import (
    Expression,
    NotFinite,
    Variable,
    constant,
    matmul,
    negated,
    require_finite,
    scaled,
    total,
    transposed,
)
from proxdsl.model import arguments
from proxdsl.model.data import layout, read, read_numbers
from proxdsl.model.indexing import indexed
from proxdsl.model.outline import FROBENIUS, Outline
from proxdsl.syntax import (
    Call,
    Index,
    List,
    Literal,
    Name,
    Negate,
    Node,
    Norm,
    Number,
    Power,
    Product,
    Slice,
    Sum,
    Transpose,
)
from proxdsl.tape import assume, derive


class Evaluator:
    """Evaluates each distinct subtree once, so that `r'@r` sees one and the same `r`."""

    def __init__(self, outline: Outline, data: Mapping[str, Any]) -> None:
        self.outline, self.data = outline, data
        self.variables: dict[str, Variable] = {}
        self.intercepts: set[str] = set()
        self._known: dict[Any, Expression] = {}

    def value(self, node: Node) -> Expression:
        key = self.outline.keys[id(node)]
        if (found := self._known.get(key)) is None:
            try:
                found = self._known[key] = RULES[type(node)](self, node)
            except (ValueError, IndexError, OverflowError) as error:
                raise self.located(error, node) from None
            for part in found.parts:
                if type(part) is not Variable and part.span is None:
                    part.span = node.span
        return found

    def located(self, error: Exception, node: Node) -> ModelError:
        """The error with its place in the text. Portable code raises plain errors."""
        if not isinstance(error, ModelError):
            return ModelError(str(error), node.span)
        if error.span is not None:
            return error
        if isinstance(error, NotFinite):
            return self.bad_data(node) or ModelError(
                "this is not a finite number",
                node.span,
                "Look for a division by zero, an overflow, or a function outside its domain.",
            )
        return ModelError(error.cause, node.span, error.mend)

    def bad_data(self, node: Node) -> ModelError | None:
        """The error for the first NaN or infinite entry of the data in a node, if there is one."""
        for name in sorted(self.outline.names_in[id(node)] & self.data.keys()):
            try:
                value = read_numbers(self.data, name)
            except ValueError:
                continue  # labels, not numbers
            if not is_finite(value):
                return ModelError(
                    f"`{name}` holds {first_bad_entry(value)}",
                    self.outline.first_use[name],
                    "Data must be finite, except for bounds. Drop or fill in missing values.",
                )
        return None

    def raw(self, node: Node) -> Any:
        """An argument that need not be numbers, such as labels or lists of positions."""
        if isinstance(node, Literal):
            return node.value
        if isinstance(node, List):
            return [self.raw(item) for item in node.items]
        if isinstance(node, Name) and node.name in self.data:
            if self.data[node.name] is None:
                return assume(read, self.data, node.name)
            return derive(read, self.data, node.name)
        value = self.value(node)
        return derive(np.broadcast_to, np.nan, value.shape) if value.parts else value.offset

    def number(self, node: Number) -> Expression:
        return Expression((), {}, derive(np.float64, node.value))

    def name(self, node: Name) -> Expression:
        if (variable := self.variables.get(node.name)) is not None:
            spelled = node.name in self.intercepts  # one for each column, even of a square matrix
            return Expression(variable.shape, {variable: variable.unpacking}, None, spelled)
        if node.name not in self.data:
            raise ModelError(f"`{node.name}` is a variable, but a constant is needed here")
        value = derive(read_numbers, self.data, node.name)
        return Expression(assume(layout, value)[1], {}, value)

    def literal(self, node: Literal) -> Expression:
        raise ModelError(f"a number is needed here, not `{node}`")

    def list(self, node: List) -> Expression:
        items = [self.value(item) for item in node.items]
        if len({item.shape for item in items}) != 1 or len(items[0].shape) > 1:
            raise ModelError("a list must hold numbers, or rows of one length")
        if not any(item.parts for item in items):
            return constant(derive(np.array, [item.offset for item in items]))
        return call("vstack" if items[0].shape else "hstack", *items)

    def sum(self, node: Sum) -> Expression:
        first, *rest = map(self.value, node.operands)
        signed = zip(node.operators, rest, strict=True)
        return total([first, *(x if operator == "+" else negated(x) for operator, x in signed)])

    def product(self, node: Product, count: int | None = None) -> Expression:
        """The product of the first `count` operands, or of all."""
        result = self.value(node.operands[0])
        for operator, operand in zip(node.operators, node.operands[1:count], strict=False):
            right = self.value(operand)
            if operator == "@":
                result = matrix_product(result, right)
            elif operator == "/":
                result = quotient(result, right)
            else:
                result = elementwise_product(result, right)
        return result

    def negate(self, node: Negate) -> Expression:
        return negated(self.value(node.operand))

    def power(self, node: Power) -> Expression:
        return call("power", self.value(node.base), self.value(node.exponent))

    def transpose(self, node: Transpose) -> Expression:
        return transposed(self.value(node.operand))

    def index(self, node: Index) -> Expression:
        keys = [self.subscript(index) for index in node.indices]
        return indexed(self.value(node.operand), keys)

    def subscript(self, node: Node) -> Any:
        if isinstance(node, Slice):
            ends = (node.start, node.stop, node.step)
            return slice(*(end and arguments.convert(self, end, "int | None") for end in ends))
        if isinstance(node, Literal) and node.value is None:
            return None
        if isinstance(node, Name) and node.name in self.data:
            return self.raw(node)  # so that a boolean mask stays one
        return arguments.convert(self, node, "Array")

    def call(self, node: Call) -> Expression:
        build, positional, keywords = arguments.bind(self, node)
        return build(*positional, **keywords)

    def norm(self, node: Norm) -> Expression:
        x = self.value(node.operand)
        if node.order is None:
            return call("norm2", x)
        if isinstance(node.order, Name) and node.order.name in FROBENIUS:
            return call("norm_fro", x)
        order = self.raw(node.order)
        if assume(float, order) == 0 and "norm0" in FUNCTIONS:
            return call("norm0", x)
        return call("norm", x, order)


RULES: dict[type, Any] = {
    kind: getattr(Evaluator, kind.__name__.lower())
    for kind in (
        Number,
        Name,
        Literal,
        List,
        Sum,
        Product,
        Negate,
        Power,
        Transpose,
        Index,
        Call,
        Norm,
    )
}


def matrix_product(left: Expression, right: Expression) -> Expression:
    if not (left.parts and right.parts):
        return matmul(left, right)
    if left.size != right.size or left.shape[-1:] != (left.size,) or right.shape[0] != right.size:
        raise ModelError("a matrix product of two expressions in the variables is not convex")
    return inner_square(left, right)


def elementwise_product(left: Expression, right: Expression) -> Expression:
    for matrix, vector in ((left, right), (right, left)):
        if (
            len(matrix.shape) == 2
            and min(matrix.shape) > 1
            and vector.size > 1 == len(vector.shape)
        ):
            raise ModelError(
                "`*` is elementwise, so it can't multiply a matrix and a vector",
                mend="For the matrix product, write `@`. To scale rows, write `v[:, None]*M`; "
                "to scale columns, `M*v[None, :]`.",
            )
    if left.parts and right.parts:
        return elementwise_square(left, right)
    return scaled(right, left) if right.parts else scaled(left, right)


def quotient(top: Expression, bottom: Expression) -> Expression:
    if bottom.parts:
        mend = "For 1/x with x > 0, write `inv_pos(x)`."
        raise ModelError("dividing by an expression in the variables is not convex", mend=mend)
    if not (top.parts or top.shape or bottom.shape):
        return constant(derive(op.truediv, top.offset, bottom.offset))
    inverse = derive(op.truediv, 1.0, derive(dense, bottom.offset))
    return scaled(top, Expression(bottom.shape, {}, require_finite(inverse), bottom.spelled))


def first_bad_entry(value: Any) -> str:
    place: tuple[Any, ...]
    if is_sparse(value):
        listed = value.tocoo()
        first = np.argmin(np.isfinite(listed.data))
        entry, place = listed.data[first], (listed.row[first], listed.col[first])
    else:
        place = np.unravel_index(np.argmin(np.isfinite(value)), np.shape(value))
        entry = value[place]
    kind = "NaN or a missing value" if np.isnan(entry) else "infinity"
    return kind + (f" at [{', '.join(map(str, place))}]" if place else "")
