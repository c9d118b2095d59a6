"""Array-valued expressions: a linear function of variables and of atoms' values, plus a constant.

Treating an atom's value as one more variable lets every affine operation work on convex
expressions too. A constant is an expression with no parts.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from proxdsl.arrays import (
    Array,
    Shape,
    check_fits,
    dense,
    filled,
    flatten,
    is_finite,
    is_sparse,
    sign_of,
)
from proxdsl.errors import ModelError, Span
from proxdsl.expression.atom import Atom
from proxdsl.operators import Identity, Operator, Select
from proxdsl.operators.algebra import compose, operator_sign
from proxdsl.tape import assume, derive


class NotFinite(ModelError):
    """A constant holds NaN or infinity. The binder finds the data that brought it in."""

    def __init__(self, cause: str = "this is not a finite number", *rest: Any) -> None:
        super().__init__(cause, *rest)


def require_finite(value: Any) -> Any:
    if not assume(is_finite, value):
        raise NotFinite
    return value


class Variable:
    """An unknown array. A symmetric matrix is stored as its lower triangle."""

    def __init__(self, name: str, shape: Shape, symmetric: bool = False) -> None:
        check_fits(shape, copies=3)  # the fewest that any solve holds
        self.name, self.shape, size = name, shape, math.prod(shape)
        self.symmetric = symmetric
        self.size = shape[0] * (shape[0] + 1) // 2 if symmetric else size
        self.unpacking: Operator = (
            Select(derive(triangle_positions, shape[0]), self.size) if symmetric else Identity(size)
        )

    def pack(self, entries: Array) -> Array:
        """The stored entries, from all of them."""
        if not self.symmetric:
            return entries
        return self.unpacking.adjoint(entries) / self.unpacking.adjoint(np.ones(len(entries)))


def triangle_positions(order: int) -> Array:
    rows, columns = np.indices((order, order)).reshape(2, -1)
    low, high = np.minimum(rows, columns), np.maximum(rows, columns)
    return high * (high + 1) // 2 + low


class Application:
    """An atom applied to an expression."""

    def __init__(self, atom: Atom, argument: Expression) -> None:
        self.atom, self.argument = atom, argument
        self.span: Span | None = None  # the binder says where it stands


class Expression:
    """`offset` plus each part's operator applied to it, as an array of `shape`.

    The offset is None, a scalar, or of that shape. `spelled` says that the user wrote out an
    axis of length one. `origin` is (x, A) where this is known to be A applied to x.
    """

    __slots__ = ("offset", "origin", "parts", "shape", "size", "spelled")

    def __init__(
        self, shape: Shape, parts: dict[Any, Operator], offset: Any, spelled: bool = False
    ) -> None:
        self.shape, self.parts, self.offset, self.spelled = shape, parts, offset, spelled
        self.size = math.prod(shape)
        self.origin: tuple[Expression, Operator] | None = None

    @property
    def is_affine(self) -> bool:
        return all(type(part) is Variable for part in self.parts)

    def flat_offset(self) -> Array:
        """The offset as a vector or a scalar, or None."""
        if self.offset is None or len(self.shape) == 1:
            return self.offset
        return derive(flatten, self.offset, self.shape)

    def mapped(self, operator: Operator, shape: Shape) -> Expression:
        """The operator applied to this expression's entries, as an array of `shape`."""
        offset = self.offset
        if offset is not None:
            offset = derive(apply_operator, operator, offset, self.shape, shape)
        return self.with_operator(operator, shape, offset)

    def with_operator(self, operator: Operator, shape: Shape, offset: Any) -> Expression:
        """As `mapped`, for a caller that has the new offset."""
        parts = {part: compose(operator, inner) for part, inner in self.parts.items()}
        result = Expression(shape, parts, offset, self.spelled)
        result.origin = self, operator
        return result

    def reshaped(self, shape: Shape) -> Expression:
        """The same entries in row-major order."""
        return self if shape == self.shape else self.mapped(Identity(self.size), shape)

    def rearranged(self, function: Callable[..., Any], *arguments: Any) -> Expression:
        """The result of a portable array function that only moves, drops or repeats entries."""
        if not self.parts:
            return constant(derive(function, self.offset, *arguments))
        positions = derive(function, derive(numbered, self.shape), *arguments)
        return self.mapped(Select(derive(np.ravel, positions), self.size), positions.shape)

    def squeezed(self) -> Expression:
        """A matrix of one row or one column as a vector; anything else as it is."""
        return self.reshaped((self.size,)) if len(self.shape) == 2 and 1 in self.shape else self

    def through(self, atom: Atom, shape: Shape | None = None) -> Expression:
        """The atom's values at this expression. Their `shape` is its own unless given."""
        shape = self.shape if shape is None else shape
        if not self.parts:
            return constant(derive(evaluate_atom, atom, self.offset, shape))
        if self.offset is not None:
            require_finite(self.offset)
        if not self.is_affine:
            check_composition(atom, self)
        parts = {Application(atom, self): Identity(math.prod(shape))}
        return Expression(shape, dict(parts), None, self.spelled)

    def lone(self, kind: type[Atom]) -> tuple[Application, Operator] | None:
        """If the only part is an atom of this kind: its application, and the map on it."""
        if len(self.parts) == 1:
            ((part, operator),) = self.parts.items()
            if isinstance(part, Application) and isinstance(part.atom, kind):
                return part, operator
        return None

    def applications(self) -> list[tuple[Application, Operator]]:
        return [pair for pair in self.parts.items() if isinstance(pair[0], Application)]

    def curvature(self) -> int | None:
        """1 if convex, -1 if concave, 0 if affine, and None if the rules can't tell."""
        signs = {
            assume(operator_sign, operator) if application.atom.convex else 0
            for application, operator in self.applications()
        }
        return None if len(signs) > 1 or 0 in signs else sum(signs)

    def sign(self) -> int:
        """1 if provably never negative, -1 if never positive, and otherwise 0."""
        signs = set() if self.offset is None else {assume(sign_of, self.offset)}
        for part, operator in self.parts.items():
            known = part.atom.sign if isinstance(part, Application) else 0
            signs.add(known and known * assume(operator_sign, operator))
        return signs.pop() if len(signs) == 1 else 0


def constant(value: Any) -> Expression:
    shape = getattr(value, "shape", ())
    if 1 in shape and is_sparse(value):  # one row or column may be stretched, or act as a vector
        value = derive(dense, value)
    return Expression(shape, {}, value)


def check_composition(atom: Atom, argument: Expression) -> None:
    """A convex function of a nonlinear argument is convex if they bend the same way."""
    curvature = argument.curvature()
    direction = {"increasing": 1, "decreasing": -1}.get(atom.monotone, 0)
    if atom.monotone == "outward":
        direction = argument.sign()
    if atom.convex and direction and direction == curvature:
        return
    bend = {1: "convex", -1: "concave"}.get(curvature or 0, "neither convex nor concave")
    raise ModelError(
        f"this is not provably convex or concave: its argument is {bend}",
        mend="The rule: a convex function may take a convex argument only where it increases, "
        "and a concave one only where it decreases; for a concave function it is the reverse.",
    )


def numbered(shape: Shape) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def apply_operator(operator: Operator, value: Any, before: Shape, after: Shape) -> Array:
    return operator.apply(filled(flatten(value, before), operator.width)).reshape(after)[()]


def evaluate_atom(atom: Atom, value: Any, shape: Shape) -> Array:
    return np.reshape(atom.value(np, np.ravel(dense(value))), shape)[()]
