"""From the dual point of a composed plan to one multiplier for each comparison as written."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array, Shape, ratio
from proxdsl.calculus import Ball, Objective
from proxdsl.model.terms import Exchange


class Multiplier:
    """A comparison is lower <= scale · z[index] <= upper, where z is a link's argument.

    For `link` -1, z is x. An `index` of None is then a comparison without variables.
    """

    def __init__(
        self,
        link: int,
        scale: Array,
        index: Array | None,
        lower: Array,
        upper: Array,
        shape: Shape,
        exchange: Exchange,
        label: str,
    ) -> None:
        self.link, self.scale, self.index, self.lower, self.upper = link, scale, index, lower, upper
        self.shape, self.exchange, self.label = shape, exchange, label

    def end(self, pushes: Array) -> Array:
        """The bound that each entry of z pushes on, signed so that the tightest is the least."""
        bound = np.where(pushes * self.scale > 0, self.upper, self.lower)
        return np.where(
            pushes * self.scale != 0, np.sign(pushes) * ratio(bound, self.scale), np.inf
        )


def read_multipliers(
    objective: Objective, multipliers: list[Multiplier], duals: list[Array], on_box: Array
) -> list[Array]:
    """`on_box` is the dual point of h's bounds. Comparisons that set one bound share its dual."""
    found = [np.zeros(multiplier.shape) for multiplier in multipliers]
    readers: dict[int, list[int]] = {}
    for place, multiplier in enumerate(multipliers):
        if multiplier.link >= 0 or multiplier.index is not None:
            readers.setdefault(multiplier.link, []).append(place)
    for link, places in readers.items():
        pushes = duals[link] if link >= 0 else on_box
        if link >= 0 and isinstance(ball := objective.links[link].function, Ball):
            pushes = np.full(1, ball.inner.gauge(pushes))
        own = [multipliers[place] for place in places]
        for place, m, share in zip(places, own, shares(own, pushes), strict=True):
            found[place] = m.exchange.price(share, m.lower, m.upper).reshape(m.shape) + 0.0
    return found


def shares(multipliers: list[Multiplier], pushes: Array) -> list[Array]:
    size = len(pushes)
    indices = [np.arange(size) if m.index is None else m.index for m in multipliers]
    ends = [m.end(pushes[index]) for m, index in zip(multipliers, indices, strict=True)]
    tightest, count = np.full(size, np.inf), np.zeros(size)
    for index, end in zip(indices, ends, strict=True):
        np.minimum.at(tightest, index, end)
    binding = [(e == tightest[i]) & (e < np.inf) for i, e in zip(indices, ends, strict=True)]
    for index, binds in zip(indices, binding, strict=True):
        count += np.bincount(index, binds, size)
    each = ratio(pushes, count)
    return [
        ratio(each[index] * binds, m.scale)
        for m, index, binds in zip(multipliers, indices, binding, strict=True)
    ]
