"""The problem on the working set."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, filled, is_array
from proxdsl.calculus import Objective
from proxdsl.certify.absorb import ROUNDING
from proxdsl.kernels.penalty import IGNORED, LOWER, RIDGE, UPPER, Penalty
from proxdsl.methods.working_set import compiled
from proxdsl.methods.working_set.columns import Columns, Copied, Growing, Sparse
from proxdsl.methods.working_set.curvature import Curvature, softmax_of
from proxdsl.methods.working_set.hessian import Hessian
from proxdsl.methods.working_set.in_place import InPlace
from proxdsl.methods.working_set.remote import Remote
from proxdsl.methods.working_set.structure import BlockPenalty

WORK_PER_SOLVE = 25_000
NOTHING = np.empty(0, int)


class Restricted:
    """A point that is zero outside the set's `blocks`, with its scores.

    `w` holds the set's `entries` of x, but for the intercept, which comes first and makes up for
    the columns' shifts. `earlier` is another point in the same order.
    """

    def __init__(self, objective: Objective, penalty: BlockPenalty) -> None:
        self.objective, self.penalty, self.design = objective, penalty, penalty.design
        design = self.design
        compiled.MINIMISE.allowance -= WORK_PER_SOLVE + design.height * design.width
        self.first = int(design.intercept is not None)  # the first column that may be penalised
        kind = Remote if design.far else Sparse if design.sparse else Copied
        self.columns: Columns = kind(design)
        self.blocks = NOTHING
        self.features = np.array([design.intercept]) if self.first else NOTHING
        self.w = self.earlier = np.zeros(self.first * design.lanes)
        self.scores = filled(objective.offset, design.height * design.lanes)
        self.hessian = Hessian(self.columns, Curvature(objective.loss, self.scores, 1.0, 1))
        self.work = 0.0  # the kernel's, since the method last reported a state
        self.level = 1.0  # on the way to a small penalty, the factor by which it is larger
        self.known_gradient: Array = None
        self.sloped: Array = None  # the gradient of the loss whose slopes are known
        self.renew()

    def renew(self) -> None:
        """The set has changed."""
        self.entries = self.design.entries(self.features)
        self.known_slopes: Array = None
        self.known_tilt: Array = None
        self.known_penalty: Penalty | None = None
        self.owners: Array = None
        self.hessian.forget()

    def add(self, blocks: Array) -> None:
        if len(blocks):
            features = self.penalty.blocks.features(blocks)
            assert isinstance(self.columns, Growing)  # or it would have all the blocks
            self.columns.add(features)
            self.note_added(blocks, features)

    def note_added(self, blocks: Array, features: Array) -> None:
        self.blocks = np.concatenate([self.blocks, blocks])
        self.features = np.concatenate([self.features, features])
        zeros, same = np.zeros(len(features) * self.design.lanes), self.earlier is self.w
        self.w = np.concatenate([self.w, zeros])
        self.earlier = self.w if same else np.concatenate([self.earlier, zeros])
        self.renew()

    def outside(self, blocks: Array) -> Array:
        """Those of these blocks that are not in the set."""
        unseen = np.ones(self.penalty.blocks.count, bool)
        unseen[self.blocks] = False
        if self.first:
            unseen[self.penalty.blocks.owner(self.design.intercept)] = False
        return blocks[unseen[blocks]]

    def take_all(self, may_stay: bool) -> None:
        """Take in every column. They `may_stay` in place, if the matrix is tall and in order."""
        design, partition = self.design, self.penalty.blocks
        source = design.source
        tall = may_stay and design.height >= 4 * design.width and self.hessian_fits()
        is_plain = tall and design.is_plain and partition.in_order
        columns = InPlace(design, source) if is_plain and source and source.is_contiguous else None
        if not (columns and columns.lean <= 0.9999):
            self.add(self.outside(partition.every()))
            return
        x, self.blocks = self.point() if len(self.blocks) or self.w.any() else None, NOTHING
        self.columns, self.features = columns, self.features[: self.first]
        self.w = self.earlier = np.zeros(self.first * design.lanes)
        blocks = self.outside(partition.every())
        self.note_added(blocks, partition.features(blocks))
        if x is not None:
            self.w = self.earlier = self.on_set(x)
        self.hessian = Hessian(columns, self.hessian.curvature)

    def hessian_fits(self) -> bool:
        lanes = 1 if self.objective.loss.quadratic else self.design.lanes
        return self.design.width * lanes <= (3000 if lanes == 1 else 500)

    def has_all(self) -> bool:
        return len(self.features) == self.design.width

    def keep(self, kept: Array) -> None:
        """Drop all blocks but those of this mask. The others must be zero."""
        blocks, places = self.penalty.blocks.survivors(self.blocks, kept)
        places = np.concatenate([[0], places + 1]) if self.first else places
        entries = self.design.entries(places)
        self.hessian.keep(places, entries)
        assert isinstance(self.columns, Growing)
        self.columns.keep(places)
        self.blocks, self.features = self.blocks[blocks], self.features[places]
        self.w, self.earlier = self.w[entries], self.earlier[entries]
        self.renew()

    def active(self) -> Array:
        """Which of the blocks are not zero."""
        lanes = self.design.lanes
        used = self.w[self.first * lanes :] != 0
        used = used if lanes == 1 else used.reshape(-1, lanes).any(axis=1)
        return self.penalty.blocks.any_in(self.blocks, used)

    def point(self) -> Array:
        x, lanes, shift = np.zeros(self.penalty.size), self.design.lanes, self.columns.shift
        x[self.entries] = self.w
        if shift is not None:
            x[self.entries[:lanes]] -= shift @ self.w.reshape(-1, lanes)
        return x

    def on_set(self, x: Array) -> Array:
        """The inverse of `point`."""
        w, lanes, shift = x[self.entries], self.design.lanes, self.columns.shift
        if shift is not None:
            w[:lanes] += shift @ w.reshape(-1, lanes)
        return w

    def start_at(self, x: Array) -> None:
        if x.any():
            used = x.reshape(-1, self.design.lanes).any(axis=1).nonzero()[0]
            self.add(self.outside(self.penalty.blocks.owners(used)))
        elif not self.w.any():
            return
        self.move(self.on_set(x))

    def scores_at(self, w: Array) -> Array:
        scores, offset = self.columns.scores(w), self.objective.offset
        return scores + offset if is_array(offset) or offset else scores

    def move(
        self, w: Array, scores: Array = None, gradient: Array = None, slopes: Array = None
    ) -> None:
        self.w, self.scores = w, self.scores_at(w) if scores is None else scores
        self.known_gradient = gradient
        self.know(gradient, slopes)

    def know(self, u: Array, slopes: Array) -> None:
        self.sloped, self.known_slopes = u, slopes

    def move_intercept(self, step: Array, gradient: Array) -> None:
        w = self.w.copy()
        w[: len(step)] += step
        self.move(w, self.scores + (self.design.ones[:, None] * step).ravel(), gradient)

    def loss_gradient(self) -> Array:
        if self.known_gradient is None:
            self.known_gradient = self.objective.loss.gradient(self.scores)
        return self.known_gradient

    def slopes(self, u: Array) -> Array:
        """g's gradient in w, if the loss's is u."""
        if u is self.sloped and self.known_slopes is not None:
            return self.known_slopes
        slopes = self.columns.slopes(u)
        if self.objective.linear is not None:
            slopes = slopes + self.tilt()
        if u is self.known_gradient:
            self.know(u, slopes)
        return slopes

    def adopt(self, u: Array, gradient: Array) -> None:
        """Take the slopes from a pass over A for u, where they would need another."""
        if u is self.known_gradient and isinstance(self.columns, InPlace):
            self.know(u, self.in_w(gradient))

    def in_w(self, gradient: Array) -> Array:
        """A gradient in x as one in w."""
        own, shift = gradient[self.entries], self.columns.shift
        if shift is None:
            return own
        return own - np.outer(shift, own[: self.design.lanes]).ravel()

    def tilt(self) -> Array:
        """The linear term in w, less rounding error that a constant column would follow."""
        if self.known_tilt is None:
            own, sizes = self.in_w(self.objective.linear), self.objective.tilt_size()[self.entries]
            if (shift := self.columns.shift) is not None:
                sizes += np.outer(np.abs(shift), sizes[: self.design.lanes]).ravel()
            self.known_tilt = np.where(np.abs(own) <= ROUNDING / 4 * sizes, 0.0, own)
        return self.known_tilt

    def aim(self, objective: Objective, penalty: BlockPenalty, level: float = 1.0) -> None:
        """Change the penalty to one with the same blocks and rows of the table."""
        if penalty is self.penalty and level == self.level:
            return
        self.objective, self.penalty, self.level = objective, penalty, level
        if self.known_penalty:
            self.fill(self.known_penalty.table)
        if RIDGE in penalty.parameters:
            self.hessian.unsettle()

    def fill(self, table: Array) -> None:
        skip = self.first * self.design.lanes
        self.penalty.fill(table[:, skip:], self.entries[skip:], self.owners, self.level)

    def small_penalty(self) -> Penalty:
        if self.known_penalty is None:
            partition, lanes, size = self.penalty.blocks, self.design.lanes, len(self.w)
            table = IGNORED.repeat(size).reshape(len(IGNORED), size)
            if self.penalty.weights is None:
                edges = np.array([0, size])
            else:
                edges = (partition.edges(self.blocks) + self.first) * lanes
                self.owners = self.blocks.repeat(edges[1:] - edges[:-1])
                edges = np.concatenate([[0], edges]) if self.first else edges
            self.fill(table)
            is_blind = self.objective.linear is None and softmax_of(self.objective.loss, lanes)
            self.known_penalty = Penalty(table, edges, lanes if is_blind else 0)
        return self.known_penalty

    def values(self, w: Array, scores: Array) -> tuple[float, float]:
        """Of g and of h."""
        fit, (table, edges, _) = self.objective.loss.value(scores), self.small_penalty()
        fit += 0.0 if self.objective.linear is None else self.tilt() @ w
        rise = compiled.ASSESS(table, edges, w, w, 1.0, np.empty(len(w), int))[0]
        return fit, self.penalty.at_zero + rise

    def within_bounds(self, w: Array) -> Array:
        if LOWER not in self.penalty.parameters:
            return w
        table = self.small_penalty().table
        return np.minimum(np.maximum(w, table[LOWER]), table[UPPER])

    def rescale(self, factor: float) -> None:
        self.hessian.rescale(factor)
        if RIDGE in self.penalty.parameters:
            self.hessian.unsettle()
