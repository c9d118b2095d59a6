"""The functions of the language. Each module of this package registers its own."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from proxdsl.arrays import Shape
from proxdsl.expression import Expression

Builder = TypeVar("Builder", bound=Callable[..., Expression])
# From the result's shape, if it is known, and the other arguments by name, to the shape of the
# arguments that hold a variable of unknown shape.
ShapeRule = Callable[[Shape | None, dict[str, Any]], Shape | None]


SQUARE = (-1, -1)  # from a shape rule: a square matrix of any size


def same_shape(result: Shape | None, arguments: dict[str, Any]) -> Shape | None:
    """The shape rule of elementwise functions."""
    if result is not None:
        return result
    shapes = (getattr(argument, "shape", ()) for argument in arguments.values())
    return max(shapes, key=len, default=()) or None


class Definition:
    """A function of the language.

    The annotations of `build` say what each argument arrives as: `Expression` as it is,
    `Array` as a finite dense constant, `Scalar` as one finite number, `int`, `float`, `str`
    and `bool` as plain values on which the plan may branch, and `Any` as the user gave it.
    """

    def __init__(
        self,
        build: Callable[..., Expression],
        names: tuple[str, ...],
        kind: str,
        shape_rule: ShapeRule | None,
        symmetric: bool,
    ) -> None:
        self.build, self.names, self.kind = build, names, kind
        self.shape_rule, self.symmetric = shape_rule, symmetric

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.build)

    @property
    def parameters(self) -> str:
        """The signature as users write it, such as `(x, *, axis=None)`."""
        bare = [p.replace(annotation=p.empty) for p in self.signature.parameters.values()]
        return str(inspect.Signature(bare))

    @property
    def usage(self) -> str:
        return self.names[0] + self.parameters


FUNCTIONS: dict[str, Definition] = {}
Scalar = Any  # a float64 that may come from the data


def function(
    *names: str, kind: str, shape: ShapeRule | None = None, symmetric: bool = False
) -> Callable[[Builder], Builder]:
    """Add a function to the language. Its docstring is its entry in the reference.

    `symmetric` makes the variables in its first argument symmetric matrices.
    """

    def register(build: Builder) -> Builder:
        FUNCTIONS.update(dict.fromkeys(names, Definition(build, names, kind, shape, symmetric)))
        return build

    return register


def call(name: str, *arguments: Any, **keywords: Any) -> Expression:
    """Another function of the language, for modules that must not import each other."""
    return FUNCTIONS[name].build(*arguments, **keywords)
