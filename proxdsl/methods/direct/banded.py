"""A banded Hessian, as in smoothing, read from a few products with any operator."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import EPSILON, Array
from proxdsl.methods.direct.factors import Inverse
from proxdsl.methods.direct.quadratic import Quadratic

WIDEST = 32


def read_bands(quadratic: Quadratic) -> Array | None:
    """The Hessian's diagonal and those below it, or None if it has entries beyond them."""
    size = len(quadratic.ridge)
    entries, middle = np.arange(size), size // 2
    column = np.abs(quadratic.hessian(1.0 * (entries == middle)))
    reach = np.abs(np.flatnonzero(column > 1e-14 * column.max()) - middle).max(initial=0)
    if reach > WIDEST:
        return None
    # Columns this far apart share no row, so one product gives them all.
    period, bands = 2 * reach + 1, np.zeros((reach + 1, size))
    for first in range(period):
        product = np.append(quadratic.hessian(1.0 * (entries % period == first)), np.zeros(reach))
        bands[:, first::period] = product[entries[first::period] + np.arange(reach + 1)[:, None]]
    if not (bands[0] > 0).all():
        return None
    lengths = np.sqrt(bands[0])
    probe = np.random.default_rng(0).standard_normal(size) / lengths
    error = quadratic.hessian(probe) - bands[0] * probe
    for lag in range(1, reach + 1):
        error[lag:] -= bands[lag, :-lag] * probe[:-lag]
        error[:-lag] -= bands[lag, :-lag] * probe[lag:]
    return bands if (np.abs(error) <= 1e-12 * lengths).all() else None


def banded_inverse(bands: Array) -> Inverse:
    from scipy.linalg import cho_solve_banded, cholesky_banded

    # A trace of ridge lets a singular matrix pass, and refinement takes it out again.
    raised = np.vstack([bands[0] * (1 + 4 * len(bands) * EPSILON), bands[1:]])
    lower = cholesky_banded(raised, lower=True, check_finite=False)
    return lambda gradient: cho_solve_banded((lower, True), gradient, check_finite=False)
