"""The emitted loop as a method. It takes every plan."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.emit import load, proximal_gradient
from proxdsl.methods.method import Iteration, Method


def iteration(loop: Callable[..., Any], objective: Objective, accelerate: bool) -> Iteration:
    def iterate(start: Array | None, tol: float) -> Iterator[State]:
        x = np.zeros(objective.operator.width) if start is None else start
        return loop(objective, x, tol, accelerate)

    return iterate


def from_source(source: str, data: Any, accelerate: bool) -> Iteration:
    """The iteration of an emitted module, run as its text stands."""
    module = load(source)
    return iteration(module["proximal_gradient"], module["build"](data)[0], accelerate)


FISTA = Method(
    "fista",
    "accelerated proximal gradient, with backtracking and restarts",
    lambda objective: iteration(proximal_gradient, objective, accelerate=True),
)
ISTA = Method(
    "ista",
    "proximal gradient, with backtracking",
    lambda objective: iteration(proximal_gradient, objective, accelerate=False),
)
