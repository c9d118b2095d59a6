"""From near the optimum to the optimum itself, with exact zeros, knots and bounds.

Each hinge and cone is pinned to the side that it is heading for. What remains is a smooth problem
with equations, which a few full Newton steps solve. One that then lies on the wrong side changes.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array
from proxdsl.methods.interior.newton import Newton

MOST_STEPS = 200
MOST_FACTORS = 3  # in one attempt to settle the sides


class Answer(NamedTuple):
    """The program's variables and its nodes' forces, with their natural sizes."""

    x: Array
    force: Array
    units: Array
    price: float
    is_exact: bool


def answers(newton: Newton, tol: float) -> Iterator[Answer | None]:
    """None after each step, and once they come near, ever better answers. It ends if they stall."""
    at, tries, best, idle = newton.at, 0, np.inf, 0

    def answer(x: Array, is_exact: bool) -> Answer:
        return Answer(x, at.force.copy(), at.unit, at.price, is_exact)

    for _ in range(MOST_STEPS):
        newton.step(together=idle > 2)
        if not np.isfinite(error := newton.error()):
            return
        best, idle = (error, 0) if error < 0.8 * best else (best, idle + 1)
        is_near = newton.gap + newton.lag <= max(tol * abs(newton.total), 1e-12 * newton.first_gap)
        if (is_near and max(newton.miss, newton.imbalance) < 1e-3) or idle in (8, 16):
            tries, saved = tries + 1, [array.copy() for array in newton.arrays()]
            if settle(newton, tries):
                yield answer(exact_point(newton), True)
            snapped = exact_point(newton, saved[0]) if tries > 2 else None
            newton.restore(saved)
            if tries > 2:
                yield answer(snapped, False)
                yield answer(inner_point(newton, at.value), False)
        if idle > 16 or tries > 10 or newton.gap < 1e-30 * newton.first_gap:
            return
        yield None


def settle(newton: Newton, effort: int) -> bool:
    at = newton.at
    give = min(max(newton.gap / max(newton.pairs, 1) / at.price / 100, 1e-10), 1e-7)
    is_curved = bool(newton.cones or newton.tangents)
    guarded = newton.hinges.nodes[newton.hinges.guarded]
    change, factors, before, flips = at.value, 0, np.inf, np.inf
    for count in range(10 + 2 * effort):
        at.force[:] = newton.cost
        changed = sum(part.pin(change, give, count == 0) for part in newton.parts)
        miss = hold(newton, give)
        if count and not changed and (miss < 1e-14 or not miss < before / 4):
            return bool(miss < 1e-9)
        if count and changed:
            if changed > min(
                flips + effort - 1, (3 + newton.pairs / 50) * effort**2
            ):  # the guess was too poor
                return False
            flips = changed
        before = np.inf if changed else miss
        if count == 0 or changed or (is_curved and miss > 1e-9):
            if (factors := factors + 1) > MOST_FACTORS + 2 * is_curved + effort - 1:
                return False
            newton.factor()
        change, step = newton.direction()
        least = at.value[guarded] / 100
        at.value += change
        at.value[guarded] = np.maximum(at.value[guarded], least)
        if newton.cones:
            newton.cones.push(step)
    return False


def hold(newton: Newton, give: float) -> float:
    """Set up a step that keeps the sides, and give the worst miss in natural units."""
    at = newton.at
    newton.balance(give)
    at.pull[:] = 0.0
    for part in newton.parts:
        part.hold()
    misses = np.abs(at.pull) / at.weight / (at.unit + np.abs(at.value))
    newton.judge_forces()
    return max(newton.imbalance, misses.max(), newton.lag / at.price)


def inner_point(newton: Newton, values: Array) -> Array:
    return read_back(newton, values, np.full(len(values), np.nan))


def exact_point(newton: Newton, values: Array = None) -> Array:
    """The variables, with those that a pinned hinge or cone reads alone at their very places."""
    exact = np.full(newton.matrix.size, np.nan)
    for part in newton.parts:
        part.mark_exact(exact)
    return read_back(newton, newton.at.value if values is None else values, exact)


def read_back(newton: Newton, values: Array, exact: Array) -> Array:
    """The variables, moved so that a node that reads just one has its `exact` value, if any."""
    matrix, n = newton.matrix, newton.width
    x = np.where(np.abs(values[:n]) < 1e-14 * newton.at.unit[:n], 0.0, values[:n])
    reads = np.bincount(matrix.first, minlength=matrix.size)
    reads[matrix.along] = reads[matrix.across] = 3
    others = np.ones(len(matrix.first), bool)
    for rows, copies in newton.program.copies:  # a barrier's copy is the one that is in its domain
        exact[rows], reads[rows] = values[copies], reads[rows] - 1
        others &= ~np.isin(matrix.second, copies)
    alone = np.flatnonzero(((reads == 1) & ~np.isnan(exact))[matrix.first] & others)
    rows = matrix.first[alone]
    x[matrix.second[alone]] = (exact[rows] - newton.offset[rows]) / matrix.entries[alone]
    return np.where(np.isnan(exact[:n]), x, exact[:n])
