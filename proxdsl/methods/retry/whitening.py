"""The model in variables whose columns are orthonormal, as far as h leaves those variables free.

Timestamps beside an intercept, or powers of the year, are nearly dependent. Newton's equations
square that, and a dual point can't tell it from rounding. The new columns are formed in extra
precision, so a bound on the new model's optimum is one on the old model's.
"""

from __future__ import annotations

from copy import copy
from functools import reduce
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, dense, filled, ratio
from proxdsl.calculus import Lift, Link, Objective
from proxdsl.methods.direct.precise import precise_product
from proxdsl.operators import Matrix, Stacked

MOST_ENTRIES, MOST_WORK = 2**23, 2e9
DEPENDENT = 1e-12  # what is left of a column that others explain, as a share of its terms
LEAST_GAIN = 100.0  # in the columns' condition, below which nothing would change


class Whitened(NamedTuple):
    objective: Objective
    bases: list[Array]  # x is their product times the new variables

    def point(self, z: Array) -> Array:
        for basis in reversed(self.bases):
            z = basis @ z
        return z


def whitened(objective: Objective) -> Whitened | None:
    """None if the columns are too many to write out, or are far from dependent."""
    width, links = objective.operator.width, objective.links
    operators = [objective.operator, *(getattr(k, "argument", k.operator) for k in links)]
    entries = width * max(sum(operator.height for operator in operators), width)
    is_free = free_entries(objective)
    if entries > MOST_ENTRIES or entries * width > MOST_WORK or not is_free.any():
        return None
    if any(operator.far for operator in operators):
        return None
    blocks = [dense(operator.columns(np.arange(width))) for operator in operators]
    if objective.linear is not None:
        blocks.append(objective.linear[None])
    # An intercept first, within its own term: the others' rows are in units of their own.
    reads = [block.any(axis=0) for block in blocks[: len(operators)]]
    passes = [(slice(k, k + 1), is_free & own & (sum(reads) == 1)) for k, own in enumerate(reads)]
    bases = []
    for some, is_chosen in [*passes, (slice(len(operators)), is_free)]:
        if (
            is_chosen.any()
            and (basis := orthogonalising(np.vstack(blocks[some]), is_chosen)) is not None
        ):
            blocks = [in_basis(block, basis) for block in blocks]
            bases.append(basis)
    if not bases:
        return None
    new = copy(objective)
    if objective.linear is not None:
        # Along a way that no row reads, a slope must stand out from its first terms' rounding.
        linear, sizes = blocks.pop()[0], objective.tilt_size()
        terms, new.linear_sizes = reduce(np.matmul, map(np.abs, bases), sizes), None
        is_read = np.any([block.any(axis=0) for block in blocks], axis=0)
        new.linear = linear * (is_read | (np.abs(linear) > DEPENDENT * terms))
    new.operator, *linked = map(Matrix, blocks)
    if isinstance(objective.operator, Stacked):  # splitting takes the loss's terms one by one
        new.operator = Stacked([Matrix(blocks[0][at]) for at in objective.operator.places])
    new.links = [
        Lift(link.atom, operator, link.shift, link.place, link.label)
        if isinstance(link, Lift)
        else Link(link.function, operator, link.offset, link.label)
        for link, operator in zip(links, linked, strict=True)
    ]
    return Whitened(new, bases)


def free_entries(objective: Objective) -> Array:
    """Those that are neither in h nor lifted."""
    ones = np.ones(objective.operator.width)
    up, down = (filled(objective.penalty.flat(side * ones), len(ones)) for side in (1, -1))
    is_free = (up == 1) & (down == -1)
    for link in objective.links:
        is_free[getattr(link, "place", slice(0))] = False
    return is_free


def orthogonalising(matrix: Array, is_free: Array) -> Array | None:
    """A basis in which the free columns are orthonormal or zero, and orthogonal to the rest."""
    from scipy.linalg import qr, solve_triangular

    units = np.ones(len(is_free))
    for _ in range(3):  # rows and columns may be in any units
        matrix = ratio(matrix, np.abs(matrix).max(axis=1, keepdims=True))
        lengths = np.linalg.norm(matrix, axis=0)
        matrix, units = ratio(matrix, lengths), units / np.where(lengths > 0, lengths, 1.0)
    Q, R, order = qr(matrix[:, is_free], mode="economic", pivoting=True)
    rank = int(np.count_nonzero(np.abs(R.diagonal()) > DEPENDENT))
    chosen, basis = np.flatnonzero(is_free)[order[:rank]], np.eye(len(is_free))
    shares, is_left = Q[:, :rank].T @ matrix, np.ones(len(is_free), bool)
    is_left[chosen] = False
    left = np.linalg.norm(matrix - Q[:, :rank] @ shares, axis=0)[is_left & matrix.any(axis=0)]
    if not rank or min(np.abs(R.diagonal()[:rank]).min(), left.min(initial=1.0)) > 1 / LEAST_GAIN:
        return None
    shares[:, chosen] = -np.eye(rank)
    basis[chosen] = -solve_triangular(R[:rank, :rank], shares)
    return units[:, None] * basis / np.where(is_free, 1.0, units)


def in_basis(block: Array, basis: Array) -> Array:
    """The product, with zeros for the columns that cancel to the data's own rounding."""
    if not len(block):
        return block
    product, terms = precise_product(block, basis), np.abs(block) @ np.abs(basis)
    return product * (np.abs(product) > DEPENDENT * terms).any(axis=0)
