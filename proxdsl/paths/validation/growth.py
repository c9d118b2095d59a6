"""How each summand grows with the rows, so that some of the rows can stand for all of them.

A summand is measured, not read: repeating every row doubles a sum, leaves a mean alone, and
multiplies a Euclidean norm by √2. Data are sample weights if scaling them scales the data fit.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, is_nonnegative
from proxdsl.errors import ModelError
from proxdsl.paths.validation.rows import is_vector
from proxdsl.paths.validation.summands import Reading, values_at
from proxdsl.paths.varying import probe_point
from proxdsl.solving import Data

# A summand may be zero or overflow at one size of point, but hardly at all of these.
SIZES = np.array([1e-3, -1e-3, 1e-12, 1e6, -1e6])
SHRINKING = -200  # halvings, after which only what is proportional to the data still follows them


class Growth(NamedTuple):
    degrees: dict[int, float]  # by place: the summand grows as this power of the number of rows
    weights: dict[str, float]  # by name: the data fit is weighted by this power of these data

    def factor(self, place: int, count: int, wanted: int) -> float:
        """What makes a summand on `count` rows as large as it is on `wanted` rows."""
        return (wanted / count) ** self.degrees[place]

    def reweighted(self, data: Data, like: Data) -> dict[str, Array]:
        """The data, with sample weights that have the same mean as in `like`."""
        changed = dict(data)
        for name, power in self.weights.items():
            own, wanted = (np.mean(np.power(side[name], power)) for side in (data, like))
            if not own > 0:
                cause = f"the sample weights `{name}` of these rows are all zero"
                raise ModelError(cause, mend="Leave out such rows, or use fewer folds.")
            changed[name] = data[name] * (wanted / own) ** (1 / power)
        return changed

    def mass(self, data: Data, count: int) -> float:
        """The number of rows, each counted by its weight."""
        means = (np.mean(np.power(data[name], power)) for name, power in self.weights.items())
        return count * float(np.prod([*means]))


def measure(
    read: Callable[[Data], Reading],
    once: Data,
    twice: Data,
    rows: Collection[str],
    places: Collection[int],
    fit: Collection[int],
) -> Growth:
    """From the data with some rows, and with each of those twice. `fit` is among the `places`."""
    reading = read(once)
    point = probe_point(reading.summand(min(places)))
    tables = {variable: np.outer(SIZES, entries) for variable, entries in point.items()}

    def sizes(reading: Reading, places: Collection[int]) -> dict[int, Array]:
        return {place: values_at(reading.summand(place), tables) for place in places}

    plain = sizes(reading, places)

    def doublings(data: Data, places: Collection[int]) -> list[float]:
        changed = sizes(read(data), places)
        powers = (np.log2(changed[place] / plain[place]) for place in places)
        return [next(iter(power[np.isfinite(power)]), 0.0) for power in powers]

    # What is only close to a power, such as `len(y) - 1`, gets the nearest half.
    degrees = [exact(power) or round(2 * power) / 2 for power in doublings(twice, places)]
    weights = {}
    for name in rows:
        if could_weigh(once[name]):
            with suppress(ModelError):  # labels can't be scaled
                powers = doublings({**once, name: once[name] * 2.0**SHRINKING}, fit)
                if len(found := {exact(power / SHRINKING) for power in powers}) == 1 and all(found):
                    weights[name] = found.pop()
    return Growth(dict(zip(places, degrees, strict=True)), weights)


def could_weigh(array: Array) -> bool:
    return is_vector(array) and array.dtype.kind in "bif" and is_nonnegative(array)


def exact(power: float) -> float:
    """The simple fraction that the power is, or 0."""
    fractions = (round(power * parts) / parts for parts in range(1, 13))
    return next((simple for simple in fractions if abs(power - simple) < 1e-11), 0.0)
