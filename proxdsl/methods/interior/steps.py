"""Mehrotra's predictor and corrector, and Gondzio's further ones where a factor is dear."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.hinges import D_UNDER, REST
from proxdsl.methods.interior.newton import Newton


class Direction(NamedTuple):
    change: Array
    longest: float  # the primal step that reaches an edge
    longest_dual: float
    gap: float  # after those steps, or after full ones


def step(newton: Newton, together: bool) -> float:
    """One iteration, and its length. Primal and dual lengths may differ, unless `together`."""
    gap, pairs, is_careful, system = newton.gap, newton.pairs, newton.is_careful, newton.system
    # Unequal lengths leave a miss in each square, which only early steps have time to mend.
    is_early = gap > 1e-3 * newton.first_gap and not (is_careful or together)
    together |= is_careful or bool(newton.tangents)
    together |= newton.has_squares and (bool(newton.cones) or not is_early)
    newton.factor(newton.is_rough)
    level, system.refinements = 0.0, 0
    if pairs:
        share = min(max(aimed(newton, 0.0, 0.0, together).gap / gap, 0.0), 1.0) ** 3
        # The gap must not close ahead of the curves, or the steps jam against the edges.
        level = min(max(share * gap, newton.lag / 10, gap / 10 * is_careful), gap) / pairs
    system.refinements = (
        3
        if is_careful
        else int(newton.is_rough or gap < (1e-4 if newton.cones else 1e-7) * newton.first_gap)
    )
    way = aimed(newton, level, 1.0, together)
    if not (newton.cones or newton.tangents):
        way = corrected(newton, way, level, together)
    if pairs and min(way[1:3]) < (0.1 if newton.cones or is_careful else 1e-3):
        way = aimed(newton, max(level, gap / pairs / 2), 0.0, together)  # back to the middle
    edge = (
        1.0 if not pairs else 0.85 if is_careful else min(max(1 - way.gap / gap / 10, 0.95), 0.999)
    )
    length, dual_length = min(1.0, edge * way.longest), min(1.0, edge * way.longest_dual)
    if newton.tangents:
        length = dual_length = trusted(newton, way.change, length)
    newton.advance(length, dual_length, way.change)
    return min(length, dual_length)


def aimed(newton: Newton, level: float, bend: float, together: bool) -> Direction:
    for part in newton.parts:
        part.aim(level, bend)
    return followed(newton, together)


def followed(newton: Newton, together: bool) -> Direction:
    (change, answer), facts = newton.direction(), np.zeros(5)
    for part in newton.parts:
        part.follow(change, answer, facts)
    primal, dual, by_primal, by_dual, by_both = facts.tolist()
    if together:
        primal = dual = max(primal, dual)
    longest, longest_dual = 1 / max(primal, 1e-300), 1 / max(dual, 1e-300)
    primal, dual = min(longest, 1.0), min(longest_dual, 1.0)
    gap = newton.gap + primal * (by_primal + dual * by_both) + dual * by_dual
    return Direction(change, longest, longest_dual, gap)


def corrected(newton: Newton, way: Direction, level: float, together: bool) -> Direction:
    """Even out the products that longer steps would give, for as long as the steps grow."""
    own, spare = newton.hinges.table[REST : D_UNDER + 1], newton.system.spare_solves
    for _ in range(max(spare, int(len(own[0]) > 1000))):
        primal, dual = min(way.longest, 1.0), min(way.longest_dual, 1.0)
        if min(primal, dual) > (0.95 if spare else 0.5):
            break
        saved = own.copy()
        newton.hinges.correct(level, min(1.3 * primal + 0.15, 1.0), min(1.3 * dual + 0.15, 1.0))
        trial = followed(newton, together)
        if not min(trial.longest, 1.0) + min(trial.longest_dual, 1.0) > 1.01 * (primal + dual):
            own[:] = saved
            break
        way = trial
    return way


def trusted(newton: Newton, change: Array, length: float) -> float:
    """The step, shortened until the curves bend no more than Newton's model allows."""
    room = min(1.0, np.sqrt(newton.gap / max(newton.pairs, 1) / newton.at.price))
    for _ in range(60):
        excess, bend = np.sum([t.surprise(change, length, room) for t in newton.tangents], axis=0)
        if excess <= (bend / length + length * newton.gap) / 2 + 1e-14 * abs(newton.total):
            break
        length /= 2
    return length
