"""What a solve returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from proxdsl.display.plots import plot_convergence
from proxdsl.display.summaries import summary
from proxdsl.errors import suggestion
from proxdsl.far import Home
from proxdsl.tables import Labels, labelled

SOLVED = ("optimal", "stationary")  # the statuses that no limit has caused


class Record(NamedTuple):
    """One line of a solve's history."""

    iteration: int
    seconds: float
    value: float
    gap: float | None


class Check(NamedTuple):
    """How good a candidate point is."""

    value: float  # the objective as written
    violation: float  # the most by which it breaks a constraint
    gap: float | None  # a bound on how far its value is from the optimum, relatively


@dataclass(frozen=True, eq=False, repr=False)
class Result(Mapping[str, Any]):
    """The variables by name, and what is proven about them."""

    variables: dict[str, Any]  # always plain arrays
    value: float
    status: str
    gap: float | None
    method: str
    iterations: int
    seconds: float
    history: list[Record]
    # The multipliers or a way to find them, and the last state of a composed model's method.
    _duals: Callable[[], list[Any] | None] | list[Any] | None = None
    _state: Any = None
    labels: Labels = field(default_factory=dict)  # of the variables that tables gave names to
    _home: Home | None = None  # the device that the data are on

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def duals(self) -> list[Any] | None:
        """A multiplier for each comparison as written, with CVXPY's signs. None unless optimal."""
        if callable(find := self._duals):
            object.__setattr__(self, "_duals", find := find())
        return find

    def dressed(self, labels: Labels, home: Home | None) -> Self:
        return replace(self, labels=labels, _home=home)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the gap and the objective as they fell. Returns matplotlib's axes."""
        return plot_convergence(self.history, f"{self.method}: {self.status}", ax)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_duals": self.duals}

    def __getitem__(self, name: str) -> Any:
        if name not in self.variables:
            hint = suggestion(str(name), self.variables) or f"There are {list(self.variables)}."
            raise KeyError(f"no variable is called {name!r}. {hint}")
        if self._home:
            return self._home.array(self.variables[name])
        return labelled(self.variables[name], self.labels.get(name), name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        gap = "none" if self.gap is None else f"{self.gap:.1e}"
        lines = [
            f"Result: {self.status}, value {self.value:.10g}, gap {gap}",
            f"  {self.method}, {self.iterations} iterations, {1e3 * self.seconds:.3g} ms",
        ]
        for name, value in self.variables.items():
            lines += [f"  {line}" for line in summary(name, value, self.labels.get(name))]
        return "\n".join(lines)
