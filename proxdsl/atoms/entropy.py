"""f(x) = x log x, and the Kullback-Leibler divergence f(a, b) = a log(a/b) - a + b."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from proxdsl.arrays import Array, is_nonnegative, is_positive, ratio
from proxdsl.atoms.euclidean import lanes
from proxdsl.atoms.log import NegativeLog
from proxdsl.atoms.logarithms import EDGE, descend_to_root, divergence, x_log_x
from proxdsl.atoms.observations import paired
from proxdsl.atoms.rearrange import vstack
from proxdsl.atoms.registry import function, same_shape
from proxdsl.calculus.roots import falling_root
from proxdsl.errors import ModelError
from proxdsl.expression import Atom, Blocks, Expression, common_shape, negated, stretched
from proxdsl.tape import assume


class DivergenceFrom(Atom):
    """x log(x/prior) - x + prior, for a positive prior."""

    formula = "x*log(x/b) - x + b"
    sign = 1

    def __init__(self, prior: Array) -> None:
        self.prior = prior

    def value(self, xp: Any, x: Array) -> Array:
        return divergence(xp, x, self.prior)

    def gradient(self, xp: Any, x: Array) -> Array:
        return xp.log(x / self.prior)

    def curvature(self, xp: Any, x: Array) -> Array:
        return 1 / x

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        def newton_step(x: Array) -> Array:
            return (x - v + step * self.gradient(xp, x)) / (x + step)

        # x - v and step log(prior/x) are equal, and no float's logarithm is below -750.
        near = xp.maximum(v, 0.0) + step * (750 + xp.abs(xp.log(self.prior)))
        far = self.prior * xp.exp(xp.minimum(ratio(v, step), 700.0))
        bound = xp.where(v >= 700 * step, near, xp.minimum(near, far))
        return descend_to_root(xp, newton_step, bound)

    def conjugate(self, xp: Any, v: Array) -> Array:
        return self.prior * xp.expm1(v)

    def interior(self) -> Array:
        return 1.0


class NegativeEntropy(DivergenceFrom):
    """x log x, which differs by a constant from the divergence from 1/e."""

    formula = "x*log(x)"
    sign = 0

    def __init__(self) -> None:
        super().__init__(np.exp(-1.0))

    def value(self, xp: Any, x: Array) -> Array:
        return x_log_x(xp, x)

    def conjugate(self, xp: Any, v: Array) -> Array:
        return xp.exp(v - 1)


class DivergenceOf(Atom):
    """counts log(counts/x) - counts + x, for counts that are not negative."""

    formula = "a*log(a/x) - a + x"
    sign = 1

    def __init__(self, counts: Array) -> None:
        self.counts = counts

    def value(self, xp: Any, x: Array) -> Array:
        return divergence(xp, self.counts, x)

    def gradient(self, xp: Any, x: Array) -> Array:
        return 1 - ratio(self.counts, x)

    def curvature(self, xp: Any, x: Array) -> Array:
        return ratio(ratio(self.counts, x), x)

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        return NegativeLog().prox(xp, v - step, step * self.counts)

    def gauge(self, xp: Any, v: Array) -> Array:
        return xp.maximum(v, 0.0)

    def conjugate(self, xp: Any, v: Array) -> Array:
        inside = (v < 1) | ((self.counts == 0) & (v <= 1 + EDGE))
        return xp.where(inside, -self.counts * xp.log1p(-xp.where(v < 1, v, 0.0)), xp.inf)

    def interior(self) -> Array:
        return 1.0


class JointDivergence(Atom):
    """a log(a/b) - a + b, where the first half of x is a and the second is b."""

    formula = "a*log(a/b) - a + b"
    sign, sublinear = 1, True

    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks

    def value(self, xp: Any, x: Array) -> Array:
        return divergence(xp, *x.reshape(2, -1))

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        # With r = log(a/b), the prox is a = p - step r and b = q + step (exp(r) - 1), or else 0.
        (p, q), rate = v.reshape(2, -1), xp.where(step > 0, step, 1.0)

        def second(r: Array) -> Array:
            return xp.maximum(q + rate * xp.expm1(r), 0.0)

        ends = xp.full(len(p), 350.0)
        r = falling_root(lambda r: p - rate * r - xp.exp(r) * second(r), -2 * ends, ends)
        a = xp.where(r < 0, xp.exp(r) * second(r), xp.maximum(p - rate * r, 0.0))
        pair = xp.array([a, xp.where(r < 0, second(r), a * xp.exp(-r))])
        return xp.where(step > 0, pair, v.reshape(2, -1)).ravel()

    def interior(self) -> Array:
        return 1.0


@function("entr", kind="elementwise", shape=same_shape)
def entr(x: Expression) -> Expression:
    """−x·log x for x ≥ 0, which is concave."""
    return negated(x.through(NegativeEntropy()))


@function("kl_div", kind="elementwise", shape=same_shape)
def kl_div(a: Expression, b: Expression) -> Expression:
    """a·log(a/b) − a + b, for a ≥ 0 and b ≥ 0."""
    if not a.parts:
        b, counts, shape = paired(b, a)
        if not assume(is_nonnegative, counts):
            raise ModelError("the first argument of `kl_div` must not be negative")
        return b.through(DivergenceOf(counts), shape)
    if not b.parts:
        a, prior, shape = paired(a, b)
        if not assume(is_positive, prior):
            mend = "Where it is 0 the first must be 0 too, so leave those entries out."
            raise ModelError("the second argument of `kl_div` must be positive", mend=mend)
        return a.through(DivergenceFrom(prior), shape)
    shape = common_shape([a, b])
    pair = vstack(*(stretched(x, shape).reshaped((math.prod(shape),)) for x in (a, b)))
    return pair.through(JointDivergence(lanes(pair.shape, 0)), shape)
