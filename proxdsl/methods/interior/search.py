"""A program's iterations, with the answers that come out of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from proxdsl.arrays import Array
from proxdsl.kernels.interior.finish import NOISE
from proxdsl.kernels.interior.hinges import HIGH, LOW, SOFTNESS
from proxdsl.methods.interior.compiled import SET_PRICE, SETTLE, TAKE_STEPS
from proxdsl.methods.interior.newton import Newton
from proxdsl.methods.interior.parts import follow_data
from proxdsl.methods.interior.pivoted import can_pivot
from proxdsl.methods.interior.thinning import thin_out

MOST_TRIES, WARM_EFFORT = 8, 3
MOST_THIN_STEPS, MOST_THIN_TRIES = 15, 3
DECIDED = 2e3  # the weight beyond which the first thin factor leaves a node out
# Whether the steps are careful, their proximal weight, and the share by which a dense diagonal of
# both signs is raised over its rounding error. Larger ones steady a degenerate model, and only
# smaller ones resolve nearly dependent columns.
MANNERS = (False, 1e-10, 1e-14), (True, 1e-8, 1e-12), (True, 1e-15, 0.0)
PIVOTED_GIVE, MOST_REGROWTHS = 1e-22, 4


class Answer(NamedTuple):
    """The program's variables and its nodes' forces, with their natural sizes."""

    x: Array
    force: Array
    units: Array
    price: float
    is_exact: bool
    is_raw: bool = False  # the iterate itself, with nothing moved to a kink


class Memory(NamedTuple):
    """An exact answer's sides, for a program with other data."""

    nodes: Array
    arrays: list[Array]
    units: Array
    price: float


def answers(newton: Newton) -> Iterator[Answer | None]:
    """None after each few steps, and once they come near, ever better answers.

    If bold steps stall, it begins again with careful ones. If those do too, it goes on with pivoted
    factors, in the units that the iterates have shown, for as long as they outgrow them.
    """
    sizes = newton.natural_sizes()
    now, corner = newton.now, newton.state.corner.facts
    is_mixed = corner["alike"] < corner["size"]
    # A cone's two spare nodes all but cancel, so their pivots must not be touched.
    is_boosted = is_mixed and not newton.program.cones
    for now["is_careful"], now["give"], boost in MANNERS:
        corner["least_boost"] = boost * is_boosted
        corner["may_skip_swaps"] = is_mixed and now["pairs"] and not now["is_careful"]
        newton.begin(*sizes)
        yield from approach(newton)
    now["give"] = PIVOTED_GIVE
    for _ in range(MOST_REGROWTHS if can_pivot(newton.state) else 0):
        newton.begin_with_pivoting()
        yield from approach(newton)
        if not newton.has_outgrown():
            break


def approach(newton: Newton) -> Iterator[Answer | None]:
    """The exact answer, and if that keeps failing, the iterate moved onto the kinks that are near.

    The iterates themselves have no exact zeros, so they are offered only when all else fails.
    """
    tries, goes_on, may_thin, raw = 0, True, True, list[Answer]()
    while goes_on and tries <= MOST_TRIES:
        if may_thin and thin_out(newton, DECIDED):
            may_thin = False
            yield from shortcut(newton)
        is_near, goes_on = newton.run(TAKE_STEPS, newton.steps_per_call, tries)
        if is_near or goes_on:
            yield None
        if is_near:
            tries += 1
            yield from exact(newton, tries)
            yield from snapped(newton) if tries > 2 else ()
            raw.append(answer(newton, newton.read_point(0.0), False)._replace(is_raw=True))
    yield from reversed(raw)


def shortcut(newton: Newton) -> Iterator[Answer | None]:
    """Steps with thin factors, for as long as they gain. Then the iterate is put back."""
    now, arrays = newton.now, [newton.progress, newton.at.table, newton.state.hinges.table]
    saved, tries, decided = [array.copy() for array in arrays], 0, DECIDED
    for _ in range(MOST_THIN_STEPS):
        now["idle"] = 0  # the errors at the nodes left out fall slowly, but do no harm
        is_near, goes_on = newton.run(TAKE_STEPS, 1, tries)
        error = max(now["miss"], now["imbalance"])
        if not goes_on or error > 0.1 or now["crawls"] or newton.is_in_trouble():
            break
        yield None
        if is_near:
            tries += 1
            yield from exact(newton, tries)
        decided *= 10 if error > 1e-4 else 1  # it has left out too much
        if tries == MOST_THIN_TRIES or not thin_out(newton, decided):
            break
    newton.state = newton.whole
    for array, before in zip(arrays, saved, strict=True):
        array[:] = before


def exact(newton: Newton, effort: int) -> Iterator[Answer]:
    """The answer on the sides that the iterate is bound for, if they settle. The iterate stays."""
    saved = newton.save()
    if newton.run(SETTLE, effort, False):
        yield answer(newton, newton.read_point(), True)
    newton.restore(saved)


def snapped(newton: Newton) -> Iterator[Answer]:
    """What is bound for a kink is about `level` from it, and its root if that is degenerate."""
    level = newton.now["gap"] / max(newton.now["pairs"], 1) / newton.now["price"]
    for reach in (10 * level**0.5, level**0.5, level**0.75):
        yield answer(newton, newton.read_point(float(reach)), False)


def answer(newton: Newton, x: Array, is_exact: bool) -> Answer:
    at, price = newton.at, float(newton.now["price"])
    force = np.where(np.abs(at.force) * at.unit > NOISE * price, at.force, 0.0)
    return Answer(x, force, at.unit.copy(), price, is_exact)


def remember(newton: Newton) -> Memory | None:
    if newton.program.curves:
        return None
    value, *tables = newton.arrays()  # copies of rows, so that the table of nodes can go
    units, price = newton.at.unit.copy(), float(newton.now["price"])
    return Memory(newton.state.hinges.nodes, [value.copy(), *tables], units, price)


def resume(newton: Newton, memory: Memory) -> Answer | None:
    """The answer, if it has nearly the sides that an earlier one had."""
    (nodes, table, *_), own = newton.state.hinges, newton.arrays()
    if newton.program.curves or [a.shape for a in own] != [a.shape for a in memory.arrays]:
        return None
    ends, earlier_ends = (np.isinf(own[LOW : HIGH + 1]) for own in (table, memory.arrays[1]))
    if not ((nodes == memory.nodes).all() and (ends == earlier_ends).all()):
        return None
    data = table[: SOFTNESS + 1].copy()
    for array, earlier in zip(own, memory.arrays, strict=True):
        array[:] = earlier
    table[: len(data)], newton.at.unit[:] = data, memory.units
    follow_data(table)
    SET_PRICE(newton.state, memory.price)
    if newton.run(SETTLE, WARM_EFFORT, True):
        return answer(newton, newton.read_point(), True)
    return None
