"""The number that varies: its values, the terms that it enters, and which end is the stronger."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_nonnegative
from proxdsl.atoms.kink import Kink
from proxdsl.emit.replay import Family
from proxdsl.emit.statements import Program
from proxdsl.errors import ModelError, suggestion
from proxdsl.methods.choice import wants_composed
from proxdsl.model import Model, Outline, Term, bind
from proxdsl.model.terms import Point
from proxdsl.operators import Identity
from proxdsl.operators.algebra import as_entrywise
from proxdsl.paths.walk import share_g, task_at
from proxdsl.solving import Data, read_array
from proxdsl.split import composed_plan, split
from proxdsl.tape import recording


def family_of(outline: Outline, data: Data, vary: Any, method: str) -> Family:
    numbers = [name for name in outline.first_use if name not in outline.declared]
    if not isinstance(vary, str):
        cause = f"`vary` is the name of one number in the text, not a {type(vary).__name__}"
        raise ModelError(cause, mend='Write it as `vary="lam", values=[...]`.')
    if vary not in outline.first_use:
        mend = suggestion(vary, numbers) or f"Its names are {', '.join(outline.first_use)}."
        raise ModelError(f"`vary` names `{vary}`, which the text doesn't use", mend=mend)
    span = outline.first_use[vary]
    others_given = all(name in data for name in numbers if name != vary)
    if vary in outline.declared or (vary not in data and others_given and not outline.declared):
        mend = "Name a number in the text, such as a penalty's weight or a bound."
        raise ModelError(f"`vary` names the variable `{vary}`, but it must name data", span, mend)
    if vary in data and (shape := np.shape(data[vary])):
        raise ModelError(
            f"`vary` must name one number, but `{vary}` has shape {shape}",
            span,
            "Pass the numbers to try as `values`. To scale an array, multiply it by a new name.",
        )
    return Family(outline, data, vary, composed_plan if wants_composed(method) else split)


def wants_knots(values: Any) -> bool:
    if isinstance(values, str) and values != "knots":
        raise ModelError(f'`values` holds numbers, or is "knots", but it is {values!r:.40}')
    return isinstance(values, str)


def read_values(values: Any) -> Array:
    given = read_array({"values": values}, "values")
    if np.ndim(given) != 1:
        found = f"has shape {given.shape}" if given.shape else "is one number"
        mend = "Pass a list such as `[1, 0.1, 0.01]`, or `np.geomspace(1, 0.01, 50)`."
        raise ModelError(f"`values` must be a list of numbers, but it {found}", mend=mend)
    return given.copy()


def strongest_first(family: Family, values: Array) -> Array:
    """The order of the values from the heaviest penalty, or the tightest bound, to the lightest."""
    order = np.argsort(-values, kind="stable")
    ends = values[order[[0, -1]]].tolist()
    high, low = (task_at(family, value).objective for value in ends)
    if share_g(high, low):
        probe = 1.0 + (np.arange(high.operator.width) & 1)
        growth = high.penalty.value(probe) - low.penalty.value(probe)
    if not (share_g(high, low) and abs(growth) > 0):
        growth = strengthening(*(bind(family.outline, family.data_at(value)) for value in ends))
    return order[::-1] if growth < 0 else order


def strengthening(high: Model, low: Model) -> float:
    """Negative if `high` holds its variables back less than `low` does."""
    for one, other in zip(high.comparisons, low.comparisons, strict=False):
        if np.any(one.lower < other.lower) or np.any(one.upper > other.upper):
            return -1.0
    shares = []
    for model in (high, low):
        point = probe_point(model)
        penalties = value_of(model, [t for t in model.terms if is_penalty(t)], point)
        shares.append(
            (penalties, value_of(model, [t for t in model.terms if not is_penalty(t)], point))
        )
    (penalty, loss), (other_penalty, other_loss) = shares
    return penalty - other_penalty or other_loss - loss


def is_penalty(term: Term) -> bool:
    """Whether it is least where its variables are zero, or at a kink in each of their entries."""
    if term.offset is None:
        return not term.atom.asymptotic
    return term.atom.homogeneous and all(map(as_entrywise, term.parts.values()))


def probe_point(model: Model, scale: float = 1.0) -> Point:
    """A point with no structure, but positive, and positive definite where that may matter."""
    random, point = np.random.default_rng(0), {}
    for variable in model.variables:
        entries = random.uniform(0.5, 1.0, variable.shape)
        if variable.symmetric:
            entries += len(entries) * np.eye(len(entries))
        point[variable] = scale * variable.pack(entries.ravel())
    return point


def value_of(model: Model, terms: list[Term], point: Point) -> float:
    """The sum of some of a model's terms."""
    return model._replace(terms=terms, linear={}, constant=0.0, sense=1.0).value(point)


def varied_terms(family: Family, value: float) -> tuple[Model, list[Term]]:
    """The model at this value, and the terms of its objective that depend on the value."""
    data = family.data_at(value)
    with recording() as tape:
        model = bind(family.outline, data)
    sources_of = Program(tape, data, []).sources_of
    # A positive linear term is the L1 norm of a variable that can't be negative.
    sums = [
        Term(Kink(-1.0, 1.0), slopes, {v: Identity(v.size)}, None, family.outline.program.span)
        for v, slopes in model.linear.items()
        if is_nonnegative(slopes)
    ]
    return model, [
        term
        for term in (*model.terms, *sums)
        if family.vary in sources_of([term.atom, term.weight, term.offset, *term.parts.values()])
    ]
