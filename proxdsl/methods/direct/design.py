"""A sum of squares as one matrix, which all the columns of a matrix variable share."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, dense, is_opaque, is_sparse, is_uniform, ratio
from proxdsl.methods.direct.quadratic import Quadratic
from proxdsl.operators import Joined, Matrix, Stretch

LARGEST_DENSE_ORDER = 5000
LARGEST_SPARSE_ORDER = 1500  # products with a sparse matrix are cheap, so iterating pays sooner
MOST_PROBED_COLUMNS = 128


class Design:
    """The scores are [matrix, ones] @ x[places] + b, where `ones` has the intercepts' columns.

    The factorisations work on [matrix - ones @ means, ones], so that a large shift costs no
    digits. That is only a change of variables, so rough means will do.
    """

    def __init__(self, quadratic: Quadratic, matrix: Array, ones: Array, places: Array) -> None:
        self.matrix, self.ones, self.places = matrix, ones, places
        self.weights = quadratic.weights[:: places.shape[1]]
        self.ridge = quadratic.ridge[places[:, 0]]
        self.height, self.features = matrix.shape
        self.means = self.large_means()

    def large_means(self) -> Array:
        """The means of a sample of rows, or zeros if no column is dwarfed by its own."""
        none = np.zeros((self.ones.shape[1], self.features))
        if not none.size or is_sparse(self.matrix):
            return none
        counted = np.flatnonzero(self.weights)
        rows = counted[:: max(1, len(counted) // 16)]
        sample, ones = self.matrix[rows], self.ones[rows]
        means = ratio(ones.T @ sample, np.sum(ones * ones, axis=0)[:, None])
        sizes = np.einsum("ij,ij->j", sample, sample)
        shifts = np.sum(ones * ones, axis=0) @ means**2
        return means if (shifts > 0.99 * sizes).any() else none

    def shifts(self) -> Array:
        """The squared length that centring took from each column."""
        return np.append(self.weights @ self.ones**2 @ self.means**2, np.zeros(len(self.means)))

    def apply(self, z: Array) -> Array:
        w, b = z[: self.features], z[self.features :]
        return self.matrix @ w + self.ones @ (b - self.means @ w)

    def adjoint(self, u: Array) -> Array:
        return self.centred_gradient(np.concatenate([self.matrix.T @ u, self.ones.T @ u]))

    def centred_gradient(self, gradient: Array) -> Array:
        w, b = gradient[: self.features], gradient[self.features :]
        return np.concatenate([w - self.means.T @ b, b])

    def gathered(self, gradient: Array) -> Array:
        """A gradient in the centred variables, from one in the flat x."""
        return self.centred_gradient(gradient[self.places])

    def uncentred_point(self, z: Array) -> Array:
        """The flat x, from centred variables."""
        w, b = z[: self.features], z[self.features :]
        x = np.empty(self.places.size)
        x[self.places] = np.concatenate([w, b - self.means @ w])
        return x

    def columns(self, index: Array) -> Array:
        """The centred columns at these positions of `matrix`, then those of the intercepts."""
        centred = dense(self.matrix[:, index]) - self.ones @ self.means[:, index]
        return np.hstack([centred, self.ones])


def gram(matrix: Array, left: Array, right: Array, weights: Array) -> Array:
    """Cᵀ diag(weights) C for C = matrix - left @ right, which is never held whole."""
    if is_sparse(matrix):
        return (matrix.T @ matrix.multiply(weights[:, None])).toarray()
    shifted = left.any() and right.any()
    if is_uniform(weights) and not shifted and matrix.flags.forc:
        product = matrix.T @ matrix
        product *= weights[0]
        return product
    rows, width = matrix.shape
    band, roots, product = max(1024, 2**16 // width), np.sqrt(weights), np.zeros((width, width))
    for start in range(0, rows, band):
        part = slice(start, start + band)
        block = matrix[part] - np.dot(left[part], right) if shifted else matrix[part]
        block = block * roots[part, None]
        product += block.T @ block
    return product


def as_design(quadratic: Quadratic) -> Design | str:
    operator, intercepts = quadratic.objective.operator, quadratic.objective.intercepts
    design = shared_design(quadratic)
    if design is None:
        if not operator.explicit and (operator.width > MOST_PROBED_COLUMNS or operator.far):
            return "the operator is matrix-free, and not banded"
        if min(operator.height, operator.width) > LARGEST_DENSE_ORDER:
            return "the matrix is too large to factorise, and not banded"
        last = np.array(intercepts, int)
        first = np.delete(np.arange(operator.width), last)
        ones = dense(operator.columns(last)) if intercepts else np.empty((operator.height, 0))
        design = Design(quadratic, operator.columns(first), ones, np.append(first, last)[:, None])
    largest = LARGEST_SPARSE_ORDER if is_sparse(design.matrix) else LARGEST_DENSE_ORDER
    if min(design.matrix.shape) > largest:
        return "the matrix is too large to factorise, and not banded"
    return design


def shared_design(quadratic: Quadratic) -> Design | None:
    """The design of X@W or X@W + b, if the weights and the ridge treat all columns alike."""
    operator = quadratic.objective.operator
    placed = operator.placed if isinstance(operator, Joined) else [(operator, slice(None))]
    (product, place), *rest = sorted(placed, key=lambda pair: not isinstance(pair[0], Matrix))
    if not isinstance(product, Matrix) or product.copies == 1 or is_opaque(product.matrix):
        return None
    rows, copies, entries = product.matrix.shape[0], product.copies, np.arange(operator.width)
    stretches = [(a.shape, a.axes) if isinstance(a, Stretch) else None for a, _ in rest]
    if stretches not in ([], [((rows, copies), (0,))]):
        return None
    places = np.concatenate([entries[place], *(entries[at] for _, at in rest)]).reshape(-1, copies)
    ridge, weights = quadratic.ridge[places], quadratic.weights.reshape(rows, copies)
    alike = (ridge == ridge[:, :1]).all() and (weights == weights[:, :1]).all()
    if not alike or places.size < operator.width or (rest and ridge[-1].any()):
        return None
    return Design(quadratic, product.matrix, np.ones((rows, len(rest))), places)
