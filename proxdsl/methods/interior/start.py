"""The first iterate: the least-squares point at which every hinge, cone and curve is a spring."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.hinges import CENTRE, HIGH, LOW, OVER, SOFTNESS
from proxdsl.methods.interior.newton import Newton
from proxdsl.methods.interior.scaling import natural_sizes

WIDEST_START = 2.0  # for an exponential's argument


def begin(newton: Newton) -> None:
    at, hinges, program = newton.at, newton.hinges, newton.program
    units, price, is_anchored = natural_sizes(
        program, newton.matrix, newton.offset, newton.cost, hinges
    )
    newton.set_units(units, price)
    level = max(relax(newton), price / 100 * is_anchored) or price
    newton.set_units(units * np.sqrt(level / price), float(level))
    guarded = hinges.nodes[hinges.guarded]
    if program.curves:
        for curve in program.curves:
            if curve.atom.asymptotic and curve.atom.interior() is None:
                at.value[curve.inputs] = at.value[curve.inputs].clip(-WIDEST_START, WIDEST_START)
        at.value[guarded] = np.maximum(at.value[guarded], 0.0)
        hinges.begin()
        at.value[guarded] = hinges.table[OVER, hinges.guarded]
        newton.balance()
    for part in newton.parts:
        part.begin()
    newton.advance(0.0, 0.0, at.value)
    newton.first_gap = newton.gap


def relax(newton: Newton) -> float:
    """Move to the springs' rest, and give the objective that a typical one is left with."""
    at, hinges, cones = newton.at, newton.hinges, newton.cones
    nodes, table, rates = hinges.nodes, hinges.table, at.price / at.unit**2
    at.value[:], at.force[:], at.weight[:] = newton.offset, newton.cost, 1e-6 * newton.floor
    away = at.value[nodes] - table[CENTRE]
    springs = at.price / np.maximum(at.unit[nodes], np.abs(away)) ** 2  # a far bound pulls little
    springs = np.where(hinges.sides > 0, springs, 100 * rates[nodes])
    springs[hinges.is_soft] = 1 / table[SOFTNESS][hinges.is_soft]
    at.weight += np.bincount(nodes, springs, len(rates))
    at.pull[:] = -np.bincount(nodes, springs * away, len(rates))
    centred: list[Array] = [cones.nodes] if cones else []
    for own in [*centred, *(curve.inputs for curve in newton.program.curves)]:
        at.weight[own] += rates[own]
        at.pull[own] -= rates[own] * at.value[own]
    if cones:
        at.weight[cones.spare] = 1.0
    newton.residual = newton.cost[: newton.width]
    newton.factor()
    at.value += newton.direction()[0]

    away = np.abs(at.value[nodes] - table[CENTRE])
    loads = [
        (springs * away * away)[hinges.sides > 0],
        *(rates[k] * at.value[k] ** 2 for k in centred),
    ]
    level = sum(load.sum() for load in loads) / max(sum(map(len, loads)), 1)
    is_kink = hinges.sides == 2
    return max(
        level, away[is_kink] @ (table[HIGH] - table[LOW])[is_kink] / 2 / max(newton.pairs, 1)
    )
