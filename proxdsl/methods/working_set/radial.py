"""Finishes a group problem by changing only the groups' lengths.

An error in a group's direction enters the duality gap squared, and one in its length does not.
So the directions need half as many digits, and the rest is a lasso with one entry for each group.
"""

from __future__ import annotations

import math

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.face import WANTED, Face
from proxdsl.kernels.minimise import Goal
from proxdsl.kernels.penalty import CENTRE, IGNORED, LOWER, Penalty
from proxdsl.kernels.quadratic import DENSE, GRAM, Quadratic
from proxdsl.kernels.sweep import Blocks
from proxdsl.methods.working_set import compiled, model
from proxdsl.methods.working_set.columns import Copied
from proxdsl.methods.working_set.gram import inner_products
from proxdsl.methods.working_set.hessian import NO_SPARSE
from proxdsl.methods.working_set.memory import NO_COARSE, NO_MATRIX
from proxdsl.methods.working_set.restricted import Restricted

FEW_ENTRIES = 150  # a Newton step makes so many exact at no greater cost
DIRECTIONS = 1.5  # the violation that they may keep, over the root of the lengths'


def pays(problem: Restricted) -> bool:
    penalty, lanes, hessian = problem.penalty, problem.design.lanes, problem.hessian
    if penalty.weights is None or len(penalty.loose) > problem.first:
        return False
    if LOWER in penalty.parameters or CENTRE in penalty.parameters:
        return False
    # Each group's direction must be one column, or one column's spread over the lanes.
    is_simple = (lanes == 1 or penalty.blocks.largest == 1) and len(hessian.curvature.weights) <= 1
    if not (is_simple and isinstance(problem.columns, Copied)):
        return False
    used = np.count_nonzero(problem.w)
    groups = used * len(problem.blocks) / max(len(problem.w), 1)
    return bool(used > max(FEW_ENTRIES, 2.5 * groups) and groups < 1000)


def minimum(problem: Restricted, goal: Goal) -> tuple[Array, float, float]:
    """As `model.minimum`, with the violation that counts in the gap."""
    enough = DIRECTIONS * math.sqrt(goal.rough)
    w, before, after = model.minimum(problem, Goal(enough, enough, goal.scale, 0.0, goal.share))
    if not goal.rough < after <= enough:
        return w, before, after
    columns, hessian, (table, edges, _) = problem.columns, problem.hessian, problem.small_penalty()
    assert isinstance(columns, Copied)
    curvature, lanes = hessian.curvature, columns.lanes
    slopes = problem.slopes(problem.loss_gradient())
    slopes = slopes + columns.slopes(curvature.times(columns.scores(w - problem.w)))
    most, free = len(edges) + lanes, problem.first * lanes
    rows, spreads = np.zeros((most, columns.height)), np.zeros((most, lanes))
    own_table, owners = IGNORED.repeat(most).reshape(-1, most), np.empty(len(w), int)
    lengths, own_slopes = compiled.BY_LENGTHS(
        columns.room, table, edges, free, w, slopes, rows, spreads, own_table, owners
    )
    if not (size := len(lengths)):
        return w, before, after
    weights = curvature.weights[0] if len(curvature.weights) else None
    gram = inner_products(np, rows[:size], 0, weights)
    if lanes > 1:
        gram *= spreads[:size] @ spreads[:size].T
    stored = gram, NO_COARSE, *NO_SPARSE, NO_MATRIX
    new = lengths.copy()
    _, left, work = compiled.MINIMISE(
        Quadratic._make((GRAM, DENSE, *stored, curvature.gain, 1, size)),
        Penalty(own_table[:, :size].copy(), np.array([0, size])),
        Blocks(np.empty((size, 1)), np.zeros((3, size))),
        Face(np.empty((size, size)), np.empty((2, size), np.int64), np.zeros(WANTED + 1)),
        new,
        own_slopes,
        Goal(goal.rough / 2, goal.rough / 2, goal.scale, 0.0),
        model.MOST_COMPILED_WORK,
        math.inf,
    )
    problem.work += work
    w[free:] *= np.append(new / lengths, 0.0)[owners[free:]]
    w[:free] = new[:free]
    return w, before, max(left, after * after / DIRECTIONS**2)
