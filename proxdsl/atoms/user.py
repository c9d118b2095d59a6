"""f(x) = a user's own convex function, given by its value and its gradient or its prox."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from itertools import permutations
from typing import Any, ClassVar

import numpy as np

from proxdsl.arrays import Array, Shape
from proxdsl.errors import ModelError
from proxdsl.expression import Atom, Expression, Whole
from proxdsl.tape import assume

AUDITED = 1e-4  # the relative error that a user's answers may have, as an iterative prox does


@dataclass(frozen=True)
class UserFunction:
    value: Callable[[Array], float]
    # What a bad return value raises. An emitted module has no ModelError of its own.
    failure: ClassVar[type[ValueError]] = ModelError

    def __post_init__(self) -> None:
        for field in fields(self):
            if not callable(given := getattr(self, field.name)):
                raise ModelError(f"`{field.name}` must be a function, not {given!r:.40}")


@dataclass(frozen=True)
class Smooth(UserFunction):
    """A differentiable convex function, to pass as data and call in the text.

    `value(x)` gives one number, or infinity outside the domain. `gradient(x)` has the shape of x.
    """

    gradient: Callable[[Array], Array]


@dataclass(frozen=True)
class Proximable(UserFunction):
    """A convex function with a known prox, to pass as data and call in the text.

    `value(x)` gives one number. `prox(v, step)` gives the u that minimises
    value(u) + ‖u − v‖²/(2·step), for one positive number `step`.
    """

    prox: Callable[[Array, float], Array]


class UserAtom(Atom):
    """The function `given`, which the text calls `label`, of an array of `shape`."""

    blocks = Whole()

    def __init__(self, given: Any, label: str, shape: Shape) -> None:
        self.given, self.label, self.shape = given, label, shape
        self.formula = f"your function {label}"
        self.calls, self.audited = 0, list[tuple[Array, ...]]()

    def ask(self, method: str, x: Array, *rest: float) -> Array:
        """The user's answer as a flat array. It works on a copy, and we keep a copy."""
        answer = np.asarray(getattr(self.given, method)(x.reshape(self.shape).copy(), *rest))
        shape = () if method == "value" else self.shape
        if answer.dtype.kind not in "biuf":
            raise self.complaint(method, f"real numbers, not {answer.tolist()!r:.40}")
        if answer.shape != shape and not answer.size == np.prod(shape) == 1:
            wanted = "one number" if method == "value" else f"shape {shape}"
            raise self.complaint(method, f"{wanted}, not shape {answer.shape}")
        return answer.astype(float).ravel()

    def complaint(self, method: str, wanted: str) -> ValueError:
        failure = getattr(self.given, "failure", ValueError)
        return failure(f"the {method} of `{self.label}` must return {wanted}")

    def audit(self, method: str, x: Array, slope: Array, doubt: Array) -> None:
        """Now and then, hold a subgradient against earlier ones. Every proof rests on them."""
        self.calls += 1
        if self.calls & (self.calls - 1) or not np.isfinite(value := self.ask("value", x)[0]):
            return
        self.audited.append((x.copy(), value, slope, doubt + AUDITED * np.abs(slope)))
        del self.audited[2:-2]  # the first ones lie furthest from the rest
        for (p, low, g, blur), (q, high, _, _) in permutations(self.audited, 2):
            slack = AUDITED * (abs(low) + abs(high)) + blur @ (np.abs(p) + np.abs(q))
            if low + g @ (q - p) > high + slack:
                raise self.complaint(method, "what fits its value, and that must be convex")

    def value(self, xp: Any, x: Array) -> Array:
        value = self.ask("value", x)[0] if xp.isfinite(x).all() else xp.inf
        if not value > -xp.inf:
            raise self.complaint("value", f"a number, or inf outside its domain, not {value}")
        return value


class UserSmooth(UserAtom):
    """A part of g. It has no conjugate, so a model with it has no duality gap."""

    def gradient(self, xp: Any, x: Array) -> Array:
        answer = self.ask("gradient", x)
        if xp.isnan(answer).any() and xp.isfinite(self.value(xp, x)):
            raise self.complaint("gradient", "numbers, not NaN")
        self.audit("gradient", x, answer, 0.0)
        return answer

    def curvature(self, xp: Any, x: Array) -> Array:
        """A stand-in with the right units: the first clear change of slope on the way downhill."""
        if not xp.isfinite(self.ask("value", x)[0]):
            return xp.nan
        slope = self.ask("gradient", x)
        steepness = xp.abs(slope).max()
        direction = -slope / steepness if 0 < steepness < xp.inf else xp.ones(len(x))
        for length in (1e-9 * xp.abs(x).max() or 1e-30) * 10.0 ** xp.arange(60):
            ahead = x + length * direction
            if not xp.isfinite(self.ask("value", ahead)[0]):
                return steepness / length
            change = xp.abs(self.ask("gradient", ahead) - slope).max()
            if change > steepness / 100:
                return change / length
        return 0.0

    def hessian_root(self, x: Array, units: Array) -> Array:
        """From differences of the gradient. Its error only slows Newton's steps a little."""
        slope, lengths = self.ask("gradient", x), 1e-6 * np.abs(x) + 1e-9 * units
        changes = np.array([self.ask("gradient", x + move) - slope for move in np.diag(lengths)])
        if not np.isfinite(balanced := changes * lengths).all():
            return balanced
        values, vectors = np.linalg.eigh(balanced + balanced.T)
        return (vectors * np.sqrt(np.maximum(values / 2, 0.0))).T / lengths


class UserProximable(UserAtom):
    """A part of h. Its one block makes the step one number."""

    def prox(self, xp: Any, v: Array, step: Array) -> Array:
        if not (step > 0 and xp.isfinite(v).all()):
            return v
        answer = self.ask("prox", v, float(step))
        if not xp.isfinite(answer).all():
            raise self.complaint("prox", "finite numbers, not NaN or infinity")
        self.audit("prox", answer, (v - answer) / step, AUDITED * xp.abs(v).max() / step)
        return answer


def has_gradient(given: Any) -> bool:
    return callable(getattr(given, "gradient", None))


def is_function(given: Any) -> bool:
    """Any object will do that has the methods of a Smooth or of a Proximable."""
    has_prox = callable(getattr(given, "prox", None))
    return callable(getattr(given, "value", None)) and (has_prox or has_gradient(given))


def apply_user_function(given: Any, label: str, x: Expression) -> Expression:
    assume(is_function, given)
    kind = UserSmooth if assume(has_gradient, given) else UserProximable
    return x.through(kind(given, label, x.shape), ())
