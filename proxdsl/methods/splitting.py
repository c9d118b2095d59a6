"""Operator splitting as a method. It takes every composed plan."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from proxdsl.arrays import Array
from proxdsl.calculus import Objective
from proxdsl.certify import State
from proxdsl.emit.splitting import metric_for, operator_splitting
from proxdsl.methods.method import Method


def prepare(objective: Objective) -> Any:
    def iterate(start: Array | None, tol: float, duals: Any = None) -> Iterator[State]:
        return operator_splitting(objective, metric_for(objective)(objective), tol, start, duals)

    return iterate


SPLITTING = Method(
    "splitting",
    "primal-dual proximal steps (ADMM where a linear solve is cheap), with extrapolation",
    prepare,
    composed=True,
)
