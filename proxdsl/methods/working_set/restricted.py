"""The problem on the working set, solved by proximal Newton steps around the kernel."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import EPSILON, Array, dense, filled, is_zero, pick
from proxdsl.calculus import Objective
from proxdsl.compiler import Kernel
from proxdsl.kernels.minimise import minimise
from proxdsl.kernels.quadratic import ANCHOR, GRADIENT, RIDGE, Small
from proxdsl.methods.working_set.columns import Columns
from proxdsl.methods.working_set.structure import BlockPenalty

# One small solve is over before numba would have loaded; any more work gets compiled code.
KERNEL = Kernel(minimise, allowance=50_000)
WORK_PER_SOLVE = 25_000
MOST_COMPILED_WORK, MOST_INTERPRETED_WORK = 1e9, 5e6  # in one call: about a fifth of a second


class Restricted:
    """x, which is zero outside the chosen `blocks` and the intercept, and its scores."""

    def __init__(self, objective: Objective, penalty: BlockPenalty, x: Array) -> None:
        self.objective, self.penalty, self.x = objective, penalty, x
        operator = objective.operator
        self.kernel = KERNEL.for_work(WORK_PER_SOLVE + operator.height * operator.width)
        self.ones = None
        if penalty.intercept is not None:
            self.ones = dense(operator.columns(np.array([penalty.intercept]))).ravel()
        self.columns = Columns(operator, self.ones)
        self.blocks = self.index = np.empty(0, int)
        self.weights: Array = None  # the rows' curvatures in the quadratic model
        self.damping = 0.0
        if x.any():
            used = np.flatnonzero(x)
            self.add(penalty.blocks_of(used[used != penalty.intercept]))
        self.refresh()

    def add(self, blocks: Array) -> None:
        if len(index := self.penalty.entries_of(blocks)):
            self.columns.add(index)
            self.blocks = np.concatenate([self.blocks, blocks])
            self.index = np.concatenate([self.index, index])

    def keep(self, kept: Array) -> None:
        """Drop all blocks but those of this mask. The others must be zero."""
        entries = (
            kept
            if self.penalty.labels is None
            else np.repeat(kept, self.penalty.sizes[self.blocks])
        )
        self.columns.keep(entries)
        self.blocks, self.index = self.blocks[kept], self.index[entries]

    def scores_at(self, x: Array) -> Array:
        w, scores = x[self.index], self.objective.offset
        if self.ones is not None:
            scores = scores + (x[self.penalty.intercept] + self.columns.shift @ w) * self.ones
        return scores + self.columns.apply(w) if len(w) else filled(scores, self.columns.height)

    def refresh(self) -> None:
        self.scores = self.scores_at(self.x)

    def centred(self, u: Array, weights: Array) -> tuple[Array, float]:
        """u after the intercept's own Newton step, and that step."""
        if self.ones is None:
            return u, 0.0
        weighted = weights * self.ones
        linear = self.objective.linear
        slope = self.ones @ u + (0.0 if linear is None else linear[self.penalty.intercept])
        step = -slope / curvature if (curvature := weighted @ self.ones) > 0 else 0.0
        return u + step * weighted, step

    def dual_point(self) -> Array:
        loss = self.objective.loss
        u = loss.gradient(self.scores)
        if self.ones is None:
            return u
        weights = loss.curvature(self.scores)
        # Twice, because the first leaves rounding error in proportion to what it removed.
        return self.centred(self.centred(u, weights)[0], weights)[0]

    def improve(self, rough: float, fine: float, scale: float, spare_work: float) -> float:
        """Solve to `fine`, or at least to `rough`. Gives the violation that is left."""
        if self.objective.loss.quadratic:
            if self.weights is None:
                self.weights = self.objective.loss.curvature(self.scores)
            self.x, _, violation = self.proposal(rough, fine, scale, spare_work)
            self.refresh()
            return violation
        violation = 1.0
        for _ in range(8):
            self.update_weights()
            forcing = max(fine, 0.01 * min(violation, 1.0) ** 2)
            x, violation, left = self.proposal(max(forcing, rough / 10), forcing, scale, spare_work)
            if not self.search(x) or violation <= rough:
                return max(left, violation / 5)
        return violation

    def update_weights(self) -> None:
        """Take the loss's curvature, unless the last is still close: its Gram matrix is kept."""
        loss, old = self.objective.loss, self.weights
        weights = filled(loss.curvature(self.scores), len(self.scores))
        if old is None and not weights.all():
            self.damping = 0.1
        if self.damping:  # where the loss is flat, borrow the curvature that it has at zero
            central = np.nan_to_num(loss.curvature(0 * self.scores), posinf=0.0)
            weights = np.maximum(weights, self.damping * central)
        if old is None or (np.abs(weights - old) > 0.02 * (weights + 0.1 * weights.mean())).any():
            self.weights = weights

    def search(self, x: Array) -> bool:
        """Move as far towards x as lowers the objective."""
        objective, scores = self.objective, self.scores_at(x)
        before = objective.value(self.x, self.scores)
        for halvings in range(40):
            if objective.value(x, scores) <= before + 16 * EPSILON * abs(before):
                self.x, self.scores = x, scores
                self.damping = (
                    max(self.damping, 1e-4) * 2.0**halvings if halvings > 1 else self.damping / 10
                )
                return True
            x, scores = self.x + (x - self.x) / 2, self.scores + (scores - self.scores) / 2
        self.damping = max(100 * self.damping, 1e-2)
        return False

    def proposal(
        self, rough: float, fine: float, scale: float, spare_work: float
    ) -> tuple[Array, float, float]:
        """The least point of the quadratic model, and the violations before and after."""
        objective, penalty, columns, index = self.objective, self.penalty, self.columns, self.index
        u, own_step = self.centred(objective.loss.gradient(self.scores), self.weights)
        x, opening, violation = self.x.copy(), 0.0, 0.0
        if self.ones is not None:
            x[penalty.intercept] += own_step
            length = np.sqrt(max((self.weights * self.ones) @ self.ones, 1e-300))
            opening = abs(own_step) * length / np.sqrt(scale)
        if not len(index):
            return x, opening, violation
        table, w = penalty.table(index), x[index]
        table[ANCHOR], table[GRADIENT] = w, columns.adjoint(u)
        if not is_zero(penalty.ridge):
            table[GRADIENT] += table[RIDGE] * w - pick(penalty.pull, index)
        if objective.linear is not None:
            table[GRADIENT] += objective.linear[index]
            if self.ones is not None:
                table[GRADIENT] -= columns.shift * objective.linear[penalty.intercept]
        hessian = columns.hessian(self.weights, reusable=objective.loss.quadratic)
        small = Small(*hessian, table, *penalty.layout(self.blocks))
        most_work = MOST_INTERPRETED_WORK if self.kernel is minimise else MOST_COMPILED_WORK
        first, violation, work = self.kernel(
            small, w, rough, fine, scale, spare_work, most_work, 1e-14
        )
        self.kernel = KERNEL.for_work(work / 200) if self.kernel is minimise else self.kernel
        x[index] = w
        if self.ones is not None:
            x[penalty.intercept] -= (columns.means / length + columns.shift) @ (w - table[ANCHOR])
        return x, max(opening, first), violation
