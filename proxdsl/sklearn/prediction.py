"""What a model says of a new row, read from the way in which the score `X@w + b` meets `y`.

A text whose prediction is not a known function of that score is refused, never guessed at.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from proxdsl.errors import ModelError
from proxdsl.model import Outline
from proxdsl.model.outline import signed_summands
from proxdsl.syntax import Call, Name, Negate, Node, Number, Product, Sum, children

PREPROCESS = "Write it as `X@w + b`, and centre or scale X in a pipeline."


class Use(NamedTuple):
    """One place where the score stands."""

    node: Node
    sign: float
    target: float  # the sign of a `y` that is added to it, or 0
    around: tuple[Node, ...]  # the nodes that hold it, from the innermost


class Form(NamedTuple):
    """How a classifier's text wants its labels, and what its scores mean."""

    negative: float | None  # the code of the other class beside 1, or None for all classes at once
    log_odds: bool


def coefficients_in(outline: Outline) -> str:
    """`w`, or for those who write a matrix so, `W`."""
    name = "W" if "W" in outline.first_use and "w" not in outline.first_use else "w"
    for needed in ("X", "y", name):
        if needed not in outline.first_use:
            raise ModelError(
                f"an estimator's text must use `{needed}`",
                outline.program.objective.span,
                "`fit` gives the data `X` and `y`. The variables are `w` and, if you wish, `b`.",
            )
    return name


class Scores:
    def __init__(self, outline: Outline) -> None:
        self.outline, self.w = outline, coefficients_in(outline)
        program = outline.program
        self.uses = [use for node in children(program) for use in self.found(node, ())]

    def names_in(self, node: Node) -> frozenset[str]:
        return self.outline.names_in[id(node)]

    def product_sign(self, node: Node) -> float:
        """1 for `X@w`, -1 for `-X@w`, and otherwise 0."""
        if isinstance(node, Product) and node.operators == ("@",):
            left, right = node.operands
            return sign_of(left, "X") * sign_of(right, self.w)
        return 0.0

    def found(self, node: Node, around: tuple[Node, ...]) -> Iterator[Use]:
        if self.w not in self.names_in(node):
            return
        summands = signed_summands(node)
        signs = [sign * self.product_sign(summand) for sign, summand in summands]
        if any(signs):
            rest = [summand for summand, sign in zip(summands, signs, strict=True) if not sign]
            yield self.use(node, sum(signs), rest, around)
        elif isinstance(node, Product):
            self.check_product(node)
        inner = [s for (_, s), sign in zip(summands, signs, strict=True) if not sign]
        for child in inner if isinstance(node, Sum | Negate) or any(signs) else children(node):
            yield from self.found(child, (node, *around))

    def use(
        self, node: Node, sign: float, rest: list[tuple[float, Node]], around: tuple[Node, ...]
    ) -> Use:
        intercept = sum(own * sign_of(summand, "b") for own, summand in rest)
        target = sum(own * sign_of(summand, "y") for own, summand in rest)
        for _, summand in rest:
            is_known = sign_of(summand, "b") or sign_of(summand, "y")
            if not (is_known or self.w in self.names_in(summand)):
                raise ModelError(
                    "this stands beside `X@w`, but would be missing from the predictions",
                    summand.span,
                    "Add only `b` and `y` to `X@w`. Transform `y` with "
                    "`TransformedTargetRegressor`, or use `proxdsl.solve`.",
                )
        if abs(sign) != 1 or intercept not in (0, sign) or target not in (0, -sign):
            raise unreadable(node, "Write it as `X@w + b`, or as the residual `X@w + b - y`.")
        return Use(node, sign, target, around)

    def check_product(self, node: Product) -> None:
        """Refuse a matrix made from X that multiplies w, such as `(X - mean(X, axis=0))@w`."""
        names = [self.names_in(operand) for operand in node.operands]
        for place, operator in enumerate(node.operators, start=1):
            left = frozenset().union(*names[:place])
            meets_w = operator == "@" and self.w in names[place] and "X" not in names[place]
            if meets_w and "X" in left and self.w not in left:
                raise unreadable(node, PREPROCESS)

    def meeting_y(self) -> list[Use]:
        """The uses in the terms that hold `y`. With a `b` in the text, each must have it."""
        program = self.outline.program
        terms = [node for _, node in self.outline.summands] + list(program.constraints)
        holding = {id(node) for node in terms if "y" in self.names_in(node)}
        uses = [u for u in self.uses if not holding.isdisjoint(map(id, (u.node, *u.around)))]
        for use in uses:
            if "b" in self.outline.first_use and "b" not in self.names_in(use.node):
                raise unreadable(use.node, "Add `b` to each `X@w`, as in `X@w + b`.")
        return uses


def sign_of(node: Node, name: str) -> float:
    """1 for this name, -1 for its negative, and otherwise 0."""
    if isinstance(node, Negate):
        return -sign_of(node.operand, name)
    return float(isinstance(node, Name) and node.name == name)


def unreadable(node: Node, mend: str) -> ModelError:
    return ModelError("the estimator can't tell what this model predicts", node.span, mend)


def function_around(use: Use) -> str | None:
    """The function whose argument is just the score."""
    inner = use.around[0] if use.around else None
    return inner.name if isinstance(inner, Call) and not use.target else None


def is_log_odds(around: tuple[Node, ...]) -> bool:
    """Whether these nodes put their innermost part z in `logistic(z)` or `log(1 + exp(z))`."""
    names = [getattr(node, "name", type(node)) for node in around[:3]]
    if names == ["exp", Sum, "log"]:
        return any(isinstance(one, Number) and one.value == 1 for one in children(around[1]))
    return names[:1] == ["logistic"]


def margin_sign(use: Use) -> float:
    """1 where the score stands in `y*(score)`, -1 in `-y*(score)`, and otherwise 0."""
    inner = use.around[0] if use.around else None
    if not (isinstance(inner, Product) and inner.operators == ("*",)) or use.target:
        return 0.0
    return use.sign * sum(sign_of(operand, "y") for operand in inner.operands)


@lru_cache(maxsize=128)
def link_of(outline: Outline) -> str:
    """For a regressor: "identity", "log" or "logit"."""
    scores, links = Scores(outline), set()
    scores.meeting_y()
    for use in scores.uses:
        function = function_around(use)
        if use.target or (use.sign > 0 and function in ("log", "kl_div")):
            links.add("identity")
        elif is_log_odds(use.around) or function == "logistic_loss":
            links.add("logit")
        elif function in ("poisson_loss", "exp"):
            links.add("log")
    if len(links) != 1:
        raise unreadable(
            outline.program.objective,
            "Write a loss of the residual `X@w + b - y`, or `poisson_loss(X@w + b, y)`.",
        )
    check_direction(scores)
    return links.pop()


def check_direction(scores: Scores) -> None:
    """Refuse `loss(-X@w, y)`, which would turn every prediction round."""
    for use in scores.uses:
        if use.sign < 0 and (function_around(use) or "").endswith("_loss"):
            raise unreadable(use.node, "Leave out the minus sign.")


@lru_cache(maxsize=128)
def form_of(outline: Outline) -> Form:
    """For a classifier."""
    scores = Scores(outline)
    check_direction(scores)
    uses, forms = scores.meeting_y(), set()
    # In `logistic(z) - y*z`, the labels are 0 and 1.
    if any(is_log_odds(use.around) and use.sign > 0 and not use.target for use in scores.uses):
        return Form(0.0, True)
    for use in uses:
        function, margin = function_around(use), margin_sign(use)
        if function == "softmax_loss":
            forms.add(Form(None, True))
        elif function in ("logistic_loss", "hinge_loss") or use.target:
            forms.add(Form(-1.0, function == "logistic_loss"))
        elif margin:
            outer = use.around[1:]
            while outer and isinstance(outer[0], Negate):
                margin, outer = -margin, outer[1:]
            if is_log_odds(outer) and margin > 0:
                raise unreadable(use.around[0], "Write `logistic_loss(X@w + b, y)`.")
            forms.add(Form(-1.0, is_log_odds(outer)))
    if len({form.negative for form in forms}) != 1:
        raise unreadable(
            outline.program.objective,
            "Write `logistic_loss`, `hinge_loss` or `softmax_loss` of `X@w + b` and `y`, or a "
            "loss of the margin `y*(X@w + b)`.",
        )
    return min(forms, key=lambda form: form.log_odds)
