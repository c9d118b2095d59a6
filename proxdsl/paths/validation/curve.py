"""What a cross-validation returns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from proxdsl.arrays import Array
from proxdsl.display.plots import plot_validation
from proxdsl.far import Home
from proxdsl.paths.path import describe
from proxdsl.result import Result
from proxdsl.tables import Labels


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The data-fit terms per held-out observation, at each of the `values` of `vary`."""

    vary: str
    values: Array
    scores: Array  # a row for each value and a column for each fold; NaN where a limit came first
    mean: Array
    stderr: Array  # NaN with only one fold
    best: float  # the value with the least mean
    one_se: float  # the strongest whose mean is within one standard error of that
    result: Result  # the fit to all rows at `best`
    folds: list[tuple[Array, Array]]  # the training and the held-out rows
    seconds: float

    def dressed(self, labels: Labels, home: Home | None) -> CrossValidation:
        return replace(self, result=self.result.dressed(labels, home))

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the mean with its standard error. Returns matplotlib's axes."""
        curve = self.values, self.mean, self.stderr
        return plot_validation(self.vary, *curve, self.best, self.one_se, ax)

    def __repr__(self) -> str:
        lines = [
            f"CrossValidation: {describe(self.vary, self.values)}",
            f"  {len(self.folds)} fold{'s' * (len(self.folds) > 1)}, {1e3 * self.seconds:.4g} ms",
        ]
        for name, value in ("best:  ", self.best), ("one_se:", self.one_se):
            row = self.values.tolist().index(value)
            loss = f"{self.mean[row]:.6g} ± {self.stderr[row]:.4g}"
            lines.append(f"  {name} {self.vary} = {value:.6g}, held-out loss {loss}")
        return "\n".join([*lines, repr(self.result)])
