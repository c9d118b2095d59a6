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
from proxdsl.kernels.minimise import Goal
from proxdsl.kernels.penalty import LOWER
from proxdsl.methods.working_set.compression import Compression
from proxdsl.methods.working_set.design import Declined, Design
from proxdsl.methods.working_set.proof import Evidence
from proxdsl.methods.working_set.rounds import Rounds
from proxdsl.methods.working_set.structure import BlockPenalty

LONGEST_STRIDE = 10  # points for each pass


def follow(objectives: Sequence[Objective], start: Array | None, tol: float) -> Iterator[State]:
    design, done = Design(objectives[0]), 0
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
        self.objectives, self.design, self.tol = objectives, design, tol
        self.penalties = {0: BlockPenalty(objectives[0].penalty, design, None)}
        self.rounds = Rounds(objectives[0], self.penalties[0], start, tol)
        self.problem = self.rounds.problem
        self.strengths = [0.0, 0.0]  # of the penalties at the problem's earlier point and its own
        self.stride = 4.0

    def penalty(self, number: int) -> BlockPenalty | None:
        if number not in self.penalties and number < len(self.objectives):
            like = self.problem.penalty
            try:
                penalty = BlockPenalty(self.objectives[number].penalty, self.design, like)
            except Declined:
                return None
            if penalty.is_like(like):
                self.penalties[number] = penalty
        return self.penalties.get(number)

    def states(self) -> Iterator[State]:
        rounds, done = self.rounds, 0
        rounds.accuracy = 1e-9  # so that what is zero at the first point comes out as zero
        while True:
            # A point by itself, with as many passes as it takes.
            yield from rounds.states()
            rounds.reset()
            self.strengths[1] = self.penalties.pop(done).strength()
            done, is_proven = done + 1, True
            while is_proven:
                ahead = self.ahead(done)
                if not ahead:
                    return
                for state in self.stretch(done, ahead):
                    is_proven = state.status != "running"
                    if is_proven:
                        del self.penalties[done]
                        done += 1
                        yield state

    def ahead(self, first: int) -> list[BlockPenalty]:
        penalties: list[BlockPenalty] = []
        while len(penalties) < int(self.stride) and (
            penalty := self.penalty(first + len(penalties))
        ):
            penalties.append(penalty)
        return penalties

    def stretch(self, first: int, penalties: list[BlockPenalty]) -> Iterator[State]:
        """The states of these points up to the first unproven one, where the problem is left."""
        rounds, problem = self.rounds, self.problem
        if not problem.has_all():
            rounds.read(rounds.gradient, penalties[-1])
            rounds.growth.foresee(rounds.urgency, rounds.inside)
        problem.work, drafts = 0.0, []
        for number, penalty in enumerate(penalties, first):
            evidence = self.draft(self.objectives[number], penalty)
            drafts.append((evidence, problem.earlier, problem.w, self.strengths))
            if evidence.state(0.0, self.tol).status == "running" or problem.is_overdue():
                break
        pass_work = rounds.growth.round_work * self.design.lanes
        worth = 3 * pass_work * len(drafts) / (problem.work + 1e5 * len(drafts))
        self.stride = max(1.0, min(self.stride * 1.5, worth, LONGEST_STRIDE))
        has_all = problem.has_all()
        gradients = None if has_all else self.design.gradients([draft[0].dual for draft in drafts])
        for place, (evidence, earlier, w, strengths) in enumerate(drafts):
            if gradients is not None:
                rounds.read(gradients[place], penalties[place])
            state = rounds.checked(evidence.state(0.0 if has_all else rounds.worst, self.tol))
            if state.status == "running":
                self.stride = max(1.0, min(self.stride, len(drafts)) / 2)
                if w is not problem.w:
                    problem.aim(self.objectives[first + place], penalties[place])
                    problem.move(w)
                    problem.earlier, self.strengths, rounds.descent.foreseen = (
                        earlier,
                        strengths,
                        None,
                    )
                if not has_all and rounds.worst > 1:
                    rounds.step(1, 0)
                yield state
                return
            yield state

    def draft(self, objective: Objective, penalty: BlockPenalty) -> Evidence:
        """Solve on the set, from where the last two points lead."""
        rounds, problem = self.rounds, self.problem
        before, now = self.strengths
        self.strengths = [now, penalty.strength()]
        lead = (self.strengths[1] - now) / (now - before) if before > 0 and before != now else 0.0
        problem.aim(objective, penalty)
        w, earlier, problem.earlier = problem.w, problem.earlier, problem.w
        if 0 < lead < 3 and objective.penalty.convex and not rounds.descent.has_domain:
            w = w + lead * (w - earlier)
            w[w * problem.w <= 0] = 0.0
        if (w := problem.within_bounds(w)) is not problem.w:
            problem.move(w)
        if LOWER in penalty.parameters and not penalty.allows_zero():
            rounds.begin_at(problem.point())
        goal = Goal(rounds.fine, rounds.fine, rounds.scale, 0.0)
        rounds.violation = rounds.descent.improve(goal, 0.02, 0.03 * self.tol**0.5)
        evidence = rounds.prover.evidence(rounds.descent.dual_point())
        rounds.scale = max(abs(evidence.value), 1e-300)
        return evidence
