"""Where to start with a nonconvex penalty, which decides where the descent ends."""

from __future__ import annotations

from collections.abc import Iterator

from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.methods.working_set.rounds import Rounds
from proxdsl.methods.working_set.structure import BlockPenalty

SMALL = 100_000  # entries of a matrix for which a second start costs under a millisecond


def best_of_starts(objective: Objective, penalty: BlockPenalty, tol: float) -> Iterator[State]:
    """From the lasso with the same slope at zero, and for a small problem from zero too."""
    descents = [from_the_lasso(objective, penalty, tol)]
    if penalty.design.height * penalty.size <= SMALL:
        descents.append(Rounds(objective, penalty, None, tol).states())
    ends: list[State] = []
    for descent in descents:
        for state in descent:
            if state.status != "running":
                ends.append(state)
            else:
                yield State(ends[0].x, value=ends[0].value) if ends else state
    yield min(ends, key=lambda end: end.value or 0.0)


def from_the_lasso(objective: Objective, penalty: BlockPenalty, tol: float) -> Iterator[State]:
    rounds = Rounds(objective, penalty.unfolded(), None, tol)
    for number in range(1, 20):
        state = rounds.look(number, 0)
        if rounds.worst <= (1.0 if number == 1 else 1.5):  # a rough lasso will do
            break
        yield State(state.x)
        rounds.step(number, 0)
    rounds.reset()
    rounds.problem.aim(objective, penalty)
    rounds.problem.hessian.unsettle()
    rounds.step(1, 0)
    yield from rounds.states()
