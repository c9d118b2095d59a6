"""The power by which an expression follows a change of its rows, read from its tree.

No value of the data takes part, so their units and sizes can't change the answer.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable

import numpy as np

from proxdsl.atoms import FUNCTIONS
from proxdsl.atoms.norm import norm_order
from proxdsl.model.outline import FROBENIUS
from proxdsl.paths.validation.roles import Roles
from proxdsl.syntax import Call, Index, Name, Node, Norm, Number, Power, Product, children
from proxdsl.tables.axes import named_arguments

# f(t x) = t^degree f(x), for the first argument of these functions.
DEGREES = {
    **dict.fromkeys(["sum", "mean", "std", "diff", "cumsum", "trace", "diag", "vec"], 1.0),
    **dict.fromkeys(["reshape", "dct", "idct", "abs", "pos", "neg", "pinball", "max", "min"], 1.0),
    **dict.fromkeys(["norm", "norm1", "norm2", "norm_inf", "norm_fro", "mixed_norm", "tv"], 1.0),
    **dict.fromkeys(["nuclear", "sigma_max", "sum_largest", "sum_smallest"], 1.0),
    **dict.fromkeys(["square", "sumsq", "squared_pos", "quad_form"], 2.0),
    **dict.fromkeys(["group_norm", "slope", "convolve"], 1.0),
    **{"sqrt": 0.5, "inv_pos": -1.0, "norm0": 0.0},
}
JOINING = ("hstack", "vstack", "maximum", "minimum", "kl_div")  # of degree 1 in all together
FACTORS = ("P", "weights", "orthonormalize", "x")  # later arguments that scale the result too
# On t copies of the rows, these give t^power times as much. The other functions add rows up.
POWERS = {
    **dict.fromkeys(["mean", "std", "max", "min", "norm_inf", "log_sum_exp"], 0.0),
    **dict.fromkeys(["norm2", "norm_fro", "nuclear", "sigma_max"], 0.5),
}


class Scaling:
    """Degrees as the data in `names` are scaled: NaN for what follows no power of the scale.

    The nodes whose ids are in `fixed` stay as they are.
    """

    leaf = 1.0

    def __init__(self, roles: Roles, names: Collection[str], fixed: Collection[int]) -> None:
        self.roles, self.names, self.fixed = roles, names, fixed

    def of(self, node: Node) -> float:
        if id(node) in self.fixed or self.roles.names_in(node).isdisjoint(self.names):
            return 0.0
        if isinstance(node, Name):
            return self.leaf
        if isinstance(node, Product):
            pairs = zip(("*", *node.operators), node.operands, strict=True)
            return sum(self.of_factor(operator, operand) for operator, operand in pairs)
        if isinstance(node, Power):
            return self.of_power(node.base, node.exponent)
        if isinstance(node, Index):
            return self.of(node.operand) + self.unknown(node.indices)
        if isinstance(node, Norm):
            degree = self.of(node.operand) if self.order(node.order) else 0.0
            return degree + self.gathered(node, node.operand)
        if isinstance(node, Call):
            return self.of_call(node)
        return self.joined(children(node))

    def of_factor(self, operator: str, node: Node) -> float:
        return -self.of(node) if operator == "/" else self.of(node)

    def of_power(self, base: Node, exponent: Node) -> float:
        if not self.roles.is_constant(exponent) or self.roles.once.value(exponent).size != 1:
            return self.unknown([base, exponent])
        return self.of(base) * self.number(exponent) + self.unknown([exponent])

    def of_call(self, node: Call) -> float:
        if node.name not in FUNCTIONS:
            return self.unknown(children(node)) + self.gathered(node, children(node)[0])
        name = FUNCTIONS[node.name].names[0]
        if name in ("len", "ones", "eye"):
            return self.of_length(node) if name == "len" else 0.0
        if name in JOINING:
            return self.joined(children(node))
        given = named_arguments(node)
        first = given.pop(next(iter(FUNCTIONS[name].signature.parameters)))
        if name == "power":
            return self.of_power(first, *given.values())
        if name not in DEGREES:
            return self.unknown(children(node)) + self.gathered(node, first)
        factors = sum(self.of(given.pop(key)) for key in FACTORS if key in given)
        own = DEGREES[name] * self.of(first) + factors + self.unknown(given.values())
        return own + self.gathered(node, first)

    def of_length(self, node: Call) -> float:
        return 0.0

    def gathered(self, node: Call | Norm, argument: Node) -> float:
        """What the node gains by taking all rows of its argument together."""
        return 0.0

    def joined(self, nodes: Iterable[Node]) -> float:
        """The degree of a sum, a stack or a maximum."""
        degrees = [self.of(n) for n in nodes if not (isinstance(n, Number) and n.value == 0)]
        return self.common(degrees or [0.0])

    def common(self, degrees: list[float]) -> float:
        return degrees[0] if np.ptp(degrees) < 1e-12 else math.nan

    def unknown(self, nodes: Iterable[Node]) -> float:
        """The degree of any function of these."""
        return math.nan if any(map(self.of, nodes)) else 0.0

    def number(self, node: Node) -> float:
        offset = self.roles.once.value(node).offset
        return 0.0 if offset is None else float(np.sum(offset))

    def order(self, node: Node | None) -> float:
        """A norm's p. The norms of a matrix that have names grow like the Euclidean one."""
        if node is None or str(node) in FROBENIUS:
            return 2.0
        order = norm_order(self.roles.once.raw(node))
        return 2.0 if isinstance(order, str) else order


class Repeating(Scaling):
    """Degrees as every row is repeated. What is only close to a power gets its leading one."""

    leaf = 0.0

    def of_factor(self, operator: str, node: Node) -> float:
        return super().of_factor(operator, node) + (operator == "@" and self.leads_with_rows(node))

    def of_length(self, node: Call) -> float:
        return float(self.leads_with_rows(children(node)[0]))

    def leads_with_rows(self, node: Node) -> bool:
        if (has_rows := self.roles.has_rows(node)) and not isinstance(node, Name):
            once, twice = self.roles.once.value(node), self.roles.twice.value(node)
            return once.shape[0] != twice.shape[0]
        return has_rows

    def gathered(self, node: Call | Norm, argument: Node) -> float:
        if isinstance(node, Call) and node.name == "group_norm":
            matrix = named_arguments(node).get("orthonormalize")
            if matrix is not None and self.roles.has_rows(matrix):
                return 0.5
        if self.roles.has_rows(node) or not self.roles.has_rows(argument):
            return 0.0
        if isinstance(node, Norm):
            return 1 / (self.order(node.order) or 1.0)
        if node.name not in FUNCTIONS:
            return self.of_users(node, argument)
        name, given = FUNCTIONS[node.name].names[0], named_arguments(node)
        if name == "norm" or "q" in given:  # `mixed_norm` takes the q-norm over the rows
            return 1 / (self.order(given.get("q", given.get("p"))) or 1.0)
        if name in ("sum_largest", "sum_smallest"):
            return self.of(given["k"])
        return POWERS.get(name, 1.0)

    def of_users(self, node: Call, argument: Node) -> float:
        """A user's function has no tree, so it is tried on equal entries of a moderate size."""
        function = self.roles.once.data[node.name].value
        shapes = [reading.value(argument).shape for reading in (self.roles.once, self.roles.twice)]
        for level in 0.75, -0.75, 30.0, -30.0:
            once, twice = (np.sum(function(np.full(shape, level))) for shape in shapes)
            if np.isfinite(power := np.log2(twice / once)):
                return round(12 * power) / 12
        return 1.0

    def common(self, degrees: list[float]) -> float:
        return max(degrees)

    def unknown(self, nodes: Iterable[Node]) -> float:
        return 0.0
