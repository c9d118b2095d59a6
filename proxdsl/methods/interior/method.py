"""The attempts at an answer, and the outcome."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from proxdsl.arrays import filled, is_opaque
from proxdsl.calculus import Objective
from proxdsl.certify import State, certify_composed
from proxdsl.emit.splitting.choice import leaves_of
from proxdsl.methods.interior.ceilings import Declined
from proxdsl.methods.interior.diagnosis import Runaway, diagnose, find_ray
from proxdsl.methods.interior.lowering import Lowering
from proxdsl.methods.interior.newton import Newton
from proxdsl.methods.interior.repair import repaired
from proxdsl.methods.interior.search import Answer, Memory, answers, remember, resume
from proxdsl.methods.method import Iteration, Method
from proxdsl.methods.retry import with_second_tries
from proxdsl.operators import Convolution, Matrix, Operator
from proxdsl.operators.entries import TooLarge
from proxdsl.operators.image_gradient import ImageGradient

BUDGET = 4e9  # sparse operations in one factorisation
LARGEST_IMAGE = 64 * 64
LEAST_UNPROBED = 300  # rows and columns of a LinearOperator


def prepare(objective: Objective) -> Iteration | str:
    leaves = leaves_of(objective) if objective.operator.width >= LEAST_UNPROBED else []
    if any(map(is_large_image, leaves)):
        return "the factor of an image's Newton steps fills in"
    if any(map(is_large_and_opaque, leaves)):
        return "splitting is faster through a LinearOperator's products"
    try:
        lowering = Lowering(objective)
        newton = Newton(lowering.program, BUDGET)
    except Declined as reason:
        return str(reason)
    except TooLarge:
        return "an operator has too many entries to write out"
    return lambda start, tol, earlier=None: Run(lowering, newton, tol).states(earlier)


def is_large_image(leaf: Operator) -> bool:
    if not (isinstance(leaf, Convolution | ImageGradient) and min((*leaf.shape, 1)[:2]) > 8):
        return False
    return leaf.width * (4 if isinstance(leaf, Convolution) else 1) > LARGEST_IMAGE


def is_large_and_opaque(leaf: Operator) -> bool:
    is_hidden = isinstance(leaf, Matrix) and is_opaque(leaf.stored)
    return is_hidden and min(leaf.height, leaf.width) >= LEAST_UNPROBED


class Run:
    """One solve. A start is no help to steps from the inside, but an earlier answer's sides are."""

    def __init__(self, lowering: Lowering, newton: Newton, tol: float) -> None:
        self.lowering, self.objective, self.newton, self.tol = (
            lowering,
            lowering.objective,
            newton,
            tol,
        )
        self.x, self.has_looked = np.zeros(lowering.size), False

    def states(self, earlier: State | None) -> Iterator[State]:
        memory, newton = getattr(earlier, "memory", None), self.newton
        warm = resume(newton, memory) if isinstance(memory, Memory) else None
        if warm and (state := self.judge(warm)).status == "optimal":
            yield state
            return
        best, tried, runaway = State(self.x), list[Answer](), Runaway(self.objective, self.tol)
        for count, answer in enumerate(answers(newton)):
            if answer is None:
                self.x = self.lowering.point(newton.matrix.uncentred(newton.at.value))
                if newton.program.curves and newton.has_outgrown() and runaway.is_proven(self.x):
                    yield State(runaway.feasible, "unbounded")
                yield self.measured() if count % 8 == 5 else State(self.x)
            elif (state := self.judge(answer)).status == "optimal":
                yield from self.unless_it_fades(state)
                return
            else:
                tried = [*tried[-15:], answer]
                best = state if best.gap is None or (state.gap or np.inf) < best.gap else best
            if newton.is_in_trouble():
                yield from self.diagnosis()
        for answer in reversed(tried):
            if (state := self.judge(answer, settled=True)).status == "optimal":
                yield from self.unless_it_fades(state)
                return
        yield from self.diagnosis()
        best = best if best.value is not None else self.measured()
        best.status = "stalled"
        yield best

    def judge(self, answer: Answer, settled: bool = False) -> State:
        x, (u, duals) = self.lowering.point(answer.x), self.lowering.duals(answer.force)
        state = certify_composed(self.objective, x, duals, self.tol, u, settled)
        may_mend = answer.is_raw and state.status == "running" and state.is_within(self.tol)
        if may_mend and (x := repaired(self.objective, x, self.tol)) is not None:
            state = certify_composed(self.objective, x, duals, self.tol, u, settled)
        state.memory = remember(self.newton) if answer.is_exact and not settled else None
        return state

    def measured(self) -> State:
        x = self.objective.tightened(self.x)
        return State(x, value=self.objective.value(x, self.objective.scores(x)))

    def diagnosis(self) -> Iterator[State]:
        if not self.has_looked:
            self.has_looked = True
            search = diagnose(self.lowering, self.newton.at.unit, self.tol)
            yield from (state or State(self.x) for state in search)

    def unless_it_fades(self, state: State) -> Iterator[State]:
        """A loss that can fall for ever and has all but stopped bending may have no optimum."""
        if (loss := self.objective.loss).asymptotic:
            scores = self.objective.scores(state.x)
            curvatures = filled(loss.curvature(scores), len(scores))
            if curvatures.min() < 1e-5 * max(curvatures.max(), 1.0):
                search = find_ray(self.lowering, self.newton.at.unit, state.x)
                yield from (found or State(state.x) for found in search)
        yield state


INTERIOR = Method(
    "interior",
    "primal-dual Newton steps from the inside, then exact steps on the active set",
    with_second_tries(prepare),
    composed=True,
)
