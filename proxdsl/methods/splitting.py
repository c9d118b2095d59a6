"""Operator splitting as a method. It takes every composed plan."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.emit.splitting import metric_for, operator_splitting
from proxdsl.emit.splitting.choice import SMALL, leaves_of
from proxdsl.emit.splitting.diagonal import DiagonalMetric
from proxdsl.methods.filters import compile_convolutions
from proxdsl.methods.method import Method
from proxdsl.methods.retry import with_second_tries
from proxdsl.operators import Matrix

FEWEST_TRIALS = 200  # diagonal steps; fewer would seldom be enough
PATIENCE = 1000  # states, after which another form of the model is tried


def split_states(
    objective: Objective, start: Array | None, tol: float, earlier: State | None = None
) -> Iterator[State]:
    compile_convolutions(objective)
    duals, states = earlier and earlier.duals, None
    if trials := steps_worth_a_factor(objective):
        states = operator_splitting(objective, DiagonalMetric(objective), tol, start, duals)
        for state in islice(states, trials):
            yield state
            if state.status != "running":
                return
            start, duals = (state.x, state.duals) if state.duals else (start, duals)
    kind, arguments = metric_for(objective)
    if states is None or kind is not DiagonalMetric:
        states = operator_splitting(objective, kind(objective, *arguments), tol, start, duals)
    yield from states


def steps_worth_a_factor(objective: Objective) -> int:
    """Large matrices are often well conditioned, so they get diagonal steps until a factor pays."""
    sizes = [min(leaf.stored.shape) for leaf in leaves_of(objective) if isinstance(leaf, Matrix)]
    size = max(sizes, default=0)
    is_large = objective.operator.width > SMALL and size >= 100
    return min(max(size, FEWEST_TRIALS), 2000) if is_large else 0


SPLITTING = Method(
    "splitting",
    "primal-dual proximal steps (ADMM where a linear solve is cheap), with extrapolation",
    with_second_tries(lambda objective: partial(split_states, objective), PATIENCE),
    composed=True,
)
