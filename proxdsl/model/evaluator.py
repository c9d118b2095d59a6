"""From nodes of the tree to expressions, with the data bound."""

from __future__ import annotations

import operator as op
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from proxdsl.arrays import dense, is_far, is_finite, is_sparse
from proxdsl.atoms import FUNCTIONS
from proxdsl.atoms.quad_form import elementwise_square, inner_square
from proxdsl.atoms.registry import call
from proxdsl.errors import ModelError, from_plain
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
from proxdsl.expression.products import Stored
from proxdsl.model import arguments
from proxdsl.model.data import is_none, layout, read, read_numbers
from proxdsl.model.indexing import indexed
from proxdsl.model.outline import FROBENIUS, Outline
from proxdsl.syntax import (
    Call,
    Declaration,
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
    children,
)
from proxdsl.tape import assume, derive

# What portable code and NumPy raise when data don't suit an operation.
FAULTS = (ValueError, TypeError, IndexError, OverflowError, MemoryError)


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
            except FAULTS as error:
                raise self.located(error, node) from None
            for part in found.parts:
                if type(part) is not Variable and part.span is None:
                    part.span = node.span
        return found

    def located(self, error: Exception, node: Node) -> ModelError:
        """The error with a place in the text and a mend."""
        if isinstance(error, NotFinite) and error.span is None:
            return self.bad_data(node) or ModelError(
                "this is not a finite number",
                node.span,
                "Look for a division by zero, an overflow, or a function outside its domain.",
            )
        error = error if isinstance(error, ModelError) else from_plain(error)
        return ModelError(error.cause, error.span or node.span, error.mend or usual_mend(node))

    def numbers_in(self, node: Node) -> Iterator[tuple[str, Any]]:
        """The numeric data in a node, by name."""
        for name in sorted(self.outline.names_in[id(node)] & self.data.keys()):
            with suppress(ValueError):  # labels are not numbers
                yield name, read_numbers(self.data, name)

    def bad_data(self, node: Node) -> ModelError | None:
        """The error for the first NaN or infinite entry of the data in a node, if there is one."""
        for name, value in self.numbers_in(node):
            if fault := fault_in(value):
                return ModelError(
                    f"`{name}` holds {fault}",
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
            if self.data[node.name] is None and assume(is_none, self.data, node.name):
                return None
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
            cause = f"`{node.name}` is a variable, but a constant is needed here"
            raise ModelError(cause, mend="Write a number, or pass data for it.")
        value = derive(read_numbers, self.data, node.name)
        kind, shape = assume(layout, value)
        is_matrix = kind == "dense" and len(shape) == 2
        return Stored(value) if is_matrix else Expression(shape, {}, value)

    def literal(self, node: Literal) -> Expression:
        raise ModelError(
            f"`{node}` is not a number", mend="Write a number, or a name without quotes."
        )

    def list(self, node: List) -> Expression:
        items = [self.value(item) for item in node.items]
        if len({item.shape for item in items}) != 1 or len(items[0].shape) > 1:
            mend = "To join arrays, write `hstack(a, b)` or `vstack(a, b)`."
            raise ModelError("a list must hold numbers, or rows of one length", mend=mend)
        if not any(item.parts for item in items):
            return constant(derive(np.array, [item.offset for item in items]))
        return call("vstack" if items[0].shape else "hstack", *items)

    def sum(self, node: Sum) -> Expression:
        first, *rest = map(self.value, node.operands)
        signed = zip(node.operators, rest, strict=True)
        return total([first, *(x if operator == "+" else negated(x) for operator, x in signed)])

    def product(self, node: Product, count: int | None = None) -> Expression:
        """The product of the first `count` operands up to its sign, or of all."""
        first = node.operands[0]
        if isinstance(first, Negate) and node.operators[0] == "@":  # `-X@w` must not copy X
            unsigned = replace(node, operands=(first.operand, *node.operands[1:]))
            return self.product(unsigned, count) if count else negated(self.product(unsigned))
        result = self.value(first)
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
        if isinstance(node, List) or (isinstance(node, Name) and node.name in self.data):
            return self.raw(node)  # so that a boolean mask stays one
        return arguments.convert(self, node, "Array")

    def call(self, node: Call) -> Expression:
        if node.name in ("hstack", "vstack") and [*map(type, node.arguments)] == [List]:
            node = replace(node, arguments=children(node.arguments[0]))  # as NumPy spells it
        build, positional, keywords = arguments.bind(self, node)
        return build(*positional, **keywords)

    def norm(self, node: Norm) -> Expression:
        x = self.value(node.operand)
        if node.order is None:
            return call("norm2", x)
        if isinstance(node.order, Name) and node.order.name in FROBENIUS:
            return call("norm_fro", x)
        order = arguments.convert(self, node.order, "float")
        return call("norm0", x) if order == 0 else call("norm", x, order)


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


def usual_mend(node: Node) -> str:
    """Advice for an error that brought none of its own."""
    if isinstance(node, Call) and node.name in FUNCTIONS:
        return f"Check the arguments of `{FUNCTIONS[node.name].usage}`."
    if isinstance(node, Index):
        return "Indexes and slices are NumPy's: whole numbers that count from 0, or a mask."
    if isinstance(node, Declaration):
        return "Sizes are positive whole numbers or data: `b[]`, `s[n]`, `W[p, 3]`."
    return "Check the values and shapes of what it is given."


def matrix_product(left: Expression, right: Expression) -> Expression:
    if not (left.parts and right.parts):
        return matmul(left, right)
    if (
        left.size != right.size
        or left.shape[-1:] != (left.size,)
        or right.shape[:1] != (right.size,)
    ):
        raise ModelError(
            "a matrix product of two expressions in the variables is not provably convex",
            mend="One side must be data. For `trace(W'@W)`, write `sumsq(W)`.",
        )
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


def fault_in(value: Any) -> str | None:
    if not is_far(value):
        return None if is_finite(value) else first_bad_entry(value)
    rows = np.flatnonzero(~np.isfinite(value @ np.ones(value.shape[1])))  # one pass tells
    return f"NaN or infinity in row {rows[0]}" if len(rows) else None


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
