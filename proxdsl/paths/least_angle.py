"""The least-angle path of Efron, Hastie, Johnstone and Tibshirani, with the lasso's drops.

It minimises ‖Ax − b‖²/2 + c·x + λ Σ max(left·x, right·x) for every λ. While the signs of x stay
the same, x = `fit[0]` − λ `fit[1]`, and the negative gradient is `pull[0]` + λ `pull[1]`. A knot
is where an entry of x reaches zero, or an entry of the gradient reaches λ times its slope.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import EPSILON, Array, dense
from proxdsl.operators import Operator
from proxdsl.paths.basis import Basis
from proxdsl.paths.batches import adjoint_each

TIE = 1 - 1e-11  # knots that are closer than this are one
FAINT = 1e-4  # of the first knot: a column that is nearly spanned enters below this
ILL_CONDITIONED = 1e4
MOST_UPDATES = 24  # before their rounding errors are cleared


class Lasso(NamedTuple):
    operator: Operator
    target: Array
    linear: Array
    left: Array  # infinite where x may not be negative
    right: Array
    noise: float = 64 * EPSILON  # the relative error in a product with the operator
    blur: float = 4 * EPSILON  # the relative error in the target itself


class Cycling(Exception):
    """Rounding errors keep the path from getting past a tie."""


class LeastAngle:
    active: Array  # the entries that may move, in the order of the basis's columns
    signs: Array  # theirs, or 0 where there is no penalty
    fit: Array
    pull: Array
    updates: int

    def __init__(self, lasso: Lasso) -> None:
        self.lasso, operator = lasso, lasso.operator
        self.lengths = np.sqrt(operator.squared_adjoint(np.ones(operator.height)))
        if not math.isfinite(self.lengths.sum()):
            raise FloatingPointError
        free = np.flatnonzero((lasso.left == 0) & (lasso.right == 0))
        self.rebuild(free, np.zeros(len(free)))
        whole, rest = (
            np.linalg.norm(b) for b in (lasso.target, self.basis.outside(lasso.target)[0])
        )
        # Below these levels, the sign of a fitted column or of a gradient means nothing.
        self.noise = lasso.noise * (rest if rest > 8 * EPSILON * whole else whole)
        self.floors = self.noise * self.lengths + lasso.noise * np.abs(lasso.linear)
        if whole > 2 * rest:  # the free columns fit an offset, but its rounding errors stay
            along = adjoint_each(operator, self.basis.vectors)
            outside = np.sqrt(np.maximum(self.lengths**2 - (along**2).sum(axis=0), 0.0))
            self.noise += lasso.blur * whole
            self.floors += lasso.blur * whole * outside
        self.reopen()

    def knots(self) -> Iterator[tuple[float, Array]]:
        """Each λ with its x, down to λ = 0.

        At a tie, the entry of least index changes first: by Murty's rule, that ends.
        """
        weight, top, ties = math.inf, 0.0, 0
        while ties < 50 * len(self.lengths) + 1000:
            entries, exits = self.entry_weights(), self.exit_weights()
            following = min(max(entries.max(), exits.max(initial=0.0)), weight)
            top = top or following
            if following <= FAINT * top and self.look_closer():
                continue
            if following == 0:
                yield 0.0, self.last_point()
                return
            moves = following < weight * TIE
            entering, leaving = entries >= following * TIE, self.active[exits >= following * TIE]
            first = int(np.argmax(entering))
            # A knot's x is taken from the smaller of its two sets, which is better conditioned.
            if len(leaving) and not (entering[first] and first < leaving.min()):
                self.drop(int(np.argmax(self.active == leaving.min())))
                x = self.point(following) if moves else None
            else:
                x = self.point(following) if moves else None
                if not self.add(first):
                    continue
            if x is not None:
                x[leaving], weight, ties = 0.0, following, 0
                yield weight, x
            ties += 1
            if self.updates >= MOST_UPDATES:
                self.refine()
        raise Cycling

    def entry_weights(self) -> Array:
        """For each entry at zero, the λ at which its gradient reaches its slope, or 0."""
        (at_zero, rate), lasso = self.pull, self.lasso
        weights = np.zeros(len(rate))
        if self.basis.size < lasso.operator.height:
            slopes = np.fmin(np.fmax(at_zero * np.inf, lasso.left), lasso.right)
            np.divide(at_zero, slopes - rate, weights, where=np.abs(at_zero) > self.barrier)
        return np.abs(weights, weights)

    def exit_weights(self) -> Array:
        """For each active entry, the λ at which it reaches zero, or 0."""
        at_zero, rate = self.fit
        crosses = self.signs * at_zero * self.lengths[self.active] < -self.noise
        weights = np.where(crosses, np.abs(at_zero / rate), 0.0)
        while crosses.any() and self.share(first := int(weights.argmax())) >= -self.noise:
            if not weights[first]:
                break
            weights[first] = 0.0
        return weights

    def share(self, place: int) -> float:
        """How far the fit at λ = 0 would move without this entry; negative if its sign turns."""
        mix = self.basis.mixes[:, place]
        return self.signs[place] * self.fit[0, place] / math.sqrt(mix @ mix)

    def last_point(self) -> Array:
        """The x at λ = 0, without the entries that only rounding errors keep from zero."""
        size = math.inf
        while self.basis.size < size:
            size = self.basis.size
            self.refine()
            for place in reversed(range(size)):
                if self.signs[place] and self.share(place) <= self.noise:
                    self.drop(place)
        return self.point(0.0)

    def look_closer(self) -> bool:
        """Let entries compete whose gradient is tiny only because their column is nearly spanned.

        Taken from the part of the column outside the span, that gradient keeps its digits.
        """
        lasso, basis, found = self.lasso, self.basis, False
        faint = (np.abs(self.pull[0]) <= self.barrier) & (self.barrier > 0)
        faint[np.isinf(self.barrier)] = False
        if lasso.linear.any() or not faint.any():
            return False
        residual = basis.outside(lasso.target)[0]
        if (size := np.linalg.norm(residual)) <= self.noise:
            return False
        for index in np.flatnonzero(faint).tolist():
            rest = basis.outside(self.column(index))[0]
            doubt = self.noise * np.linalg.norm(rest) + 4 * EPSILON * self.lengths[index] * size
            if abs(rest @ residual) > doubt:
                self.pull[0, index], self.barrier[index], found = rest @ residual, 0.0, True
        return found

    def point(self, weight: float) -> Array:
        x, entries = np.zeros(len(self.lengths)), self.fit[0] - weight * self.fit[1]
        vanished = self.signs * entries * self.lengths[self.active] <= self.noise
        x[self.active] = np.where(vanished & (self.signs != 0), 0.0, entries)
        return x

    def add(self, index: int) -> bool:
        """Let an entry leave zero, unless its column depends on the active ones."""
        self.barrier[index] = math.inf
        if not (change := self.basis.add(self.column(index))):
            return False
        self.active = np.concatenate([self.active, [index]])
        self.signs = np.concatenate([self.signs, [np.sign(self.pull[0, index])]])
        self.fit = np.concatenate([self.fit, np.zeros((2, 1))], axis=1)
        self.update(*change, 1.0)
        return True

    def drop(self, place: int) -> None:
        inflation = np.linalg.norm(self.basis.mixes[:, place]) * self.lengths[self.active[place]]
        kept = np.arange(self.basis.size - 1)
        kept[place : place + 1] = len(kept)
        if inflation > ILL_CONDITIONED:  # an update would cancel, and leave its errors behind
            self.rebuild(self.active[kept], self.signs[kept])
        else:
            self.update(*self.basis.drop(place), -1.0)
            self.active, self.signs, self.fit = (
                self.active[kept],
                self.signs[kept],
                self.fit[:, kept],
            )
        self.reopen()

    def reopen(self) -> None:
        """Let every entry at zero compete again, including those that were dependent."""
        self.barrier = self.floors.copy()
        self.barrier[self.active] = math.inf

    def update(self, vector: Array, mix: Array, sense: float) -> None:
        """Add or remove one direction's share of the fit. This is a step's one pass over A."""
        lasso = self.lasso
        along = sense * (vector @ lasso.target - mix @ lasso.linear[self.active])
        steep = sense * (mix @ self.slopes())
        products = lasso.operator.adjoint(vector)
        self.fit[0] += along * mix
        self.fit[1] += steep * mix
        self.pull[0] -= along * products
        self.pull[1] += steep * products
        self.updates += 1

    def rebuild(self, active: Array, signs: Array) -> None:
        """Start again from these entries, with no rounding errors left from earlier ones."""
        self.basis = Basis(self.lasso.operator.height)
        kept = [place for place, index in enumerate(active) if self.basis.add(self.column(index))]
        self.active, self.signs = active[kept], signs[kept]
        self.fit = np.zeros((2, len(kept)))
        self.refine()

    def refine(self) -> None:
        """Correct the fit by the columns' own residuals, and take the gradient anew."""
        lasso, basis, self.updates = self.lasso, self.basis, 0
        columns = lasso.operator.columns(self.active) if basis.size else basis.vectors.T
        signs = np.array([[-1.0], [1.0]])
        images = signs * (self.fit @ columns.T)
        images[0] += lasso.target
        wanted = np.array([lasso.linear[self.active], self.slopes()])
        for _ in range(2):
            moves = (wanted - images @ columns) @ basis.mixes.T
            self.fit += signs * moves @ basis.mixes
            images += moves @ basis.vectors
        self.pull = np.array([lasso.operator.adjoint(image) for image in images])
        self.pull[0] -= lasso.linear

    def column(self, index: int) -> Array:
        return dense(self.lasso.operator.columns(np.array([index]))).ravel()

    def slopes(self) -> Array:
        return np.where(self.signs > 0, self.lasso.right[self.active], self.lasso.left[self.active])
