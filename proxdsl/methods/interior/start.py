"""The first iterate: the least-squares point at which every hinge, cone and curve is a spring."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.hinges import CENTRE, HIGH, LOW, OVER, SOFTNESS
from proxdsl.methods.interior.newton import Newton
from proxdsl.methods.interior.scaling import natural_sizes

WIDEST_START = 2.0  # for an exponential's argument


def begin(newton: Newton, sizes: tuple[Array, float] | None = None) -> None:
    program, matrix = newton.program, newton.matrix
    if program.live:  # forget the tangents and the cones' scaling that earlier steps left
        newton.offset[:] = program.gathered(program.offsets)
        matrix.entries[: matrix.fixed.start] = 0.0
    units, price, is_anchored = (
        (*sizes, True)
        if sizes
        else natural_sizes(program, matrix, newton.offset, newton.cost, newton.hinges)
    )
    newton.set_units(units, price)
    # Scale the units and the price to the springs' loads, so that each first product is near it.
    primal, dual = relax(newton)
    primal = (max(primal, price / 100 * is_anchored) or price) * (10 if newton.is_careful else 1)
    level = np.sqrt(primal * (dual or primal))
    if newton.is_careful and program.curves:  # the bold steps have shown how large the forces get
        level = min(np.fmax(level, abs(newton.total) / max(newton.pairs, 1)), 1e6 * level)
    newton.set_units(units * np.sqrt(primal / price), float(level))
    if program.curves:
        tame_curves(newton)
    for part in newton.parts:
        part.begin()
    newton.advance(0.0, 0.0, newton.at.value)
    newton.first_gap, newton.crawls = newton.gap, 0


def grown_sizes(newton: Newton) -> tuple[Array, float]:
    """Units that are no smaller than the last iterate's values, and a price that has kept up."""
    at = newton.at
    units = np.maximum(at.unit, newton.reached)
    price = at.price * float(np.exp(np.log(units / at.unit)[: newton.width].mean()))
    return units, float(np.fmax(price, abs(newton.total) / len(units)))


def tame_curves(newton: Newton) -> None:
    """Put each curve's inputs inside its domain, and where its curvature is moderate."""
    at, hinges, curves = newton.at, newton.hinges, newton.program.curves
    for inputs in (curve.inputs for curve in curves if curve.is_exponential):
        at.value[inputs] = at.value[inputs].clip(-WIDEST_START, WIDEST_START)
    for curve in (curve for curve in curves if not curve.atom.elementwise):
        if (inside := curve.atom.interior()) is not None:
            at.value[curve.inputs] = inside * np.maximum(at.unit, np.abs(at.value))[curve.inputs]
    guarded = hinges.nodes[hinges.guarded]
    at.value[guarded] = np.maximum(at.value[guarded], 0.0)
    hinges.begin()
    at.value[guarded] = hinges.table[OVER, hinges.guarded]
    newton.balance()
    for rows in (curve.outputs for curve in curves if curve.outputs is not None):
        at.unit[rows] = np.maximum(at.unit[rows], at.value[rows])


def relax(newton: Newton) -> tuple[float, float]:
    """Move to the springs' rest. Gives a typical one's load from the constants, and from the costs.

    The second is 0 unless the costs are all that the forces have to balance.
    """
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
    is_kink, is_sided = hinges.sides == 2, hinges.sides > 0

    def load(away: Array, values: Array) -> float:
        loads = [(springs * away * away)[is_sided], *(rates[k] * values[k] ** 2 for k in centred)]
        return sum(own.sum() for own in loads) / max(sum(map(len, loads)), 1)

    has_own_forces = is_kink.any() or hinges.is_soft.any() or bool(newton.program.curves)
    newton.residual[:] = newton.cost[: newton.width] * has_own_forces
    newton.factor(roughly=newton.may_be_rough)
    at.value += newton.direction()[0]
    away = np.abs(at.value[nodes] - table[CENTRE])
    if has_own_forces:
        kinked = away[is_kink] @ (table[HIGH] - table[LOW])[is_kink] / max(2 * newton.pairs, 1)
        return max(load(away, at.value), kinked), 0.0
    newton.residual[:] = newton.cost[: newton.width]
    change = newton.direction()[0]
    return load(away, at.value), min(10 * load(change[nodes], change), 1e4 * at.price)
