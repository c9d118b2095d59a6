"""norm(x, p), which names the other norms."""

from __future__ import annotations

from typing import Any

import numpy as np

from proxdsl.atoms.euclidean import as_vector, norm2, norm_fro
from proxdsl.atoms.kink import norm1
from proxdsl.atoms.largest import blocks_along, norm_inf
from proxdsl.atoms.p_norm import PNorm
from proxdsl.atoms.registry import function
from proxdsl.atoms.sparsity import norm0
from proxdsl.atoms.spectral import nuclear
from proxdsl.errors import ModelError
from proxdsl.expression import Expression, summed
from proxdsl.tape import assume


def norm_order(p: Any) -> float | str:
    p = np.asarray(p)
    if p.size != 1:
        raise ValueError("the order of a norm must be one number")
    return str(p) if p.dtype.kind == "U" and p != "inf" else float(p.item())


@function("norm", "pnorm", kind="norm")
def norm(x: Expression, p: Any = 2, *, axis: int | None = None) -> Expression:
    """The p-norm, for p ≥ 1, 0 (`norm0`), `inf`, "fro" or "nuc".

    Also `||x||_p`. A matrix needs `axis`.
    """
    order = assume(norm_order, p)
    if order in ("fro", "nuc") and axis is None:
        return norm_fro(x) if order == "fro" else nuclear(x)
    if order == 0 and axis is None:
        return norm0(x)
    if isinstance(order, str) or not order >= 1:
        raise ModelError(f'the order of a norm must be at least 1, "fro" or "nuc", not {order}')
    if axis is None:
        x = as_vector(x, "norm", ", or `norm1`, `norm_fro` or `norm_inf` for all entries")
    if order in (1, 2):
        return (norm1 if order == 1 else norm2)(x, axis=axis)
    if order > 1e15:  # it differs from the limit by less than rounding
        return norm_inf(x, axis=axis)
    blocks, shape = blocks_along(x, axis)
    return x.through(PNorm(order, blocks), shape)


@function("mixed_norm", kind="norm")
def mixed_norm(X: Expression, p: Any = 2, q: Any = 1) -> Expression:
    """The q-norm of the p-norms of the rows."""
    rows = norm(X, p, axis=1)
    return summed(rows) if assume(norm_order, q) == 1 else norm(rows, q)
