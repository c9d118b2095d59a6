"""A metric that is factored, for operators that can be read as matrices."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from proxdsl.arrays import Array, dense, filled, is_sparse
from proxdsl.calculus import Objective
from proxdsl.emit.splitting.part import Part
from proxdsl.emit.splitting.scaling import reciprocal, set_first_steps
from proxdsl.emit.splitting.solved import SolvedMetric
from proxdsl.operators import Matrix, Operator
from proxdsl.operators.entries import as_matrix, patches

ALWAYS_DENSE = 200  # columns
DAMPING = 1e-10  # on a unit diagonal: it lets M be singular, and only shortens the steps


class FactoredMetric(SolvedMetric):
    """M = Σ Aᵀ·rho·A. A few dense rows beside sparse ones go through Woodbury's identity."""

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self.matrices = {part: fastest_matrix(part.operator) for part in self.parts}
        for part, matrix in self.matrices.items():
            part.operator = Matrix(matrix)
        self.columns = set_first_steps(objective, self.parts, rows=exact_rows)
        full = [part for part, matrix in self.matrices.items() if not is_sparse(matrix)]
        is_wide = 2 * sum(part.operator.height for part in full) < self.width > ALWAYS_DENSE
        self.apart = full if is_wide else []
        self.grams = {p: gram_of(p, m) for p, m in self.matrices.items() if p not in self.apart}
        self.renew()

    def remade(self, objective: Objective) -> FactoredMetric:
        return FactoredMetric(objective)

    def renew(self) -> None:
        diagonal = np.zeros(self.width)
        for part in self.parts:
            if part in self.apart:
                diagonal += part.operator.squared_adjoint(filled(part.rho, part.operator.height))
            else:
                diagonal += part.factor * self.grams[part].diagonal()
        terms = [part.factor * gram for part, gram in self.grams.items()]
        if terms and not all(map(is_sparse, terms)):
            self.solver = dense_solver(sum(map(dense, terms)), reciprocal(diagonal))
            return
        self.solver = sparse_solver(terms, (1e-7 if self.apart else DAMPING) / reciprocal(diagonal))
        if self.apart:
            rows = [np.reshape(np.sqrt(p.rho), (-1, 1)) * self.matrices[p] for p in self.apart]
            self.solver = with_rows(self.solver, np.vstack(rows))

    def solve(self, v: Array) -> Array:
        return self.solver(v)


def fastest_matrix(operator: Operator) -> Array:
    """The operator's entries, sparse if that makes its products faster."""
    if isinstance(operator, Matrix) and operator.explicit:
        matrix = operator.matrix
    else:
        matrix = as_matrix(patches(operator), operator.height, operator.width)
    if operator.width <= ALWAYS_DENSE and operator.height * operator.width <= ALWAYS_DENSE**2:
        return dense(matrix)
    from scipy import sparse

    stored = matrix.nnz if is_sparse(matrix) else np.count_nonzero(matrix)
    is_full = 5 * stored > operator.height * operator.width
    return dense(matrix) if is_full else sparse.csr_array(matrix)


def exact_rows(operator: Matrix, weights: Array) -> Array:
    return Matrix(operator.stored.T).squared_adjoint(weights)


def gram_of(part: Part, matrix: Array) -> Array:
    weighted = matrix * np.sqrt(filled(part.shape, matrix.shape[0]))[:, None]
    return weighted.T @ weighted


def dense_solver(matrix: Array, weights: Array) -> Callable[[Array], Array]:
    """For a matrix whose diagonal is about 1 / weights."""
    roots = np.sqrt(weights)
    unit = roots[:, None] * matrix * roots + DAMPING * np.eye(len(roots))
    try:
        half = np.linalg.inv(np.linalg.cholesky(unit)) * roots
    except np.linalg.LinAlgError:  # rounding has outweighed the damping
        values, vectors = np.linalg.eigh(unit)
        half = (vectors / np.sqrt(np.maximum(np.abs(values), DAMPING))).T * roots
    return lambda v: half.T @ (half @ v)


def sparse_solver(terms: list[Array], damping: Array) -> Callable[[Array], Array]:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    matrix = sparse.csc_array(sum(terms, sparse.diags_array(damping)))
    if matrix.nnz == len(damping):
        diagonal = matrix.diagonal()
        return lambda v: (v.T / diagonal).T
    options = {"SymmetricMode": True}
    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options=options).solve


def with_rows(solver: Callable[[Array], Array], rows: Array) -> Callable[[Array], Array]:
    """The solver for a matrix plus rowsᵀ·rows."""
    solved = solver(rows.T)
    small = rows @ solved + np.eye(len(rows))
    inner = dense_solver(small, 1 / small.diagonal())
    return lambda v: solver(v) - solved @ inner(v @ solved)
