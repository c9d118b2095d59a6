"""The first iterate: the least-squares point at which every hinge, cone and curve is a spring."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.compiler import inlined, steering
from proxdsl.kernels.interior.cones import begin_cones
from proxdsl.kernels.interior.hinges import CENTRE, HIGH, LOW, SOFTNESS, begin_hinges, sides_of
from proxdsl.kernels.interior.iterate import advance, balance, set_price
from proxdsl.kernels.interior.state import (
    CHANGE,
    COST,
    FLOOR,
    FORCE,
    OFFSET,
    PULL,
    RESIDUAL,
    UNIT,
    VALUE,
    WEIGHT,
    Hinges,
    Host,
    Iterate,
)
from proxdsl.kernels.interior.system import factor, find_direction
from proxdsl.kernels.primitives import axpy, clear, scale_into


@steering
def begin(
    s: Iterate, host: Host, units: Array, price: float, is_anchored: bool, centred: Array
) -> None:
    """From natural sizes. The `centred` nodes, those of cones and curves, have springs to zero."""
    now, at = s.now, s.at
    scale_into(1.0, units, at[UNIT])
    set_price(s, price)
    # Scale the units and the price to the springs' loads, so that each first product is near it.
    primal, dual = relax(s, host, centred)
    primal = max(primal, price / 100 * is_anchored)
    primal = (primal if primal else price) * (10 if now["is_careful"] else 1)
    level = np.sqrt(primal * (dual if dual else primal))
    if now["is_careful"] and now["has_curves"]:  # the bold steps have shown how large forces get
        level = min(np.fmax(level, abs(now["total"]) / max(now["pairs"], 1)), 1e6 * level)
    scale_into(np.sqrt(primal / price), units, at[UNIT])
    set_price(s, level)
    if host is not None and now["has_curves"]:
        host.tame_inputs()
        begin_hinges(s.hinges, at, now["price"])
        host.guard_inputs()
        balance(s, host, 0.0)
        host.widen_outputs()
    begin_hinges(s.hinges, at, now["price"])
    if len(s.cones.nodes):
        begin_cones(s.cones, at, now["price"])
    now["gap"] = now["first_gap"] = 1.0
    now["crawls"] = now["idle"] = now["steps"] = 0
    advance(s, host, 0.0, 0.0)
    now["first_gap"], now["best"] = now["gap"], np.inf


@steering
def relax(s: Iterate, host: Host, centred: Array) -> tuple[float, float]:
    """Move to the springs' rest. Gives a typical one's load from the constants, and from the costs.

    The second is 0 unless the costs are all that the forces have to balance.
    """
    now, at, price = s.now, s.at, s.now["price"]
    has_own_forces = attach_springs(s.hinges, at, centred, s.cones.spare, price)
    if not (now["pairs"] or now["has_curves"]):  # one Newton step solves it from anywhere
        clear(at[PULL])
        return 0.0, 0.0
    has_own_forces |= now["has_curves"]
    scale_into(1.0 * has_own_forces, at[COST], at[RESIDUAL])
    factor(s, host, not now["is_careful"], 0.0)
    find_direction(s, host, False)
    axpy(1.0, at[CHANGE], at[VALUE])
    load, kinked = loads_of(s.hinges, at, at[VALUE], 1.0, centred, price)
    if has_own_forces:
        return max(load, kinked / max(2 * now["pairs"], 1)), 0.0
    scale_into(1.0, at[COST], at[RESIDUAL])
    find_direction(s, host, False)
    return load, min(10 * loads_of(s.hinges, at, at[CHANGE], 0.0, centred, price)[0], 1e4 * price)


@inlined
def spring_of(h: Hinges, at: Array, j: int, price: float) -> float:
    t, node = h.table, h.nodes[j]
    if t[SOFTNESS, j] > 0:
        return 1 / t[SOFTNESS, j]
    if sides_of(t, j) == 0:
        return 100 * price / at[UNIT, node] ** 2
    return price / max(at[UNIT, node], abs(at[OFFSET, node] - t[CENTRE, j])) ** 2  # if far, weak


def attach_springs(h: Hinges, at: Array, centred: Array, spare: Array, price: float) -> bool:
    """Their weights and pulls at x = 0. Tells whether any hinge has a force of its own."""
    for k in range(at.shape[1]):
        at[VALUE, k], at[FORCE, k] = at[OFFSET, k], at[COST, k]
        at[WEIGHT, k], at[PULL, k] = 1e-6 * at[FLOOR, k], 0.0
    has_own_forces = False
    for j in range(len(h.nodes)):
        node, spring = h.nodes[j], spring_of(h, at, j, price)
        at[WEIGHT, node] += spring
        at[PULL, node] -= spring * (at[VALUE, node] - h.table[CENTRE, j])
        has_own_forces |= sides_of(h.table, j) == 2 or h.table[SOFTNESS, j] > 0
    for node in centred:
        at[WEIGHT, node] += price / at[UNIT, node] ** 2
        at[PULL, node] -= price / at[UNIT, node] ** 2 * at[VALUE, node]
    for node in spare:
        at[WEIGHT, node] = 1.0
    return has_own_forces


def loads_of(
    h: Hinges, at: Array, values: Array, shift: float, centred: Array, price: float
) -> tuple[float, float]:
    """The springs' mean energy at these values, and about the kinks' sum.

    Hinges count from their centres if `shift` is 1, and from zero if it is 0.
    """
    t, total, count, kinked = h.table, 0.0, len(centred), 0.0
    for j in range(len(h.nodes)):
        away, sides = abs(values[h.nodes[j]] - shift * t[CENTRE, j]), sides_of(t, j)
        if sides > 0:
            total, count = total + spring_of(h, at, j, price) * away * away, count + 1
        if sides == 2:
            kinked += away * (t[HIGH, j] - t[LOW, j])
    for node in centred:
        total += price / at[UNIT, node] ** 2 * values[node] ** 2
    return total / max(count, 1), kinked
