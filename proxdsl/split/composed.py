"""The plan of a convex model whose nonsmooth terms have no joint prox.

h keeps each variable's simple bounds and kinks, or else one norm. Every other nonsmooth term and
constraint is a link. An atom inside another one, or inside a constraint, is lifted.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from proxdsl.arrays import is_array
from proxdsl.atoms.kink import Kink
from proxdsl.calculus import Ball, Interval, Lift, Link, Weighted
from proxdsl.errors import Infeasible, ModelError, Span
from proxdsl.expression import Application, Variable, require_finite
from proxdsl.model import Bounds, Model, Term
from proxdsl.operators import Identity, Operator
from proxdsl.operators.algebra import column_sums
from proxdsl.split.assembly import Layout, assemble
from proxdsl.split.multipliers import Multiplier
from proxdsl.split.penalty import Penalty
from proxdsl.split.plan import NoJointProx, Plan
from proxdsl.split.reading import reading
from proxdsl.split.separable import Separable, can_meet
from proxdsl.split.void_rows import without_void_rows
from proxdsl.tape import assume, derive


def composed_plan(model: Model) -> Plan:
    if not model.is_convex:
        cause = "the method can't take this model: it is not convex"
        raise ModelError(cause, mend="Leave out `method`.")
    lifting = Lifting()
    terms = [lifting.of_term(term) for term in model.terms]
    constraints = [lifting.of_bounds(comparison.plain) for comparison in model.comparisons]
    layout = Layout([*model.variables, *lifting.variables.values()])
    penalties = {variable: Penalty(variable.size) for variable in model.variables}
    links = Links(layout, lifting)

    multipliers = []
    for comparison, (bounds, norm) in zip(model.comparisons, constraints, strict=True):
        link, scale, index = -1, 1.0, None
        if norm:
            link = links.add_ball(norm, bounds)
        elif (penalty := penalties.get(only_part(bounds))) and (found := reading(bounds)):
            penalty.add_bounds(bounds)
            scale, index = found[0], layout.positions(only_part(bounds), found[1])
        elif bounds.parts:
            link = links.add_bounds(bounds)
        shape, exchange = comparison.x.shape, comparison.exchange
        ends, label = (bounds.lower, bounds.upper), label_of(bounds.span)
        multipliers.append(Multiplier(link, scale, index, *ends, shape, exchange, label))
    prox = [span for penalty in penalties.values() for span in penalty.separable.spans]

    smooth = [term for term in terms if hasattr(term.atom, "gradient")]
    rough = [term for term in terms if not hasattr(term.atom, "gradient")]
    for term in sorted(rough, key=lambda term: not isinstance(term.atom, Kink)):
        if (penalty := penalties.get(only_part(term))) and can_take(penalty, term):
            penalty.add_term(term)
            prox.append(term.span)
        else:
            links.add(Weighted(term.atom, term.weight), term)
    composed = [*links.spans, *(term.span for term in model.terms if term.is_nested)]
    plan = assemble(model, layout, smooth, penalties, {}, links.links, multipliers)
    smooth_spans = [span for span in plan.smooth if span not in composed]
    return plan._replace(smooth=smooth_spans, prox=prox, composed=sorted(composed))


def only_part(item: Term | Bounds) -> Any:
    return next(iter(item.parts)) if len(item.parts) == 1 else None


def can_take(penalty: Penalty, term: Term) -> bool:
    """Whether the term may join h: a kink where any others are, or a norm that stands alone."""
    if penalty.coupled or not (found := reading(term)):
        return False
    if isinstance(term.atom, Kink):
        with suppress(NoJointProx):
            Separable(penalty.size).set_kinks([*penalty.kinks, (term, *found)])
            return True
        return False
    is_plain = found[1] is None and not is_array(found[0]) and term.atom.even
    is_alone = not penalty.kinks and penalty.separable.is_empty
    return is_plain and is_alone and term.atom.homogeneous and term.offset is None


class Lifting:
    """A variable for the values of each nested atom, from the innermost outwards."""

    def __init__(self) -> None:
        self.variables: dict[Application, Variable] = {}
        self.arguments: dict[Application, dict[Variable, Operator]] = {}

    def affine(self, parts: dict[Any, Operator]) -> dict[Variable, Operator]:
        for part, operator in parts.items():
            if isinstance(part, Application) and part not in self.variables:
                self.arguments[part] = self.affine(part.argument.parts)
                self.variables[part] = Variable("", (operator.width,))
        return {self.variables.get(part, part): operator for part, operator in parts.items()}

    def of_term(self, term: Term) -> Term:
        return term._replace(parts=self.affine(term.parts))

    def of_bounds(self, bounds: Bounds) -> tuple[Bounds, Term | None]:
        """Affine bounds, or else the norm that they bound: a ball needs no new variable."""
        part = only_part(bounds)
        if isinstance(part, Application) and bounds.parts[part].height == 1:
            atom, inner = part.atom, part.argument
            if atom.homogeneous:
                weight = require_finite(column_sums(bounds.parts[part]))
                norm = Term(atom, weight, inner.parts, inner.flat_offset(), bounds.span)
                return bounds, self.of_term(norm)
        return without_void_rows(bounds._replace(parts=self.affine(bounds.parts))), None


class Links:
    """The links, beginning with the lifts."""

    def __init__(self, layout: Layout, lifting: Lifting) -> None:
        self.layout, self.links, self.spans = layout, list[Link](), list[Span]()
        self.bounded: dict[Any, int] = {}  # the link of each expression that has bounds
        for part, variable in lifting.variables.items():
            argument, shift = layout.joined(lifting.arguments[part]), part.argument.flat_offset()
            shift, place = 0.0 if shift is None else shift, layout.places[variable]
            self.links.append(Lift(part.atom, argument, shift, place, label_of(part.span)))

    def add(self, function: Any, item: Term | Bounds) -> int:
        offset = getattr(item, "offset", None)
        operator, label = self.layout.joined(item.parts), label_of(item.span)
        self.links.append(Link(function, operator, 0.0 if offset is None else offset, label))
        self.spans.append(item.span)
        return len(self.links) - 1

    def add_ball(self, norm: Term, bounds: Bounds) -> int:
        radius = derive(np.sum, bounds.upper)
        return self.add(Ball(Weighted(norm.atom, norm.weight), radius), norm)

    def add_bounds(self, bounds: Bounds) -> int:
        """`l <= A@x <= u` is two comparisons, but one link."""
        key = tuple((v, None if isinstance(a, Identity) else a) for v, a in bounds.parts.items())
        if key not in self.bounded:
            self.bounded[key] = self.add(Interval(bounds.lower, bounds.upper), bounds)
            return self.bounded[key]
        link: Any = self.links[self.bounded[key]]
        lower = derive(np.maximum, link.function.lower, bounds.lower)
        upper = derive(np.minimum, link.function.upper, bounds.upper)
        if (label := label_of(bounds.span)) != link.label:
            link.label += f", {label}"
        if not assume(can_meet, lower, upper):
            raise Infeasible(f"no point satisfies `{link.label}`")
        link.function = Interval(derive(np.minimum, lower, upper), upper)
        self.spans.append(bounds.span)
        return self.bounded[key]


def label_of(span: Span | None) -> str:
    return " ".join(f"{span!s:.200}".split())
