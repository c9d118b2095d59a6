"""An operator on many vectors at once, where one matrix product does the work of many passes."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.operators import Composed, Diagonal, Joined, Matrix, Operator, Stacked


def apply_each(operator: Operator, rows: Array) -> Array:
    """A @ x for each row x, reading only the columns that some row uses."""
    if isinstance(operator, Joined):
        return sum(apply_each(block, rows[:, place]) for block, place in operator.placed)
    if isinstance(operator, Stacked):
        return np.hstack([apply_each(block, rows) for block in operator.blocks])
    if isinstance(operator, Composed):
        for factor in reversed(operator.factors):
            rows = apply_each(factor, rows)
        return rows
    if isinstance(operator, Diagonal):
        return operator.apply(rows)
    if isinstance(operator, Matrix) and operator.explicit:
        used = np.flatnonzero(rows.any(axis=0))
        if 4 * len(used) < operator.width:
            return rows[:, used] @ operator.columns(used).T
        return rows @ operator.matrix.T
    if isinstance(operator, Matrix) and operator.far:
        stacked = rows.reshape(len(rows), -1, operator.copies).swapaxes(0, 1)
        images = operator.far @ stacked.reshape(len(stacked), -1)
        return images.reshape(len(images), len(rows), -1).swapaxes(0, 1).reshape(len(rows), -1)
    return np.array([operator.apply(x) for x in rows])


def adjoint_each(operator: Operator, rows: Array) -> Array:
    """A.T @ u for each row u."""
    if isinstance(operator, Joined):
        whole = np.zeros((len(rows), operator.width))
        for block, place in operator.placed:
            whole[:, place] = adjoint_each(block, rows)
        return whole
    if isinstance(operator, Matrix) and operator.explicit:
        return rows @ operator.matrix
    return np.array([operator.adjoint(u) for u in rows])
