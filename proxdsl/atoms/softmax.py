"""f(z) = log Σ exp(z), and the loss of multinomial regression, f(z) - z[label] for each row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from proxdsl.arrays import Array, Shape
from proxdsl.atoms.euclidean import lanes
from proxdsl.atoms.logarithms import EDGE, complement_x_log_x, x_log_x
from proxdsl.atoms.registry import function
from proxdsl.errors import ModelError
from proxdsl.expression import Atom, Blocks, Expression, Whole, transposed
from proxdsl.expression.arithmetic import checked_axis
from proxdsl.tape import assume, derive


class LogSumExp(Atom):
    """log Σ exp(x) for each run of `width` entries."""

    formula = "log(sum(exp(x)))"
    monotone, asymptotic = "increasing", True

    def __init__(self, blocks: Blocks, width: int) -> None:
        self.blocks, self.width = blocks, width

    def table(self, x: Array) -> Array:
        """One column for each block: NumPy is slow to reduce along short rows."""
        return x.reshape(-1, self.width).T.copy()

    def chances(self, xp: Any, x: Array) -> Array:
        """The softmax of each block, as a table."""
        scores = self.table(x)
        odds = xp.exp(scores - scores.max(axis=0))
        return odds / odds.sum(axis=0)

    def per_block(self, values: Array) -> Array:
        return values[0] if isinstance(self.blocks, Whole) else values

    def value(self, xp: Any, x: Array) -> Array:
        scores = self.table(x)
        top = scores.max(axis=0)
        return self.per_block(top + xp.log(xp.exp(scores - top).sum(axis=0)))

    def gradient(self, xp: Any, x: Array) -> Array:
        return self.chances(xp, x).T.ravel()

    def curvature(self, xp: Any, x: Array) -> Array:
        chances = self.chances(xp, x)
        return (chances * (1 - chances)).T.ravel()

    def hessian(self, xp: Any, x: Array) -> Callable[[Array], Array]:
        chances = self.chances(xp, x)
        likeliest = chances.argmax(axis=0), xp.arange(chances.shape[1])

        def product(direction: Array) -> Array:
            moves = self.table(direction)
            moves -= moves[likeliest]  # else a chance near 1 would cancel the others' digits
            return (chances * (moves - (chances * moves).sum(axis=0))).T.ravel()

        return product

    def conjugate(self, xp: Any, v: Array) -> Array:
        chances = self.table(v)
        astray = xp.abs(chances.sum(axis=0) - 1) > EDGE * (4 + self.width**0.5)
        return self.per_block(xp.where(astray, xp.inf, x_log_x(xp, chances).sum(axis=0)))


class Softmax(LogSumExp):
    """log Σ exp(x) - x[label] for each row, keeping its digits where the loss is tiny."""

    formula = "log(sum(exp(x))) - x[label] for each row"
    sign, monotone = 1, ""

    def __init__(self, blocks: Blocks, width: int, labels: Array) -> None:
        super().__init__(blocks, width)
        self.labels, self.own = labels, (labels, np.arange(len(labels)))

    def value(self, xp: Any, x: Array) -> Array:
        scores = self.table(x)
        scores -= scores.max(axis=0)
        own, odds = scores[self.own], xp.exp(scores)
        odds[self.own] = xp.expm1(own)
        return xp.log1p(odds.sum(axis=0)) - own

    def gradient(self, xp: Any, x: Array) -> Array:
        chances = self.chances(xp, x)
        chances[self.own] = 0.0
        chances[self.own] = -chances.sum(axis=0)
        return chances.T.ravel()

    def conjugate(self, xp: Any, v: Array) -> Array:
        others = self.table(v)
        missed = -others[self.own]
        others[self.own] = 0.0
        astray = xp.abs(others.sum(axis=0) - missed) > EDGE * (4 + self.width**0.5) * missed
        inside = x_log_x(xp, others).sum(axis=0) + complement_x_log_x(xp, missed)
        return xp.where(astray, xp.inf, inside)


@function("log_sum_exp", kind="structured")
def log_sum_exp(x: Expression, *, axis: int | None = None) -> Expression:
    """log Σ exp(x) over all entries, or along `axis`. Also written `log(sum(exp(x)))`."""
    axis = None if axis is None else checked_axis(x, axis)
    if axis is None or len(x.shape) == 1:
        return x.through(LogSumExp(Whole(), x.size), ())
    rows = x if axis == 1 else transposed(x)
    return rows.through(LogSumExp(lanes(rows.shape, 1), rows.shape[1]), rows.shape[:1])


def class_numbers(y: Any) -> Array:
    """The place of each label among the distinct labels, in sorted order."""
    labels = np.asarray(y)
    if labels.shape[1:] not in ((), (1,)) or not labels.size:
        raise ValueError(f"one class label is needed for each row, not shape {labels.shape}")
    if np.any(y.isna()) if hasattr(y, "isna") else np.any(getattr(y, "mask", False)):
        raise ValueError("a class label is missing")
    try:
        classes, numbers = np.unique(labels.ravel(), return_inverse=True)
    except TypeError:
        raise ValueError(
            "the class labels can't be sorted: some are missing, or of mixed types"
        ) from None
    if any(label is None or label != label for label in classes):
        raise ValueError("a class label is missing")
    if (
        classes.dtype.kind == "f"
        and not (np.isfinite(classes) & (classes == classes.round())).all()
    ):
        raise ValueError("class labels must be whole numbers or names, not measurements")
    return numbers


def scores_shape(numbers: Array) -> Shape:
    if not numbers.any():
        raise ValueError("the labels must hold at least two classes")
    return len(numbers), int(numbers.max()) + 1


def shape_from_classes(result: Shape | None, arguments: dict[str, Any]) -> Shape | None:
    return assume(scores_shape, derive(class_numbers, arguments["y"])) if "y" in arguments else None


@function("softmax_loss", kind="loss", shape=shape_from_classes)
def softmax_loss(Z: Expression, y: Any) -> Expression:
    """log Σ exp(Z[i, :]) − Z[i, y[i]] for each row i. The columns are the classes, sorted."""
    labels = derive(class_numbers, y)
    rows, classes = shape = assume(scores_shape, labels)
    if Z.shape != shape:
        raise ModelError(
            f"{rows} labels of {classes} classes need scores of shape {shape}, not {Z.shape}"
        )
    return Z.through(Softmax(lanes(shape, 1), classes, labels), (rows,))
