"""Mehrotra's predictor and corrector, and Gondzio's further ones where a factor is dear."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from proxdsl.compiler import steering
from proxdsl.kernels.interior.cones import aim_cones, follow_cones
from proxdsl.kernels.interior.hinges import (
    aim_hinges,
    correct_hinges,
    follow_hinges,
    is_vertex_in_doubt,
    uncorrect_hinges,
)
from proxdsl.kernels.interior.iterate import advance, error_of, is_diverging
from proxdsl.kernels.interior.state import CHANGE, REACHED, VALUE, Hinges, Host, Iterate
from proxdsl.kernels.interior.system import factor, find_direction
from proxdsl.kernels.primitives import scale_into

NEAR = 1e-5  # the relative gap from which the sides can be told
PATIENCE = 1e-6  # how much further the gap may close while a linear program's vertex is in doubt
REFINED_LOSS = 1e3  # a rough factor whose pivots shrank more than this needs refinement
BOLD, BOLD_FROM = 0.3, 3  # so many further correctors can reach that much lower a level
MOST_STEPS, MOST_IDLE, FEW_PAIRS = 200, 12, 1000


class Direction(NamedTuple):
    longest: float  # the primal step that reaches an edge
    longest_dual: float
    gap: float  # after those steps, or after full ones


@steering
def take_steps(s: Iterate, host: Host, count: int, tries: int) -> tuple[bool, bool]:
    """Up to `count` steps, after so many `tries` at an exact answer.

    Tells whether another try is due, and whether further steps are of any use.
    """
    now, has_cones = s.now, len(s.cones.nodes) > 0
    if not (now["pairs"] or now["has_curves"] or tries):  # there are no sides to find
        return True, True
    for _ in range(count):
        before = now["gap"]
        now["crawls"] = now["crawls"] + 1 if step(s, host, now["idle"] > 2) < 0.05 else 0
        error = error_of(now)
        if not math.isfinite(error):
            return False, False
        scale_into(1.0, s.at[VALUE], s.at[REACHED])
        now["steps"], now["idle"] = now["steps"] + 1, now["idle"] + 1
        if error < 0.9 * now["best"]:
            now["best"], now["idle"] = error, 0
        is_near = is_try_due(now, s.hinges, has_cones, 1.0 if tries else now["gap"] / before)
        goes_on = now["idle"] <= MOST_IDLE * (1 + now["is_careful"]) and now["steps"] < MOST_STEPS
        if is_near or is_diverging(now) or not goes_on:
            return is_near, goes_on
    return False, True


@steering
def is_try_due(now: Any, h: Hinges, has_cones: bool, closing: float) -> bool:
    """Whether the sides can be told, if another step would leave `closing` of the gap."""
    is_stuck, is_curved = now["idle"] > 2, has_cones or now["has_curves"]
    near = NEAR * (10.0 if is_stuck else 0.1 if has_cones else 1.0) * abs(now["total"])
    near = max(near, 1e-12 * (now["first_gap"] + now["price"]))
    is_hasty = now["pairs"] < FEW_PAIRS and not is_curved  # few sides are told a step sooner
    gap = now["gap"] * (min(closing, 1.0) if is_hasty else 1.0)
    if not (gap + now["lag"] <= near and max(now["miss"], now["imbalance"]) < 1e-3):
        return False
    can_wait = now["gap"] > near * PATIENCE and not (is_stuck or is_curved or now["has_squares"])
    return not (can_wait and is_vertex_in_doubt(h, now["width"]))


@steering
def step(s: Iterate, host: Host, together: bool) -> float:
    """One iteration, and its length. Primal and dual lengths may differ, unless `together`."""
    now, has_cones = s.now, len(s.cones.nodes) > 0
    gap, pairs, is_careful = now["gap"], now["pairs"], now["is_careful"]
    is_correctable = not (has_cones or now["has_curves"])
    # Unequal lengths leave a miss in each square, which only early steps have time to mend.
    is_early = gap > 1e-3 * now["first_gap"] and not (is_careful or together)
    together |= is_careful or now["has_curves"]
    together |= now["has_squares"] and (has_cones or not is_early)
    factor(s, host, now["is_rough"], 0.0)
    # Near its apex a cone is so small that even the predictor's error would bar the way.
    level, now["refinements"] = 0.0, int(has_cones and gap < 1e-6 * now["first_gap"])
    if pairs:
        share = min(max(aimed(s, host, 0.0, 0.0, together).gap / gap, 0.0), 1.0) ** 3
        if is_correctable and s.corner.facts["spare_solves"] >= BOLD_FROM and not is_careful:
            share *= BOLD
        # The gap must not close ahead of the curves, or the steps jam against the edges.
        level = min(max(share * gap, now["lag"] / 10, gap / 10 * is_careful), gap) / pairs
    is_doubtful = s.corner.facts["is_rough"] and s.corner.facts["loss"] > REFINED_LOSS
    is_late = gap < (1e-4 if has_cones else 1e-7) * now["first_gap"]
    now["refinements"] = 3 if is_careful else now["refinements"] + int(is_late or is_doubtful)
    way = aimed(s, host, level, 1.0, together)
    if is_correctable:
        way = corrected(s, host, way, level, together)
    if pairs and min(way.longest, way.longest_dual) < (0.1 if has_cones or is_careful else 1e-3):
        way = aimed(s, host, max(level, gap / pairs / 2), 0.0, together)  # back to the middle
    edge = 0.85 if is_careful else min(max(1 - way.gap / gap / 10, 0.95), 0.999)
    edge = edge if pairs else 1.0
    length, dual_length = min(1.0, edge * way.longest), min(1.0, edge * way.longest_dual)
    if host is not None and now["has_curves"]:
        length = dual_length = host.trusted(s.at[CHANGE], length)
    advance(s, host, length, dual_length)
    return min(length, dual_length)


@steering
def aimed(s: Iterate, host: Host, level: float, bend: float, together: bool) -> Direction:
    aim_hinges(s.hinges, s.at, level, bend)
    if len(s.cones.nodes):
        aim_cones(s.cones, s.at, level, bend)
    return followed(s, host, together, False)


@steering
def followed(s: Iterate, host: Host, together: bool, is_close: bool) -> Direction:
    find_direction(s, host, is_close)
    rates = follow_hinges(s.hinges, s.at)
    if len(s.cones.nodes):
        rates = follow_cones(s.cones, s.at, rates)
    primal, dual, by_primal, by_dual, by_both = rates
    if together:
        primal = dual = max(primal, dual)
    longest, longest_dual = 1 / max(primal, 1e-300), 1 / max(dual, 1e-300)
    primal, dual = min(longest, 1.0), min(longest_dual, 1.0)
    gap = s.now["gap"] + primal * (by_primal + dual * by_both) + dual * by_dual
    return Direction(longest, longest_dual, gap)


@steering
def corrected(s: Iterate, host: Host, way: Direction, level: float, together: bool) -> Direction:
    """Even out the products that longer steps would give, unless that shortens the steps."""
    spare = s.corner.facts["spare_solves"]
    for _ in range(max(spare, int(len(s.hinges.nodes) > 1000))):
        primal, dual = min(way.longest, 1.0), min(way.longest_dual, 1.0)
        if min(primal, dual) > (0.95 if spare else 0.5):
            break
        longer, longer_dual = min(1.3 * primal + 0.15, 1.0), min(1.3 * dual + 0.15, 1.0)
        correct_hinges(s.hinges, s.at, level, longer, longer_dual)
        trial = followed(s, host, together, True)
        if not min(trial.longest, 1.0) + min(trial.longest_dual, 1.0) > 0.97 * (primal + dual):
            uncorrect_hinges(s.hinges, s.at)
            break
        way = trial
    return way
