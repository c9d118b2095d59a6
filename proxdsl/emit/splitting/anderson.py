"""Anderson's extrapolation of a fixed-point iteration, with a safeguard."""

from __future__ import annotations

import numpy as np

from proxdsl.arrays import Array

RELAXATION = 1.6  # any multiple of a step up to 2 converges
MEMORY = 2**24  # bytes of earlier points, beyond which fewer are kept


class Anderson:
    """Mixes the latest steps so that their moves cancel, in the norm that the steps shrink."""

    def __init__(self, size: int, half: int) -> None:
        self.depth, self.half = min(max(MEMORY // (8 * size), 4), 20), half
        self.ends, self.moves = np.empty((self.depth, size)), np.empty((self.depth, half))
        self.gram = np.zeros((self.depth, self.depth))
        self.forget()

    def forget(self) -> None:
        self.count, self.residual = 0, np.inf
        self.latest: tuple[Array, Array, Array] | None = None

    def next(self, point: Array, move: Array, weighted: Array) -> Array:
        """The point from which to step next. The step from `point` was `move`."""
        end, own = point + RELAXATION * move, move[: self.half]
        residual, latest = own @ weighted, self.latest
        if latest is not None and self.count and not residual <= self.residual:
            self.forget()  # the mixture was worse than the plain step, so take that
            return latest[0]
        self.latest, self.residual = (end, own, weighted), residual
        if latest is None:
            return end
        slot, self.count = self.count % self.depth, self.count + 1
        kept = min(self.count, self.depth)
        np.subtract(end, latest[0], out=self.ends[slot])
        np.subtract(own, latest[1], out=self.moves[slot])
        moves, gram = self.moves[:kept], self.gram[:kept, :kept]
        gram[slot] = gram[:, slot] = moves @ (weighted - latest[2])
        damped = gram + 1e-8 * (abs(gram.trace()) + abs(residual) + 1e-300) * np.eye(kept)
        try:
            return end - np.linalg.solve(damped, moves @ weighted) @ self.ends[:kept]
        except np.linalg.LinAlgError:
            return end
