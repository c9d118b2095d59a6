"""Parts whose prox has no formula. Each search begins where the last one ended."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from proxdsl.arrays import EPSILON, Array, pick, ratio
from proxdsl.calculus.roots import any_prox, falling_root
from proxdsl.emit.splitting.part import Part, below_domain
from proxdsl.expression import Atom

MOST_STEPS = 60


class SmoothPart(Part):
    """A weighted atom that has only a gradient."""

    latest: Array = None

    def ascend(self, y: Array, image: Array, rho: Array) -> tuple[Array, Array]:
        function: Any = self.function
        guess = image if self.latest is None else self.latest
        self.latest = smooth_prox(
            function.atom, image + y / rho, lambda z: function.spread / rho, guess
        )
        return function.gradient(self.latest), self.latest


class LiftPart(Part):
    """atom(z) <= t. The projection is the atom's prox, at the price for which its value is t."""

    price: Array = 0.0
    latest: Array = None

    def shortfall(self, image: Array) -> Array:
        epigraph: Any = self.function
        return below_domain(epigraph.atom, image) * (np.arange(len(image)) < epigraph.size)

    def prox(self, v: Array, step: Array) -> Array:
        epigraph: Any = self.function
        atom, size = epigraph.atom, epigraph.size
        z, t = v[:size], v[size:]
        own, rise = atom.blocks.shared(pick(step, slice(size))), pick(step, slice(size, None))
        value = atom.value(np, z)

        def steps_at(price: Array) -> Array:
            return (price if np.ndim(value) else price[0]) * own

        def price_of(point: Array) -> Array:
            return np.maximum(atom.value(np, point) - t, 0.0) / rise

        def excess(price: Array) -> Array:
            reached = atom.value(np, any_prox(atom, z, steps_at(price)))
            return without_noise(reached - t - price * rise, np.abs(t))

        if hasattr(atom, "gradient") and atom.interior() is None:  # search for z, not its price
            guess = 0 * z if self.latest is None else self.latest
            z = self.latest = smooth_prox(
                atom, z, lambda p: atom.blocks.spread(steps_at(price_of(p))), guess
            )
            return np.append(z, t + price_of(z) * rise)
        if atom.homogeneous and (atom.radial or atom.elementwise):  # each block shrinks straight
            fall = own * ratio(value * value, atom.blocks.total(z * z))
            price = np.maximum(np.maximum((value - t) / (fall + rise), -t / rise), 0.0)
        else:  # outside the atom's domain, only a positive price gives a finite excess
            is_lost = ~np.isfinite(value) & (self.price + 0 * t == 0)
            guess = np.where(is_lost, (np.abs(t) + 1e-30) / rise, self.price)
            price = self.price = root_near(excess, guess, rise, 0.0)
        return np.append(any_prox(atom, z, steps_at(price)), t + price * rise)


def smooth_prox(atom: Atom, v: Array, steps: Callable[[Array], Array], guess: Array) -> Array:
    """The z at which z + steps(z) · gradient(z) is v."""

    def pull(z: Array) -> Array:
        own = steps(z)
        push = np.where(own > 0, own * atom.gradient(np, z), 0.0)
        return without_noise(v - z - push, np.abs(v) + np.abs(z))

    if atom.elementwise:
        return root_near(pull, guess, 1.0, -np.inf)
    return joint_root(pull, guess, lambda z: 1 + steps(z) * atom.curvature(np, z))


def without_noise(excess: Array, size: Array) -> Array:
    return np.where(np.abs(excess) <= 16 * EPSILON * size, 0.0, excess)


def root_near(excess: Callable[[Array], Array], guess: Array, fall: Array, least: float) -> Array:
    """The root of each entry, which falls at least at the rate `fall`; or else `least`."""
    first = np.clip(excess(guess), -1e300, 1e300)
    far = np.maximum(guess + np.clip(first / fall, -1e300, 1e300), least)
    # The guess improves with every call, so a root that is far better than it will do. The bar
    # drops as the search goes on, for a guess whose own excess is near the rounding level.
    shares = (1e-12 * 10.0 ** min(count, 9) for count in itertools.count())

    def rough(z: Array) -> Array:
        left = excess(z)
        return np.where(
            np.abs(left) <= next(shares) * np.minimum(np.abs(first), fall * np.abs(z)), 0.0, left
        )

    return falling_root(rough, np.minimum(guess, far), np.maximum(guess, far))


def joint_root(pull: Callable[[Array], Array], z: Array, bends: Callable[[Array], Array]) -> Array:
    """Where a convex function's downhill `pull` vanishes, by Barzilai and Borwein's steps."""
    if not np.isfinite(left := pull(z)).all():  # a user's function is often for positive entries
        z = np.abs(z) + (np.abs(z).max() or 1.0)
        left = pull(z)
    steps, length, goal = 1 / bends(z), 1.0, 1e-8 * (left @ left)
    for _ in range(MOST_STEPS):
        if not left @ left > goal:
            break
        move = length * steps * left
        after = pull(z + move)
        if after @ after < 4 * left @ left:
            z, length = z + move, ratio(move @ (move / steps), abs(move @ (left - after))) or 1.0
            left = after
        else:
            length /= 4
    return z
