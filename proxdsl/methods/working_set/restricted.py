"""The problem on the working set, and the least point of its quadratic model."""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array, dense, filled, is_array
from proxdsl.calculus import Objective
from proxdsl.compiler import Kernel
from proxdsl.kernels.minimise import Goal, minimise
from proxdsl.kernels.quadratic import ANCHOR, COARSE, Small
from proxdsl.methods.working_set.columns import Columns
from proxdsl.methods.working_set.hessian import Hessian
from proxdsl.methods.working_set.structure import BlockPenalty

# One small solve is over before numba would have loaded; any more work gets compiled code.
KERNEL = Kernel(minimise, allowance=50_000)
WORK_PER_SOLVE = 25_000
MOST_COMPILED_WORK, MOST_INTERPRETED_WORK = 1e9, 5e6  # in one call: about a fifth of a second
ROUNDED = 2e-7  # the share of a violation that a step on float32 columns may leave
NOTHING = np.empty(0, int)


class Restricted:
    """A point x that is zero outside the chosen `blocks` and the intercept, and its scores.

    The intercept is eliminated from the model: it follows the other entries exactly.
    """

    def __init__(self, objective: Objective, penalty: BlockPenalty, start: Array | None) -> None:
        self.objective, self.penalty, operator = objective, penalty, objective.operator
        self.kernel = KERNEL.for_work(WORK_PER_SOLVE + operator.height * operator.width)
        self.intercept: Array = penalty.intercept
        self.ones = None
        if self.intercept is not None:
            self.ones = dense(operator.columns(np.array([self.intercept]))).ravel()
        self.columns = Columns(operator, self.ones)
        self.hessian = Hessian(self.columns)
        self.blocks = self.index = NOTHING
        self.credit = 0.0  # the kernel's work towards its next Newton step
        self.work = 0.0  # the kernel's, since the method last reported a state
        self.own_step = 0.0  # the intercept's, at the last `dual_point`
        self.level = 1.0  # on the way to a small penalty, the factor by which it is larger
        self.x = np.zeros(operator.width) if start is None else start
        if start is not None:
            self.add_entries(start.nonzero()[0])
        self.scores = self.scores_at(self.x)

    def add(self, blocks: Array) -> None:
        if len(blocks):
            index = self.penalty.blocks.entries(blocks)
            self.columns.add(index)
            self.blocks = np.concatenate([self.blocks, blocks])
            self.index = np.concatenate([self.index, index])

    def add_entries(self, index: Array) -> None:
        self.add(
            self.penalty.blocks.owners(
                index if self.ones is None else index[index != self.intercept]
            )
        )

    def take_all(self) -> None:
        """Start again with every column, in A's own order so that they need no copy."""
        self.columns.clear()
        self.hessian.forget()
        self.blocks = self.index = NOTHING
        self.add_entries(np.arange(len(self.x)))

    def keep(self, kept: Array) -> None:
        """Drop all blocks but those of this mask. The others must be zero."""
        blocks, entries = self.penalty.blocks.survivors(self.blocks, kept)
        self.hessian.keep(entries)
        self.columns.keep(entries)
        self.blocks, self.index = self.blocks[blocks], self.index[entries]

    def active(self) -> Array:
        """Which of the blocks are not zero."""
        return self.penalty.blocks.any_in(self.blocks, self.x[self.index] != 0)

    def scores_at(self, x: Array) -> Array:
        w, scores, shift = x[self.index], self.objective.offset, self.columns.shift
        if self.ones is not None:
            scores = scores + (x[self.intercept] + (0 if shift is None else shift @ w)) * self.ones
        return scores + self.columns.rows.T @ w if len(w) else filled(scores, self.columns.height)

    def centred(self, u: Array, weights: Array) -> tuple[Array, float]:
        """The loss's gradient u after the intercept's own Newton step, and that step."""
        if self.ones is None:
            return u, 0.0
        weighted, linear = weights * self.ones, self.objective.linear
        slope = self.ones @ u + (0.0 if linear is None else linear[self.intercept])
        step = -slope / curvature if (curvature := weighted @ self.ones) > 0 else 0.0
        return u + step * weighted, step

    def dual_point(self) -> Array:
        loss = self.objective.loss
        u = loss.gradient(self.scores)
        if self.ones is not None:
            u, self.own_step = self.centred(u, loss.curvature(self.scores))
        return u

    def model_minimum(
        self, curvatures: Array, goal: Goal, gradient: Array | None = None
    ) -> tuple[Array, float, float]:
        """The least point of the model with these curvatures of the rows, and the violations
        before and after. `gradient` may give g's at the `dual_point`.
        """
        # The kernel gets the objective divided by the rows' curvature, if they share one.
        weights, unit = (curvatures, 1.0) if is_array(curvatures) else (1.0, curvatures or 1e-150)
        x, index, shift = self.x.copy(), self.index, self.columns.shift
        before = after = 0.0
        own_step = self.own_step
        gradient = gradient if shift is None else None  # it is along the columns as A has them
        if gradient is None:
            u, own_step = self.centred(self.objective.loss.gradient(self.scores), curvatures)
        if self.ones is not None:
            x[self.intercept] += own_step
            length = math.sqrt((weights * self.ones) @ self.ones or 1.0)
            before = abs(own_step) * length * math.sqrt(unit / goal.scale)
        if not len(index):
            return x, before, after
        w = x[index]
        slopes = self.slopes(u) if gradient is None else gradient[index]
        table = self.penalty.table(index, w, slopes, unit, self.level)
        edges, lengths = self.penalty.blocks.layout(self.blocks)
        rest = table, edges, lengths * (self.level / unit)
        small = Small(*self.hessian.fields(weights) + rest)
        opening, after = self.run_kernel(small, w, goal._replace(scale=goal.scale / unit))
        x[index] = w
        if self.ones is not None:
            along = self.hessian.means / length + (0.0 if shift is None else shift)
            x[self.intercept] -= along @ (w - table[ANCHOR])
        return x, max(before, opening), after

    def is_overdue(self) -> bool:
        """Whether it is time to report a state, so that limits and callbacks are heeded."""
        return self.work >= MOST_COMPILED_WORK

    def slopes(self, u: Array) -> Array:
        """The gradient of g along the stored columns."""
        slopes, linear, shift = self.columns.rows @ u, self.objective.linear, self.columns.shift
        if linear is None:
            return slopes
        return (
            slopes + linear[self.index] - (0 if shift is None else shift * linear[self.intercept])
        )

    def run_kernel(self, small: Small, w: Array, goal: Goal) -> tuple[float, float]:
        interpreted, allowed = self.kernel is minimise, self.hessian.work_allowed(small.form)
        most_work = min(allowed, MOST_INTERPRETED_WORK if interpreted else MOST_COMPILED_WORK)
        opening, violation, work, credit = self.kernel(small, w, goal, most_work, self.credit)
        # A large Newton step costs more than one call may, so calls that are cut short save up.
        self.credit = credit if allowed > work >= most_work else 0.0
        self.hessian.note_work(work, cut_short=work >= allowed and violation > goal.rough)
        self.work += work
        if interpreted:
            self.kernel = KERNEL.for_work(work / 200)
        if small.form == COARSE or self.hessian.is_rounded:
            violation = max(violation, ROUNDED * opening)
        return opening, violation
