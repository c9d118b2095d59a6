"""The rules under which several terms on the same entries have an exact joint prox.

Proxes don't compose in general. Whatever no rule here covers makes the model a composed one.
"""

from __future__ import annotations

import operator as op
from typing import Any, NamedTuple

import numpy as np

from proxdsl.arrays import Array, filled, is_positive
from proxdsl.calculus import Ball, Chain, Function, InSphere, Shifted, Weighted
from proxdsl.errors import Infeasible, Span
from proxdsl.split.plan import NoJointProx, refusal
from proxdsl.split.separable import Separable
from proxdsl.tape import assume, derive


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
    try:
        return in_turn(separable, coupled)
    except NoJointProx:
        ball = next((item for item in coupled if item.spherical and is_ball(item.function)), None)
        if ball is None:
            raise
        return within_ball(separable, [item for item in coupled if item is not ball], ball)


def is_ball(function: Function) -> bool:
    inner = function.inner if isinstance(function, Ball) else None
    return isinstance(inner, Weighted) and assume(is_positive, inner.weight)


def within_ball(separable: Separable, others: list[Coupled], ball: Coupled) -> tuple[Function, str]:
    """Any convex function with a prox, on a Euclidean ball."""
    function, rule = fuse(separable, others) if others else (separable.function(), separable.rule())
    if not function.convex:
        raise no_rule(ball, separable, others)
    sphere: Any = ball.function
    radius = derive(op.truediv, sphere.bound, sphere.inner.weight)
    centre = 0.0 if ball.centre is None else ball.centre
    if not assume(can_come_within, function, derive(filled, centre, separable.size), radius):
        raise Infeasible(f"no point satisfies `{ball.span}` and the other constraints")
    return InSphere(function, centre, radius), f"{rule}, at the multiplier of `{ball.span}`"


def can_come_within(function: Function, centre: Array, radius: Array) -> bool:
    return bool(np.linalg.norm(function.prox(centre, 1e-300) - centre) <= radius * (1 + 1e-14))


def in_turn(separable: Separable, coupled: list[Coupled]) -> tuple[Function, str]:
    """The sum, where its prox is that of one term after that of another."""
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
