"""Gives a text sample weights, so that a row of weight 2 counts as two equal rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

from proxdsl.atoms import FUNCTIONS
from proxdsl.errors import ModelError
from proxdsl.model import Outline, outline_of
from proxdsl.syntax import Call, Constraint, Name, Node, Norm, Number, Product, Transpose, children
from proxdsl.tables import ties_of
from proxdsl.tables.axes import Ties, named_arguments

WEIGHTS = "sample_weight"
# What a function's argument x becomes, where `s` holds the weights in a shape that suits x.
ARGUMENTS = {
    **dict.fromkeys(["sum", "norm1"], "s*x"),
    "mean": f"(s/mean({WEIGHTS}))*x",
    **dict.fromkeys(["sumsq", "norm2", "norm_fro", "nuclear", "sigma_max"], "sqrt(s)*x"),
    **dict.fromkeys(["max", "min", "norm_inf"], "x"),  # rows of weight zero are left out anyway
}
# The weighted mean is taken about the first row, so that a constant column gets exactly zero.
DEVIATIONS = f"x - x[:1] - ({WEIGHTS}@(x - x[:1]))[None]/sum({WEIGHTS})"


def weighted(outline: Outline, data: Mapping[str, Any]) -> Outline:
    """The model in which all that adds up X's rows weighs them by the data `sample_weight`."""
    return rewritten(outline, ties_of(outline, data))


@lru_cache(maxsize=128)
def rewritten(outline: Outline, ties: Ties) -> Outline:
    program, weigh = outline.program, Weigher(ties)
    constraints: Any = tuple(map(weigh, program.constraints))
    changed = replace(program, objective=weigh(program.objective), constraints=constraints)
    return outline_of(str(changed))


def rebuilt(node: Node, change: Callable[[Node], Node]) -> Any:
    """The node with each of its children changed."""

    def changed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Node) else value

    parts = {f.name: changed(getattr(node, f.name)) for f in fields(node) if f.compare}
    return replace(node, **parts)


def filled(template: str, **nodes: Node) -> Node:
    """The template's tree, with these nodes in place of its names."""

    def fill(node: Node) -> Node:
        return nodes.get(node.name, node) if isinstance(node, Name) else rebuilt(node, fill)

    return fill(outline_of(template).program.objective)


class Weigher:
    def __init__(self, ties: Ties) -> None:
        self.ties, self.rows = ties, ties.of_name["X"][0].root

    def row_axes(self, node: Node) -> list[bool]:
        return [axis.root is self.rows for axis in self.ties.of_node[id(node)]]

    def __call__(self, node: Node) -> Node:
        if isinstance(node, Product):
            return self.product(node)
        over_rows = [child for child in children(node) if any(self.row_axes(child))]
        if not over_rows or any(self.row_axes(node)) or isinstance(node, Constraint):
            if getattr(node, "name", None) == "cumsum" and over_rows:
                raise unweighable(node)
            return rebuilt(node, self)
        template = self.template(node)
        if template is None:
            return self.statistic(node)
        return rebuilt(node, lambda x: self.scaled(template, x) if x in over_rows else self(x))

    def template(self, node: Node) -> str | None:
        """What becomes of the rows that the node adds up."""
        if isinstance(node, Norm):
            return of_order(node.order)
        if not (isinstance(node, Call) and node.name in FUNCTIONS):
            return None
        name, given = FUNCTIONS[node.name].names[0], named_arguments(node)
        if name == "group_norm" and not any(self.row_axes(given["w"])):
            return "sqrt(s)*x"  # of the matrix that it orthonormalises
        return of_order(given.get("p")) if name == "norm" else ARGUMENTS.get(name)

    def scaled(self, template: str, node: Node) -> Node:
        along = self.row_axes(node)
        shape = {(True,): "", (True, False): "[:, None]", (False, True): "[None, :]"}
        if tuple(along) not in shape:
            raise unweighable(node)
        return filled(template, x=self(node), s=filled(WEIGHTS + shape[tuple(along)]))

    def statistic(self, node: Node) -> Node:
        if isinstance(node, Call) and node.name in ("len", "std"):
            given = named_arguments(node)
            along, axis = self.row_axes(given["x"]), self.ties.axis_of(node)
            if node.name == "len":
                return filled(f"sum({WEIGHTS})") if along[0] else rebuilt(node, self)
            if along == [True] or (along == [True, False] and axis == 0):
                template = f"sqrt({WEIGHTS}@({DEVIATIONS})^2/(sum({WEIGHTS}) - ddof))"
                return filled(template, x=self(given["x"]), ddof=given.get("ddof", filled("0")))
        raise unweighable(node)

    def product(self, node: Product) -> Node:
        """In `r'@r`, each side takes the root of the weights, so that the two stay equal."""
        operands = [*map(self, node.operands)]
        for place, operator in enumerate(node.operators):
            left, right = node.operands[place : place + 2]
            if operator == "@" and self.row_axes(right)[:1] == [True]:
                if self.row_axes(left)[-1:] != [True]:
                    raise unweighable(node)
                inner = left.operand if isinstance(left, Transpose) else left
                template = "(sqrt(s)*x)'" if isinstance(left, Transpose) else "sqrt(s)*x"
                operands[place] = self.scaled(template, inner)
                operands[place + 1] = self.scaled("sqrt(s)*x", right)
        return replace(node, operands=tuple(operands))


def of_order(order: Node | None) -> str | None:
    """The template for a norm."""
    if order is None or str(order).strip('"') in ("fro", "F", "nuc"):
        return ARGUMENTS["norm2"]
    if not isinstance(order, Number) or order.value < 1:
        return None
    known = {1.0: "norm1", 2.0: "norm2", float("inf"): "norm_inf"}.get(order.value)
    return ARGUMENTS[known] if known else f"s^(1/{order})*x"


def unweighable(node: Node) -> ModelError:
    return ModelError(
        "the estimator can't tell how sample weights enter here",
        node.span,
        f"Write them into the text under the name `{WEIGHTS}`, as in `sum({WEIGHTS}*loss)`.",
    )
