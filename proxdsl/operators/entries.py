"""An operator's entries, as sparse triples and dense blocks."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from proxdsl.arrays import Array, dense, filled, is_opaque, is_sparse, pick
from proxdsl.operators.base import Adjoint, Operator
from proxdsl.operators.combined import Added, Composed, Joined, Stacked
from proxdsl.operators.convolution import Convolution
from proxdsl.operators.entrywise import Diagonal, Entrywise
from proxdsl.operators.matrix import Matrix
from proxdsl.operators.sequence import Difference

MOST_PROBED = 2**22  # entries of an operator that gives them only one column at a time
MOST_BUILT = 2**25  # entries that are made, and not just read from the data


class TooLarge(Exception):
    """The entries are too many to write out."""


class Patch(NamedTuple):
    """`values[k]` at (rows[k], columns[k]), or if they are a matrix, at each pair of those."""

    rows: Array
    columns: Array
    values: Array

    def triples(self) -> Patch:
        if self.values.ndim == 1:
            return self
        if not self.values.flags.c_contiguous and self.values.flags.f_contiguous:
            columns, rows, values = Patch(self.columns, self.rows, self.values.T).triples()
            return Patch(rows, columns, values)
        down, across = np.divmod((self.values != 0).ravel().nonzero()[0], len(self.columns))
        return Patch(self.rows[down], self.columns[across], self.values[down, across])


def patches(operator: Operator) -> list[Patch]:
    """Patches that add up to the operator. A dense one may share the operator's memory."""
    if isinstance(operator, Entrywise):
        values = filled(operator.scale, operator.height)
        return [Patch(np.arange(operator.height), operator.sources(), values)]
    if isinstance(operator, Joined):
        placed = zip(operator.blocks, operator.starts, strict=True)
        return [Patch(r, c + at, v) for block, at in placed for r, c, v in patches(block)]
    if isinstance(operator, Stacked):
        found = ((patches(block), at.start) for block, at in operator.placed)
        return [Patch(r + at, c, v) for own, at in found for r, c, v in own]
    if isinstance(operator, Added):
        return [patch for summand in operator.summands for patch in patches(summand)]
    if isinstance(operator, Adjoint):
        return [Patch(c, r, v.T) for r, c, v in patches(operator.inner)]
    if isinstance(operator, Composed):
        return of_product(operator.factors)
    if isinstance(operator, Difference):
        return [of_differences(operator)]
    if isinstance(operator, Matrix) and not is_opaque(operator.matrix):
        (rows, columns, values), k = of_matrix(operator.matrix), operator.copies
        return [Patch(rows * k + copy, columns * k + copy, values) for copy in range(k)]
    if isinstance(operator, Convolution):
        require_few(operator.width * operator.kernel.size, MOST_BUILT)
    elif not operator.explicit:
        require_few(operator.height * operator.width, 0 if operator.far else MOST_PROBED)
    return [of_matrix(operator.columns(np.arange(operator.width)))]


def require_few(count: float, most: int) -> None:
    if count > most:
        raise TooLarge


def of_matrix(matrix: Any) -> Patch:
    """One patch, dense or sparse by its share of zeros and not by how it came."""
    height, width = matrix.shape
    if is_sparse(matrix) and not 4 * matrix.nnz > height * width:
        packed = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
        counts = packed.indptr[1:] - packed.indptr[:-1]
        ends = np.arange(len(counts)).repeat(counts), packed.indices[: packed.nnz].astype(int)
        rows, columns = ends if packed.format == "csr" else ends[::-1]
        return Patch(rows, columns, packed.data[: packed.nnz].astype(float))
    patch = Patch(np.arange(height), np.arange(width), dense(matrix))
    sample = patch.values[:: 1 + height // 64]
    return patch.triples() if 8 * np.count_nonzero(sample) < sample.size else patch


def of_differences(operator: Difference) -> Patch:
    order, axis = operator.order, operator.axis
    numbers = np.arange(operator.width).reshape(operator.shape)
    firsts = numbers[tuple(map(slice, operator.result_shape))].ravel()
    lags = np.arange(order + 1) * math.prod(operator.shape[axis + 1 :])
    values = np.empty((len(firsts), order + 1))
    values[:] = [(-1) ** (order - lag) * math.comb(order, lag) for lag in range(order + 1)]
    rows = np.arange(len(firsts)).repeat(order + 1)
    return Patch(rows, (firsts[:, None] + lags).ravel(), values.ravel())


def of_product(factors: list[Operator]) -> list[Patch]:
    if len(factors) == 1:
        return patches(factors[0])
    outer, inner = factors[0], factors[-1]
    if isinstance(outer, Diagonal):
        found = ((r, c, v, pick(outer.scale, r)) for r, c, v in of_product(factors[1:]))
        return [Patch(r, c, (v.T * scale).T) for r, c, v, scale in found]
    if isinstance(inner, Entrywise):
        sources, own = inner.sources(), of_product(factors[:-1])
        if np.bincount(sources).max() <= 1 or all(patch.values.ndim == 1 for patch in own):
            return [Patch(r, sources[c], v * pick(inner.scale, c)) for r, c, v in own]
    left = as_matrix(patches(outer), outer.height, outer.width)
    right = as_matrix(of_product(factors[1:]), outer.width, inner.width)
    if is_sparse(left) and is_sparse(right):
        require_few(np.diff(right.indptr)[left.indices].sum(), MOST_BUILT)
    else:
        require_few(outer.height * inner.width, max(MOST_BUILT, left.size, right.size))
    return [of_matrix(left @ right)]


def as_matrix(found: list[Patch], height: int, width: int) -> Any:
    if 4 * sum(patch.values.size for patch in found if patch.values.ndim == 2) > height * width:
        matrix = np.zeros((height, width))
        for rows, columns, values in found:
            np.add.at(matrix, (rows if values.ndim == 1 else rows[:, None], columns), values)
        return matrix
    from scipy import sparse

    rows, columns, values = map(np.concatenate, zip(*map(Patch.triples, found), strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=(height, width))
