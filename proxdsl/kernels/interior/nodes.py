"""Passes over the table of nodes."""

from __future__ import annotations

from proxdsl.arrays import Array
from proxdsl.kernels.interior.indices import span
from proxdsl.kernels.interior.state import (
    CHANGE,
    COST,
    DIAGONAL,
    FLOOR,
    FORCE,
    GIVEN,
    IMAGE,
    IS_STEADY,
    OFFSET,
    PULL,
    RESIDUAL,
    STEP,
    UNIT,
    VALUE,
    WEIGHT,
    Matrix,
)
from proxdsl.kernels.primitives import axpy, clear, inner, scale_into


def multiply(m: Matrix, w: Array, answer: Array) -> None:
    """A·w at the rows, and Aᵀ·w at the variables."""
    clear(answer)
    for e in range(len(m.entries)):
        answer[m.first[e]] += m.entries[e] * w[m.second[e]]
        answer[m.second[e]] += m.entries[e] * w[m.first[e]]
    given, total = m.spare[0], m.spare[1]
    for i in range(len(m.across)):
        given[i], total[i] = w[m.across[i]], 0.0
    for k in range(len(m.along)):
        answer[m.along[k]] += inner(m.block[k], given)
        axpy(w[m.along[k]], m.block[k], total)
    for i in range(len(m.across)):
        answer[m.across[i]] += total[i]


def set_floors(at: Array, width: int, price: float) -> None:
    for k in range(at.shape[1]):
        at[FLOOR, k] = (1 - at[IS_STEADY, k]) * price / at[UNIT, k] ** 2
        at[FLOOR, k] *= 1.0 if k < width else 1e-20


def take_product(at: Array, width: int, m: Matrix, spare_nodes: Array) -> float:
    """From x and the forces: the rows' values, and the residuals. Gives the linear term."""
    scale_into(1.0, at[VALUE, :width], at[GIVEN])
    scale_into(1.0, at[FORCE, width:], at[GIVEN, width:])
    multiply(m, at[GIVEN], at[IMAGE])
    for k in range(width):
        at[RESIDUAL, k] = at[IMAGE, k] + at[FORCE, k]
    for k in span(width, at.shape[1]):
        at[VALUE, k] = at[IMAGE, k] + at[OFFSET, k]
    for k in spare_nodes:
        at[RESIDUAL, k] = 0.0
    return inner(at[COST, :width], at[VALUE])


def largest_product(x: Array, y: Array) -> float:
    """NaN counts as the largest."""
    largest = total = 0.0
    for k in range(len(x)):
        own = abs(x[k] * y[k])
        largest, total = own if own > largest else largest, total + own
    return largest if total == total else total


def worst_pull(at: Array) -> float:
    """The largest move that a node's own pull asks for, relative to its size."""
    for k in range(at.shape[1]):
        at[IMAGE, k] = 1 / (at[WEIGHT, k] * (at[UNIT, k] + abs(at[VALUE, k])))
    return largest_product(at[PULL], at[IMAGE])


def set_diagonal(at: Array, width: int) -> None:
    scale_into(1.0, at[WEIGHT, :width], at[DIAGONAL])
    for k in span(width, at.shape[1]):
        at[DIAGONAL, k] = -1 / at[WEIGHT, k]


def right_side(at: Array, width: int) -> None:
    """The Newton system's right side, in CHANGE. The pulls are used up."""
    for k in range(width):
        at[CHANGE, k] = at[PULL, k] - at[RESIDUAL, k]
    for k in span(width, at.shape[1]):
        at[CHANGE, k] = -at[PULL, k] * at[DIAGONAL, k]
    clear(at[PULL])


def shortfall(at: Array, m: Matrix) -> None:
    """What STEP leaves of the right side, in GIVEN."""
    multiply(m, at[STEP], at[IMAGE])
    for k in range(at.shape[1]):
        at[GIVEN, k] = at[CHANGE, k] - (at[IMAGE, k] + at[DIAGONAL, k] * at[STEP, k])


def changes(at: Array, width: int) -> None:
    """Turn the right side into each value's change, given the system's answer."""
    scale_into(1.0, at[STEP, :width], at[CHANGE])
    for k in span(width, at.shape[1]):
        at[CHANGE, k] -= at[STEP, k] * at[DIAGONAL, k]
