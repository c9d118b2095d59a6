"""What a path returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.errors import suggestion
from proxdsl.paths.plots import plot_path
from proxdsl.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Point(Result):
    """The result at one value of a path."""

    at: float


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """The variables by name, at several values of `vary`. All have one row for each value.

    Rows that a limit or the callback kept the path from reaching hold NaN.
    """

    vary: str
    values: Array
    variables: dict[str, Any]
    objectives: Array  # as written
    gaps: Array  # NaN where no dual point can be built
    statuses: list[str]
    methods: list[str]
    iterations: Array
    seconds: float
    straight: bool = False  # whether straight lines between the rows are solutions too

    def __getitem__(self, name: str) -> Any:
        if name not in self.variables:
            hint = suggestion(str(name), self.variables) or f"There are {list(self.variables)}."
            row = " For the result at one value, call `.point(i)`." * isinstance(name, int)
            raise KeyError(f"no variable is called {name!r}. {hint}{row}")
        return self.variables[name]

    def __contains__(self, name: object) -> bool:
        return name in self.variables

    def __iter__(self) -> Iterator[Point]:
        return map(self.point, range(len(self)))

    def __len__(self) -> int:
        return len(self.values)

    def point(self, index: int) -> Point:
        """The result at `values[index]`."""
        gap = float(self.gaps[index])
        return Point(
            {name: np.array(np.asarray(rows)[index]) for name, rows in self.variables.items()},
            float(self.objectives[index]),
            self.statuses[index],
            None if np.isnan(gap) else gap,
            self.methods[index],
            int(self.iterations[index]),
            self.seconds,
            [],
            at=float(self.values[index]),
        )

    def plot(self, name: str | None = None, *, ax: Any = None) -> Any:
        """Draw each entry of a variable, by default the largest. Returns matplotlib's axes."""
        name = name or max(self.variables, key=lambda name: np.size(self[name]))
        return plot_path(self.vary, self.values, name, self[name], self.straight, ax)

    def __repr__(self) -> str:
        counts = Counter(self.statuses)
        outcome = ", ".join(f"{count} {status}" for status, count in counts.items())
        gap = np.fmax.reduce(self.gaps)
        methods = ", ".join(dict.fromkeys(filter(None, self.methods)))
        lines = [
            f"Path: {describe(self.vary, self.values)}",
            f"  {outcome}, largest gap {'none' if np.isnan(gap) else format(gap, '.1e')}",
            f"  {methods}, {self.iterations.sum()} iterations, {1e3 * self.seconds:.4g} ms",
        ]
        reached = self.iterations > 0
        for name, rows in self.variables.items():
            solved = np.asarray(rows)[reached]
            if solved.ndim == 1:
                summary = f"from {solved[0]:.6g} to {solved[-1]:.6g}"
            else:
                summary = (
                    f"{np.count_nonzero(solved[0])} to {np.count_nonzero(solved[-1])} non-zero"
                )
            lines.append(f"  {name}: shape {rows.shape}, {summary}")
        return "\n".join(lines)


def describe(vary: str, values: Array) -> str:
    if len(values) == 1:
        return f"{vary} = {values[0]:.6g}"
    return f"{len(values)} values of {vary}, from {values[0]:.6g} to {values[-1]:.6g}"
