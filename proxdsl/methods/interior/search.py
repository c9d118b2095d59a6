"""A program's iterations, with the answers that come out of them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.hinges import SOFTNESS
from proxdsl.methods.interior.finish import NOISE, read_point, settle
from proxdsl.methods.interior.newton import Newton
from proxdsl.methods.interior.pivoted import PivotedSystem, can_pivot
from proxdsl.methods.interior.start import begin, grown_sizes
from proxdsl.methods.interior.steps import step

NEAR = 1e-5  # the relative gap from which the sides can be told
MOST_STEPS, MOST_TRIES, MOST_IDLE = 200, 8, 12
WARM_EFFORT, FEW_PAIRS = 3, 1000
# Whether the steps are careful, and their proximal weight. A larger one steadies a degenerate
# model, and only a smaller one resolves nearly dependent columns.
MANNERS = (False, 1e-10), (True, 1e-8), (True, 1e-15)
PIVOTED_GIVE, MOST_REGROWTHS = 1e-22, 4


class Answer(NamedTuple):
    """The program's variables and its nodes' forces, with their natural sizes."""

    x: Array
    force: Array
    units: Array
    price: float
    is_exact: bool


class Memory(NamedTuple):
    """An exact answer's sides, for a program with other data."""

    nodes: Array
    sides: Array
    arrays: list[Array]
    units: Array
    price: float


def answers(newton: Newton) -> Iterator[Answer | None]:
    """None after each step, and once they come near, ever better answers.

    If bold steps stall, it begins again with careful ones. If those do too, it goes on with pivoted
    factors, in the units that the iterates have shown, for as long as they outgrow them.
    """
    for newton.is_careful, newton.give in MANNERS:
        begin(newton)
        yield from approach(newton)
    plain, newton.give = newton.system, PIVOTED_GIVE
    for _ in range(MOST_REGROWTHS if can_pivot(plain) else 0):
        units, price = grown_sizes(newton)
        scales = np.append(units[: newton.width], price / units[newton.width :]) / price**0.5
        newton.system = PivotedSystem(plain, scales)
        begin(newton, (units, price))
        yield from approach(newton)
        if not newton.has_outgrown():
            break
    newton.system = plain


def approach(newton: Newton) -> Iterator[Answer | None]:
    tries, best, idle = 0, np.inf, 0
    for _ in range(MOST_STEPS):
        before = newton.gap
        newton.crawls = newton.crawls + 1 if step(newton, together=idle > 2) < 0.05 else 0
        if not math.isfinite(error := newton.error()):
            return
        newton.reached[:] = np.abs(newton.at.value)
        best, idle = (error, 0) if error < 0.9 * best else (best, idle + 1)
        floor = 1e-12 * (newton.first_gap + newton.at.price)
        near = max(
            (10 if idle > 2 else 0.1 if newton.cones else 1) * NEAR * abs(newton.total), floor
        )
        # Few sides are told sooner: by the gap that another such step would leave.
        is_hasty = newton.pairs < FEW_PAIRS and not (tries or newton.cones or newton.tangents)
        closing = min(newton.gap / before, 1.0) if is_hasty else 1.0
        if closing * newton.gap + newton.lag <= near and max(newton.miss, newton.imbalance) < 1e-3:
            tries += 1
            yield from finishes(newton, tries)
        if idle > MOST_IDLE * (1 + newton.is_careful) or tries > MOST_TRIES:
            return
        yield None


def finishes(newton: Newton, tries: int) -> Iterator[Answer]:
    """The exact answer, and if that keeps failing, the iterate's own. The iterate is kept."""
    saved = [array.copy() for array in newton.arrays()]
    if settle(newton, tries):
        yield answer(newton, read_point(newton, newton.at.value, True), True)
    snapped = read_point(newton, saved[0], True) if tries > 2 else None
    newton.at.pull[:] = 0.0
    newton.restore(saved)
    if tries > 2:
        yield answer(newton, snapped, False)
        yield answer(newton, read_point(newton, saved[0], False), False)


def answer(newton: Newton, x: Array, is_exact: bool) -> Answer:
    at = newton.at
    force = np.where(np.abs(at.force) * at.unit > NOISE * at.price, at.force, 0.0)
    return Answer(x, force, at.unit, at.price, is_exact)


def remember(newton: Newton) -> Memory | None:
    at, hinges = newton.at, newton.hinges
    if newton.program.curves:
        return None
    return Memory(hinges.nodes, hinges.sides, newton.arrays(), at.unit, at.price)


def resume(newton: Newton, memory: Memory) -> Answer | None:
    """The answer, if it has nearly the sides that an earlier one had."""
    hinges, own = newton.hinges, newton.arrays()
    if newton.program.curves or [a.shape for a in own] != [a.shape for a in memory.arrays]:
        return None
    if not ((hinges.nodes == memory.nodes) & (hinges.sides == memory.sides)).all():
        return None
    data = hinges.table[: SOFTNESS + 1].copy()
    for array, earlier in zip(own, memory.arrays, strict=True):
        array[:] = earlier
    hinges.table[: len(data)] = data
    hinges.follow_data()
    newton.set_units(memory.units, memory.price)
    if settle(newton, WARM_EFFORT, known=True):
        return answer(newton, read_point(newton, newton.at.value, True), True)
    return None
