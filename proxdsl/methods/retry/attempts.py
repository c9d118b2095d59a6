"""When a method gets a second try, and which of its answers counts."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from itertools import islice

import numpy as np

from proxdsl.arrays import Array, dot
from proxdsl.calculus import Objective
from proxdsl.calculus.box import box_of
from proxdsl.certify import State, certify_composed
from proxdsl.certify.composed import certify_by_bound, is_swamped
from proxdsl.certify.point import Point
from proxdsl.methods.method import Iteration
from proxdsl.methods.retry.far_bounds import relaxations
from proxdsl.methods.retry.last_digits import gentler, roundings
from proxdsl.methods.retry.recentring import recentred
from proxdsl.methods.retry.whitening import whitened

Prepare = Callable[[Objective], Iteration | str]
MOST_STATES = 1200  # in one second try


def with_second_tries(prepare: Prepare, patience: int = -1) -> Prepare:
    """They come if it stalls, gives a doubtful answer, or has taken `patience` steps."""

    def prepared(objective: Objective) -> Iteration | str:
        if isinstance(iterate := prepare(objective), str):
            return iterate

        def states(start: Array, tol: float, earlier: State | None = None) -> Iterator[State]:
            for count, state in enumerate(iterate(start, tol, earlier)):
                if state.status in ("running", "stalled") and count >= patience > 0:
                    is_due = count == patience  # a later stall would only repeat these tries
                else:
                    is_due = state.status != "running" and is_doubtful(objective, state)
                if is_due:
                    state = yield from Retry(objective, prepare, tol, state).best()
                yield state
                if state.status != "running":  # a path would take a later answer for its next point
                    return

        return states

    return prepared


def is_doubtful(objective: Objective, state: State) -> bool:
    """Whether it has no answer, or one that leans on residuals or on large terms' rounding."""
    if state.status == "optimal" and state.gap is None:
        return True
    if state.status in ("optimal", "unbounded"):
        return state.leans_on_rounding or is_swamped(objective, state.x)
    return state.status != "infeasible"


class Retry:
    """The states that it yields only let a limit on time act."""

    def __init__(self, objective: Objective, prepare: Prepare, tol: float, first: State) -> None:
        self.objective, self.prepare, self.tol, self.state = objective, prepare, tol, first
        self.box = box_of(objective.penalty, len(first.x))

    def best(self) -> Generator[State, None, State]:
        attempts = self.on_kinks, self.without_far_bounds, self.in_white_variables, self.from_here
        for attempt in attempts:
            if (yield from attempt()):
                break
        return self.state

    def on_kinks(self) -> Generator[State, None, bool]:
        if not (first := self.state).duals or first.status == "running":
            return False
        if self.rounds(first):
            return True
        relaxed = gentler(self.objective, first.duals)
        return relaxed is not None and self.rounds((yield from self.solved(relaxed)))

    def rounds(self, near: State) -> bool:
        objective, tol = self.objective, self.tol
        return any(
            self.accepts(certify_composed(objective, x, near.duals, tol))
            or self.accepts(certify_by_bound(objective, x, near, tol))
            for x in roundings(objective, near.x)
            if near.duals and near.bound is not None
        )

    def without_far_bounds(self) -> Generator[State, None, bool]:
        for relaxed in relaxations(self.objective):
            last = yield from self.solved(relaxed)
            is_inside = last.status == "optimal" and (np.clip(last.x, *self.box) == last.x).all()
            holds = is_inside and not Point(self.objective, last.x).broken_rows(self.tol)
            if (holds or last.status == "infeasible") and self.accepts(last):
                return True
        return False

    def in_white_variables(self) -> Generator[State, None, bool]:
        if not (found := whitened(self.objective)):
            return False
        last = yield from self.solved(found.objective)
        last.x = np.clip(found.point(last.x), *self.box)
        if last.status == "optimal":
            last = certify_by_bound(self.objective, last.x, last, self.tol)
        return self.accepts(last)

    def from_here(self) -> Generator[State, None, bool]:
        if not (found := recentred(self.objective, self.state.x)):
            return False
        last, centre = (yield from self.solved(found[0])), found[1]
        if last.status != "optimal" or last.bound is None:
            return False
        last.bound += dot(self.objective.tilt(), centre)
        return self.accepts(certify_by_bound(self.objective, centre + last.x, last, self.tol))

    def solved(self, objective: Objective) -> Generator[State, None, State]:
        last = State(self.state.x)
        if not isinstance(iterate := self.prepare(objective), str):
            for last in islice(iterate(None, self.tol), MOST_STATES):
                if last.status != "running":
                    break
                yield State(self.state.x)
        last.memory = None  # its sides are those of another program
        return last

    def accepts(self, other: State) -> bool:
        """Keep the better of two states, and say whether that leaves no doubt."""
        own = self.state
        if other.status in ("running", "stalled"):
            return False
        is_sure = not is_doubtful(self.objective, other)
        is_better = own.status == other.status == "optimal" and rank(other) < rank(own)
        if is_sure or is_better or own.status in ("running", "stalled"):
            self.state = other
        return is_sure


def rank(state: State) -> tuple[float, float]:
    return np.inf if state.gap is None else state.gap, state.value or 0.0
