"""The default values of a weight: down from the least that zeroes the penalised variables."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.certify import State
from proxdsl.emit.replay import Family
from proxdsl.errors import ModelError, NotConverged, Unbounded
from proxdsl.methods import Options
from proxdsl.model import Model, Term
from proxdsl.paths.dual_norm import MARGIN, OtherForm, Top, by_dual_norm
from proxdsl.paths.varying import is_penalty, probe_point, value_of, varied_terms
from proxdsl.paths.walk import SOLVED, Step, Walk, share_g, tasks_at
from proxdsl.solving import read_array
from proxdsl.split import Task

SPACING = np.linspace(0.0, 1.0, 100)
REACH = 1e30  # how far from its first guess the search for a weight goes


def default_values(family: Family, given: object) -> tuple[Array, Top]:
    """`given` is the value that the data held, if any. It is only a first guess."""
    guess = 1.0
    with suppress(ModelError):
        guess = abs(float(read_array({"value": given}, "value"))) or guess
    (task,) = tasks_at(family, [guess])
    try:
        top = by_dual_norm(family, task, guess)
    except OtherForm:
        top = Search(family, guess).top()
    if not top.weight:
        raise no_grid(family, "the penalised variables are zero whatever it is")
    objective = task.objective
    wide = objective.operator.width - len(objective.intercepts) > objective.operator.height > 0
    return top.weight * (0.01 if wide else 0.001) ** SPACING, top


def from_top(steps: Iterator[Step], top: Top, tol: float) -> Iterator[Step]:
    """The steps, with exact zeros in the first: there, other points are within `tol` too."""
    first = next(steps)
    state = first.state
    if state.status in SOLVED and first.task.slots is top.task.slots:
        zeroed = State(top.x, state.status, top.value, state.bound, state.floor)
        if zeroed.gap is None or zeroed.gap <= tol:
            first = first._replace(state=zeroed)
    yield first
    yield from steps


def no_grid(family: Family, reason: str) -> ModelError:
    return ModelError(
        f"`{family.vary}` has no default values: {reason}",
        family.outline.first_use[family.vary],
        "Pass those to try, as in `values=np.geomspace(100, 0.01, 50)`.",
    )


class Search:
    """Finds the least weight for any model, by bisection on whether its penalty is zero."""

    def __init__(self, family: Family, guess: float) -> None:
        self.family, self.guess = family, guess
        self.walk = Walk(family, Options(tol=1e-8), 0.0)
        self.model, self.terms = growing_penalties(family, guess)
        self.signs = np.random.default_rng(0).choice([-1.0, 1.0], 1009)
        self.null: Step  # at the least weight so far that zeroes the penalty

    def top(self) -> Top:
        high = self.guess
        while not self.solves_to_null(high):
            high *= 1e3
            if high > REACH * self.guess:
                raise no_grid(self.family, "no value of it makes the penalty zero")
        null, objective = self.null, self.null.task.objective
        x, scores = null.state.x, objective.scores(null.state.x)
        heavier = self.family.task(2 * high).objective
        settled = share_g(objective, heavier) and not objective.links
        if settled and heavier.penalty.value(x) <= objective.penalty.value(x) * MARGIN:
            v = -objective.gradient(objective.loss.gradient(scores))
            # x is only as exact as a solve makes it, so a margin covers the error in v.
            weight = least(self.held_by_prox(null.task, x, v), high, 1e-8) * (1 + 1e-6)
            if weight == 0 or self.solves_to_null(weight):
                return Top(weight, self.null.task, self.null.state.x, self.null.objective())
        weight = least(self.solves_to_null, high, 1e-4)
        return Top(weight, self.null.task, self.null.state.x, self.null.objective())

    def is_null(self, task: Task, x: Array) -> bool:
        """Whether the penalty is zero, but for the rounding in what cancels inside it."""
        slots = {slot.name: slot for slot in task.slots}
        point = {v: v.pack(slots[v.name].unpack(x).ravel()) for v in self.model.variables}
        penalty = value_of(self.model, self.terms, point)
        if penalty == 0:
            return True
        scrambled = {v: entries * np.resize(self.signs, v.size) for v, entries in point.items()}
        return penalty <= 1e-13 * value_of(self.model, self.terms, scrambled)

    def solves_to_null(self, weight: float) -> bool:
        try:
            step = next(self.walk.steps([weight]))
        except Unbounded:
            return False
        except NotConverged as error:
            raise no_grid(self.family, f"the search for them failed ({error})") from None
        except ModelError as error:
            if weight == self.guess or self.family.vary not in str(error.span):
                raise
            raise no_grid(self.family, error.cause) from None
        if null := self.is_null(step.task, step.state.x):
            self.null = step
        return null

    def held_by_prox(self, task: Task, x: Array, v: Array) -> Callable[[float], bool]:
        """Whether a proximal step from x, where g's gradient is -v, keeps the penalty at zero."""
        objective = task.objective
        scores = objective.scores(x)
        curvatures = filled(objective.loss.curvature(scores), len(scores))
        curvatures = objective.operator.squared_adjoint(curvatures)
        curvatures = np.where(curvatures > 0, curvatures, curvatures.max() or 1e-30)
        step = 1 / objective.penalty.even_out(curvatures)

        def holds(weight: float) -> bool:
            other = self.family.task(weight)
            return self.is_null(other, other.objective.penalty.prox(x + step * v, step))

        return holds


def growing_penalties(family: Family, value: float) -> tuple[Model, list[Term]]:
    """The terms that a large value can make exactly zero. It is an error if there are none."""
    model, terms = varied_terms(family, value)
    if not terms:
        raise no_grid(family, "only the weight of a penalty has them, and not a bound or a tilt")
    if not all(map(is_penalty, terms)):
        raise no_grid(family, "it is part of the loss, not the weight of a penalty")
    if not (terms := kinked(terms)):
        raise no_grid(family, "its penalty is smooth, so no weight makes the variables zero")
    try:
        heavier, others = varied_terms(family, 2 * value)
    except ModelError:
        raise no_grid(family, "it is not the weight of a penalty") from None
    growth = value_of(heavier, kinked(others), probe_point(heavier, 1e-9 * value))
    if not growth > value_of(model, terms, probe_point(model, 1e-9 * value)) * (1 + 1e-6):
        raise no_grid(family, "it is not a weight that strengthens the penalty as it grows")
    return model, terms


def kinked(terms: list[Term]) -> list[Term]:
    return [term for term in terms if not hasattr(term.atom, "gradient")]


def least(holds: Callable[[float], bool], high: float, precision: float) -> float:
    """The least weight at which a claim holds, as it does at `high`; 0 if it always does."""
    low, factor, floor = high / 10, 10.0, high / REACH
    while holds(low):
        high, low, factor = low, low / factor, min(factor * 3, 1e3)
        if low < floor:
            return 0.0
    while high > low * (1 + precision):
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
