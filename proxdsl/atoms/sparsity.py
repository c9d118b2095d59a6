"""Nonconvex penalties that favour zeros: the count of non-zeros, MCP and SCAD."""

from __future__ import annotations

import operator as op
from collections.abc import Callable
from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, clip, flatten, is_nonnegative, is_positive, is_zero
from proxdsl.atoms.registry import Scalar, function
from proxdsl.errors import Infeasible, ModelError
from proxdsl.expression import Atom, Blocks, Expression, summed
from proxdsl.tape import assume, derive


class Sparsifier(Atom):
    """A function that grows with each entry's size, on lower <= x <= upper.

    It holds its own bounds, because clipping a nonconvex prox afterwards is not exact.
    """

    convex = False
    sign, monotone, even = 1, "outward", True
    note = "The model is not convex: its answer is a stationary point, with no duality gap."
    lower: Array
    upper: Array
    # (xp, size, step): the nearer and the farther size at which the prox's cost may be least.
    basins: Callable[..., tuple[Array, Array]]

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        side = xp.sign(self.clipped(xp, v))
        near, far = (self.clipped(xp, side * size) for size in self.basins(xp, side * v, step))
        price = step * (self.value(xp, far) - self.value(xp, near))
        return xp.where(price < (far - near) * (v - (far + near) / 2), far, near)

    def clipped(self, xp: Any, v: Array) -> Array:
        return clip(xp, v, self.lower, self.upper)


class Nonzero(Sparsifier):
    """1 where x is not 0."""

    formula = "1 where x != 0"

    def __init__(self, lower: Array, upper: Array) -> None:
        self.lower, self.upper = lower, upper

    def value(self, xp: Any, x: Array) -> Array:
        return xp.where(x != 0, 1.0, 0.0)

    def basins(self, xp: Any, size: Array, step: Array) -> tuple[Array, Array]:
        return 0.0, size

    def within(self, lower: Array, upper: Array, size: int) -> Atom:
        return Nonzero(lower, upper)

    def level_set(self, bound: Array, strict: bool) -> Atom:
        most = derive(largest_count, bound, strict)
        if not assume(is_nonnegative, most):
            raise Infeasible("`norm0` can't be below 0")
        return FewNonzeros(most, self.lower, self.upper)


def largest_count(bound: Array, strict: bool) -> Array:
    """The largest whole number within the bound, which may itself be whole but for rounding."""
    return np.ceil(bound * (1 - 4 * EPSILON)) - 1 if strict else np.floor(bound * (1 + 4 * EPSILON))


class Rivals(Blocks):
    """The entries compete with each other, yet each may take a step of its own."""


class FewNonzeros(Sparsifier):
    """The indicator of at most `most` non-zero entries."""

    formula = "at most k non-zero entries"
    blocks = Rivals()

    def __init__(self, most: Array, lower: Array, upper: Array) -> None:
        self.most, self.lower, self.upper = most, lower, upper

    def value(self, xp: Any, x: Array) -> Array:
        return 0.0 * x

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        x = self.clipped(xp, v)
        dropped = len(x) - int(self.most)
        if dropped > 0:
            # Only the steps' ratios matter, and the steps themselves may be vanishingly small.
            saving = x * (2 * v - x) * ((xp.max(step) + 1e-300) / (step + 1e-300))
            saving = xp.where(self.clipped(xp, 0.0) != 0, xp.inf, saving)
            x[xp.argpartition(saving, dropped - 1)[:dropped]] = 0.0
        return x

    def within(self, lower: Array, upper: Array, size: int) -> Atom:
        if not assume(can_vanish, lower, upper, size, self.most):
            raise Infeasible("the bounds keep more entries away from zero than `norm0` allows")
        return FewNonzeros(self.most, lower, upper)


def can_vanish(lower: Array, upper: Array, size: int, most: Array) -> bool:
    return bool(np.count_nonzero(clip(np, np.zeros(size), lower, upper)) <= most)


def folded_value(xp: Any, size: Array, lam: Array, knee: Array, radius: Array) -> Array:
    size = xp.minimum(size, knee + radius * lam)
    return lam * size - xp.maximum(size - knee, 0.0) ** 2 / (2 * radius)


def folded_slope(xp: Any, size: Array, lam: Array, knee: Array, radius: Array) -> Array:
    return clip(xp, lam - (size - knee) / radius, 0.0, lam)


def folded_bend(size: Array, lam: Array, knee: Array, radius: Array) -> Array:
    return ((size > knee) & (size < knee + radius * lam)) / -radius


class Folded(Sparsifier):
    """Slope `lam` up to the size `knee`; from there it loses 1 in each `radius`, down to 0."""

    def __init__(self, lam: Array, knee: Array, radius: Array, lower: Array, upper: Array) -> None:
        self.lam, self.knee, self.radius = lam, knee, radius
        self.lower, self.upper = lower, upper
        self.plateau = knee + radius * lam

    def value(self, xp: Any, x: Array) -> Array:
        return folded_value(xp, xp.abs(x), self.lam, self.knee, self.radius)

    def slope(self, size: Array) -> Array:
        return folded_slope(np, size, self.lam, self.knee, self.radius)

    def bend(self, size: Array) -> Array:
        return folded_bend(size, self.lam, self.knee, self.radius)

    def basins(self, xp: Any, size: Array, step: Array) -> tuple[Array, Array]:
        soft, convex = xp.maximum(size - step * self.lam, 0.0), step < self.radius
        stretch = self.radius / xp.where(convex, self.radius - step, self.radius)
        only = xp.minimum(size, xp.maximum(soft, self.knee + stretch * (soft - self.knee)))
        near, far = xp.minimum(soft, self.knee), xp.maximum(size, self.plateau)
        return xp.where(convex, only, near), xp.where(convex, only, far)

    def within(self, lower: Array, upper: Array, size: int) -> Atom:
        return Folded(self.lam, self.knee, self.radius, lower, upper)

    @property
    def formula(self) -> str:  # type: ignore[override]
        bent = "m^2/(2*gamma)" if is_zero(self.knee) else "pos(m - lam)^2/(2*(gamma - 1))"
        return f"lam*m - {bent}, with m = min(|x|, gamma*lam)"


@function("norm0", kind="nonconvex")
def norm0(x: Expression) -> Expression:
    """The number of non-zero entries. Also `||x||_0`. A penalty, or a bound: `norm0(w) <= k`."""
    return summed(x.through(Nonzero(-np.inf, np.inf)))


@function("mcp", kind="nonconvex")
def mcp(x: Expression, lam: Array, gamma: Scalar) -> Expression:
    """The minimax concave penalty, summed: slope `lam` at 0, falling to 0 at gamma·lam."""
    if not assume(is_positive, gamma):
        raise ModelError("the `gamma` of `mcp` must be positive", mend="A usual choice is 3.")
    return summed(x.through(Folded(checked_slopes(lam, x), 0.0, gamma, -np.inf, np.inf)))


@function("scad", kind="nonconvex")
def scad(x: Expression, lam: Array, gamma: Scalar) -> Expression:
    """The SCAD penalty, summed: slope `lam` up to the size lam, falling to 0 at gamma·lam."""
    if not assume(is_positive, derive(op.sub, gamma, 2.0)):
        raise ModelError("the `gamma` of `scad` must be above 2", mend="A usual choice is 3.7.")
    lam = checked_slopes(lam, x)
    return summed(x.through(Folded(lam, lam, derive(op.sub, gamma, 1.0), -np.inf, np.inf)))


def checked_slopes(lam: Array, x: Expression) -> Array:
    if np.size(lam) > 1 and lam.shape != x.squeezed().shape:
        raise ModelError(
            f"`lam` must be one number or one for each entry: shape {x.shape}, not {lam.shape}"
        )
    if not assume(is_nonnegative, lam):
        raise ModelError("`lam` must not be negative")
    return derive(flatten, lam, x.squeezed().shape) if np.size(lam) > 1 else derive(np.max, lam)
