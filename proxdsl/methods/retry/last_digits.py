"""Points within rounding of x, at which steep kinks are met exactly.

Under a weight of 1e12, a row that misses its kink by one rounding shows in the objective.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy

import numpy as np

from proxdsl.arrays import EPSILON, Array
from proxdsl.atoms.kink import Kink
from proxdsl.calculus import Link, Objective, Weighted
from proxdsl.calculus.box import box_of
from proxdsl.certify.absorb import ROUNDING, least_change
from proxdsl.operators import Composed, Difference, Joined, Operator
from proxdsl.operators.sizes import term_sizes

NUDGES, MOST_WORK = 3, 1e9
ROOM = 30.0  # between a dual point and the slopes that it must stay within


def roundings(objective: Objective, x: Array) -> Iterator[Array]:
    """Each within the simple bounds. The caller must judge them."""
    lower, upper = box_of(objective.penalty, len(x))
    for link in objective.links:
        kink = link.function.atom if isinstance(link.function, Weighted) else None
        if found := differences_in(link.operator):
            x, (order, place) = x.copy(), found
            x[place] = on_grid(x[place], order)
            yield (x := np.clip(x, lower, upper))
        elif isinstance(kink, Kink):
            for point in nudged(link, kink, x, (lower < x) & (x < upper)):
                yield (x := np.clip(point, lower, upper))


def gentler(objective: Objective, duals: list[Array]) -> Objective | None:
    """The model with its kinks no steeper than these duals need, so that steps keep their digits.

    A bound on its optimum is one on the model's.
    """
    new, found = copy(objective), False
    new.links = links = list(objective.links)
    for place, (link, y) in enumerate(zip(objective.links, duals, strict=True)):
        f, enough = link.function, ROOM * np.abs(y).max(initial=0.0)
        if (
            isinstance(f, Weighted)
            and isinstance(f.atom, Kink)
            and 0 < ROOM * enough < np.max(f.weight)
        ):
            term, found = Weighted(f.atom, np.minimum(f.weight, enough)), True
            links[place] = Link(term, link.operator, link.offset, link.label)
    return new if found else None


def differences_in(operator: Operator) -> tuple[int, slice] | None:
    """The order and the vector's place in x, if the operator begins with `diff`."""
    place = slice(None)
    if isinstance(operator, Joined) and len(operator.placed) == 1:
        operator, place = operator.placed[0]
    first = operator.factors[-1] if isinstance(operator, Composed) else operator
    return (first.order, place) if isinstance(first, Difference) and len(first.shape) == 1 else None


def nudged(link: Link, kink: Kink, x: Array, can_move: Array) -> Iterator[Array]:
    """x with the rows that are at their kinks ever further on the gentler side, if there is one."""
    sizes = term_sizes(link.operator.apply, x, 0.0) + np.abs(link.offset)
    pinned = sizes * (np.abs(link.image(x)) <= 16 * ROUNDING * sizes)
    gentler = -np.sign(kink.left + kink.right)
    for nudge in range(1, NUDGES + 1) if pinned.any() else ():
        wanted = 4.0**nudge * EPSILON * pinned * gentler - link.image(x)
        yield (x := x + least_change(link.operator, x * can_move, pinned, wanted))


def on_grid(x: Array, order: int) -> Array:
    """Multiples of one power of two, whose differences are exactly zero where x's nearly are.

    Those that are left are whole numbers, each rounded once the others have made up for the last.
    """
    step = 2**order * np.spacing(np.abs(x).max())
    knots = order + np.flatnonzero(np.abs(np.diff(x, order)) > 64 * step)
    if len(x) * (order + len(knots)) ** 2 > MOST_WORK:
        return x

    def summed(jumps: Array) -> Array:
        whole = np.zeros((len(x), *jumps.shape[1:]))
        whole[:order], whole[knots] = jumps[:order], jumps[order:]
        for _ in range(order):
            whole = whole.cumsum(axis=0)
        return whole

    jumps = np.zeros(order + len(knots))
    Q, R = np.linalg.qr(summed(np.eye(len(jumps))))
    for _ in range(2):  # the second pass takes out the first one's rounding error
        left = Q.T @ (x / step - summed(jumps))
        for place in reversed(range(len(jumps))):
            jumps[place] += (more := np.rint(left[place] / R[place, place]))
            left -= more * R[:, place]
    return step * summed(jumps)
