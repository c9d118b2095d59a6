"""From near the optimum to the optimum itself, with exact zeros, knots and bounds.

Each hinge and cone is pinned to the side that it is heading for. What remains is a smooth problem
with equations, which a few full Newton steps solve. One that then lies on the wrong side changes.
"""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import steering
from proxdsl.kernels.interior.cones import (
    advance_cones,
    hold_cones,
    mark_apexes,
    pin_cones,
    push_cones,
)
from proxdsl.kernels.interior.hinges import (
    CENTRE,
    SIDE,
    advance_hinges,
    hold_hinges,
    mark_kinks,
    pin_hinges,
)
from proxdsl.kernels.interior.iterate import balance, judge_forces
from proxdsl.kernels.interior.nodes import worst_pull
from proxdsl.kernels.interior.state import (
    CHANGE,
    COST,
    FORCE,
    GIVEN,
    IMAGE,
    OFFSET,
    PULL,
    SAVED,
    UNIT,
    VALUE,
    Cones,
    Hinges,
    Host,
    Iterate,
    Matrix,
)
from proxdsl.kernels.interior.system import factor, find_direction
from proxdsl.kernels.primitives import axpy, clear, scale_into

MOST_FACTORS = 2  # in one attempt to settle the sides, besides one for each unit of effort
DWINDLING = 0.8  # changes of sides that shrink to this share earn another factor
# A cone that leaves its guessed side seldom settles, so up to this effort that costs more factors.
TURN_COST, TURN_COST_UNTIL = 4, 3
NOISE = 3e-14  # in natural units
MARGIN = 1e-12  # from the edge of a curve's domain, so that rounding stays inside


@steering
def settle(s: Iterate, host: Host, effort: int, known: bool) -> bool:
    """Whether the sides settle. They are guessed from the last step, unless they are `known`."""
    now, at, price, has_cones = s.now, s.at, s.now["price"], len(s.cones.nodes) > 0
    level = now["gap"] / max(now["pairs"], 1) / price
    give = 1e-10 if known else min(max(level / 100, min(now["give"], 1e-10)), 1e3 * now["give"])
    is_curved, before, fewest = has_cones or now["has_curves"], np.inf, np.inf
    factors, most_flips = MOST_FACTORS + effort + 2 * is_curved, (3 + now["pairs"] / 50) * effort**2
    penalty = TURN_COST if effort <= TURN_COST_UNTIL and not known else 0
    keep_margins(s.hinges, at)
    for count in range(10 + 2 * effort):
        scale_into(1.0, at[COST], at[FORCE])
        changed = 0
        if known and not count:
            advance_hinges(s.hinges, at, 0.0, 0.0)
            advance_cones(s.cones, at, 0.0, 0.0)
        else:
            changed = pin_hinges(s.hinges, at, price, give, count == 0)
            turned = pin_cones(s.cones, at, price, give, count == 0)
            changed, factors = changed + turned, factors - penalty * (turned > 0 and count > 0)
        miss = hold(s, host, give)
        if count and not changed and (miss < 1e-13 / effort**2 or not miss < before / 4):
            return miss < 1e-9
        if count and changed:
            if changed > most_flips:  # the guess was too poor, or the changes aren't dying out
                return False
            factors += changed < DWINDLING * fewest < np.inf
            fewest = min(fewest, changed)
            most_flips = min(most_flips, changed + effort - 1)
        before = np.inf if changed else miss
        if count == 0 or changed or (is_curved and miss > 1e-9):
            factors -= 1
            if factors < 0:
                return False
            factor(s, host, False, 10 * give)
        find_direction(s, host, False)
        move_within_guards(s.hinges, at)
        push_cones(s.cones, at)
    return False


@steering
def hold(s: Iterate, host: Host, give: float) -> float:
    """Set up a step that keeps the sides, and give the worst miss in natural units."""
    balance(s, host, give)
    clear(s.at[PULL])
    s.now["refinements"] = 0  # each step refines the one before
    hold_hinges(s.hinges, s.at)
    hold_cones(s.cones, s.at)
    judge_forces(s, host)
    miss = np.maximum(s.now["imbalance"], worst_pull(s.at))
    return np.maximum(miss, s.now["lag"] / s.now["price"])


def keep_margins(h: Hinges, at: Array) -> None:
    for j in h.guarded:
        h.table[CENTRE, j] = MARGIN * at[UNIT, h.nodes[j]]


def move_within_guards(h: Hinges, at: Array) -> None:
    """Take the whole step, but keep the curves' inputs positive."""
    for j in h.guarded:
        is_held, node = h.table[SIDE, j] == 0, h.nodes[j]
        at[SAVED, node] = h.table[CENTRE, j] if is_held else at[VALUE, node] / 100
    axpy(1.0, at[CHANGE], at[VALUE])
    for j in h.guarded:
        at[VALUE, h.nodes[j]] = np.maximum(at[VALUE, h.nodes[j]], at[SAVED, h.nodes[j]])


def read_point(
    h: Hinges, cones: Cones, m: Matrix, at: Array, copies: Array, reach: float, x: Array
) -> None:
    """Clean the variables' values in x. One that a hinge or cone reads alone goes to its very
    place, if that is within `reach` as `mark_kinks` takes it.

    Each column of `copies` has a row, the variable that equals it, and whether that is positive.
    """
    exact, reads, is_ignored = at[GIVEN], at[IMAGE], at[SAVED]
    for k in range(at.shape[1]):
        exact[k], reads[k], is_ignored[k] = np.nan, 0.0, 0.0
    mark_kinks(h, at, reach, exact)
    mark_apexes(cones, reach, exact)
    for k in range(copies.shape[1]):
        # A barrier's copy is the one that is in its domain, and a kink's is the one at zero.
        row, copy = copies[0, k], copies[1, k]
        is_zero = abs(x[copy]) < NOISE * at[UNIT, copy]
        exact[row], is_ignored[copy] = x[copy] if copies[2, k] else 0.0 if is_zero else np.nan, 1.0
    for k in cones.spare:
        is_ignored[k] = 1.0
    for k in range(len(x)):
        x[k] = 0.0 if abs(x[k]) < NOISE * at[UNIT, k] else x[k]
    for e in range(len(m.entries)):
        reads[m.first[e]] += 1 - is_ignored[m.second[e]]
    for k in range(len(m.along) + len(m.across)):
        reads[m.along[k] if k < len(m.along) else m.across[k - len(m.along)]] = 0.0
    for e in range(len(m.entries)):
        row, variable = m.first[e], m.second[e]
        if reads[row] == 1 and not (is_ignored[variable] or np.isnan(exact[row])):
            x[variable] = (exact[row] - at[OFFSET, row]) / m.entries[e]
    for k in range(len(x)):
        x[k] = x[k] if np.isnan(exact[k]) else exact[k]
