"""Least squares with a sorted L1 norm or an L1 ball, solved on the columns that matter.

Such a penalty keeps its form when entries are held at zero. Each round reads all of A once, to
choose columns, and then works on their Gram matrix alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, dense, is_array, ratio
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.ranked import Slope
from proxdsl.atoms.square import Square
from proxdsl.calculus import Ball, Function, Objective, Pieces, Weighted
from proxdsl.certify import State, certify
from proxdsl.compiler import Kernel
from proxdsl.kernels.ranked import descend
from proxdsl.methods.method import Iteration, Method
from proxdsl.methods.secant import method as secant
from proxdsl.methods.secant.finish import Finisher

KERNEL = Kernel(descend, allowance=50_000)
MOST_ROUNDS, MOST_COLUMNS, LARGEST_BLOCK = 30, 2000, 2**25
FIRST_STEPS, MOST_STEPS = 300, 10_000  # of the kernel, in one round
ROUGH, EXACT = 1e-3, 1e-13  # relative moves at which the kernel stops


class Sparsity(NamedTuple):
    """h, on the entries `place` of x. Any other entry is the intercept."""

    place: slice
    weights: Array
    radius: float


def prepare(objective: Objective) -> Iteration | str:
    loss, penalty, width = objective.loss, objective.penalty, objective.operator.width
    squares = isinstance(loss, Weighted) and isinstance(loss.atom, Square)
    if not squares or is_array(curvature := loss.curvature(0.0)) or objective.linear is not None:
        return "g is not a plain sum of squares"
    if not (objective.operator.explicit and curvature > 0):
        return "g has no matrix whose columns can be read"
    place = slice(0, width)
    if isinstance(penalty, Pieces) and len(penalty.pieces) == 2 and len(objective.intercepts) == 1:
        penalty, place = max(penalty.pieces, key=lambda piece: type(piece[0]) is not Function)
    if isinstance(penalty, Weighted) and isinstance(penalty.atom, Slope):
        sparsity = Sparsity(place, penalty.weight * penalty.atom.weights, math.inf)
    elif isinstance(penalty, Ball) and (slope := even_slope(penalty.inner)) > 0:
        sparsity = Sparsity(place, np.zeros(width), float(penalty.bound / slope))
    else:
        return "h is not a sorted L1 norm or an L1 ball"
    return partial(iterate, objective, sparsity, curvature)


def even_slope(f: Function) -> float:
    """The c of c·‖x‖₁, or 0 for any other function."""
    if not (isinstance(f, Weighted) and isinstance(f.atom, Kink)):
        return 0.0
    left, right = f.weight * f.atom.left, f.weight * f.atom.right
    return 0.0 if is_array(left + right) or left != -right else right


def iterate(
    objective: Objective, sparsity: Sparsity, curvature: float, start: Array | None, tol: float
) -> Iterator[State]:
    operator, place = objective.operator, sparsity.place
    height, width = operator.height, place.stop - place.start
    x = np.zeros(operator.width) if start is None else objective.penalty.prox(start, 1e-300)
    scores, intercept = objective.scores(x), Intercept(objective)
    x, scores = intercept.fitted(x, scores)
    # A round costs a pass over A and some Python. Its Gram matrix should cost about as much.
    batch = int(math.sqrt(4 * (width + 3e5 / height))) + 1
    chosen, step, unrest, goal = np.zeros(width, bool), 0.0, 1.0, ROUGH
    patience = FIRST_STEPS
    for _ in range(MOST_ROUNDS):
        u = objective.loss.gradient(scores)
        gradient = objective.gradient(u)
        if not math.isfinite(gradient.sum()):
            raise FloatingPointError("the data are so large that their products overflow")
        support = x[place] != 0
        count, newcomers = int(np.count_nonzero(support)), width
        if step:
            wanted = objective.penalty.prox(x - step * gradient, step)[place] != 0
            newcomers = int(np.count_nonzero(wanted & ~chosen))
            if not newcomers and goal == EXACT:
                if unrest <= EXACT:
                    state = certify(objective, x, tol, 1, (scores, u, gradient))
                else:  # badly conditioned, but perhaps on the right face already
                    state = Finisher(objective, 2 * step, tol).attempt(x, math.inf) or State(x)
                if state.status == "optimal":
                    yield state
                    return
                if unrest <= EXACT or (patience := 2 * patience) > MOST_STEPS:
                    break
            yield State(x, value=objective.value(x, scores))
        size = min(width, max(batch, count + min(count, 10 + count // 4 + 2 * newcomers)))
        if size > min(MOST_COLUMNS, 8 * batch, LARGEST_BLOCK // height):
            break
        urgency = np.where(support, np.inf, np.abs(gradient[place]))
        chosen = urgency >= np.partition(urgency, width - size)[width - size]
        index = place.start + chosen.nonzero()[0]
        if len(index) > 2 * size:  # ties, as among columns of zeros
            break
        block, means = intercept.centred(dense(operator.columns(index)))
        gram = np.ascontiguousarray(block.T @ block, float)
        if not 0 < (unit := gram.diagonal().max()) < math.inf:
            break
        step = 1 / (curvature * unit)
        goal = EXACT if size == width or 8 * newcomers <= count else ROUGH
        weights, most = step * sparsity.weights[: len(index)], min(patience, 10**9 // gram.size)
        w, unrest = KERNEL.for_work(5_000 + gram.size)(
            gram / unit, x[index], step * gradient[index], weights, sparsity.radius, goal, most
        )
        x, move = x.copy(), w - x[index]
        x[index] = w
        x[intercept.index] -= means @ move
        if sparsity.radius < math.inf:  # the bound must hold to the last digit
            x = objective.penalty.prox(x, step)
        scores = objective.scores(x)
    # The support is too large for a Gram matrix, or too badly conditioned for these steps.
    yield from secant.iterate(objective, x, tol)


class Intercept:
    """The one unpenalised entry, if there is one. It is kept at its best for the others."""

    def __init__(self, objective: Objective) -> None:
        self.index = list(objective.intercepts)
        self.column = self.fit = np.zeros((0, objective.operator.height))
        if self.index:
            self.column = dense(objective.operator.columns(np.array(self.index))).T
            self.fit = ratio(self.column, np.vdot(self.column, self.column))

    def fitted(self, x: Array, scores: Array) -> tuple[Array, Array]:
        x, mean = x.copy(), self.fit @ scores
        x[self.index] -= mean
        return x, scores - mean @ self.column

    def centred(self, block: Array) -> tuple[Array, Array]:
        means = self.fit @ block
        return block - self.column.T @ means if self.index else block, means


SCREENING = Method(
    "screening",
    "accelerated steps on the Gram matrix of the columns that matter",
    prepare,
    notices_bad_data=True,
)
