"""A path's points on the working set alone, each from where the last two lead."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.kernels.minimise import Goal
from proxdsl.kernels.penalty import LOWER
from proxdsl.methods.working_set.model import is_overdue
from proxdsl.methods.working_set.newton import NewtonDescent
from proxdsl.methods.working_set.proof import Evidence
from proxdsl.methods.working_set.rounds import Rounds
from proxdsl.methods.working_set.structure import BlockPenalty

SPARE_WORK = 3e4  # for a last step that makes a point exact


class Draft(NamedTuple):
    objective: Objective
    penalty: BlockPenalty
    evidence: Evidence
    w: Array
    earlier: Array
    strengths: tuple[float, float]  # of the penalties at `earlier` and at w
    entries: Array
    scores: Array


class Drafter:
    def __init__(self, rounds: Rounds) -> None:
        self.rounds, self.problem, self.tol = rounds, rounds.problem, rounds.tol
        self.needed = 0.4 * self.tol  # the violation that the proof can bear, as learnt so far
        self.strengths = 0.0, self.problem.penalty.strength()
        self.trail: list[Draft] = []  # the last two, unless the problem has moved since

    def return_to(self, draft: Draft) -> None:
        problem, self.trail = self.problem, []
        if draft.w is not problem.w:
            problem.aim(draft.objective, draft.penalty)
            problem.move(draft.w)
            problem.earlier, self.strengths = draft.earlier, draft.strengths
            self.rounds.descent.foreseen = None

    def draft(self, objective: Objective, penalty: BlockPenalty) -> Draft:
        problem, (before, now), after = self.problem, self.strengths, penalty.strength()
        problem.aim(objective, penalty)
        self.strengths, w = (now, after), problem.w
        lead = (after - now) / (now - before) if 0 < before != now else 0.0
        if 0 < lead < 3 and objective.penalty.convex and not self.rounds.descent.has_domain:
            self.extrapolate(lead)
        problem.earlier = w
        if LOWER in penalty.parameters:
            problem.move(problem.within_bounds(problem.w))
            if not penalty.allows_zero():
                self.rounds.begin_at(problem.point())
        evidence = self.solve()
        point = problem.w, problem.earlier, self.strengths, problem.entries, problem.scores
        self.trail = [*self.trail[-1:], Draft(objective, penalty, evidence, *point)]
        return self.trail[-1]

    def extrapolate(self, lead: float) -> None:
        problem = self.problem

        def onwards(old: Array, new: Array) -> Array:
            return new + lead * (new - old)

        w = onwards(problem.earlier, problem.w)
        crossed = (w * problem.w <= 0) & (w != 0)
        # A leap's proof rests on scores that are just w's, which a change of the set may upset.
        is_quadratic = problem.objective.loss.quadratic
        is_same = len(self.trail) == 2 and self.trail[0].entries is problem.entries
        if len(self.trail) < 2 or not (is_same or is_quadratic) or np.count_nonzero(crossed):
            w[crossed] = 0.0
            problem.move(w)
            return
        # What is linear in w follows it, with no pass over the columns.
        old, new = self.trail
        gradient = slopes = None
        if is_quadratic and is_same:
            gradient = onwards(old.evidence.dual, new.evidence.dual)
            slopes = onwards(old.evidence.slopes, new.evidence.slopes)
        problem.move(w, onwards(old.scores, new.scores), gradient, slopes)

    def leap(self, goal: Goal) -> Evidence | None:
        """Steps on the old model of the loss that only the proof checks, while they pay."""
        rounds, problem, descent = self.rounds, self.problem, self.rounds.descent
        allowed = 0.4 * self.tol * rounds.scale
        limit = 1e4 * allowed
        while self.trail and isinstance(descent, NewtonDescent) and descent.may_leap():
            start = problem.w, problem.scores, problem.loss_gradient()
            rounds.violation = descent.leap(goal)
            evidence = rounds.prover.evidence(descent.foreseen)
            if evidence.misfit < allowed:
                return evidence
            descent.regret += (
                descent.step_price() / 2
            )  # a leap does half the work of a checked step
            if not evidence.misfit < limit:
                problem.move(*start)
                descent.foreseen = None
                break
            limit = evidence.misfit / 4
        return None

    def descend(self, goal: Goal, accuracy: float) -> Evidence:
        rounds, descent = self.rounds, self.rounds.descent
        rounds.violation = descent.improve(goal, min(descent.first_step, 0.01), accuracy)
        return rounds.evidence()

    def solve(self) -> Evidence:
        rounds, descent, tol = self.rounds, self.rounds.descent, self.tol
        accuracy = 0.5 * math.sqrt(tol)
        for attempt in range(3):
            descent.by_lengths, needed = attempt < 2, self.needed
            goal = Goal(needed, needed, rounds.scale, SPARE_WORK)
            evidence = (not attempt and self.leap(goal)) or self.descend(goal, accuracy)
            violation, rounds.scale = rounds.violation, max(abs(evidence.value), 1e-300)
            if not evidence.gap < math.inf:
                break
            room = tol * rounds.scale / max(evidence.gap, 1e-300)
            if needed / 100 < violation <= needed:
                needed = math.sqrt(needed * min(0.5 * room * violation, 2 * needed, 100 * tol))
            self.needed = max(needed if room > 1 else needed / 2, 0.1 * tol)
            if room > 1 or is_overdue(self.problem):
                break
            accuracy /= 10
        descent.by_lengths = False
        return evidence
