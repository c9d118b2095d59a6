"""A benchmark case, and the instance that it builds for one seed."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

Solution = dict[str, Any]
Value = float | list[float]  # an objective, or one for each point of a path

ACCURACY = 1e-6


class Target(StrEnum):
    """What an answer's value must be near."""

    LEAST = "the least value that anyone found"
    # Where a lower value is not a better one: it may break a constraint, or be a held-out error.
    REFERENCE = "the first peer's value at its tightest tolerance"
    OWN = "the solver's own limit point"  # for nonconvex models


class MissingData(Exception):
    """The case needs real data that was not supplied."""


@dataclass(frozen=True)
class Instance:
    """What both sides solve. `ours.call` makes our side's call."""

    model: str  # names the objective function and the peers
    text: str
    data: dict[str, Any]
    hints: dict[str, Any] = field(default_factory=dict)  # for the peers only, free of charge
    call: str = "solve"  # the public function of proxdsl
    options: dict[str, Any] = field(default_factory=dict)  # its keywords, other than data
    target: Target = Target.LEAST
    accuracy: float = ACCURACY

    @property
    def inputs(self) -> dict[str, Any]:
        return self.hints | self.data

    @property
    def shape(self) -> str:
        """The size and layout of the largest array."""
        array = max(self.data.values(), key=np.size)
        size = " × ".join(f"{length:,}" for length in array.shape)
        if sparse.issparse(array):
            return f"{size} {array.format.upper()}"
        if array.ndim == 1:
            return size
        order = "C" if array.flags.c_contiguous else "F"
        return f"{size} {order}" + " float32" * (array.dtype == np.float32)


@dataclass(frozen=True)
class Source:
    """Where a case gets its numbers. Seed 0 has the nominal sizes; other seeds stray a little."""

    rng: np.random.Generator
    seed: int
    folder: Path | None

    def vary(self, value: float, spread: float) -> float:
        return value * float(np.exp(self.rng.uniform(-spread, spread))) if self.seed else value

    def size(self, nominal: int, multiple: int = 1) -> int:
        return multiple * round(self.vary(nominal, 0.15) / multiple)

    def load(self, name: str) -> dict[str, np.ndarray]:
        if self.folder is None or not (path := self.folder / f"{name}.npz").exists():
            raise MissingData(f"{name}.npz in --data")
        with np.load(path) as arrays:
            return dict(arrays)


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[Source], Instance]
    numbers: str = ""  # another case, whose random numbers this one shares

    def build(self, seed: int = 0, folder: str | Path | None = None) -> Instance:
        # Seeding by name keeps a case's numbers the same whichever other cases run.
        rng = np.random.default_rng([seed, zlib.crc32((self.numbers or self.name).encode())])
        return self.make(Source(rng, seed, Path(folder) if folder else None))
