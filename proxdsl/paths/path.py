"""What a path returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.errors import suggestion


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """A model's solutions at several values of `vary`. Every array has one row for each value."""

    vary: str
    values: Array
    variables: dict[str, Any]
    objectives: Array  # as written
    gaps: Array  # NaN where no dual point can be built
    statuses: list[str]
    methods: list[str]
    iterations: Array
    seconds: float

    def __getitem__(self, name: str) -> Any:
        if name not in self.variables:
            hint = suggestion(str(name), self.variables) or f"There are {list(self.variables)}."
            raise KeyError(f"no variable is called {name!r}. {hint}")
        return self.variables[name]

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Path: {len(self)} values of {self.vary}, gap {np.max(self.gaps):.1e}"
