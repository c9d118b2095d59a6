"""One variable's share of h, from the terms and constraints on it."""

from __future__ import annotations

import operator as op

import numpy as np

from proxdsl.arrays import EPSILON, Array, are_equal, dot, is_array, is_positive, is_zero, ratio
from proxdsl.atoms.kink import Kink
from proxdsl.atoms.square import Square
from proxdsl.calculus import (
    Ball,
    Function,
    InSlab,
    Level,
    Pieces,
    Ridged,
    Scaled,
    Shifted,
    Weighted,
)
from proxdsl.errors import Infeasible
from proxdsl.expression import Whole
from proxdsl.model import Bounds, Limit, Term
from proxdsl.operators.algebra import as_entrywise, is_one, pull_back, times
from proxdsl.split.fusion import Coupled, fuse
from proxdsl.split.plan import refusal
from proxdsl.split.separable import Separable
from proxdsl.split.substitution import has_no_zero, is_distinct
from proxdsl.tape import assume, derive

COMPOSED = "it is not smooth, and its argument mixes entries or variables"


def reading(item: Term | Bounds) -> tuple[Array, Array | None] | None:
    """(scale, index) if the item reads scale · x[index] of a single variable."""
    return as_entrywise(next(iter(item.parts.values()))) if len(item.parts) == 1 else None


class Penalty:
    def __init__(self, size: int) -> None:
        self.size, self.separable = size, Separable(size)
        self.kinks: list[tuple[Term, Array, Array | None]] = []
        self.coupled: list[Coupled] = []
        self.slab: Bounds | None = None
        self.barrier: Function | None = None
        self.rule = ""

    def add_term(self, term: Term) -> None:
        if not ((found := reading(term)) and hasattr(term.atom, "prox")):
            raise refusal(term.span, COMPOSED if not found else "it has no gradient and no prox")
        if isinstance(term.atom, Kink):
            self.kinks.append((term, *found))
        else:
            self.coupled.append(as_coupled(term, *found))

    def add_bounds(self, bounds: Bounds) -> None:
        operator = next(iter(bounds.parts.values()))
        if found := reading(bounds):
            self.separable.add_bounds(bounds, *found)
        elif len(bounds.parts) == 1 and operator.height == 1:
            self.slab = merged_slabs(self.slab, bounds)
        else:
            raise refusal(bounds.span, "it bounds several sums of entries, or several variables")

    def add_limit(self, limit: Limit) -> None:
        self.coupled.append(as_level(limit, self.size))

    def take_barrier(self, term: Term) -> bool:
        """Take a smooth term with a domain, if only constraints stand beside it."""
        found = reading(term)
        if self.kinks or self.coupled or self.barrier or not found or found[1] is not None:
            return False
        if not assume(has_no_zero, found[0]):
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
            if self.slab:
                raise refusal(self.slab.span, f"it has no joint prox with `{self.coupled[0].span}`")
            return self.regions()
        function = separable.function(self.barrier)
        self.rule = ", then ".join(filter(None, [self.rule, separable.rule()]))
        if self.slab:
            normal, low, high = slab_of(self.slab)
            if not assume(can_reach, normal, low, high, *(separable.box or (-np.inf, np.inf))):
                raise Infeasible(f"no point satisfies `{self.slab.span}` within the other bounds")
            function = InSlab(function, normal, low, high)
            self.rule = f"{self.rule or 'a shift'}, at the multiplier of `{self.slab.span}`"
        return function

    def regions(self) -> Function:
        """Coupled terms must read the same entries, or none in common."""
        indices = [item.entries for item in self.coupled]
        if all(index is None for index in indices):
            function, self.rule = fuse(self.separable, self.coupled)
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
        if is_array(ridge) and not function.separable:
            return None
        if assume(is_positive, ridge):
            return Ridged(function, ridge, centre_of(term, found[0], 0.0))
        if self.coupled or self.barrier or term.offset is not None or assume(is_zero, ridge):
            return None
        places = [derive(np.flatnonzero, derive(test, ridge, 0.0)) for test in (op.gt, op.eq)]
        assume(len, places[0])
        ridged, plain = (self.separable.restricted(place).function() for place in places)
        ridged = Ridged(ridged, derive(op.getitem, ridge, places[0]), 0.0)
        return Pieces([ridged, plain], places, self.size)


def centre_of(term: Term, scale: Array, default: float | None = None) -> Array | None:
    """Where the term's argument is zero."""
    if term.offset is None:
        return default
    return derive(op.neg, term.offset if is_one(scale) else derive(ratio, term.offset, scale))


def as_coupled(term: Term, scale: Array, index: Array | None) -> Coupled:
    atom = term.atom
    if (is_array(scale) and not atom.elementwise) or not (
        index is None or assume(is_distinct, index)
    ):
        raise refusal(
            term.span, "it reads an entry twice, or weighs entries in a way that it can't"
        )
    function: Function = Weighted(atom, term.weight)
    if not is_one(scale):
        pulls_out = atom.homogeneous and atom.even and not is_array(scale)
        if not ((pulls_out and term.offset is None) or assume(has_no_zero, scale)):
            raise refusal(term.span, "it scales the variable by zero")
        outside = Weighted(atom, times(term.weight, derive(abs, scale))) if pulls_out else None
        function = outside or Scaled(function, scale)
    return Coupled(
        function,
        index,
        centre_of(term, scale),
        term.span,
        f"the prox of {atom.formula}",
        homogeneous=atom.homogeneous,
        absolute=atom.even and atom.monotone == "outward",
        spherical=atom.radial and isinstance(atom.blocks, Whole),
        fusing=atom.fusing,
    )


def as_level(limit: Limit, size: int) -> Coupled:
    """The constraint as the indicator of a level set."""
    rule = f"the projection on `{limit.span}`"
    squares = [term for term in limit.terms if isinstance(term.atom, Square)]
    terms = [term for term in limit.terms if not isinstance(term.atom, Square)]
    readings = [reading(term) for term in terms]
    if not terms or not all(readings) or len({next(iter(term.parts)) for term in limit.terms}) > 1:
        raise refusal(limit.span, "it limits a function that mixes entries or variables")
    if len(limit.terms) == 1 and hasattr(terms[0].atom, "level_set"):
        if is_array(terms[0].weight) or not assume(is_positive, terms[0].weight):
            raise refusal(limit.span, "its weight must be one positive number")
        indicator = terms[0].atom.level_set(
            derive(op.truediv, limit.bound, terms[0].weight), limit.strict
        )
        item = as_coupled(terms[0]._replace(atom=indicator, weight=1.0), *readings[0])  # type: ignore[misc]
        return item._replace(rule=rule)
    if not all(term.atom.homogeneous and hasattr(term.atom, "prox") for term in terms):
        raise refusal(limit.span, "only norms, with or without a ridge, can be limited")
    if len(limit.terms) == 1:
        item = as_norm(terms[0], *readings[0])  # type: ignore[misc]
        ball = Ball(item.function, limit.bound)
        return item._replace(function=ball, rule=rule, homogeneous=False, fusing=False)
    inner = Penalty(size)
    for term in terms:
        inner.add_term(term)
    function: Function | None = inner.function()
    for term in squares:
        function = function and inner.with_ridge(function, term)
    if function is None or any(term.offset is not None for term in limit.terms):
        raise refusal(limit.span, "its terms have no joint prox")
    return Coupled(Level(function, limit.bound), None, None, limit.span, rule)


def as_norm(term: Term, scale: Array, index: Array | None) -> Coupled:
    if not isinstance(term.atom, Kink):
        return as_coupled(term, scale, index)
    operator = next(iter(term.parts.values()))
    own = index is not None and assume(is_distinct, index)
    kinks = Separable(operator.height if own else operator.width)
    kinks.set_kinks([(term, scale, None if own else index)])
    assert kinks.kink
    if not assume(is_zero, kinks.constant):
        raise refusal(term.span, "some of its entries are constants")
    even = assume(are_equal, kinks.kink.right, derive(op.neg, kinks.kink.left))
    function = Weighted(kinks.kink, kinks.weight)
    return Coupled(function, index if own else None, kinks.centre, term.span, "", absolute=even)


def slab_of(bounds: Bounds) -> tuple[Array, Array, Array]:
    normal = derive(pull_back, next(iter(bounds.parts.values())), 1.0)
    return normal, derive(np.max, bounds.lower), derive(np.max, bounds.upper)


def merged_slabs(known: Bounds | None, bounds: Bounds) -> Bounds:
    """Two bounds on the same sum, as in `1 <= sum(w) <= 2`."""
    if known is None:
        return bounds
    if not assume(are_equal, slab_of(known)[0], slab_of(bounds)[0]):
        raise refusal(bounds.span, f"it bounds a second sum of entries, beside `{known.span}`")
    lower, upper = (
        derive(np.maximum, known.lower, bounds.lower),
        derive(np.minimum, known.upper, bounds.upper),
    )
    return known._replace(lower=lower, upper=upper)


def can_reach(normal: Array, low: Array, high: Array, lower: Array, upper: Array) -> bool:
    """Whether the box meets the slab, but for rounding."""
    least = np.where(normal > 0, lower, np.where(normal < 0, upper, 0.0))
    most = np.where(normal > 0, upper, np.where(normal < 0, lower, 0.0))
    slack = 16 * EPSILON * np.abs(normal)
    lowest, highest = (
        normal @ least - dot(slack, np.abs(least)),
        normal @ most + dot(slack, np.abs(most)),
    )
    return bool(low <= high and lowest <= high and highest >= low)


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
