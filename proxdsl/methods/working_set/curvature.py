"""The loss's Hessian in the scores, as the quadratic model has it."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, is_array
from proxdsl.atoms.softmax import LogSumExp
from proxdsl.calculus import Function, Weighted
from proxdsl.kernels.quadratic import COUPLED, PLAIN, WEIGHTED
from proxdsl.methods.working_set.memory import NO_MATRIX

LOOSENED = 1 - 1e-10


def softmax_of(loss: Function, lanes: int) -> LogSumExp | None:
    atom = loss.atom if isinstance(loss, Weighted) else None
    return atom if isinstance(atom, LogSumExp) and atom.width == lanes > 1 else None


class Curvature:
    """`gain` times the Hessian that the kernel's `Quadratic` describes by `form` and `weights`.

    `diagonal` is the loss's own at the time. With `damping`, the model borrows some of the
    curvature that the loss has at zero.
    """

    def __init__(
        self, loss: Function, scores: Array, diagonal: Array, lanes: int, damping: float = 0.0
    ) -> None:
        self.lanes, self.diagonal, self.damping = lanes, diagonal, damping
        if not is_array(diagonal):
            self.form, self.weights, self.gain = PLAIN, NO_MATRIX, float(diagonal) or 1e-150
            return
        self.total = np.add.reduce(diagonal)
        if softmax := softmax_of(loss, lanes):
            assert isinstance(loss, Weighted)
            chances = (1 - damping) * softmax.chances(np, scores) + damping / lanes
            self.form, self.gain = COUPLED, float(np.mean(loss.weight)) or 1e-150
            # A softmax ignores a shift of all lanes, along which steps would be rounding error.
            self.weights = np.concatenate([chances * (loss.weight / self.gain), chances * LOOSENED])
            self.likeliest = chances.argmax(axis=0), np.arange(chances.shape[1])
            return
        if damping:
            central = np.nan_to_num(loss.curvature(0 * scores), posinf=0.0)
            diagonal = np.maximum(diagonal, damping * central)
        self.form, self.gain = WEIGHTED, float(np.add.reduce(diagonal)) / len(diagonal) or 1e-150
        weights = (diagonal / self.gain).reshape(-1, lanes).T
        alike = lanes == 1 or (weights == weights[0]).all()
        self.weights = np.ascontiguousarray(weights[:1] if alike else weights)

    def times(self, direction: Array) -> Array:
        if self.form == PLAIN:
            return self.gain * direction
        if self.lanes == 1:
            return self.gain * self.weights[0] * direction
        moves, lanes = direction.reshape(-1, self.lanes).T.copy(), self.lanes
        if self.form == COUPLED:
            moves -= moves[self.likeliest]  # else a chance near 1 would cancel the others' digits
            moves -= np.einsum("ij,ij->j", self.weights[lanes:], moves) / LOOSENED
        moves *= self.weights[:lanes]
        return self.gain * moves.T.ravel()

    def drift(self, diagonal: Array) -> tuple[float, float]:
        """The factor by which the loss's curvature has grown, and its relative change otherwise."""
        total = np.add.reduce(diagonal)
        if not (total > 0 and self.total > 0):
            return 1.0, 1.0
        factor = total / self.total
        return factor, np.add.reduce(np.abs(diagonal - factor * self.diagonal)) / total
