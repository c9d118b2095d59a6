"""The iterations, the attempts to finish, and the outcome."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify_composed
from proxdsl.methods.interior.ceilings import Declined
from proxdsl.methods.interior.diagnosis import diagnose, find_ray
from proxdsl.methods.interior.finish import Answer, answers
from proxdsl.methods.interior.lowering import Lowering
from proxdsl.methods.interior.newton import Newton
from proxdsl.methods.interior.start import begin
from proxdsl.methods.method import Iteration, Method
from proxdsl.operators.entries import TooLarge

BUDGET = 4e9  # sparse operations in one factorisation


def prepare(objective: Objective) -> Iteration | str:
    try:
        lowering = Lowering(objective)
        return partial(iterate, lowering, Newton(lowering.program, BUDGET))
    except Declined as reason:
        return str(reason)
    except TooLarge:
        return "an operator has too many entries to write out"


def iterate(
    lowering: Lowering,
    newton: Newton,
    start: Array | None,
    tol: float,
    earlier: State | None = None,
) -> Iterator[State]:
    objective = lowering.objective

    def judge(answer: Answer, settled: bool = False) -> State:
        u, duals = lowering.duals(answer.force)
        return certify_composed(objective, lowering.point(answer.x), duals, tol, u, settled)

    def reporting(search: Iterator[State | None]) -> Iterator[State]:
        return (state or State(x) for state in search)

    begin(newton)
    x, units, has_looked = lowering.point(newton.at.value), newton.at.unit, False
    tried: list[Answer] = []
    best = State(x)
    for count, answer in enumerate(answers(newton, tol)):
        if answer is None:
            x = lowering.point(newton.at.value)
            yield measured(objective, x) if count % 4 == 0 else State(x)
        elif (state := judge(answer)).status == "optimal":
            best = state
            break
        else:
            tried = [*tried[-5:], answer]
            best = state if best.gap is None or (state.gap or np.inf) < best.gap else best
        if not has_looked and newton.is_diverging():
            has_looked = True
            yield from reporting(diagnose(lowering, units, tol))
    for answer in reversed(tried) if best.status != "optimal" else ():
        if (state := judge(answer, settled=True)).status == "optimal":
            best = state
            break
    if best.status != "optimal":
        yield from reporting(diagnose(lowering, units, tol)) if not has_looked else ()
        best.status = "stalled"
    elif has_faded(objective, best.x):
        yield from reporting(find_ray(lowering, units, best.x))
    yield best


def measured(objective: Objective, x: Array) -> State:
    x = objective.tightened(x)
    return State(x, value=objective.value(x, objective.scores(x)))


def has_faded(objective: Objective, x: Array) -> bool:
    """Whether a loss that can fall for ever has all but stopped bending on some rows."""
    if not objective.loss.asymptotic:
        return False
    scores = objective.scores(x)
    curvatures = filled(objective.loss.curvature(scores), len(scores))
    return bool(curvatures.min() < 1e-5 * curvatures.max() or curvatures.max() < 1e-5)


INTERIOR = Method(
    "interior",
    "primal-dual Newton steps from the inside, then exact steps on the active set",
    prepare,
    composed=True,
)
