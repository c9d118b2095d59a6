"""What a path returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from proxdsl.arrays import Array
from proxdsl.display.plots import plot_path
from proxdsl.display.summaries import entry_name
from proxdsl.errors import suggestion
from proxdsl.far import Home
from proxdsl.result import Record, Result
from proxdsl.tables import Labels, labelled

MOST_NAMED = 6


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
    variables: dict[str, Any]  # always plain arrays
    objectives: Array  # as written
    gaps: Array  # NaN where no dual point can be built
    statuses: list[str]
    methods: list[str]
    iterations: Array
    seconds: float
    straight: bool = False  # whether straight lines between the rows are solutions too
    labels: Labels = field(default_factory=dict)  # as in a result
    _duals_at: Callable[[float, float, dict[str, Any]], list[Any] | None] | None = None
    _home: Home | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_duals_at": None}  # it holds the data

    def dressed(self, labels: Labels, home: Home | None) -> Path:
        return replace(self, labels=labels, _home=home)

    def __getitem__(self, name: str) -> Any:
        if name not in self.variables:
            hint = suggestion(str(name), self.variables) or f"There are {list(self.variables)}."
            row = " For the result at one value, call `.point(i)`." * isinstance(name, int)
            raise KeyError(f"no variable is called {name!r}. {hint}{row}")
        if self._home:
            return self._home.array(self.variables[name])
        if name not in self.labels:
            return self.variables[name]
        rows = labelled(self.variables[name], (self.values, *self.labels[name]), name)
        return rows if isinstance(rows, np.ndarray) else rows.rename_axis(index=self.vary)

    def __contains__(self, name: object) -> bool:
        return name in self.variables

    def __iter__(self) -> Iterator[Point]:
        return map(self.point, range(len(self)))

    def __len__(self) -> int:
        return len(self.values)

    def point(self, index: int) -> Point:
        """The result at `values[index]`."""
        at, value = float(self.values[index]), float(self.objectives[index])
        variables = {name: np.array(rows[index]) for name, rows in self.variables.items()}
        gap = None if np.isnan(self.gaps[index]) else float(self.gaps[index])
        status, count = self.statuses[index], int(self.iterations[index])
        find = self._duals_at if status == "optimal" else None
        history = [Record(count, self.seconds, value, gap)] if count else []
        facts = value, status, gap, self.methods[index], count, self.seconds, history
        duals = find and partial(find, at, value, variables)
        return Point(variables, *facts, duals, labels=self.labels, _home=self._home, at=at)

    def plot(self, name: str | None = None, *, ax: Any = None) -> Any:
        """Draw each entry of a variable, by default the largest. Returns matplotlib's axes."""
        name = name or max(self.variables, key=lambda name: self.variables[name].size)
        rows, labels = np.asarray(replace(self, _home=None)[name]), self.labels.get(name)
        return plot_path(self.vary, self.values, name, rows, labels, self.straight, ax)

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
            solved = rows[reached]
            if solved.ndim == 1:
                summary = f"from {solved[0]:.6g} to {solved[-1]:.6g}"
            else:
                summary = (
                    f"{np.count_nonzero(solved[0])} to {np.count_nonzero(solved[-1])} non-zero"
                )
            lines.append(f"  {name}: shape {rows.shape}, {summary}")
            if name in self.labels:
                lines += entering(name, solved, self.labels[name])
        return "\n".join(lines)


def entering(name: str, rows: Array, labels: tuple[Any, ...]) -> list[str]:
    """The line that names the first entries to leave zero as the rows fill up, if any do."""
    active = rows.reshape(len(rows), -1) != 0
    active = active[np.argsort(active.sum(axis=1), kind="stable")]
    entries = np.flatnonzero(active.any(axis=0) & ~active[0])
    entries = entries[np.argsort(active[:, entries].argmax(axis=0), kind="stable")]
    names = [entry_name(name, rows.shape[1:], labels, entry) for entry in entries[:MOST_NAMED]]
    return [f"    first to enter: {'; '.join(names)}"] if names else []


def describe(vary: str, values: Array) -> str:
    if len(values) == 1:
        return f"{vary} = {values[0]:.6g}"
    return f"{len(values)} values of {vary}, from {values[0]:.6g} to {values[-1]:.6g}"
