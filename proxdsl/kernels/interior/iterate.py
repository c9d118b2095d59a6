"""Moves the iterate, and sets up the Newton system at it.

Variables and equations get a trace of a proximal term around the current point. It keeps every
pivot away from zero, and does not move the optimum.
"""

from __future__ import annotations

from typing import Any

from proxdsl.compiler import steering
from proxdsl.kernels.interior.cones import advance_cones, weigh_cones
from proxdsl.kernels.interior.corner import set_scales
from proxdsl.kernels.interior.hinges import advance_hinges, weigh_hinges
from proxdsl.kernels.interior.nodes import largest_product, set_floors, take_product
from proxdsl.kernels.interior.state import (
    CHANGE,
    COST,
    FLOOR,
    FORCE,
    RESIDUAL,
    UNIT,
    VALUE,
    WEIGHT,
    Host,
    Iterate,
)
from proxdsl.kernels.primitives import axpy, scale_into

ROUGH_GIVE = 1e-4
ROUGH_UNTIL = 1e-5  # the share of the first gap


@steering
def set_price(s: Iterate, price: float) -> None:
    """Once the units are set."""
    width, trailing = s.now["width"], s.leading.order[len(s.leading.pivots) :]
    s.now["price"] = price = price if price else 1.0
    set_floors(s.at, width, price)
    set_scales(s.corner, trailing, s.at, width, price)


@steering
def advance(s: Iterate, host: Host, length: float, dual_length: float) -> None:
    """Take the step, and judge the new point."""
    now, at = s.now, s.at
    # Early steps can do with a rough factor, if a larger proximal term keeps it in range.
    left = now["gap"] / now["first_gap"]
    is_early = not (left < ROUGH_UNTIL or now["crawls"] or now["is_careful"])
    now["is_rough"] = is_early and s.corner.facts["may_be_rough"]
    give = ROUGH_GIVE * min(30 * left, 1.0) if now["is_rough"] else now["give"]
    if length:
        axpy(length, at[CHANGE], at[VALUE])
    scale_into(1.0, at[COST], at[FORCE])
    advance_hinges(s.hinges, at, length, dual_length)
    if len(s.cones.nodes):
        advance_cones(s.cones, at, length, dual_length)
    total = balance(s, host, give)
    gap, own, miss = weigh_hinges(s.hinges, at, give / now["price"])
    now["gap"], now["total"], now["miss"] = gap + 1e-300, total + own, miss
    if len(s.cones.nodes):
        gap, own, miss = weigh_cones(s.cones, at)
        now["gap"], now["total"] = now["gap"] + gap, now["total"] + own
        now["miss"] = max(now["miss"], miss)
    judge_forces(s, host)


@steering
def balance(s: Iterate, host: Host, give: float) -> float:
    """From x and the forces: the rows' values, and the force that is left on each variable.

    It begins the weights anew, and gives the objective but for the hinges' and cones' share.
    """
    scale_into(give, s.at[FLOOR], s.at[WEIGHT])
    total = 0.0
    if host is not None:
        total = host.place_curves()
    return total + take_product(s.at, s.now["width"], s.matrix, s.cones.spare)


@steering
def judge_forces(s: Iterate, host: Host) -> None:
    left = s.at[RESIDUAL, : s.now["width"]]
    if host is not None:
        left, s.now["lag"] = host.judge_curves(left)
    s.now["imbalance"] = largest_product(left, s.at[UNIT]) / s.now["price"]


@steering
def error_of(now: Any) -> float:
    """How far the iterate is from an optimum, in natural units."""
    level = (now["gap"] + now["lag"]) / max(now["pairs"], 1) / now["price"]
    return level + now["miss"] + now["imbalance"]


@steering
def is_diverging(now: Any) -> bool:
    size = now["first_gap"] + now["price"]
    return now["crawls"] > 4 or now["gap"] > 1e6 * size or abs(now["total"]) > 1e7 * size
