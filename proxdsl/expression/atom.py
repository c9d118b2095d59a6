"""The protocol that every atom follows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from proxdsl.arrays import Array
from proxdsl.expression.blocks import Blocks


class Atom:
    """A convex function f of a flat vector, with one value for each of its `blocks`.

    Having a method is the capability: a `gradient` lets the atom be part of g, a `prox` part
    of h, and a `conjugate` gives it a duality gap. Each takes the array namespace `xp` first.
    """

    formula = ""  # as `explain()` shows it
    note = ""  # advice that `explain()` adds
    blocks = Blocks()
    convex = True
    sign = 0  # 1 if never negative, -1 if never positive
    monotone = ""  # "increasing", "decreasing", or "outward": growing with each entry's size
    # f(t x) = t f(x) for t > 0, and f >= 0. Its conjugate is then 0 on the set that `flat` and
    # `gauge` describe, so it defines those instead.
    homogeneous = False
    radial = False  # it depends on each block only through its length
    doubt: Array = 0.0  # the relative error in its operator's Gram matrix, if that was computed
    quadratic = False  # its Hessian is the same everywhere
    even = False  # f(-x) = f(x)
    # Its prox keeps the order of neighbours, so any one convex function of each entry may follow.
    fusing = False
    asymptotic = False  # it can fall for ever without reaching its least value

    value: Callable[..., Array]  # (xp, x): for each block; infinite outside the domain
    gradient: Callable[..., Array]  # (xp, x): for each entry
    curvature: Callable[..., Array]  # (xp, x): the diagonal of the Hessian, or a scalar
    prox: Callable[..., Array]  # (xp, v, step): with a step >= 0 for each block
    conjugate: Callable[..., Array]  # (xp, v): for each block; infinite outside its domain
    # (x): the square of the atom at the expression x, in a simpler form, or None.
    squared: Callable[..., Any]
    # (bound): the lower and upper bounds on x's entries that say the same as f(x) <= bound.
    level_bounds: Callable[..., tuple[Array, Array]]
    # (bound, strict): the indicator of f(x) <= bound, where it has a projection of its own.
    level_set: Callable[..., Atom]

    @property
    def elementwise(self) -> bool:
        return type(self.blocks) is Blocks

    @property
    def sublinear(self) -> bool:
        """Whether f(t x) = t f(x) for t > 0, so that its conjugate is an indicator."""
        return self.homogeneous

    def hessian(self, xp: Any, x: Array) -> Callable[[Array], Array]:
        """The product with the Hessian at x, or with a positive stand-in for it."""
        curvature = self.curvature(xp, x)
        return lambda direction: curvature * direction

    def flat(self, xp: Any, v: Array) -> Array:
        """The projection of v on the cone of directions along which f never grows."""
        return 0.0

    def gauge(self, xp: Any, v: Array) -> Array:
        """For each block, the least s for which (v - flat(v)) / s is in the conjugate's domain."""
        return 0.0

    def interior(self) -> Array | None:
        """A point well inside the domain, or None if the domain is everything."""
        return None
