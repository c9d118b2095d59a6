"""Gradients in nearly twice the working precision, from ordinary matrix products.

Numbers with few enough digits on a common grid multiply and add up without rounding. So both
factors are cut into two such slices and a rest, and only the rest's products are rounded.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, dense, filled
from proxdsl.methods.direct.design import Design
from proxdsl.methods.direct.quadratic import Evaluation, Quadratic


class Precise:
    def __init__(self, quadratic: Quadratic, design: Design) -> None:
        self.design, objective = design, quadratic.objective
        matrix = np.hstack([dense(design.matrix), design.ones])
        units = power_of_two(matrix)
        self.units, self.slices = units[:, None], sliced(matrix / units, exact_bits(matrix))
        self.offset = filled(objective.offset, len(quadratic.weights)).reshape(design.height, -1)
        self.linear = 0.0 if objective.linear is None else objective.linear[design.places]

    def evaluate(self, x: Array) -> Evaluation:
        places, weights = self.design.places, self.design.weights[:, None]
        terms = product_terms(self.slices, self.units * x[places])
        scores, lost = exact_sum([self.offset, *terms])
        # Equal weights are applied last, where their rounding is not amplified.
        heaviest = weights.max() or 1.0
        weights, transposed = weights / heaviest, [part.T for part in self.slices]
        terms = product_terms(transposed, weights * scores)
        terms.append(transposed[0] @ (weights * lost) + transposed[1] @ (weights * lost))
        gradient = np.empty(len(x))
        gradient[places] = heaviest * self.units * exact_sum(terms)[0] + self.linear
        return scores.ravel(), gradient


def precise_product(matrix: Array, vectors: Array) -> Array:
    """matrix @ vectors, rounded only once however much its sums cancel."""
    units = power_of_two(matrix)
    slices = sliced(matrix / units, exact_bits(matrix))
    return exact_sum(product_terms(slices, units[:, None] * vectors))[0]


def product_terms(slices: list[Array], vectors: Array) -> list[Array]:
    """Terms that add up to the sliced matrix times the vectors."""
    units = power_of_two(vectors)
    parts = np.hstack(sliced(vectors / units, exact_bits(slices[0])))
    return [term * units for part in slices for term in np.hsplit(part @ parts, 3)]


def exact_bits(matrix: Array) -> int:
    return (52 - max(matrix.shape).bit_length()) // 2


def power_of_two(columns: Array) -> Array:
    """For each column, the least power of two above its entries."""
    return np.ldexp(1.0, np.frexp(np.abs(columns).max(axis=0))[1])


def sliced(values: Array, bits: int) -> list[Array]:
    """Entries below 1 as their first `bits` binary places, their next `bits`, and the rest."""
    first = np.rint(values * 2.0**bits) / 2.0**bits
    second = np.rint((values - first) * 4.0**bits) / 4.0**bits
    return [first, second, values - first - second]


def exact_sum(terms: list[Array]) -> tuple[Array, Array]:
    """The rounded sum, and what the rounding lost."""
    total, lost = terms[0], 0.0
    for term in terms[1:]:
        total, error = two_sum(total, term)
        lost = lost + error
    return two_sum(total, lost)


def two_sum(left: Array, right: Array) -> tuple[Array, Array]:
    total = left + right
    share = total - left
    return total, (left - (total - share)) + (right - share)
