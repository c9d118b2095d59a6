"""Working sets, for a loss that is a sum over rows and a penalty that separates into blocks."""

from __future__ import annotations

from collections.abc import Iterator

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.methods.method import Iteration, Method
from proxdsl.methods.working_set.curvature import softmax_of
from proxdsl.methods.working_set.design import Declined, Design
from proxdsl.methods.working_set.path import follow
from proxdsl.methods.working_set.rounds import Rounds
from proxdsl.methods.working_set.starts import best_of_starts
from proxdsl.methods.working_set.structure import BlockPenalty


def prepare(objective: Objective) -> Iteration | str:
    loss = objective.loss
    if not (loss.has_conjugate and loss.convex):
        return "the loss has no known conjugate"
    try:
        design = Design(objective)
        if not (loss.separable or softmax_of(loss, design.lanes)):
            return "the loss is not a sum over rows"
        penalty = BlockPenalty(objective.penalty, design, None)
    except Declined as reason:
        return str(reason)

    def iterate(start: Array | None, tol: float) -> Iterator[State]:
        if start is None and not objective.penalty.convex:
            return design.run(lambda: best_of_starts(objective, penalty, tol))
        return design.run(lambda: Rounds(objective, penalty, start, tol).states())

    return iterate


def rounds_for(objective: Objective, start: Array | None, tol: float) -> Rounds:
    """For a convex objective that `prepare` takes."""
    return Rounds(objective, BlockPenalty(objective.penalty, Design(objective), None), start, tol)


WORKING_SET = Method(
    "working_set",
    "coordinate, block and Newton steps on a growing set of columns",
    prepare,
    notices_bad_data=True,
    follow=follow,
)
