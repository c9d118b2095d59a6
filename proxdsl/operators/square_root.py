"""A factor of a positive semidefinite matrix. Finding one proves that it is so."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, dense, is_sparse, ratio


class SquareRoot:
    """`factor.T @ factor` is the matrix's symmetric part, to within `doubt` on a unit diagonal."""

    def __init__(self, matrix: Any) -> None:
        # With a unit diagonal, the tests below don't depend on the variables' units.
        lengths = np.sqrt(np.maximum(matrix.diagonal(), 0.0))
        if is_sparse(matrix) and matrix.shape[0] > 1000:
            self.factor, self.doubt = sparse_square_root((matrix + matrix.T) / 2, lengths), 1e-14
            return
        matrix, scaling = dense(matrix), ratio(1.0, lengths)
        if np.count_nonzero(matrix != 0) == np.count_nonzero(lengths):  # a diagonal one
            self.factor, self.doubt = np.diag(lengths), EPSILON
            return
        unit = matrix + matrix.T
        if unit[lengths == 0].any():
            raise indefinite()
        unit *= scaling[:, None] / 2
        unit *= scaling
        np.fill_diagonal(unit, 1.0)  # also where a row is zero, which then needs no eigenvalues
        self.factor, self.doubt = unit_square_root(unit)
        self.factor *= lengths


def unit_square_root(unit: Array) -> tuple[Array, float]:
    try:
        root = np.linalg.cholesky(unit).T
        if root.diagonal().min() > 1e-5:
            return root, EPSILON
    except np.linalg.LinAlgError:
        pass
    values, vectors = np.linalg.eigh(unit)
    if values[0] < -1e-13 * values[-1]:
        raise indefinite()
    is_noise = values < (4 + np.sqrt(len(values))) * EPSILON * values[-1]
    doubt = np.abs(values[is_noise]).max(initial=EPSILON * values[-1])
    return np.sqrt(np.where(is_noise, 0.0, values))[:, None] * vectors.T, doubt


def sparse_square_root(matrix: Any, lengths: Array) -> Array:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    if abs(matrix.tocsr()[np.flatnonzero(lengths == 0)]).sum():
        raise indefinite()
    scaling = sparse.diags_array(ratio(1.0, lengths))
    # Elimination without pivoting is Cholesky's; the shift lets it pass a singular matrix.
    unit = scaling @ matrix @ scaling + 1e-14 * sparse.eye_array(len(lengths))
    options = {"SymmetricMode": True, "Equil": False}
    try:
        factors = splu(unit.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options=options)
    except RuntimeError:  # a pivot is exactly zero, in spite of the shift
        raise indefinite() from None
    pivots = factors.U.diagonal()
    if pivots.min() <= 0 or (factors.perm_r != factors.perm_c).any():
        raise indefinite()
    root = sparse.csc_array(sparse.diags_array(np.sqrt(pivots)) @ factors.L.T)
    return (root[:, factors.perm_c] @ sparse.diags_array(lengths)).tocsc()


def indefinite() -> ValueError:
    return ValueError(
        "the matrix of this quadratic form is indefinite, so it is neither convex nor concave. "
        "If rounding made it so, clip its eigenvalues at zero or add a small multiple of `eye`."
    )
