"""Which axes a text ties together: in `X@w - y`, X's columns with w, and X's rows with y.

Only shapes are read. Whether they fit is for the binder to say, so a misfit just ties nothing.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from proxdsl.arrays import Shape
from proxdsl.atoms import FUNCTIONS
from proxdsl.model import Outline
from proxdsl.syntax import (
    Call,
    Constraint,
    Index,
    List,
    Literal,
    Name,
    Negate,
    Node,
    Number,
    Power,
    Product,
    Slice,
    Sum,
    Transpose,
    children,
)


class Axis:
    """A member of a set of tied axes. One that was cut or joined from others has an `origin`."""

    def __init__(self, size: int | None = None, *origin: Any) -> None:
        """The origin is how it was made, and then the axes that it was made from."""
        self.size, self.origin, self.leader = size, origin, self

    @property
    def root(self) -> Axis:
        while self.leader is not self.leader.leader:
            self.leader = self.leader.leader
        return self.leader

    def tie(self, other: Axis) -> None:
        if self.size != other.size and None not in (self.size, other.size):
            return
        other.root.leader = self.root
        # Equal cuts of two axes, as in `X[1:]@w - y[1:]`, tie those too.
        if self.origin[:1] == other.origin[:1] and len(self.origin) == len(other.origin):
            for one, another in zip(self.origin[1:], other.origin[1:], strict=True):
                one.tie(another)


Axes = tuple[Axis, ...]


class Trait(NamedTuple):
    """All that the ties depend on, of a variable or an entry of the data."""

    shape: Shape
    is_mask: bool = False
    axis: int | None = None  # its value, if it could stand for an axis


class Ties:
    """The axes of each name and of each node."""

    def __init__(self, outline: Outline, traits: Mapping[str, Trait]) -> None:
        self.outline, self.traits = outline, traits
        self.of_name = {name: tuple(map(Axis, trait.shape)) for name, trait in traits.items()}
        self.of_node: dict[int, Axes] = {}
        self.classes: dict[str, Axis] = {}  # by the name of the labels, an axis of their classes
        self.keyed: set[str] = set()  # data that are looked up by label
        self.grouped: dict[str, Axis] = {}  # by the name of the groups, the axis that they divide
        for node in (outline.program.objective, *outline.program.constraints):
            self.axes(node)
        for name in outline.symmetric & self.of_name.keys():
            square(self.of_name[name])

    def axes(self, node: Node) -> Axes:
        below = [self.axes(child) for child in children(node)]
        found: Axes = ()
        if isinstance(node, Name):
            found = self.of_name.get(node.name, ())
        elif isinstance(node, Sum | Power | Negate | Constraint):
            found = elementwise(*below)
        elif isinstance(node, Transpose):
            found = below[0][::-1]
        elif isinstance(node, Product):
            found = below[0]
            for operator, right in zip(node.operators, below[1:], strict=True):
                found = (matrix_product if operator == "@" else elementwise)(found, right)
        elif isinstance(node, Index):
            found = self.indexed(below[0], node.indices)
        elif isinstance(node, List):
            found = Axis(len(below)), *elementwise(*below)
        elif isinstance(node, Call) and node.name in FUNCTIONS and below:
            found = self.called(node, below)
        self.of_node[id(node)] = found
        return found

    def indexed(self, axes: Axes, indices: tuple[Node, ...]) -> Axes:
        left, found = list(axes), []
        for index in indices:
            if isinstance(index, Literal):
                found.append(Axis(1))
            elif left and isinstance(index, Slice) and not children(index):
                found.append(left.pop(0))
            elif left:
                source = left.pop(0)
                own = self.of_node[id(index)]
                if own and isinstance(index, Name) and self.traits[index.name].is_mask:
                    source.tie(own[0])
                if own or isinstance(index, Slice):
                    found.append(Axis(None, self.outline.keys[id(index)], source))
        return (*found, *left)

    def called(self, node: Call, below: list[Axes]) -> Axes:
        definition = FUNCTIONS[node.name]
        given = named_arguments(node)
        axes = {key: self.of_node[id(value)] for key, value in given.items()}
        name, x = definition.names[0], next(iter(axes.values()), ())
        if name == "softmax_loss":
            elementwise(x[:1], axes.get("y", ())[:1])
            if len(x) == 2 and isinstance(labels := given.get("y"), Name):
                self.classes[labels.name] = x[1]
            return x[:1]
        if definition.kind in ("elementwise", "loss"):
            return elementwise(*below)
        if name in ("hstack", "vstack"):
            listed = node.arguments[0] if len(node.arguments) == 1 else node
            parts = children(listed if isinstance(listed, List) else node)
            return stacked(name, [self.of_node[id(part)] for part in parts])
        if name == "group_norm":
            if len(groups := vector(axes.get("groups", ()))) == 1:
                elementwise(vector(x), groups)
            elementwise(vector(x), axes.get("orthonormalize", ())[1:])
            if isinstance(grouping := given.get("groups"), Name) and len(vector(x)) == 1:
                self.grouped[grouping.name] = vector(x)[0]
            if isinstance(weights := given.get("weights"), Name):
                self.keyed.add(weights.name)
        elif name == "quad_form":
            elementwise(vector(x), square(axes.get("P", ())))
        elif name in ("mcp", "scad"):
            elementwise(*below)
        elif name in ("trace", "log_det"):
            square(x)
        elif name == "diag":
            return square(x) if len(vector(x)) == 2 else vector(x) * 2
        elif name == "cumsum":
            return x
        elif name == "convolve":
            keeps = getattr(given.get("mode"), "value", None) in ("same", "wrap")
            return tuple(axis if keeps else Axis() for axis in axes.get("x", ()))
        elif name in ("dct", "idct"):
            return tuple(Axis(axis.size, name, axis) for axis in x)
        elif name == "vec":
            return (Axis(None, name, *x),)
        elif name == "diff":
            cut = self.axis_of(node) or 0
            return tuple(Axis(None, name, a) if i == cut else a for i, a in enumerate(x))
        elif (along := self.axis_of(node)) is not None:
            return tuple(axis for place, axis in enumerate(x) if place != along)
        return ()

    def axis_of(self, node: Call) -> int | None:
        """The place of the axis that a call works along, if it names one."""
        given = dict(node.keywords).get("axis")
        sign, given = (-1, given.operand) if isinstance(given, Negate) else (1, given)
        value: Any = self.traits[given.name].axis if isinstance(given, Name) else None
        value = given.value if isinstance(given, Number) and given.value in (0, 1, 2) else value
        if value is None:
            return None
        return sign * int(value) % max(len(self.of_node[id(children(node)[0])]), 1)


def named_arguments(node: Call) -> dict[str, Node]:
    """The arguments of a built-in function by their parameters' names, in the order of those."""
    parameters = FUNCTIONS[node.name].signature.parameters
    given = dict(zip(parameters, node.arguments, strict=False)) | dict(node.keywords)
    return {name: given[name] for name in parameters if name in given}


def vector(axes: Axes) -> Axes:
    """One row or one column acts as a vector."""
    if len(axes) == 2 and 1 in (axes[0].size, axes[1].size):
        return axes[:1] if axes[1].size == 1 else axes[1:]
    return axes


def square(axes: Axes) -> Axes:
    if len(axes) == 2:
        axes[0].tie(axes[1])
    return axes[:1]


def elementwise(*operands: Axes) -> Axes:
    found: Axes = ()
    for operand in operands:
        longer, shorter = sorted((found, operand), key=len, reverse=True)
        if len(shorter) == 1:
            longer = vector(longer)
        extra, pairs = longer[: len(longer) - len(shorter)], []
        for one, other in zip(longer[len(extra) :], shorter, strict=True):
            if 1 not in (one.size, other.size):
                one.tie(other)
            pairs.append(other if one.size == 1 else one)
        found = (*extra, *pairs)
    return found


def matrix_product(left: Axes, right: Axes) -> Axes:
    if left and right:
        left[-1].tie(right[0])
    return (*left[:-1], *right[1:])


def stacked(name: str, parts: list[Axes]) -> Axes:
    if name == "hstack" and all(len(part) < 2 for part in parts):
        return (Axis(None, "joined", *(axis for part in parts for axis in part)),)
    order = 1 if name == "hstack" else -1
    shared = elementwise(*(part[::order][:1] for part in parts))
    joined = Axis(None, "joined", *(axis for part in parts for axis in part[::order][1:]))
    return (*shared, joined)[::order]
