"""Comparisons, as bounds on affine expressions and limits on convex ones."""

from __future__ import annotations

import operator as op

import numpy as np

from proxdsl.arrays import Array, filled, is_finite, is_nonnegative, is_positive, pick
from proxdsl.atoms.balls import WorstBlock, dual_norm
from proxdsl.atoms.euclidean import root_of_squares
from proxdsl.errors import Infeasible, ModelError, Span
from proxdsl.expression import Atom, Expression, NotFinite, difference, negated, require_finite
from proxdsl.model.evaluator import Evaluator
from proxdsl.model.terms import Bounds, Comparison, Exchange, Limit, Term
from proxdsl.operators import Identity
from proxdsl.operators.algebra import column_sums, operator_sign, split_scale
from proxdsl.syntax import Constraint
from proxdsl.tape import assume, derive


class Constraints:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.bounds: list[Bounds] = []
        self.limits: list[Limit] = []
        self.comparisons: list[Comparison] = []

    def add(self, node: Constraint) -> None:
        sides = [self.evaluator.value(operand) for operand in node.operands]
        for left, relation, right in zip(sides, node.operators, sides[1:], strict=False):
            # The side with the variables keeps its sign, so that simple bounds stay exact.
            flipped = not left.parts
            try:
                excess = difference(right, left) if flipped else difference(left, right)
                above = (relation[0] == ">") != flipped
                self.compare(
                    excess, "==" if relation == "==" else ">" if above else "<", node, relation
                )
            except ValueError as error:
                raise self.evaluator.located(error, node) from None

    def compare(self, excess: Expression, side: str, node: Constraint, written: str) -> None:
        """Note that `excess` is below 0, above it or equal to it."""
        if side == ">" and not excess.is_affine:
            excess, side = negated(excess), "<"
        bound = 0.0 if excess.offset is None else derive(op.sub, 0.0, excess.flat_offset())
        if assume(has_nan, bound):
            raise NotFinite
        lower, upper = -np.inf if side == "<" else bound, np.inf if side == ">" else bound
        x = Expression(excess.shape, excess.parts, None)
        if not assume(can_hold, lower, upper, bool(x.parts)):
            raise Infeasible(f"the constraint `{node.span}` can never hold")
        plain, exchange = Bounds(x.parts, lower, upper, node.span), Exchange(side == "==")
        if x.is_affine:
            self.bounds += [plain] if x.parts else []
        elif side == "==" or any(assume(operator_sign, a) <= 0 for _, a in x.applications()):
            raise ModelError(
                "this constraint is not convex",
                mend="The rule: `convex <= concave`, `concave >= convex` or `affine == affine`. "
                "Check the direction, and the signs of the data.",
            )
        elif assume(is_unlimited, bound):
            plain = plain._replace(parts={})
        else:
            plain, exchange = self.limit(x, bound, len(written) == 1, node.span)
        self.comparisons.append(Comparison(x, lower, upper, plain, exchange))

    def limit(
        self, x: Expression, bound: Array, strict: bool, span: Span
    ) -> tuple[Bounds, Exchange]:
        """Note that the convex x is at most `bound`, and give the plain form of that."""
        if x.sign() > 0 and not assume(is_nonnegative, bound):
            raise Infeasible(f"the constraint `{span}` can never hold: its bound is negative")
        if found := as_bounds(x, bound, span):
            self.bounds.append(found[0])
            return found
        exchange = Exchange(False)
        if root := root_of_squares(x):
            x, bound = root, derive(np.sqrt, bound)
            exchange = Exchange(False, derive(op.mul, 2.0, bound))
        plain = Bounds(x.parts, -np.inf, bound, span)
        if x.size > 1 and (balls := as_balls(x, bound, span)):
            self.limits.append(balls)
        elif x.size > 1 or len(x.applications()) < len(x.parts):
            self.bounds.append(plain)
        else:
            terms = []
            for part, operator in x.applications():
                weight, inner = require_finite(column_sums(operator)), part.argument
                terms.append(Term(part.atom, weight, inner.parts, inner.flat_offset(), span))
            self.limits.append(Limit(terms, derive(pick, bound, 0), strict, span))
        return plain, exchange


def as_bounds(x: Expression, bound: Array, span: Span) -> tuple[Bounds, Exchange] | None:
    """`abs(w) <= c` and its like, as bounds on the atom's argument."""
    found = x.lone(Atom)
    if not (found and hasattr(found[0].atom, "level_bounds") and found[0].argument.is_affine):
        return None
    (scale, rest), argument = split_scale(found[1]), found[0].argument
    if not (isinstance(rest, Identity) and assume(is_positive, scale)):
        return None
    ends = found[0].atom.level_bounds(derive(op.truediv, bound, scale))
    if (offset := argument.flat_offset()) is not None:
        ends = derive(op.sub, ends[0], offset), derive(op.sub, ends[1], offset)
    lower, upper = (derive(spread_over, end, argument.size) for end in ends)
    exchange = Exchange(False, scale, found[0].atom, 0.0 if offset is None else offset)
    return Bounds(argument.parts, lower, upper, span), exchange


def as_balls(x: Expression, bound: Array, span: Span) -> Limit | None:
    """`norm2(W, axis=1) <= c` and its like, as a limit on the worst block."""
    if not (found := x.lone(Atom)):
        return None
    (scale, rest), inner = split_scale(found[1]), found[0].argument
    dual = dual_norm(found[0].atom, rest)
    if not (dual and assume(is_positive, scale) and assume(is_finite, bound)):
        return None
    atom = WorstBlock(dual, derive(op.truediv, bound, scale))
    return Limit([Term(atom, 1.0, inner.parts, inner.flat_offset(), span)], 0.0, False, span)


def spread_over(end: Array, size: int) -> Array:
    return filled(pick(end, 0), size) if np.size(end) == 1 < size and np.ndim(end) else end


def has_nan(value: Array) -> bool:
    return bool(np.isnan(value).any())


def is_unlimited(bound: Array) -> bool:
    return bool(np.all(bound == np.inf))


def can_hold(lower: Array, upper: Array, varies: bool) -> bool:
    if varies:
        return bool(np.all(lower < np.inf) and np.all(upper > -np.inf))
    return bool(np.all(lower <= 0) and np.all(upper >= 0))
