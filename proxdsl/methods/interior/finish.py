"""From near the optimum to the optimum itself, with exact zeros, knots and bounds.

Each hinge and cone is pinned to the side that it is heading for. What remains is a smooth problem
with equations, which a few full Newton steps solve. One that then lies on the wrong side changes.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.hinges import CENTRE, SIDE
from proxdsl.methods.interior.newton import Newton

MOST_FACTORS = 2  # in one attempt to settle the sides, besides one for each unit of effort
NOISE = 3e-14  # in natural units
MARGIN = 1e-12  # from the edge of a curve's domain, so that rounding stays inside


def settle(newton: Newton, effort: int, known: bool = False) -> bool:
    """Whether the sides settle. They are guessed from the last step, unless they are `known`."""
    at, guarded = newton.at, newton.hinges.nodes[newton.hinges.guarded]
    level = 0.0 if known else newton.gap / max(newton.pairs, 1) / at.price
    give = 1e-10 if known else min(max(level / 100, min(newton.give, 1e-10)), 1e3 * newton.give)
    is_curved = bool(newton.cones or newton.tangents)
    factors, most_flips = MOST_FACTORS + effort + 2 * is_curved, (3 + newton.pairs / 50) * effort**2
    change, before, table, guards = at.value, np.inf, newton.hinges.table, newton.hinges.guarded
    table[CENTRE, guards] = MARGIN * at.unit[guarded]
    for count in range(10 + 2 * effort):
        at.force[:], changed = newton.cost, 0
        for part in newton.parts:
            if known and not count:
                part.advance(0.0, 0.0)
            else:
                changed += part.pin(change, give, count == 0)
        miss = hold(newton, give)
        if count and not changed and (miss < 1e-13 / effort**2 or not miss < before / 4):
            return bool(miss < 1e-9)
        if count and changed:
            if changed > most_flips:  # the guess was too poor, or the changes aren't dying out
                return False
            most_flips = min(most_flips, changed + effort - 1)
        before = np.inf if changed else miss
        if count == 0 or changed or (is_curved and miss > 1e-9):
            if (factors := factors - 1) < 0:
                return False
            newton.factor()
        change, step = newton.direction()
        least = np.where(table[SIDE, guards] == 0, table[CENTRE, guards], at.value[guarded] / 100)
        at.value += change
        at.value[guarded] = np.maximum(at.value[guarded], least)
        if newton.cones:
            newton.cones.push(step)
    return False


def hold(newton: Newton, give: float) -> float:
    """Set up a step that keeps the sides, and give the worst miss in natural units."""
    at = newton.at
    newton.balance(give)
    at.pull[:], newton.system.refinements = 0.0, 0  # each step refines the one before
    for part in newton.parts:
        part.hold()
    newton.judge_forces()
    misses = np.abs(at.pull) / (at.weight * (at.unit + np.abs(at.value)))
    return max(newton.imbalance, misses.max(), newton.lag / at.price)


def read_point(newton: Newton, values: Array, pinned: bool) -> Array:
    """The variables. One that a pinned hinge or cone reads alone goes to its very place."""
    matrix, n, units = newton.matrix, newton.width, newton.at.unit
    x = np.where(np.abs(values[:n]) < NOISE * units[:n], 0.0, values[:n])
    exact = np.full(matrix.size, np.nan)
    for part in newton.parts if pinned else ():
        part.mark_exact(exact)
    is_copy = np.zeros(matrix.size, bool)
    for rows, copies, is_positive in newton.program.copies:
        # A barrier's copy is the one that is in its domain, and a kink's is the one at zero.
        exact[rows] = values[copies] if is_positive else np.where(x[copies] == 0, 0.0, np.nan)
        is_copy[copies] = True
    edges = (~is_copy[matrix.second] & (exact == exact)[matrix.first]).nonzero()[0]
    if len(edges):
        reads = np.bincount(matrix.first[edges], minlength=matrix.size)
        reads[matrix.along] = reads[matrix.across] = 0
        edges = edges[reads[matrix.first[edges]] == 1]
        rows = matrix.first[edges]
        x[matrix.second[edges]] = (exact[rows] - newton.offset[rows]) / matrix.entries[edges]
    return matrix.uncentred(np.where(exact[:n] == exact[:n], exact[:n], x))
