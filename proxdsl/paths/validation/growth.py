"""How each summand grows with the rows, so that some of the rows can stand for all of them.

Repeating every row doubles a sum, leaves a mean alone, and multiplies a Euclidean norm by √2.
Data are sample weights if scaling them scales the data fit.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array, is_nonnegative
from proxdsl.errors import ModelError
from proxdsl.paths.validation.degrees import Repeating, Scaling
from proxdsl.paths.validation.roles import Roles
from proxdsl.paths.validation.rows import Rows
from proxdsl.solving import Data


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


def growth_of(roles: Roles, rows: Rows, places: Collection[int], fixed: Collection[int]) -> Growth:
    """For the summands at these places, if the nodes whose ids are in `fixed` are constants."""
    nodes = [node for _, node in roles.once.outline.summands]
    repeating, weights = Repeating(roles, roles.rows, fixed), {}
    for name, vector in rows.vectors.items():
        if vector.dtype.kind in "bif" and is_nonnegative(vector):
            scaling = Scaling(roles, {name}, fixed)
            if (power := scaling.joined(nodes[at] for at in roles.fit)) and not math.isnan(power):
                weights[name] = power
    return Growth({place: repeating.of(nodes[place]) for place in places}, weights)
