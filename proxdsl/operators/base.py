"""What every linear map can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from proxdsl.arrays import Array


class Operator(ABC):
    """A linear map A from vectors of `width` entries to vectors of `height` entries.

    Neither `apply` nor `adjoint` writes to its argument, but either may return it.
    """

    height: int
    width: int
    explicit = False  # whether `columns` costs no more than its output

    @property
    def far(self) -> Any:
        """A matrix within it that stays where it is, or None."""
        return next((part.far for part in self.operands() if part.far), None)

    def operands(self) -> list[Operator]:
        return []

    @abstractmethod
    def apply(self, x: Array) -> Array:
        """A @ x"""

    @abstractmethod
    def adjoint(self, u: Array) -> Array:
        """A.T @ u"""

    def squared_adjoint(self, weights: Array) -> Array:
        """(A*A).T @ weights, the weighted squared norms of the columns, or an estimate."""
        random, roots = np.random.default_rng(0), np.sqrt(weights)
        probes = (roots * random.choice([-1.0, 1.0], self.height) for _ in range(16))
        norms: Array = sum(self.adjoint(probe) ** 2 for probe in probes) / 16
        # Differences as small as the probes' own noise would only mislead.
        typical = np.median(norms)
        return np.where((norms > typical / 8) & (norms < typical * 4), typical, norms)

    def columns(self, index: Array) -> Array:
        """A[:, index], dense or sparse, for distinct positions. It may share A's memory."""
        if (far := self.far) and not far.may_fetch(len(index)):
            raise far.refusal()
        block = np.empty((self.height, len(index)), order="F")
        for place, position in enumerate(index):
            unit = np.zeros(self.width)
            unit[position] = 1.0
            block[:, place] = self.apply(unit)
        return block

    def inverse(self) -> Operator | None:
        """The inverse, where that is as cheap as the operator and safe to work through."""
        return None

    def sign(self) -> int:
        """1 if no entry is negative, -1 if none is positive, and 0 if that isn't known."""
        return 0


class Adjoint(Operator):
    """The transpose of an operator that only moves or copies entries."""

    def __init__(self, inner: Operator) -> None:
        self.inner, self.height, self.width = inner, inner.width, inner.height

    def apply(self, x: Array) -> Array:
        return self.inner.adjoint(x)

    def adjoint(self, u: Array) -> Array:
        return self.inner.apply(u)

    def squared_adjoint(self, weights: Array) -> Array:
        return self.inner.apply(weights)

    def sign(self) -> int:
        return 1
