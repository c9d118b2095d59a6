"""Passes over all nodes. The first `width` are variables, and the rest are rows."""

from __future__ import annotations

from proxdsl.arrays import Array


def unknowns(width: int, value: Array, force: Array, w: Array) -> None:
    """What the matrix multiplies: x, and the rows' forces."""
    for k in range(len(w)):
        w[k] = value[k] if k < width else force[k]


def take_product(
    width: int, image: Array, offset: Array, force: Array, value: Array, residual: Array
) -> None:
    """From that product, the force left on each variable, and each row's value."""
    for k in range(width):
        residual[k] = image[k] + force[k]
    for k in range(width, len(image)):
        value[k] = image[k] + offset[k]


def largest_product(x: Array, y: Array) -> float:
    """NaN counts as the largest."""
    largest = 0.0
    for k in range(len(x)):
        own = abs(x[k] * y[k])
        largest = largest if own <= largest or largest != largest else own
    return largest


def right_side(residual: Array, diagonal: Array, pull: Array, right: Array) -> None:
    """The Newton system's right side. The pulls are used up."""
    for k in range(len(pull)):
        right[k] = pull[k] - residual[k] if k < len(residual) else -pull[k] * diagonal[k]
        pull[k] = 0.0


def changes(width: int, diagonal: Array, step: Array, right: Array) -> None:
    """Turn the right side into each value's change, given the system's answer."""
    for k in range(len(step)):
        right[k] = step[k] if k < width else right[k] - step[k] * diagonal[k]
