"""The least weight that zeroes a penalty, by bisection: for models with no dual norm to read."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.emit.replay import Family
from proxdsl.errors import ModelError, NotConverged, Unbounded
from proxdsl.expression import Variable
from proxdsl.methods import Options
from proxdsl.model import Model, Term
from proxdsl.paths.dual_norm import MARGIN, Top
from proxdsl.paths.varying import is_penalty, probe_point, value_of, varied_terms
from proxdsl.paths.walk import Step, Walk, share_g
from proxdsl.split import Task

TOL = 1e-8
REACH = 1e30  # how far from its first guess the search goes
STRIDE = 1e3


def out_of_time() -> NotConverged:
    return NotConverged(
        "`time_limit` ended the search for the default values. Raise it, or pass `values`."
    )


def no_grid(family: Family, reason: str) -> ModelError:
    return ModelError(
        f"`{family.vary}` has no default values: {reason}",
        family.outline.first_use[family.vary],
        "Pass those to try, as in `values=np.geomspace(100, 0.01, 50)`.",
    )


class Search:
    def __init__(self, walk: Walk, guess: float) -> None:
        self.family, self.guess = walk.family, guess
        self.walk = Walk(walk.family, Options(TOL, time_limit=walk.options.time_limit), walk.began)
        self.model, self.terms = growing_penalties(walk.family, guess)
        self.signs = np.random.default_rng(0).choice([-1.0, 1.0], 1009)
        self.null: Step  # the latest solve that zeroed the penalty
        self.unbounded: Unbounded | None = (
            None  # the first error, while no weight has had an answer
        )
        self.has_answer = False

    def top(self) -> Top:
        if self.family.task(self.guess).objective.links:
            return self.composed_top()
        high = self.climb(self.zeroes, self.guess)
        task, x = self.null.task, self.null.state.x
        objective, heavier = task.objective, self.family.task(2 * high).objective
        # If x is the answer for all larger weights, one gradient serves the whole search.
        if share_g(objective, heavier) and (
            heavier.penalty.value(x) <= objective.penalty.value(x) * MARGIN
        ):
            # x is only as exact as a solve makes it, so a margin covers its gradient's error.
            weight = least(self.held_by_prox(task, x), high, TOL) * (1 + 100 * TOL)
            if weight == 0 or self.zeroes(weight):
                return self.top_at(weight)
        return self.top_at(least(self.zeroes, high, 1e-4))

    def composed_top(self) -> Top:
        """A composed penalty may vanish only to the solver's tolerance, as a tiny weight's does.

        So the search goes up from a weight at which the penalty counts.
        """
        ceiling = np.inf
        for exponent in sorted(range(-10, 11), key=abs):
            if (low := self.guess * STRIDE**exponent) < ceiling:
                if not self.fades(low):
                    break
                ceiling = low if self.is_null(self.null.task, self.null.state.x) else ceiling
        else:
            return self.top_at(0.0)
        high = self.climb(self.fades, low * 10, stride=10.0)
        weight = bisected(self.fades, high / 10, high, 1e-4) * (1 + 1e-4)
        self.fades(2 * weight)  # well past the edge, where zeros come out exact
        return self.top_at(weight)

    def top_at(self, weight: float) -> Top:
        return Top(weight, self.null.task, self.null.state.x, self.null.objective())

    def climb(self, holds: Callable[[float], bool], weight: float, stride: float = STRIDE) -> float:
        while not holds(weight):
            weight *= stride
            if weight > REACH * self.guess:
                raise self.unbounded or no_grid(
                    self.family, "no value of it makes the penalty zero"
                )
        return weight

    def solved(self, weight: float) -> Step | None:
        """The solve at this weight, or None if it is too small to bound the model."""
        try:
            step = next(self.walk.steps([weight]))
        except Unbounded as error:
            self.unbounded = None if self.has_answer else self.unbounded or error
            return None
        except NotConverged:
            stalled = no_grid(self.family, f"the search for them stalled at {weight:.3g}")
            raise self.unbounded or stalled from None
        except ModelError as error:
            if weight == self.guess:
                raise
            raise no_grid(self.family, error.cause) from None
        if step.state.status == "time_limit":
            raise out_of_time()
        self.unbounded, self.has_answer = None, True
        return step

    def zeroes(self, weight: float) -> bool:
        step = self.solved(weight)
        if step is None or not self.is_null(step.task, step.state.x):
            return False
        self.null = step
        return True

    def fades(self, weight: float) -> bool:
        """Whether the penalty is no part of the optimum that the tolerance lets one see."""
        if (step := self.solved(weight)) is None:
            return False
        model, terms = varied_terms(self.family, weight)
        penalty = value_of(model, kinked(terms), point_of(model, step.task, step.state.x))
        if penalty > 100 * TOL * max(abs(step.objective()), step.state.floor):
            return False
        self.null = step
        return True

    def is_null(self, task: Task, x: Array) -> bool:
        """Whether the penalty is zero, but for the rounding in what cancels inside it."""
        point = point_of(self.model, task, x)
        penalty = value_of(self.model, self.terms, point)
        if penalty == 0:
            return True
        scrambled = {v: entries * np.resize(self.signs, v.size) for v, entries in point.items()}
        return penalty <= 1e-14 * value_of(self.model, self.terms, scrambled)

    def held_by_prox(self, task: Task, x: Array) -> Callable[[float], bool]:
        """Whether a proximal gradient step from x keeps the penalty at zero."""
        objective = task.objective
        scores = objective.scores(x)
        curvatures = filled(objective.loss.curvature(scores), len(scores))
        curvatures = objective.operator.squared_adjoint(curvatures)
        curvatures = np.where(curvatures > 0, curvatures, curvatures.max() or 1e-30)
        step = 1 / objective.penalty.even_out(curvatures)
        landing = x - step * objective.gradient(objective.loss.gradient(scores))

        def holds(weight: float) -> bool:
            other = self.family.task(weight)
            return self.is_null(other, other.objective.penalty.prox(landing, step))

        return holds


def point_of(model: Model, task: Task, x: Array) -> dict[Variable, Array]:
    slots = {slot.name: slot for slot in task.slots}
    return {v: v.pack(slots[v.name].unpack(x).ravel()) for v in model.variables}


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
        high, low, factor = low, low / factor, min(factor * 3, STRIDE)
        if low < floor:
            return 0.0
    return bisected(holds, low, high, precision)


def bisected(holds: Callable[[float], bool], low: float, high: float, precision: float) -> float:
    while high > low * (1 + precision):
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
