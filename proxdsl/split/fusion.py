"""The rules under which several terms on the same entries have an exact joint prox.

Proxes don't compose in general. Whatever no rule here covers is refused.
"""

from __future__ import annotations

from typing import NamedTuple

from proxdsl.arrays import Array
from proxdsl.calculus import Chain, Function, Shifted, Weighted
from proxdsl.errors import Span
from proxdsl.split.plan import refusal
from proxdsl.split.separable import Separable


class Coupled(NamedTuple):
    """A term that couples entries: `function` of x[entries] - centre, and what the rules ask."""

    function: Function
    entries: Array | None
    centre: Array | None
    span: Span
    rule: str
    homogeneous: bool = False
    absolute: bool = False  # its prox moves each entry towards zero, and never past it
    spherical: bool = False  # it depends on the length of x only
    fusing: bool = False


def fuse(separable: Separable, coupled: list[Coupled]) -> tuple[Function, str]:
    """The sum of the terms, and its rule in words."""
    first, *others = sorted(coupled, key=lambda item: (item.spherical, not item.homogeneous))
    shifted = first.function if first.centre is None else Shifted(first.function, first.centre)
    if separable.is_empty and not others:
        return shifted, first.rule
    if first.function.separable and first.function.convex and not (others or separable.kink):
        # In one dimension, the least point of an interval is the nearest to the least of all.
        return separable.function(shifted), f"{first.rule}, then {separable.rule()}"
    box = None if others or separable.kink else separable.box
    if box and isinstance(shifted, Weighted) and hasattr(shifted.atom, "within"):
        bounded = shifted.atom.within(*box, separable.size)
        return Weighted(bounded, shifted.weight), f"{first.rule}, within the bounds"
    for item in coupled:
        if item.centre is not None:
            raise no_rule(item, separable, coupled)
    function, rule, homogeneous = first.function, first.rule, first.homogeneous
    if not separable.is_empty:
        centred = separable.is_homogeneous()
        if first.absolute and centred:
            # Within an orthant the kinks are linear, and the second prox keeps every sign.
            function, rule = (
                Chain(separable.function(), function),
                f"{separable.rule()}, then {rule}",
            )
        elif first.fusing and separable.is_uniform():
            # One increasing map of all entries keeps their order, and so the first's subgradient.
            function, rule = (
                Chain(function, separable.function()),
                f"{rule}, then {separable.rule()}",
            )
        else:
            raise no_rule(first, separable, coupled)
        homogeneous = homogeneous and centred
    for item in others:
        if not (homogeneous and item.spherical):
            raise no_rule(item, separable, coupled)
        # The second prox only scales x, which leaves a homogeneous function's subgradients alone.
        function, rule = Chain(function, item.function), f"{rule}, then {item.rule}"
        homogeneous = item.homogeneous
    return function, rule


def no_rule(item: Coupled, separable: Separable, coupled: list[Coupled]) -> Exception:
    spans = [*separable.spans, *(other.span for other in coupled if other is not item)]
    listed = " and ".join(f"`{span!s:.80}`" for span in list(dict.fromkeys(spans))[:4])
    return refusal(item.span, f"no exact prox is known for it together with {listed}")
