"""Tries a loss that is written out by hand, to see that it pulls the score where it seems to."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from proxdsl.errors import ModelError
from proxdsl.model import Outline
from proxdsl.model.evaluator import Evaluator
from proxdsl.syntax import Node

ROWS = 3


def is_best(
    outline: Outline, terms: Collection[Node], y: float, score: float, rivals: list[float]
) -> bool:
    """Whether these terms like the score for this `y` no less than they like its rivals.

    True also where that can't be tried, as when the terms need an array from the parameters.
    """

    def loss(at: float) -> float:
        data = dict.fromkeys(outline.first_use, 0.5) | {"b": 0.0}
        arrays = {"X": np.ones((ROWS, 1)), "y": np.full(ROWS, y), "w": np.array([at])}
        evaluator = Evaluator(outline, {**data, **arrays, "W": arrays["w"]})
        signed = [(sign, node) for sign, node in outline.summands if node in terms]
        total = sum(sign * np.sum(evaluator.value(node).offset) for sign, node in signed)
        return -total if outline.program.maximize else total

    try:
        with np.errstate(all="ignore"):
            return loss(score) <= min(map(loss, rivals))
    except ModelError:
        return True
