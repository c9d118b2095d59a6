"""Reads g's operator as one matrix of features, which serves each of a few outputs alike.

The outputs are called lanes: the tasks of a multitask model, or the classes of a softmax. Entry
`feature * lanes + lane` of x weighs that feature in that lane.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from proxdsl.arrays import Array, dense, filled, is_array, is_sparse
from proxdsl.calculus import Objective
from proxdsl.methods.working_set.source import Compressed, Source
from proxdsl.operators import Composed, Diagonal, Joined, Matrix, Operator, Stretch
from proxdsl.parallel import on_one_blas_thread

T = TypeVar("T")


class Declined(Exception):
    """The objective is not of the form that the method needs."""


class Design:
    """The features as an `operator`. Those at `place` are the user's matrix, the `source`.

    The feature `intercept`, if there is one, has the column `ones`.
    """

    def __init__(self, objective: Objective) -> None:
        operator, self.linear = objective.operator, objective.linear
        self.whole = operator
        self.far: Any = None if operator.explicit else operator.far
        self.lanes = lanes = 1 if operator.explicit else count_lanes(operator)
        self.operator = operator = operator if lanes == 1 else one_lane(operator, lanes)
        if not ((operator.explicit or self.far) and operator.height):
            raise Declined("g has no matrix whose columns can be read")
        self.height, self.width = operator.height, operator.width
        self.intercept: Array = None
        self.ones: Array = None
        if len(objective.intercepts) == lanes:
            self.intercept = objective.intercepts[0] // lanes
        whole = slice(0, self.width)
        self.source: Source | None = None
        self.place, self.others = slice(0, 0), []
        for block, place in operator.placed if type(operator) is Joined else [(operator, whole)]:
            if place.start == self.intercept and block.width == 1:
                self.ones = block.apply(np.ones(1))
            elif self.source is None and (source := as_source(block, bool(self.far))):
                self.source, self.place = source, place
            else:
                self.others.append((block, place))
        if self.far and not (self.source and all(block.explicit for block, _ in self.others)):
            raise Declined(f"g does more to `{self.far.name}` than scale its rows and columns")
        self.last: tuple[Array, Array] = None, None  # a far pass's dual point and result
        if self.ones is None and self.intercept is not None:
            self.ones = dense(operator.columns(np.array([self.intercept]))).ravel()
        self.is_plain = self.place.stop - self.place.start + (self.ones is not None) == self.width
        sample = self.source.matrix if self.source else operator.columns(np.arange(self.width)[:9])
        self.sparse = is_sparse(sample) and 3 * sample.nnz < self.height * sample.shape[1]
        self.per_column = 4 * sample.nnz / sample.shape[1] + 1 if self.sparse else self.height

    def run(self, make: Callable[[], Iterator[T]]) -> Iterator[T]:
        """A method's states, with the threads that suit the matrix."""
        return on_one_blas_thread(make) if self.source and self.source.shuns_blas else make()

    def gradients(self, duals: list[Array]) -> Array:
        """g's gradient for each of these gradients of the loss, in one pass over the matrix."""
        out = self.adjoints(duals)
        return out if self.linear is None else out + self.linear

    def adjoints(self, duals: list[Array]) -> Array:
        """The same without the linear term."""
        if len(duals) == 1 and duals[0] is self.last[0]:
            return self.last[1]
        vectors, lanes = duals[0][None] if len(duals) == 1 else np.array(duals), self.lanes
        if lanes > 1:
            vectors = vectors.reshape(len(duals), -1, lanes).swapaxes(1, 2).reshape(-1, self.height)
        out = (np.empty if self.is_plain else np.zeros)((len(vectors), self.width))
        if self.source:
            self.source.backward(vectors, out[:, self.place])
        for block, place in self.others:
            out[:, place] = [block.adjoint(vector) for vector in vectors]
        if self.ones is not None:
            out[:, self.intercept] = vectors @ self.ones
        if lanes > 1:
            out = out.reshape(len(duals), lanes, -1).swapaxes(1, 2).reshape(len(duals), -1)
        if self.far:
            self.last = duals[-1], out[-1:]
        return out

    def holds(self, features: Array) -> bool:
        """Whether the source has all these features, none of which is the intercept."""
        return (
            self.is_plain or self.place.start <= features.min() <= features.max() < self.place.stop
        )

    def copy_columns(self, features: Array, room: Array) -> None:
        if self.source and not (self.source.sparse or self.far) and self.holds(features):
            self.source.copy_columns(features - self.place.start, room)
        else:
            room[:, : self.height] = dense(self.operator.columns(features)).T

    def sparse_columns(self, features: Array) -> Compressed:
        if self.source and self.source.sparse and self.holds(features):
            return self.source.sparse_columns(features - self.place.start)
        from scipy import sparse

        block = sparse.csc_array(self.operator.columns(features))
        return block.data.astype(float), block.indices.astype(np.uint32), block.indptr.astype(int)

    def entries(self, features: Array) -> Array:
        lanes = self.lanes
        return features if lanes == 1 else (features[:, None] * lanes + np.arange(lanes)).ravel()


def as_source(block: Operator, is_far: bool) -> Source | None:
    """The block, if it is a matrix, far if it must be, with perhaps its rows and columns scaled."""
    factors = list(block.factors) if type(block) is Composed else [block]
    scales: list[Array] = [None, None]
    for end in (0, -1):
        if len(factors) > 1 and type(factor := factors[end]) is Diagonal:
            scales[end] = filled(factor.scale, factors.pop(end).height)
    if len(factors) > 1 or not isinstance(factors[0], Matrix):
        return None
    matrix = factors[0].stored
    if is_far and not (factors[0].far and not matrix.is_transposed):
        return None
    return (
        None if getattr(matrix, "format", "csc") not in ("csc", "csr") else Source(matrix, *scales)
    )


def count_lanes(operator: Operator) -> int:
    if isinstance(operator, Joined | Composed):
        parts = operator.blocks if isinstance(operator, Joined) else operator.factors
        return max(map(count_lanes, parts))
    return operator.copies if isinstance(operator, Matrix) else 1


def one_lane(operator: Operator, lanes: int) -> Operator:
    """What the operator does in each lane, if that is the same in all."""
    height = operator.height // lanes
    if isinstance(operator, Matrix) and operator.copies == lanes:
        return Matrix(operator.stored)
    if isinstance(operator, Stretch) and (operator.narrow, operator.shape[-1]) == (
        (1, lanes),
        lanes,
    ):
        return Stretch((height,), (0,))
    if isinstance(operator, Composed):
        return Composed([one_lane(factor, lanes) for factor in operator.factors])
    if isinstance(operator, Joined) and not any(
        n % lanes for n in (*operator.starts, operator.width)
    ):
        blocks = [one_lane(block, lanes) for block in operator.blocks]
        return Joined(
            blocks, [start // lanes for start in operator.starts], operator.width // lanes
        )
    if isinstance(operator, Diagonal) and not operator.height % lanes:
        scale = operator.scale
        if not is_array(scale):
            return Diagonal(height, scale)
        if (scale.reshape(-1, lanes) == scale[::lanes, None]).all():
            return Diagonal(height, scale[::lanes])
    raise Declined("g does not apply one matrix to each column of the variable")
