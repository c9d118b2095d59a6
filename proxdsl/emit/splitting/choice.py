"""Which metric suits an objective's operators."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from proxdsl.arrays import Shape, is_sparse
from proxdsl.calculus import Objective
from proxdsl.emit.splitting.diagonal import DiagonalMetric
from proxdsl.emit.splitting.factored import FactoredMetric, fastest_matrix
from proxdsl.emit.splitting.fourier import FourierMetric
from proxdsl.operators import Convolution, Cosine, Difference, Operator
from proxdsl.operators.entries import TooLarge
from proxdsl.operators.entrywise import Entrywise
from proxdsl.operators.image_gradient import ImageGradient

SMALL = 150  # columns: a dense factor's products then cost no more than the calls around them
MOST_FACTOR_WORK = 3e10


def metric_for(objective: Objective) -> tuple[Any, tuple[Any, ...]]:
    """The metric's class, and its arguments after the objective."""
    width, atoms = objective.operator.width, leaves_of(objective)
    if all(isinstance(leaf, Entrywise | Cosine) for leaf in atoms):
        return DiagonalMetric, ()
    grid = grid_of(atoms, width)
    if (width <= SMALL or grid is None or len(grid) == 1) and can_be_factored(objective):
        return FactoredMetric, ()
    return (FourierMetric, (grid,)) if grid else (DiagonalMetric, ())


def operators_of(objective: Objective) -> list[Operator]:
    operators = [objective.operator, *(link.operator for link in objective.links)]
    return [operator for operator in operators if operator.height]


def leaves_of(objective: Objective) -> list[Operator]:
    return [leaf for operator in operators_of(objective) for leaf in leaves(operator)]


def leaves(operator: Operator) -> Iterator[Operator]:
    inner = (getattr(operator, name, ()) for name in ("factors", "summands", "blocks"))
    children = [child for listed in inner for child in listed]
    for child in children:
        yield from leaves(child)
    if not children:
        yield operator


def grid_of(atoms: list[Operator], width: int) -> Shape | None:
    """The shape of x, if it is one array on which differences or circular convolutions act."""
    for leaf in atoms:
        is_circular = isinstance(leaf, Convolution) and leaf.mode == "wrap"
        if is_circular or isinstance(leaf, Difference | ImageGradient):
            shape = leaf.shape  # type: ignore[attr-defined]
            if math.prod(shape) == width:
                return tuple(map(int, shape))
    return None


def can_be_factored(objective: Objective) -> bool:
    width = objective.operator.width
    try:
        matrices = [fastest_matrix(operator) for operator in operators_of(objective)]
    except TooLarge:
        return False
    full = sum(len(matrix) for matrix in matrices if not is_sparse(matrix))
    if full and min(full, width) ** 2 * max(full, width) > MOST_FACTOR_WORK:
        return False
    return width**3 <= MOST_FACTOR_WORK / 10 or sparse_work(matrices) <= MOST_FACTOR_WORK / 10


def sparse_work(matrices: list[Any]) -> float:
    """A bound on the cost of factoring the sparse matrices' Gram matrix: that of its envelope."""
    from scipy import sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    if not (listed := [abs(matrix) for matrix in matrices if is_sparse(matrix)]):
        return 0.0
    rows = sparse.csr_array(sparse.vstack(listed))
    if np.sum(np.diff(rows.indptr).astype(float) ** 2) > MOST_FACTOR_WORK / 1e3:
        return math.inf
    gram = sparse.csr_array(rows.T @ rows + sparse.eye_array(rows.shape[1]))
    place = np.argsort(reverse_cuthill_mckee(gram, symmetric_mode=True))
    first = np.minimum.reduceat(place[gram.indices], gram.indptr[:-1])
    heights = np.cumsum(np.bincount(first, minlength=len(place)) - 1.0)
    return float(heights @ heights)
