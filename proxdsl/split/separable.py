"""The part of h that acts on a variable's entries one by one: kinks and simple bounds."""

from __future__ import annotations

import operator as op

import numpy as np

from proxdsl.arrays import EPSILON, Array, filled, is_array, is_uniform, is_zero, pick, ratio
from proxdsl.atoms.kink import Kink
from proxdsl.calculus import Boxed, Function, Shifted, Weighted
from proxdsl.errors import Infeasible, Span
from proxdsl.model import Bounds, Term
from proxdsl.operators.algebra import is_one
from proxdsl.split.plan import refusal
from proxdsl.tape import assume, derive


class Separable:
    """Σ weight · kink(x - centre) on lower <= x <= upper. Each part may be absent."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.kink: Kink | None = None
        self.weight: Array = 1.0
        self.centre: Array | None = None
        self.box: tuple[Array, Array] | None = None
        self.constant: Array = 0.0  # what the kinks of entries that are scaled by zero add
        self.spans: list[Span] = []

    def set_kinks(self, placed: list[tuple[Term, Array, Array | None]]) -> None:
        """Gather terms, each with the scale and the index by which it reads the variable."""
        self.spans += [term.span for term, _, _ in placed]
        term, scale, index = placed[0]
        if len(placed) == 1 and index is None and is_one(scale):
            self.kink, self.weight = term.atom, term.weight  # type: ignore[assignment]
        else:
            # One weight stays outside, so that the points of a path share the slopes.
            is_outside = len(placed) == 1 and not is_array(term.weight)
            self.weight, slopes = term.weight if is_outside else 1.0, None
            for term, scale, index in placed:
                weight = 1.0 if is_outside else term.weight
                own = derive(kink_slopes, term.atom, weight, scale, index, self.size)
                slopes = own if slopes is None else derive(op.add, slopes, own)
            self.kink = Kink(derive(row, slopes, 0), derive(row, slopes, 1))
        if all(term.offset is None for term, _, _ in placed):
            return
        centres = None
        for term, scale, index in placed:
            offset = 0.0 if term.offset is None else term.offset
            centres = derive(kink_centres, centres, term.weight, scale, offset, index, self.size)
            if not assume(centres_agree, centres):
                raise refusal(term.span, "it gives an entry a second kink, at another place")
            count = self.size if index is None else len(index)
            unreached = derive(unreached_kinks, term.atom, term.weight, scale, offset, count)
            self.constant = derive(op.add, self.constant, unreached)
        self.centre = derive(settled_centre, centres)

    def add_bounds(self, bounds: Bounds, scale: Array, index: Array | None) -> None:
        self.spans.append(bounds.span)
        ends = derive(entry_bounds, bounds.lower, bounds.upper, scale, index, self.size)
        lower, upper = derive(row, ends, 0), derive(row, ends, 1)
        if self.box is not None:
            lower, upper = (
                derive(np.maximum, lower, self.box[0]),
                derive(np.minimum, upper, self.box[1]),
            )
        if not assume(can_meet, lower, upper):
            raise Infeasible(f"no point satisfies `{bounds.span}` and the bounds before it")
        self.box = derive(np.minimum, lower, upper), upper

    def restricted(self, index: Array) -> Separable:
        part = Separable(len(index))
        part.spans = self.spans
        if self.kink:
            part.kink = Kink(
                *(derive(pick, end, index) for end in (self.kink.left, self.kink.right))
            )
            part.weight = derive(pick, self.weight, index)
            part.centre = None if self.centre is None else derive(pick, self.centre, index)
            if assume(is_absent, part.kink, part.weight):
                part.kink = part.centre = None
        if self.box:
            part.box = derive(pick, self.box[0], index), derive(pick, self.box[1], index)
            if assume(is_open, *part.box):
                part.box = None
        return part

    @property
    def is_empty(self) -> bool:
        return not (self.kink or self.box)

    def is_homogeneous(self) -> bool:
        """Whether the kinks are at zero and the bounds are signs."""
        centred = self.centre is None or assume(is_zero, self.centre)
        return centred and (self.box is None or assume(is_cone, *self.box))

    def is_uniform(self) -> bool:
        """Whether every entry is treated alike."""
        slopes = (self.kink.left, self.kink.right, self.weight) if self.kink else ()
        values = (*slopes, *(self.box or ()), self.centre)
        return all(assume(is_uniform, value) for value in values if is_array(value))

    def function(self, smooth: Function | None = None) -> Function:
        """The function, or with no kinks, the bounds on a `smooth` separable function."""
        function = Weighted(self.kink, self.weight) if self.kink else smooth or Function()
        if self.centre is not None:
            function = Shifted(function, self.centre)
        return Boxed(function, *self.box) if self.box else function

    def rule(self) -> str:
        steps = [name for name, used in (("soft threshold", self.kink), ("clip", self.box)) if used]
        return ", then ".join(steps)


def row(pair: Array, which: int) -> Array:
    """A row of a two-row array; one column stands for equal entries."""
    return pair[which] if pair.shape[1] > 1 else pair[which, 0]


def kink_slopes(kink: Kink, weight: Array, scale: Array, index: Array | None, size: int) -> Array:
    """The left and right slopes of weight · kink(scale · x[index]) for each entry of x."""
    one, other = weight * scale * kink.left, weight * scale * kink.right
    slopes = np.minimum(one, other), np.maximum(one, other)
    if index is None:
        return np.reshape(slopes, (2, -1))
    return np.array([np.bincount(index, filled(side, len(index)), size) for side in slopes])


def kink_centres(
    known: Array | None, weight: Array, scale: Array, offset: Array, index: Array | None, size: int
) -> Array:
    """The lowest and highest place at which each entry has a kink, or NaN if it has none."""
    index = np.arange(size) if index is None else index
    places = filled(np.where(weight * scale != 0, ratio(-offset, scale), np.nan)[()], len(index))
    centres = np.full((2, size), np.nan) if known is None else known.copy()
    np.fmin.at(centres[0], index, places)
    np.fmax.at(centres[1], index, places)
    return centres


def centres_agree(centres: Array) -> bool:
    return not (centres[1] - centres[0] > 4 * EPSILON * np.abs(centres[0])).any()


def settled_centre(centres: Array) -> Array:
    return np.nan_to_num(centres[0])


def unreached_kinks(kink: Kink, weight: Array, scale: Array, offset: Array, count: int) -> Array:
    return np.sum(filled(weight * (scale == 0) * kink.value(np, offset), count))


def entry_bounds(lower: Array, upper: Array, scale: Array, index: Array | None, size: int) -> Array:
    """The bounds on each entry of x that lower <= scale · x[index] <= upper sets."""
    divisor = np.where(scale == 0, 1.0, scale)
    low, high = (
        np.where(scale < 0, upper, lower) / divisor,
        np.where(scale < 0, lower, upper) / divisor,
    )
    low = np.where(scale != 0, low, np.where((lower <= 0) & (upper >= 0), -np.inf, np.inf))
    high = np.where(scale != 0, high, np.inf)
    if index is None:
        return np.reshape(np.broadcast_arrays(low, high), (2, -1))
    ends = np.array([np.full(size, -np.inf), np.full(size, np.inf)])
    np.maximum.at(ends[0], index, low)
    np.minimum.at(ends[1], index, high)
    return ends


def can_meet(lower: Array, upper: Array) -> bool:
    return bool(np.all((lower < np.inf) & (lower <= upper + 4 * EPSILON * np.abs(upper))))


def is_absent(kink: Kink, weight: Array) -> bool:
    return is_zero(weight * (kink.right - kink.left))


def is_open(lower: Array, upper: Array) -> bool:
    return bool(np.all(np.isinf(lower) & np.isinf(upper)))


def is_cone(lower: Array, upper: Array) -> bool:
    return bool(np.all((np.isinf(lower) | (lower == 0)) & (np.isinf(upper) | (upper == 0))))
