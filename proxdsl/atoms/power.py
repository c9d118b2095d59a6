"""f(x) = |x|ᵖ for p > 1, and f(x) = ±xᵖ on x >= 0 for p < 1: powers and roots."""

from __future__ import annotations

import operator as op
from typing import Any

import numpy as np

from proxdsl.arrays import Array, are_equal, dense, is_positive, is_sparse, is_zero, ratio
from proxdsl.atoms.euclidean import root_of_squares
from proxdsl.atoms.exponential import Exp, exp
from proxdsl.atoms.hinge import SquaredPos, squared_pos
from proxdsl.atoms.kink import Kink, absolute, pos
from proxdsl.atoms.log import Barrier
from proxdsl.atoms.logarithms import descend_to_root
from proxdsl.atoms.registry import function, same_shape
from proxdsl.atoms.square import Square, square, upright
from proxdsl.errors import ModelError
from proxdsl.expression import Atom, Expression, common_shape, constant, negated, scaled, stretched
from proxdsl.operators import Identity
from proxdsl.operators.algebra import is_one, split_scale
from proxdsl.tape import assume, derive


class HighPower(Atom):
    """|x|ᵖ, or max(x, 0)ᵖ if `one_sided`, for p > 1."""

    sign = 1

    def __init__(self, p: float, one_sided: bool) -> None:
        self.p, self.one_sided, self.even = p, one_sided, not one_sided
        self.monotone = "increasing" if one_sided else "outward"
        self.formula = f"max(x, 0)^{p:g}" if one_sided else f"|x|^{p:g}"

    def extent(self, xp: Any, x: Array) -> Array:
        return xp.maximum(x, 0.0) if self.one_sided else xp.abs(x)

    def value(self, xp: Any, x: Array) -> Array:
        return self.extent(xp, x) ** self.p

    def gradient(self, xp: Any, x: Array) -> Array:
        return xp.copysign(self.p * self.extent(xp, x) ** (self.p - 1), x)

    def curvature(self, xp: Any, x: Array) -> Array:
        # At 0 it is zero or infinite, and no guide to a step: that at 1 stands in.
        extent = self.extent(xp, xp.where(x == 0, 1.0, x))
        return self.p * (self.p - 1) * ratio(extent ** (self.p - 1), extent)

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        extent = self.extent(xp, v)

        def newton_step(x: Array) -> Array:
            pull = step * self.gradient(xp, x)
            return (x + pull - extent) / (x + (self.p - 1) * pull)

        with xp.errstate(all="ignore"):
            bound = xp.fmin(extent, (extent / (step * self.p)) ** (1 / (self.p - 1)))
        return xp.copysign(descend_to_root(xp, newton_step, bound), v) + self.flat(xp, v)

    def flat(self, xp: Any, v: Array) -> Array:
        return xp.minimum(v, 0.0) if self.one_sided else 0.0

    def conjugate(self, xp: Any, v: Array) -> Array:
        inside = (self.p - 1) * (xp.abs(v) / self.p) ** (self.p / (self.p - 1))
        return xp.where(self.flat(xp, v) < 0, xp.inf, inside)

    def level_bounds(self, bound: Array) -> tuple[Array, Array]:
        root = derive(np.power, bound, 1 / self.p)
        return -np.inf if self.one_sided else derive(op.neg, root), root

    def squared(self, x: Expression) -> Expression | None:
        return power_of_atom(self, x, 2.0)


class LowPower(Barrier):
    """-xᵖ for 0 < p < 1, and xᵖ for p < 0."""

    def __init__(self, p: float) -> None:
        self.p, self.sign = p, 1 if p < 0 else -1
        self.formula = f"x^{p:g}" if p < 0 else f"-x^{p:g}"

    def value(self, xp: Any, x: Array) -> Array:
        with xp.errstate(divide="ignore"):
            return xp.where(x < 0, xp.inf, self.sign * xp.abs(x) ** self.p)

    def gradient(self, xp: Any, x: Array) -> Array:
        return -abs(self.p) * x ** (self.p - 1)

    def curvature(self, xp: Any, x: Array) -> Array:
        return abs(self.p) * (1 - self.p) * x ** (self.p - 2)

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        # (x - v) x^(1 - p) = step |p|, solved for how far x is above max(v, 0).
        above, below, push = xp.maximum(v, 0.0), xp.maximum(-v, 0.0), step * abs(self.p)

        def newton_step(rise: Array) -> Array:
            x, move = above + rise, below + rise
            excess = xp.log(move) + (1 - self.p) * xp.log(x) - xp.log(push)
            return excess / (rise / move + (1 - self.p) * rise / x)

        return above + descend_to_root(xp, newton_step, push ** (1 / (2 - self.p)))

    def conjugate(self, xp: Any, v: Array) -> Array:
        with xp.errstate(divide="ignore"):
            at_best = self.sign * xp.abs(v / self.p) ** (self.p / (self.p - 1))
        return xp.where(v > 0, xp.inf, (self.p - 1) * at_best)

    def level_bounds(self, bound: Array) -> tuple[Array, Array]:
        least = derive(np.maximum, derive(op.mul, self.sign, bound), 0.0)
        return derive(np.power, least, 1 / self.p), np.inf

    def squared(self, x: Expression) -> Expression | None:
        return power_of_atom(self, x, 2.0)


@function("power", kind="elementwise", shape=same_shape)
def power(x: Expression, p: Expression) -> Expression:
    """xᵖ, also written `x^p`, where x or p is constant.

    Even powers hold on all reals, and 0 < p < 1 confines x to x ≥ 0. Other powers need an x that
    is provably not negative, such as `abs(w)`, `pos(w)` or `inv_pos(w)`.
    """
    if not (x.parts or p.parts):
        shape = common_shape([x, p])
        value = derive(raised, stretched(x, shape).offset, stretched(p, shape).offset)
        return Expression(shape, {}, value, x.spelled)
    if not x.parts:
        if not assume(is_positive, base := derive(dense, x.offset)):
            raise ModelError("a power with a variable in its exponent needs a positive base")
        return exp(scaled(p, Expression(x.shape, {}, derive(np.log, base), x.spelled)))
    if p.parts or p.size != 1:
        raise ModelError("the exponent must be one constant number")
    exponent = assume(float, p.reshaped(()).offset)
    if not np.isfinite(exponent):
        raise ModelError("the exponent must be finite")
    return fixed_power(x, exponent)


def raised(base: Any, exponent: Any) -> Any:
    if is_sparse(base) and not np.ndim(exponent) and exponent > 0:
        return base.copy().power(exponent)
    return op.pow(dense(base), dense(exponent))


def fixed_power(x: Expression, p: float) -> Expression:
    if p == 0:
        return constant(derive(np.ones, x.shape))
    if p == 1:
        return x
    if plain := merged_powers(x, p):
        return plain
    if p == 2:
        return square(x)
    if p == 0.5 and (root := root_of_squares(x)):
        return root
    if 0 < p < 1:
        return low_power(x, p)
    if x.sign() > 0 or (p > 0 and p % 2 == 0):
        return high_power(x, p, one_sided=False) if p > 0 else low_power(x, p)
    options = f"`abs(x)^{p:g}` or `pos(x)^{p:g}`" if p > 0 else f"`inv_pos(x)^{-p:g}`"
    raise ModelError(
        f"the power {p:g} is convex only where its base is not negative, and this one may be",
        mend=f"Write {options}.",
    )


def high_power(x: Expression, p: float, one_sided: bool) -> Expression:
    if p == 1:
        return pos(x) if one_sided else absolute(x)
    if p == 2:
        return squared_pos(x) if one_sided else square(x)
    return (x if one_sided else upright(x)).through(HighPower(p, one_sided))


def low_power(x: Expression, p: float) -> Expression:
    values = x.through(LowPower(p))
    return values if p < 0 else negated(values)


def merged_powers(x: Expression, p: float) -> Expression | None:
    """xᵖ as one atom, if x is a positive multiple of a power, a kink or an exponential."""
    found = x.lone(Atom) if x.offset is None else None
    if found is None:
        return None
    atom, inner, (scale, rest) = found[0].atom, found[0].argument, split_scale(found[1])
    scale = derive(op.neg, scale) if atom.sign < 0 else scale
    if not (isinstance(rest, Identity) and atom.elementwise):
        return None
    if not (assume(is_positive, scale) and (plain := power_of_atom(atom, inner, p))):
        return None
    plain = plain.reshaped((x.size,))
    return (plain if is_one(scale) else scaled(plain, derive(np.power, scale, p))).reshaped(x.shape)


def power_of_atom(atom: Atom, x: Expression, p: float) -> Expression | None:
    if isinstance(atom, Exp):
        return exp(scaled(x, p))
    if isinstance(atom, LowPower) and atom.p * p < 1:
        return low_power(x, atom.p * p)
    if isinstance(atom, HighPower) and atom.p * p >= 1:
        return high_power(x, atom.p * p, atom.one_sided)
    if isinstance(atom, Square | SquaredPos) and 2 * p >= 1:
        return high_power(x, 2 * p, one_sided=isinstance(atom, SquaredPos))
    if isinstance(atom, Kink) and p > 1:
        one_sided = assume(is_zero, atom.left)
        if one_sided or assume(are_equal, atom.right, derive(op.neg, atom.left)):
            return high_power(x if is_one(atom.right) else scaled(x, atom.right), p, one_sided)
    return None


@function("sqrt", kind="elementwise", shape=same_shape)
def sqrt(x: Expression) -> Expression:
    """√x for x ≥ 0, which is concave. The root of a sum of squares is a norm."""
    return power(x, constant(derive(np.float64, 0.5)))


@function("inv_pos", kind="elementwise", shape=same_shape)
def inv_pos(x: Expression) -> Expression:
    """1/x for x > 0."""
    return merged_powers(x, -1.0) or low_power(x, -1.0)
