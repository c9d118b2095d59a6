"""A tall least-squares problem as a square one, so that a path reads its matrix only once.

The Cholesky factor of the Gram matrix gives the same objective, but for that matrix's rounding.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from proxdsl.arrays import Array, filled
from proxdsl.atoms.square import Square
from proxdsl.calculus import Objective, Weighted
from proxdsl.certify import State
from proxdsl.methods.working_set.columns import Dense
from proxdsl.methods.working_set.curvature import Curvature
from proxdsl.methods.working_set.design import Declined, Design
from proxdsl.methods.working_set.gram import inner_products
from proxdsl.methods.working_set.in_place import InPlace
from proxdsl.methods.working_set.remote import Remote
from proxdsl.methods.working_set.structure import BlockPenalty
from proxdsl.operators import Matrix

DOUBT = 2e-14  # of an entry of the Gram matrix, relative to its columns' lengths
COLUMNS_PER_POINT = 25  # that a Gram matrix is worth


class Compression:
    """Raises `Declined` where it would not pay, or would lose digits that the answers need."""

    def __init__(self, design: Design, last: Objective, points: int) -> None:
        loss, source, lanes = last.loss, design.source, design.lanes
        is_square = isinstance(loss, Weighted) and isinstance(loss.atom, Square)
        pays = design.width <= min(design.height / 2, COLUMNS_PER_POINT * points) and points > 3
        if not (is_square and pays and source and design.is_plain):
            raise Declined
        if not (source.is_contiguous or design.far):
            raise Declined
        offset = filled(last.offset, design.height * lanes)
        curvature = Curvature(loss, offset, loss.curvature(offset), lanes)
        if len(curvature.weights) > 1 or last.linear is not None:
            raise Declined
        columns = Remote(design) if design.far else InPlace(design, source)
        if isinstance(columns, Remote):
            columns.add(np.arange(design.width)[design.place])
        first, weights = int(design.ones is not None), filled(1.0, design.height)
        weights = curvature.gain * (curvature.weights[0] if len(curvature.weights) else weights)
        targets, levels = offset.reshape(-1, lanes), np.zeros(lanes)
        if first:
            levels = (weights * design.ones) @ targets / ((weights * design.ones) @ design.ones)
            targets = targets - np.outer(design.ones, levels)
        shift = columns.shift
        if first and isinstance(columns, InPlace) and columns.lean < 0.5:  # they need no copy
            pulled = weights[:, None] * np.column_stack([design.ones, targets])
            gram, pulls = products(columns.uncentred(), curvature, pulled)
            border, shift = design.ones @ pulled, None
            gram = np.block([[border[0], pulls[:, 0]], [pulls[:, :1], gram]])
            pulls = np.vstack([border[1:], pulls[:, 1:]])
        else:
            gram, pulls = products(columns, curvature, weights[:, None] * targets)
        squares, self.lengths = weights @ (targets * targets), np.sqrt(gram.diagonal())
        factor, images = factored(gram, pulls)
        residuals = squares - np.einsum("ij,ij->j", images, images)
        if not (residuals >= 1e-6 * squares).all():
            raise Declined
        self.first, self.order = first, np.arange(design.width)
        if first:
            self.order = np.concatenate([[design.intercept], self.order[design.place]])
            images[0] += factor[0, 0] * levels
        if not (factor.diagonal() >= 1e-4 * self.lengths).all():
            self.require_held(design, last, np.sqrt(squares.sum()))
        matrix = np.zeros((design.width + 1, design.width), order="F")
        matrix[:-1, self.order] = factor
        if shift is not None:
            matrix[0, self.order] += factor[0, 0] * shift
        self.loss, self.operator = Weighted(Square(), 0.5), Matrix(matrix, lanes)
        self.offset = np.concatenate([images.ravel(), np.sqrt(residuals)])

    def require_held(self, design: Design, last: Objective, size: float) -> None:
        """Only a penalty keeps nearly dependent columns from where the rounding would matter."""
        pushes = np.zeros(design.width)
        pushes[self.order] = 1e-6 * size * self.lengths
        penalty, pushes = BlockPenalty(last.penalty, design, None), pushes.repeat(design.lanes)
        if not all((penalty.urgency(side * pushes) <= 1).all() for side in (1, -1)):
            raise Declined

    def objective(self, whole: Objective) -> Objective:
        return Objective(
            self.loss, self.operator, self.offset, None, whole.penalty, whole.intercepts
        )

    def state(self, state: State) -> State:
        """What a state of the square problem proves of the tall one."""
        if state.bound is None:
            return state
        w = state.x.reshape(len(self.order), -1)[self.order[self.first :]]
        sizes = self.lengths[self.first :] @ np.abs(w)
        bound = state.bound - 2 * DOUBT * (sizes @ sizes)
        return State(
            state.x, state.status, state.value, bound, state.floor, rounding=state.rounding
        )


def products(columns: Dense, curvature: Curvature, targets: Array) -> tuple[Array, Array]:
    """The Gram matrix, and the columns' products with the targets."""
    by_row = np.vstack([*curvature.weights, targets.T])
    both = columns.summed(partial(gram_and_pulls, len(curvature.weights)), by_row, np.float64)
    return curvature.gain * both[:, : columns.size], both[:, columns.size :]


def gram_and_pulls(weighted: int, xp: Any, rows: Any, by_row: Any) -> Any:
    gram = inner_products(xp, rows, 0, by_row[0, :] if weighted else None)
    # For two or three targets at once, BLAS would spend longer on its copy of the rows.
    count = by_row.shape[0]
    step = count - weighted if count - weighted > 3 else 1
    pulls = [rows @ by_row[k : k + step, :].T for k in range(weighted, count, step)]
    return xp.concat([gram, *pulls], axis=1)


def factored(gram: Array, pulls: Array) -> tuple[Array, Array]:
    """R with RᵀR = gram, and R⁻ᵀ pulls, from one factorisation with the pulls as a border."""
    size, lanes = pulls.shape
    whole = np.zeros((size + lanes, size + lanes))
    whole[:size, :size], whole[size:, :size] = gram, pulls.T
    diagonal = np.einsum("ii->i", whole)
    diagonal[:size], diagonal[size:] = (1 + DOUBT) * diagonal[:size] + 1e-290, 1e290
    if not np.isfinite(whole.sum()):
        raise Declined
    try:
        lower = np.linalg.cholesky(whole)
    except np.linalg.LinAlgError:
        raise Declined from None
    return lower[:size, :size].T, lower[size:, :size].T
