"""Bounds on sums of a variable's entries: one slab, simplices, or an affine set."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, are_equal, filled, is_finite, pick, ratio
from proxdsl.atoms.euclidean import lanes
from proxdsl.calculus import AffineSet, Function, InSlab, Simplex
from proxdsl.errors import Infeasible, ModelError
from proxdsl.expression import Blocks, Whole
from proxdsl.model import Bounds
from proxdsl.operators import Operator, Stacked
from proxdsl.operators.algebra import factors_of, is_one, is_summation, pull_back, split_scale
from proxdsl.split.plan import refusal
from proxdsl.tape import assume, derive

Box = tuple[Array, Array]
LARGEST_AFFINE_SET = 2**24  # entries of its matrix, which is factored
DEEPEST_CORNER = 1e4  # below zero, beside a sum's bounds: x is measured from it, and loses digits
WORST_CONDITION = 1e6  # a projection's error grows with it, and no certificate would show that


def operator_of(bounds: Bounds) -> Operator:
    return next(iter(bounds.parts.values()))


def is_slab(sums: list[Bounds]) -> bool:
    """Whether all of them bound one and the same sum, as in `1 <= sum(w) <= 2`."""
    if any(operator_of(bounds).height > 1 for bounds in sums):
        return False
    first, *others = (derive(pull_back, operator_of(bounds), 1.0) for bounds in sums)
    return all(assume(are_equal, first, other) for other in others)


def has_room_within(barrier: Function, sums: list[Bounds]) -> bool:
    """Whether each bound on the one sum holds somewhere strictly inside the barrier's domain."""
    normal = derive(pull_back, operator_of(sums[0]), 1.0)
    return all(assume(has_room, barrier, normal, bounds.lower, bounds.upper) for bounds in sums)


def has_room(barrier: Function, normal: Array, low: Array, high: Array) -> bool:
    least, most = (normal * barrier.prox(far * np.sign(normal), 1e-300) for far in (-1e100, 1e100))
    lowest, highest = np.sum(least + 1e-14 * abs(least)), np.sum(most - 1e-14 * abs(most))
    return bool(np.all((lowest < high) & (highest > low)))


def constrained(
    function: Function, rule: str, sums: list[Bounds], box: Box | None, only_box: bool
) -> tuple[Function, str]:
    """The function on the points that meet `sums`, and its rule in words."""
    first, listed = sums[0], " and ".join(dict.fromkeys(f"`{bounds.span}`" for bounds in sums))
    normal, low, high = derive(pull_back, operator_of(first), 1.0), first.lower, first.upper
    if slab := is_slab(sums):
        for bounds in sums[1:]:
            low, high = (
                derive(np.maximum, low, bounds.lower),
                derive(np.minimum, high, bounds.upper),
            )
        low, high = derive(pick, low, 0), derive(pick, high, 0)
        low = derive(uncrossed, low, high) if len(sums) > 1 else low
    blocks = Whole() if slab else summed_lanes(first) if len(sums) == 1 else None
    if blocks and not assume(can_reach, blocks, normal, low, high, *(box or (-np.inf, np.inf))):
        raise Infeasible(f"no point satisfies {listed} within the other bounds")
    if blocks and box and only_box and assume(is_simplex, blocks, normal, low, high, *box):
        least, most = (derive(budget, blocks, normal, box[0], end) for end in (low, high))
        return Simplex(blocks, normal, box[0], least, most), f"the simplex of {listed}"
    if slab:
        return InSlab(
            function, normal, low, high
        ), f"{rule or 'a shift'}, at the multiplier of {listed}"
    if box or not only_box:
        reason = "it bounds several sums of entries, beside other nonsmooth terms or bounds"
        raise refusal(sums[-1].span, reason)
    return affine_set(sums), f"the projection on {listed}"


def uncrossed(low: Array, high: Array) -> Array:
    """The lower bound on a sum, or the upper one if only rounding has put that below it."""
    return high if 0 < low - high <= 64 * EPSILON * abs(high) else low


def summed_lanes(bounds: Bounds) -> Blocks | None:
    """The rows or columns, if the bounds are on their plain sums."""
    scale, rest = split_scale(operator_of(bounds))
    if not (is_one(scale) and len(factors_of(rest)) == 1 and is_summation(rest)):
        return None
    stretch: Any = rest.inner  # type: ignore[attr-defined]
    return lanes(stretch.shape, stretch.axes[0])


def can_reach(
    blocks: Blocks, normal: Array, low: Array, high: Array, lower: Array, upper: Array
) -> bool:
    """Whether the box meets each block's slab, but for rounding."""
    least = normal * np.where(normal > 0, lower, np.where(normal < 0, upper, 0.0))
    most = normal * np.where(normal > 0, upper, np.where(normal < 0, lower, 0.0))
    lowest = blocks.total(least - 16 * EPSILON * np.abs(least))
    highest = blocks.total(most + 16 * EPSILON * np.abs(most))
    return bool(np.all((low <= high) & (lowest <= high) & (highest >= low)))


def budget(blocks: Blocks, normal: Array, corner: Array, end: Array) -> Array:
    """What is left of a bound on each block's sum, once its entries are at their lowest."""
    return np.maximum(end - blocks.total(normal * corner), 0.0)


def is_simplex(
    blocks: Blocks, normal: Array, low: Array, high: Array, lower: Array, upper: Array
) -> bool:
    """Whether the lower bounds and the sums alone keep each entry below its upper bound."""
    if not ((normal > 0).all() and np.isfinite(lower).all() and np.isfinite(high).all()):
        return False
    depth = blocks.total(normal * np.maximum(-lower, 0.0))
    if np.any(depth > DEEPEST_CORNER * np.minimum(np.abs(low), np.abs(high))):
        return False
    reach = blocks.spread(budget(blocks, normal, lower, high)) / normal
    # At equality, rounding could carry an entry past its bound, but not from a corner at zero.
    return bool(np.all((lower + reach * (1 + 1e-9) < upper) | ((lower == 0) & (reach <= upper))))


def affine_set(sums: list[Bounds]) -> Function:
    for bounds in sums:
        if not assume(are_equal, bounds.lower, bounds.upper):
            raise refusal(bounds.span, "it is one of several inequalities on sums of entries")
        if not assume(is_finite, derive(pull_back, operator_of(bounds), 1.0)):
            raise ModelError("this constraint's data hold NaN or infinity", bounds.span)
    operator = Stacked([operator_of(bounds) for bounds in sums])
    if operator.height * operator.width > LARGEST_AFFINE_SET:
        raise refusal(sums[0].span, "its equations are too many to factor")
    levels = [derive(filled, bounds.lower, operator_of(bounds).height) for bounds in sums]
    system = derive(Equations, operator, derive(np.concatenate, levels))
    if not assume(is_sound, system):  # which of the two takes a proof, as a composed model has
        raise refusal(sums[0].span, "its equations contradict each other, or are nearly dependent")
    return AffineSet(*(derive(getattr, system, name) for name in ("rows", "units", "levels")))


class Equations:
    """operator @ x == targets, reduced to the independent equations that `AffineSet` takes."""

    def __init__(self, operator: Operator, targets: Array) -> None:
        matrix = np.array([operator.adjoint(unit) for unit in unit_vectors(operator.height)])
        # Rows and columns of unit length, so that the rank does not depend on their units.
        by_row = ratio(1.0, np.linalg.norm(matrix, axis=1))
        self.units = np.linalg.norm(matrix * by_row[:, None], axis=0)
        self.units[self.units == 0] = 1.0
        balanced, wanted = matrix * by_row[:, None] / self.units, targets * by_row
        left, values, right = np.linalg.svd(balanced, full_matrices=False)
        rank = np.count_nonzero(values > max(matrix.shape) * EPSILON * values[0])
        left, self.rows = left[:, :rank], right[:rank]
        self.levels = left.T @ wanted / values[:rank]
        x = self.levels @ self.rows
        for _ in range(2):  # so that a large equation leaves no rounding error in the others
            x = x + ((wanted - balanced @ x) @ left / values[:rank]) @ self.rows
        misses, sizes = wanted - balanced @ x, np.abs(balanced) @ np.abs(x) + np.abs(wanted)
        self.consistent = is_rounding(misses, sizes, left) and not targets[by_row == 0].any()
        self.condition = values[0] / values[rank - 1] if rank else 1.0


def is_rounding(misses: Array, sizes: Array, basis: Array) -> bool:
    """Whether each equation misses only by the rounding of those that it depends on."""
    suspects = np.flatnonzero(np.abs(misses) > 1e-11 * sizes + 1e-30 * sizes.max())
    worst = suspects[np.argsort(-np.abs(misses[suspects]))[:100]]
    dependence = np.abs(basis[worst] @ basis.T) @ sizes
    return bool((np.abs(misses[worst]) <= 1e-11 * dependence).all())


def unit_vectors(size: int) -> Iterator[Array]:
    return (1.0 * (np.arange(size) == place) for place in range(size))


def is_sound(system: Equations) -> bool:
    return bool(system.consistent and system.condition < WORST_CONDITION)
