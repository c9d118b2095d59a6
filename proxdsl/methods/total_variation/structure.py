"""Recognises an image with its total variation, and kinks of its pixels and their differences."""

from __future__ import annotations

from math import inf
from typing import Any, NamedTuple

from proxdsl.arrays import Array, Shape, is_array
from proxdsl.atoms.euclidean import Length
from proxdsl.atoms.kink import Kink
from proxdsl.calculus import Boxed, Function, Link, Objective, Ridged
from proxdsl.emit.splitting.choice import leaves
from proxdsl.expression.layers import Layers
from proxdsl.operators import Difference
from proxdsl.operators.algebra import split_scale
from proxdsl.operators.entrywise import Entrywise
from proxdsl.operators.image_gradient import ImageGradient


class Image(NamedTuple):
    shape: Shape
    variation: Link | None
    scale: float  # of x, inside the variation
    weight: float  # of tv(x), so with the scale in it
    kinks: list[Link]  # the other links
    ridge: float
    centre: Array
    lower: float
    upper: float


def image_of(objective: Objective) -> Image | str:
    """The structure, or the reason why the objective lacks it."""
    width, h = objective.operator.width, objective.penalty
    variation: Any = next(filter(is_variation, objective.links), None)
    kinks = [link for link in objective.links if link is not variation]
    grids: list[Any] = [
        leaf
        for link in objective.links
        for leaf in leaves(link.operator)
        if isinstance(leaf, ImageGradient | Difference) and len(leaf.shape) == 2
    ]
    if not (grids and grids[0].width == width):
        return "no term is the total variation of a lone matrix variable"
    if other := next((link for link in kinks if not is_local_kink(link)), None):
        return f"`{other.label}` is not a total variation"
    ridge, centre, h = (h.ridge, h.centre, h.inner) if isinstance(h, Ridged) else (0.0, 0.0, h)
    lower, upper, h = (h.lower, h.upper, h.inner) if isinstance(h, Boxed) else (-inf, inf, h)
    if type(h) is not Function or any(map(is_array, (ridge, lower, upper))):
        return "h is more than a sum of squares and bounds that are the same for all pixels"
    if not (objective.loss.quadratic and (ridge or objective.operator.height)):
        return "g is not a sum of squares"
    scale = float(split_scale(variation.operator)[0]) if variation else 1.0
    weight = float(variation.function.weight) * abs(scale) if variation else 0.0
    box = float(lower), float(upper)
    return Image(grids[0].shape, variation, scale, weight, kinks, float(ridge), centre, *box)


def is_variation(link: Link) -> bool:
    function: Any = link.function
    scale, rest = split_scale(link.operator)
    atom = getattr(function, "atom", None)
    if not (isinstance(rest, ImageGradient) and isinstance(atom, Length)):
        return False
    is_plain = not any(map(is_array, (scale, link.offset, getattr(function, "weight", []))))
    return is_plain and isinstance(atom.blocks, Layers) and scale != 0 and link.offset == 0


def is_local_kink(link: Link) -> bool:
    """Whether it is a kink of entries or of first differences. Others are too badly conditioned."""
    differences = [leaf for leaf in leaves(link.operator) if not isinstance(leaf, Entrywise)]
    is_local = all(isinstance(leaf, Difference) and leaf.order == 1 for leaf in differences)
    is_kink = link.function.kinked and isinstance(getattr(link.function, "atom", None), Kink)
    return is_kink and is_local and len(differences) <= 1
