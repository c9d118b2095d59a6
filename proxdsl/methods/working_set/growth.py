"""Which blocks join and leave the working set. The numbers here affect speed only."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.methods.working_set.restricted import Restricted
from proxdsl.methods.working_set.structure import UNPENALISED

NEAR = 0.9  # a block this urgent is likely to be wanted soon
PYTHON_PER_ROUND = 3e5  # in multiplications
SMALL_MATRIX = 40_000  # entries: choosing among its columns costs more than sweeping them


class Growth:
    def __init__(self, problem: Restricted) -> None:
        self.problem, columns = problem, problem.columns
        self.width, self.height = len(problem.x), columns.height
        stored = getattr(columns.source, "nnz", None)
        self.per_column = self.height if stored is None else 4 * stored / self.width + 1
        self.round_work = self.width * self.per_column + 40 * self.height + PYTHON_PER_ROUND
        self.per_block = self.width / problem.penalty.blocks.count

    def batch_size(self, active: int) -> int:
        """As many blocks as cost about half of what another round would."""
        columns, used = self.problem.columns, active * self.per_block
        if columns.narrow:
            wanted = max(0.15 * self.width, 3e4 / self.height)
        else:
            round_cost = self.round_work / self.per_column + 30 * used  # in columns read
            wanted = round_cost / (32 if columns.row_major else 16)
            wanted = max(wanted, 350) if columns.sparse else min(wanted, self.height + 100)
        return int(max(2, max(wanted, 0.6 * used) / self.per_block))

    def has_room(self) -> bool:
        """Whether so few blocks are in use that the set may serve the true penalty too."""
        return 12 * int(self.problem.active().sum()) < len(self.problem.blocks)

    def wants_all(self, violators: int, count: int) -> bool:
        """Whether one Gram matrix of all columns is likely to be cheaper than further rounds."""
        columns = self.problem.columns
        if columns.narrow:
            return 2 * (violators + count) * self.per_block > self.width
        if columns.tall:
            coming = min(violators, self.batch_size(count)) * self.per_block
            return columns.size + coming > 0.35 * self.width
        return self.width * self.height < SMALL_MATRIX

    def grow(self, urgency: Array, inside: Array, may_drop: bool) -> bool:
        """Take in the most urgent blocks. Tells whether that probably completes the support.

        `inside` is the urgency of the blocks in the set, whose entries in `urgency` are 0.
        """
        problem = self.problem
        chosen = (urgency > (0.7 if problem.columns.sparse else NEAR)).nonzero()[0]
        active, claims = problem.active(), urgency[chosen]
        count, violators = int(active.sum()), int((claims > 1).sum())
        problem.level = 1.0
        if self.wants_all(violators, count):
            problem.take_all()
            return True
        wanted = self.batch_size(count)
        if len(chosen) > wanted:
            top = claims.argpartition(-wanted)[-wanted:]
            chosen, least = np.sort(chosen[top]), claims[top[0]]
            # A solve far below the claims of the blocks left out would be wasted.
            if least < UNPENALISED and problem.objective.loss.quadratic:
                problem.level = max(1.0, 0.35 * least)
        if may_drop and len(problem.index) > max(100, self.per_column / 10):
            kept = (inside > problem.level * NEAR) | active
            if len(kept) > 1.3 * np.count_nonzero(kept) > 0:
                problem.keep(kept)
        problem.add(chosen)
        return violators <= min(wanted, 0.1 * count) and problem.level == 1
