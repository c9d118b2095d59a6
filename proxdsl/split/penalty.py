"""One variable's share of h, from the terms and constraints on it."""

from __future__ import annotations

import operator as op

import numpy as np

from proxdsl.arrays import Array, is_array, is_positive, is_zero
from proxdsl.atoms.isotonic import Isotonic, Ordered
from proxdsl.atoms.kink import Kink
from proxdsl.calculus import Function, Pieces, Ridged, Shifted, Weighted
from proxdsl.model import Bounds, Limit, Term
from proxdsl.operators.algebra import times
from proxdsl.split.fusion import Coupled, fuse
from proxdsl.split.limits import as_level
from proxdsl.split.plan import refusal
from proxdsl.split.reading import as_coupled, centre_of, reading
from proxdsl.split.separable import Separable
from proxdsl.split.slabs import constrained, has_room_within, is_slab
from proxdsl.split.substitution import has_no_zero
from proxdsl.split.void_rows import without_void_rows
from proxdsl.tape import assume, derive

COMPOSED = "it is not smooth, and its argument mixes entries or variables"


class Penalty:
    def __init__(self, size: int) -> None:
        self.size, self.separable = size, Separable(size)
        self.kinks: list[tuple[Term, Array, Array | None]] = []
        self.coupled: list[Coupled] = []
        self.sums: list[Bounds] = []  # the bounds that mix entries
        self.limited = False  # whether a coupled item is a constraint
        self.barrier: Function | None = None
        self.rule = ""

    def add_term(self, term: Term) -> None:
        if not ((found := reading(term)) and hasattr(term.atom, "prox")):
            raise refusal(term.span, COMPOSED if not found else "it has no gradient and no prox")
        if isinstance(term.atom, Kink):
            self.kinks.append((term, *found))
        else:
            self.coupled.append(as_coupled(term, *found))
            self.limited |= isinstance(term.atom, Isotonic)

    def add_bounds(self, bounds: Bounds) -> None:
        if found := reading(bounds):
            self.separable.add_bounds(bounds, *found)
        elif len(bounds.parts) == 1:
            self.sums.append(without_void_rows(bounds))
        else:
            raise refusal(bounds.span, "it ties several variables together")

    def add_limit(self, limit: Limit) -> None:
        self.coupled.append(as_level(limit, self.add_up))
        self.limited = True

    def add_up(self, terms: list[Term], squares: list[Term]) -> Function | None:
        """The sum of other terms on this variable, if that has a prox."""
        inner = Penalty(self.size)
        for term in terms:
            inner.add_term(term)
        function: Function | None = inner.function()
        for term in squares:
            function = function and inner.with_ridge(function, term)
        return function

    def take_barrier(self, term: Term) -> bool:
        """Take a smooth term with a domain, if only constraints stand beside it."""
        found = reading(term)
        if self.kinks or self.coupled or self.barrier or not found or found[1] is not None:
            return False
        if not assume(has_no_zero, found[0]) or (self.sums and not is_slab(self.sums)):
            return False
        item = as_coupled(term, *found)
        self.barrier = item.function if item.centre is None else Shifted(item.function, item.centre)
        self.rule = item.rule
        return True

    def function(self) -> Function:
        separable = self.separable
        if self.kinks:
            separable.set_kinks(self.kinks)
        if self.coupled:
            function = self.regions()
        else:
            function = separable.function(self.barrier)
            self.rule = ", then ".join(filter(None, [self.rule, separable.rule()]))
        if not self.sums:
            return function
        # The search for a multiplier needs convexity, and to know that some point is feasible.
        if self.limited or not function.convex:
            raise refusal(self.sums[0].span, f"it has no joint prox with `{self.coupled[-1].span}`")
        if self.barrier and not has_room_within(function, self.sums):
            raise refusal(self.sums[0].span, "it leaves no room within the objective's domain")
        only_box = not (self.kinks or self.coupled or self.barrier)
        function, self.rule = constrained(function, self.rule, self.sums, separable.box, only_box)
        return function

    def regions(self) -> Function:
        """Coupled terms must read the same entries, or none in common."""
        indices = [item.entries for item in self.coupled]
        if all(index is None for index in indices):
            function, self.rule = fuse(self.separable, self.coupled)
            if isinstance(function, Weighted) and isinstance(function.atom, Isotonic):
                return Ordered(function.atom, function.weight)
            return function
        owners, spare = assume(overlap_pattern, indices, self.size)
        regions: dict[int, list[Coupled]] = {}
        for item, owner in zip(self.coupled, owners, strict=True):
            if owner < 0:
                raise refusal(item.span, "it shares only some of its entries with another term")
            regions.setdefault(owner, []).append(item)
        places = [derive(positions, indices[owner], self.size) for owner in regions]
        fused = [
            fuse(self.separable.restricted(place), items)
            for place, items in zip(places, regions.values(), strict=True)
        ]
        if spare:
            places.append(derive(uncovered, list(places), self.size))
            rest = self.separable.restricted(places[-1])
            fused.append((rest.function(), rest.rule()))
        self.rule = "; on other entries, ".join(dict.fromkeys(rule for _, rule in fused if rule))
        return Pieces([function for function, _ in fused], places, self.size)

    def with_ridge(self, function: Function, term: Term) -> Function | None:
        """The function with a sum of squares of the variable folded in, if its prox allows."""
        found = reading(term)
        if not found or found[1] is not None:
            return None
        ridge = times(2.0, times(term.weight, times(found[0], found[0])))
        if is_array(ridge) and not (
            function.separable or assume(takes_any_steps, function, self.size)
        ):
            return None
        if assume(is_positive, ridge):
            return Ridged(function, ridge, centre_of(term, found[0], 0.0))
        if self.coupled or self.sums or self.barrier or term.offset is not None:
            return None
        if assume(is_zero, ridge):
            return None
        places = [derive(np.flatnonzero, derive(test, ridge, 0.0)) for test in (op.gt, op.eq)]
        assume(len, places[0])
        ridged, plain = (self.separable.restricted(place).function() for place in places)
        ridged = Ridged(ridged, derive(op.getitem, ridge, places[0]), 0.0)
        return Pieces([ridged, plain], places, self.size)


def takes_any_steps(function: Function, size: int) -> bool:
    distinct = np.arange(1.0, size + 1)
    return np.array_equal(function.even_out(distinct), distinct)


def positions(index: Array | None, size: int) -> Array:
    return np.arange(size) if index is None else index


def overlap_pattern(indices: list[Array | None], size: int) -> tuple[tuple[int, ...], int]:
    """For each index the first that equals it, or -1 if it only overlaps; and the entries left."""
    owner_of, owners = np.full(size, -1), []
    for place, index in enumerate(indices):
        index = positions(index, size)
        earlier = int(owner_of[index].max())
        if earlier < 0:
            owner_of[index] = earlier = place
        same = np.array_equal(positions(indices[earlier], size), index)
        owners.append(earlier if same else -1)
    return tuple(owners), int(np.sum(owner_of < 0))


def uncovered(places: list[Array], size: int) -> Array:
    return np.setdiff1d(np.arange(size), np.concatenate(places))
