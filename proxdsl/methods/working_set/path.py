"""Along a path of penalties, with one working set, Gram matrix and factor for all of them.

Several points are solved on the set before one pass over A checks them all.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.emit import proximal_gradient
from proxdsl.methods.working_set.compression import Compression
from proxdsl.methods.working_set.design import Declined, Design
from proxdsl.methods.working_set.drafts import Draft, Drafter
from proxdsl.methods.working_set.model import is_overdue
from proxdsl.methods.working_set.rounds import Rounds
from proxdsl.methods.working_set.structure import BlockPenalty

LONGEST_STRIDE = 10  # points for each pass


def follow(objectives: Sequence[Objective], start: Array | None, tol: float) -> Iterator[State]:
    design = Design(objectives[0])
    if design.source and len(objectives) > LONGEST_STRIDE:
        design.source.expect_many_searches()
    return design.run(lambda: compressed_first(objectives, design, start, tol))


def compressed_first(
    objectives: Sequence[Objective], design: Design, start: Array | None, tol: float
) -> Iterator[State]:
    done = 0
    with suppress(Declined):
        compression = Compression(design, objectives[-1], len(objectives))
        squares = [compression.objective(objective) for objective in objectives]
        for state in map(compression.state, walks(squares, Design(squares[0]), start, tol / 2)):
            if state.status == "running":
                yield state
            elif state.status == "stationary" or (state.gap is not None and state.gap <= tol):
                yield state
                done, start = done + 1, state.x
            else:
                break
    yield from walks(objectives[done:], design, start, tol)


def walks(
    objectives: Sequence[Objective], design: Design, start: Array | None, tol: float
) -> Iterator[State]:
    done = 0
    while done < len(objectives):
        try:
            states = Walk(objectives[done:], design, start, tol).states()
        except Declined:
            states = proximal_gradient(objectives[done], start, tol)
        for state in states:
            yield state
            if state.status != "running":
                done, start = done + 1, state.x


class Walk:
    """Goes as far along the objectives as their penalties have the first one's blocks."""

    def __init__(
        self, objectives: Sequence[Objective], design: Design, start: Array | None, tol: float
    ) -> None:
        self.objectives, self.design, self.done = objectives, design, 0
        penalty = BlockPenalty(objectives[0].penalty, design, None)
        self.rounds = Rounds(objectives[0], penalty, start, tol)
        self.problem, self.drafter = self.rounds.problem, Drafter(self.rounds)
        self.coming: list[BlockPenalty] = []  # the penalties from point `done` on, as far as read
        self.stride = 4.0

    def states(self) -> Iterator[State]:
        self.rounds.accuracy = 1e-9  # so that what is zero at the first point comes out as zero
        yield from self.finish()
        while penalties := self.ahead():
            yield from self.stretch(penalties)

    def finish(self) -> Iterator[State]:
        """The problem's point by itself, with as many passes as it takes."""
        yield from self.rounds.states()
        self.rounds.reset()
        self.done, self.coming = self.done + 1, self.coming[1:]

    def ahead(self) -> list[BlockPenalty]:
        """The penalties of the next stretch."""
        like, stride = self.problem.penalty, int(self.stride)
        with suppress(Declined):
            for objective in self.objectives[self.done + len(self.coming) : self.done + stride]:
                penalty = BlockPenalty(objective.penalty, self.design, like)
                if not penalty.is_like(like):
                    break
                self.coming.append(penalty)
        # Bounds that exclude zero add to the set, which must not change within a stretch.
        is_steady = all(penalty.allows_zero() for penalty in self.coming[:stride])
        return self.coming[: stride if is_steady else 1]

    def stretch(self, penalties: list[BlockPenalty]) -> Iterator[State]:
        rounds, problem = self.rounds, self.problem
        if not problem.has_all():
            rounds.read(rounds.gradient, penalties[-1])
            rounds.growth.foresee(rounds.urgency, rounds.inside)
        drafts = self.drafts(penalties)
        is_whole = problem.has_all()
        gradients = None if is_whole else self.design.gradients([d.evidence.dual for d in drafts])
        for place, draft in enumerate(drafts):
            if gradients is not None:
                rounds.read(gradients[place], draft.penalty)
            worst = 0.0 if is_whole else rounds.worst
            yield (state := rounds.judge(draft.evidence, worst))
            if state.status == "running":
                self.stride = max(1.0, min(self.stride, len(drafts)) / 2)
                self.drafter.return_to(draft)
                rounds.dual = draft.evidence.dual
                if worst > 1:
                    rounds.step(1, 0)
                yield from self.finish()
                return
            self.done, self.coming = self.done + 1, self.coming[1:]

    def drafts(self, penalties: list[BlockPenalty]) -> list[Draft]:
        """Solve on the set, up to the first point that can't be proven even there."""
        problem, drafts = self.problem, []
        problem.work = 0.0
        problem.hessian.serve_a_path()
        for objective, penalty in zip(self.objectives[self.done :], penalties, strict=False):
            drafts.append(draft := self.drafter.draft(objective, penalty))
            is_proven = draft.evidence.gap <= self.rounds.tol * abs(draft.evidence.value)
            if not is_proven or is_overdue(problem):
                break
        # A longer stride saves passes, and loses more work when a block was missed.
        pass_work = self.rounds.growth.round_work * self.design.lanes + 1e6
        worth = 3 * pass_work / (problem.work / len(drafts) + 1e5)
        self.stride = max(1.0, min(1.5 * self.stride, worth, LONGEST_STRIDE))
        return drafts
