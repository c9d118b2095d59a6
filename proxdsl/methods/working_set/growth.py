"""Which blocks join and leave the working set. The numbers here affect speed only."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array
from proxdsl.methods.working_set.restricted import Restricted
from proxdsl.methods.working_set.structure import UNPENALISED

NEAR = 0.9  # a block this urgent is likely to be wanted soon
PYTHON_PER_ROUND = 3e5  # in multiplications
SMALL_MATRIX = 40_000  # entries: choosing among its columns costs more than sweeping them
SMALL_COPY = 1e6  # entries: a path gains more from centred columns than their copy costs
FEW_COLUMNS = 350  # the Gram matrix of so many costs what a few rounds do


class Growth:
    approach = 0.42  # the share of the claims left out at which the set is first solved
    near = NEAR

    def __init__(self, problem: Restricted) -> None:
        self.problem, design = problem, problem.design
        self.width, self.height, self.per_column = design.width, design.height, design.per_column
        self.sparse = design.sparse
        self.by_rows = bool(design.source and design.source.by_rows)
        self.tall = not self.sparse and self.height >= 4 * self.width
        self.narrow = self.tall and self.width <= FEW_COLUMNS
        self.is_small = self.width * self.height < SMALL_MATRIX and not self.tall
        self.round_work = self.width * self.per_column + 40 * self.height + PYTHON_PER_ROUND
        self.per_block = self.width / problem.penalty.blocks.count

    def batch_size(self, active: int) -> int:
        """As many blocks as cost about a third of what another round would."""
        used = active * self.per_block
        if self.narrow:
            wanted = max(0.15 * self.width, 3e4 / self.height)
        else:
            round_cost = self.round_work / self.per_column + 30 * used  # in columns read
            wanted = round_cost / (48 if self.by_rows and not self.sparse else 24)
            wanted = max(wanted, 350) if self.sparse else min(wanted, self.height + 100)
        return int(max(2, max(wanted, 0.6 * used) / self.per_block))

    def has_room(self) -> bool:
        """Whether so few blocks are in use that the set may serve the true penalty too."""
        return 12 * int(self.problem.active().sum()) < len(self.problem.blocks)

    def wants_all(self, violators: int, count: int) -> bool:
        """Whether one Gram matrix of all columns is likely to be cheaper than further rounds."""
        if self.narrow:
            return 2 * (violators + count) * self.per_block > self.width
        if self.tall:
            coming = min(violators, self.batch_size(count)) * self.per_block
            return len(self.problem.features) + coming > 0.35 * self.width
        return self.is_small

    def will_want_all(self, coming: int) -> bool:
        """The same on a path, as so many blocks are about to join."""
        share = (len(self.problem.blocks) + coming) * self.per_block / self.width
        return self.is_small or (self.height > self.width and share > 0.35)

    def grow(
        self, urgency: Array, inside: Array, worst: float, may_drop: bool
    ) -> tuple[bool, float]:
        """Take in the most urgent blocks. Tells whether that probably completes the support, and
        the level at which to solve.

        `inside` is the urgency of the blocks in the set, whose entries in `urgency` are 0.
        """
        problem, level = self.problem, 1.0
        # The gradient tells little until the unpenalised blocks have been fitted.
        least = UNPENALISED if worst > UNPENALISED else self.near
        chosen = (urgency > least).nonzero()[0]
        active, claims = problem.active(), urgency[chosen]
        count, violators = int(np.count_nonzero(active)), int(np.count_nonzero(claims > 1))
        if (least < 1 or 3 * violators > len(urgency)) and self.wants_all(violators, count):
            problem.take_all(may_stay=True)
            return True, level
        wanted = self.batch_size(count)
        if len(chosen) > wanted:
            chosen, least = most_urgent(chosen, claims, wanted)
            # A solve far below the claims of the blocks left out would be wasted.
            if least < UNPENALISED:
                level = max(1.0, self.approach * least)
        if may_drop:
            self.drop((inside > level * NEAR) | active)
        problem.add(chosen)
        return violators <= min(wanted, 0.4 * count) and level == 1, level

    def drop(self, kept: Array) -> None:
        large = len(self.problem.features) > max(100, self.per_column / 10)
        if large and len(kept) > 1.3 * np.count_nonzero(kept) > 0:
            self.problem.keep(kept)

    def foresee(self, urgency: Array, inside: Array) -> None:
        """Take in the blocks that may be wanted at the weaker penalty of these urgencies."""
        problem = self.problem
        chosen = (urgency > 0.96).nonzero()[0]
        if not len(chosen):
            return
        active = problem.active()
        count = int(np.count_nonzero(active))
        if self.will_want_all(len(chosen)):
            problem.take_all(may_stay=self.height * self.width > SMALL_COPY)
            return
        wanted = self.batch_size(count)
        if len(chosen) > wanted:
            chosen, _ = most_urgent(chosen, urgency[chosen], wanted)
        self.drop((inside > NEAR) | active)
        problem.add(chosen)


class FarGrowth(Growth):
    """Each round takes three slow passes, so a batch is as large as they would be long."""

    approach, near = 0.0, 0.0

    def batch_size(self, active: int) -> int:
        design = self.problem.design
        # Each block of the data gives a Gram matrix, which should be the smaller of the two.
        entries = min(400 * self.width, max(design.far.block_size() / 4, 1e6), 4e6)
        columns = math.sqrt(entries / design.lanes)
        return int(max(2, columns / self.per_block, active))

    def wants_all(self, violators: int, count: int) -> bool:
        return self.will_want_all(self.batch_size(count))

    def will_want_all(self, coming: int) -> bool:
        blocks = len(self.problem.blocks) + max(coming, self.batch_size(0))
        return blocks * self.per_block > 0.6 * self.width

    def drop(self, kept: Array) -> None:
        if len(kept) > 2 * self.batch_size(0):
            super().drop(kept)


def most_urgent(blocks: Array, claims: Array, count: int) -> tuple[Array, float]:
    """So many blocks with the largest claims, in order, and the least claim among them."""
    top = claims.argpartition(-count)[-count:]
    return np.sort(blocks[top]), claims[top[0]]
