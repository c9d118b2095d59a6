"""From an outline and its data to a model."""

from __future__ import annotations

import operator as op
from collections.abc import Mapping
from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape, filled, is_finite, is_nonnegative
from proxdsl.errors import ModelError, Span
from proxdsl.expression import Expression, NotFinite, Variable, require_finite
from proxdsl.model.constraints import Constraints
from proxdsl.model.evaluator import Evaluator
from proxdsl.model.outline import Outline
from proxdsl.model.shapes import Inference
from proxdsl.model.terms import Bounds, Model, Term
from proxdsl.operators import Diagonal, Operator
from proxdsl.operators.algebra import column_sums, factors_of, times
from proxdsl.operators.entrywise import Entrywise
from proxdsl.operators.sizes import column_sizes
from proxdsl.syntax import Negate, Node, Product, Sum, children
from proxdsl.tape import assume, derive


def bind(outline: Outline, data: Mapping[str, Any], shape: Shape | None = None) -> Model:
    """Infer shapes, check convexity and sort the model into terms.

    A `shape` is that of the one variable. Smooth terms' matrices are left to `check_matrices`.
    """
    evaluator, names = Evaluator(outline, data), outline.variables(data)
    inference = Inference(evaluator, names)
    inference.run(shape)

    sense = -1.0 if outline.program.maximize else 1.0
    objective, constraints = Summands(evaluator), Constraints(evaluator)
    for sign, node in outline.summands:
        try:
            objective.add(evaluator.value(node), sign * sense, node, sense)
        except NotFinite as error:
            raise evaluator.located(error, node) from None
    for constraint in outline.program.constraints:
        constraints.add(constraint)
    model = Model(
        [evaluator.variables[name] for name in names],
        objective.terms,
        objective.linear,
        objective.linear_spans,
        objective.constant,
        constraints.bounds,
        constraints.limits,
        sense,
        constraints.comparisons,
        objective.linear_sizes,
    )
    for item in readers(model):
        if not (isinstance(item, Term) and hasattr(item.atom, "gradient")):
            mixing = (part for part in item.parts.values() if not isinstance(part, Entrywise))
            if not all(assume(has_finite_entries, operator) for operator in mixing):
                check_matrices(outline, data, model)
    return model


def readers(model: Model) -> list[Term | Bounds]:
    """Everything that holds operators, with the arguments of nested atoms as open bounds."""
    inner = (Bounds(part.argument.parts, -np.inf, np.inf, part.span) for part in model.nested())  # type: ignore[arg-type]
    return [*model.items(), *inner]


class Summands:
    """The objective, gathered one written term at a time."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.terms: list[Term] = []
        self.linear: dict[Variable, Array] = {}
        self.linear_sizes: dict[Variable, Array] = {}
        self.linear_spans: list[Span] = []
        self.constant: Array = 0.0

    def add(self, value: Expression, sign: float, node: Node, sense: float) -> None:
        if value.size != 1:
            raise ModelError(
                f"the objective must be one number, but this term has shape {value.shape}",
                node.span,
                "Add up its entries with `sum(...)` or `mean(...)`.",
            )
        if value.offset is not None:
            offset = require_finite(derive(np.sum, value.offset) if value.shape else value.offset)
            self.constant = derive(op.add, self.constant, times(sign, offset))
        for part, operator in value.parts.items():
            weight = require_finite(times(sign, column_sums(operator)))
            if isinstance(part, Variable):
                slopes = derive(filled, weight, part.size)
                known = self.linear.get(part)
                self.linear[part] = slopes if known is None else derive(op.add, known, slopes)
                self.linear_spans += self.affine_spans(node, part)
                self.note_sizes(part, factors_of(operator), slopes)
                continue
            span = node.span if len(value.parts) == 1 else part.span
            if not assume(is_nonnegative, weight):
                raise wrong_bend(span, sense, self.negative_scalar(node))
            argument = part.argument
            self.terms.append(Term(part.atom, weight, argument.parts, argument.flat_offset(), span))

    def note_sizes(self, variable: Variable, factors: list[Operator], slopes: Array) -> None:
        """In `y@(X@w)` a slope may be rounding error, which only the sum's terms can show."""
        if sum(not isinstance(factor, Diagonal) for factor in factors) > 1:
            sizes = derive(column_sizes, factors, slopes)
            self.linear_sizes[variable] = derive(op.add, self.linear_sizes.get(variable, 0), sizes)

    def affine_spans(self, node: Node, variable: Variable) -> list[Span]:
        """The places in a term that are linear in the variable, without the atoms beside them."""
        value = self.evaluator.value(node)
        if variable not in value.parts:
            return []
        if value.is_affine or not isinstance(node, Sum | Product | Negate):
            return [node.span]
        return [span for child in children(node) for span in self.affine_spans(child, variable)]

    def negative_scalar(self, node: Node) -> str | None:
        """The name of a negative number among the term's data."""
        found = self.evaluator.numbers_in(node)
        return next((name for name, value in found if not value.shape and value < 0), None)


def wrong_bend(span: Span, sense: float, negative: str | None) -> ModelError:
    wanted, other = ("convex", "concave") if sense > 0 else ("concave", "convex")
    goal = "minimised" if sense > 0 else "maximised"
    cause = f"this term is not {wanted}, so the model can't be {goal}"
    return ModelError(
        f"{cause}: `{negative}` is negative" if negative else cause,
        span,
        f"The rule: a {wanted} function needs a weight that is not negative, and a {other} one a "
        "weight that is not positive. Check the term's sign, and the signs of its data.",
    )


def has_finite_entries(operator: Operator) -> bool:
    return is_finite(operator.apply(np.ones(operator.width)))


def check_matrices(outline: Outline, data: Mapping[str, Any], model: Model) -> None:
    """Refuse NaN or infinity in the matrices: one pass over each, which a method may spare."""
    for term in readers(model):
        if not all(map(has_finite_entries, term.parts.values())):
            error = Evaluator(outline, data).bad_data(outline.program.objective)
            for constraint in outline.program.constraints:
                error = error or Evaluator(outline, data).bad_data(constraint)
            raise error or ModelError(
                "this term's coefficients are not finite",
                term.span,
                "Look for a division by zero or an overflow, or for NaN in a LinearOperator.",
            )
