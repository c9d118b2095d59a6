"""What the methods and the certificate ask of g's outer function and of h."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from proxdsl.arrays import Array, dot


class Function:
    """A function of a flat vector. This base class is the function 0.

    A constraint's indicator has the value 0: it is only evaluated at points that its prox gave.
    A `step` is a scalar or one value for each entry, as `even_out` allows.
    """

    separable = True  # a sum of functions of single entries
    kinked = True  # separable, and linear on either side of one point
    quadratic = True  # its Hessian is the same everywhere
    doubt: Array = 0.0  # as for an atom
    convex = True
    has_conjugate = True
    asymptotic = False

    def value(self, x: Array) -> float:
        return 0.0

    def gradient(self, x: Array) -> Array:
        return np.zeros_like(x)

    def curvature(self, x: Array) -> Array:
        """The diagonal of the Hessian, or a scalar."""
        return 0.0

    def hessian(self, x: Array) -> Callable[[Array], Array]:
        return np.zeros_like

    def interior(self, size: int) -> Array:
        """A point well inside the domain, with NaN at the entries that may be anything."""
        return np.full(size, np.nan)

    def has_domain(self, size: int) -> bool:
        """Whether it is infinite somewhere."""
        return not np.isnan(self.interior(size)).all()

    def prox(self, v: Array, step: Array) -> Array:
        """argmin over x of f(x) + Σ (x - v)² / (2 step)"""
        return v

    def even_out(self, curvatures: Array) -> Array:
        """The curvatures, raised to one value wherever the prox needs one step."""
        return curvatures

    def flat(self, v: Array) -> Array:
        """The part of v along which the function never grows: no dual point may have one."""
        return v

    def gauge(self, v: Array) -> float:
        """For a v with no flat part, an s that puts v / max(s, 1) in the conjugate's domain."""
        return 0.0

    def conjugate(self, v: Array) -> float:
        """sup over x of v·x - f(x), or more, for a v with no flat part and a gauge up to 1."""
        return 0.0

    def diameter(self) -> Array:
        """How far each entry can range within the domain."""
        return np.inf

    def fenchel_gap(self, x: Array, v: Array) -> float:
        """Never negative, and zero just where v is a subgradient at x."""
        return self.value(x) + self.conjugate(v) - dot(x, v)
