"""What a model says of a new row, read from the way in which the score `X@w + b` meets `y`.

A text whose prediction is not a known function of that score is refused, never guessed at.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from proxdsl.errors import ModelError
from proxdsl.model import Outline
from proxdsl.model.outline import signed_summands
from proxdsl.sklearn.probing import is_best
from proxdsl.syntax import Call, Index, Name, Negate, Node, Number, Product, Sum, children

PREPROCESS = "Write it as `X@w + b`, and centre or scale X in a pipeline."
SCORES_OF_A_QUARTER = {"identity": 0.25, "log": -math.log(4), "logit": -math.log(3)}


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
            is_other_term = not target and {"X", self.w} <= self.names_in(summand)
            if not (is_known or is_other_term):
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

    def prefer(self, y: float, score: float, *rivals: float) -> bool:
        """Whether the terms that hold the score fit this `y` best at this score."""
        holders = {id(node) for use in self.uses for node in (use.node, *use.around)}
        terms = [node for _, node in self.outline.summands if id(node) in holders]
        return is_best(self.outline, terms, y, score, list(rivals))

    def fit_link(self, link: str) -> bool:
        score = SCORES_OF_A_QUARTER[link]
        return self.prefer(0.25, score, score - 1e-3, score + 1e-3)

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


def is_added_up(around: tuple[Node, ...]) -> bool:
    """Whether the rows' losses are summed as they are, and not first squared or the like."""
    for node in around:
        is_total = isinstance(node, Call) and node.name in ("sum", "mean", "norm1")
        if is_total or "@" in getattr(node, "operators", ()):
            return True
        if not isinstance(node, Sum | Negate | Product | Index):
            return False
    return True


def is_margin(use: Use) -> bool:
    """Whether the score stands in `y*(score)` or `-y*(score)`."""
    inner = use.around[0] if use.around else None
    is_pair = isinstance(inner, Product) and inner.operators == ("*",)
    return is_pair and any(sign_of(operand, "y") for operand in children(use.around[0]))


@lru_cache(maxsize=128)
def link_of(outline: Outline) -> str:
    """For a regressor: "identity", "log" or "logit"."""
    scores, links = Scores(outline), set()
    scores.meeting_y()
    for use in scores.uses:
        function = function_around(use)
        if use.target or (use.sign > 0 and function in ("log", "kl_div")):
            links.add("identity")
        elif is_log_odds(use.around):
            links.add("logit")
        elif function in ("poisson_loss", "exp"):
            links.add("log")
    is_residual = any(use.target for use in scores.uses)
    if len(links) != 1 or not (is_residual or scores.fit_link(*links)):
        raise unreadable(
            outline.program.objective,
            "Write a loss of the residual `X@w + b - y`, or `poisson_loss(X@w + b, y)`.",
        )
    return links.pop()


@lru_cache(maxsize=128)
def form_of(outline: Outline) -> Form:
    """For a classifier."""
    scores, forms = Scores(outline), set()
    for use in scores.meeting_y():
        function = function_around(use)
        if function == "softmax_loss" and use.sign > 0:
            return Form(None, is_added_up(use.around[1:]))
        if function in ("logistic_loss", "hinge_loss") or use.target:
            forms.add(Form(-1.0, function == "logistic_loss" and is_added_up(use.around[1:])))
        elif is_margin(use):
            outer = tuple(node for node in use.around[1:] if not isinstance(node, Negate))
            beyond = outer[1:] if is_log_odds(outer[:1]) else outer[3:]
            forms.add(Form(-1.0, is_log_odds(outer) and is_added_up(beyond)))
    if any(is_log_odds(use.around) and not use.target for use in scores.uses):
        forms = {Form(0.0, True)} if scores.fit_link("logit") else set()  # `logistic(z) - y*z`
    if not (forms and scores.prefer(1.0, 1.0, -1.0)):
        raise unreadable(
            outline.program.objective,
            "Write `logistic_loss`, `hinge_loss` or `softmax_loss` of `X@w + b` and `y`, or a "
            "loss that falls as the margin `y*(X@w + b)` grows.",
        )
    return min(forms)
