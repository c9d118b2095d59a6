"""Each kind of result as text, as JSON, as a table and as a picture."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product, zip_longest
from typing import Any

import numpy as np

from proxdsl.cli.inputs import Inputs, label_text
from proxdsl.cli.roles import BINARY_LOSSES
from proxdsl.cli.text import aligned, figure
from proxdsl.paths import CrossValidation, Path
from proxdsl.result import SOLVED, Result

MOST_ROWS, MOST_COLUMNS = 40, 10


@dataclass(frozen=True)
class Report:
    """The forms are made only when they are asked for."""

    status: str
    text: Callable[[], str]
    facts: Callable[[], dict[str, Any]]
    rows: Callable[[], Iterator[Sequence[Any]]] = lambda: iter(())
    arrays: Callable[[], Mapping[str, Any]] = dict
    draw: Callable[[Any], Any] = lambda axes: None


class Named:
    """Variables with the names that the data give their entries."""

    def __init__(self, inputs: Inputs, variables: Mapping[str, Any]) -> None:
        self.inputs, self.variables = inputs, variables

    def axes(self, name: str) -> list[Sequence[Any]]:
        sizes = zip_longest(np.shape(self.variables[name]), self.inputs.labels.get(name, ()))
        return [labels or range(size) for size, labels in sizes]

    def entries(self, name: str) -> list[str]:
        places = (", ".join(map(str, place)) for place in product(*self.axes(name)))
        return [f"{name}[{place}]" if place else name for place in places]

    def facts(self) -> dict[str, Any]:
        return {"labels": self.inputs.labels, "classes": self.inputs.classes}

    def rows(self) -> Iterator[Sequence[Any]]:
        yield "variable", "row", "column", "value"
        for name, value in self.variables.items():
            entries = zip(product(*self.axes(name)), np.ravel(value).tolist(), strict=True)
            yield from ((name, *(*place, "", "")[:2], entry) for place, entry in entries)

    def text(self, whole: bool) -> str:
        parts = [self.variable_text(name, whole) for name in self.variables]
        for name, classes in self.inputs.classes.items():
            if self.inputs.roles.labels[name] in BINARY_LOSSES:
                low, high = map(label_text, classes)
                parts.append(f"{name}: positive scores mean `{high}`, and negative ones `{low}`")
        return "\n\n".join(parts)

    def variable_text(self, name: str, whole: bool) -> str:
        value = np.asarray(self.variables[name])
        if not value.shape:
            return f"{name} = {figure(value)}"
        matrix, (rows, *columns) = value.reshape(len(value), -1), self.axes(name)
        shown, width, left_out = np.arange(len(matrix)), matrix.shape[1], ""
        if not whole and len(shown) > MOST_ROWS:
            shown, left_out = np.flatnonzero(matrix.any(axis=1)), "zeros are not shown"
        if not whole and (len(shown) > MOST_ROWS or width > MOST_COLUMNS):
            shown, width, left_out = shown[:MOST_ROWS], MOST_COLUMNS, "only the first are shown"
        table = [["", *map(str, names[:width])] for names in columns]
        table += [[str(rows[row]), *map(figure, matrix[row, :width])] for row in shown.tolist()]
        count = f"{np.count_nonzero(value):,} of {' x '.join(f'{n:,}' for n in value.shape)}"
        note = [f"  ({left_out}; --all prints every entry)"] * bool(left_out)
        return "\n".join([f"{name}: {count} non-zero", *aligned(table), *note])


def summary(result: Result) -> str:
    gap = "none" if result.gap is None else f"{result.gap:.1e}"
    steps = f"{result.iterations:,} iteration{'s' * (result.iterations != 1)}"
    return (
        f"{result.status}: value {result.value:.10g}, gap {gap}\n"
        f"{result.method}, {steps}, {result.seconds:.3g} s"
    )


def of_result(result: Result, inputs: Inputs, whole: bool) -> Report:
    named = Named(inputs, result.variables)

    def facts() -> dict[str, Any]:
        keys = "status", "value", "gap", "variables", "method", "iterations", "seconds"
        return {key: getattr(result, key) for key in keys} | named.facts()

    return Report(
        result.status,
        lambda: f"{summary(result)}\n\n{named.text(whole)}",
        facts,
        named.rows,
        lambda: result.variables,
        lambda axes: result.plot(ax=axes),
    )


def spread(count: int, whole: bool, *needed: int) -> list[int]:
    """The rows of a long table that are printed."""
    step = 1 if whole or count <= MOST_ROWS else -(-2 * count // MOST_ROWS)
    return sorted({*range(0, count, step), count - 1, *needed})


def thinned(table: list[list[str]], count: int) -> str:
    note = f"  ({len(table) - 1} of {count} values; --all prints every one)"
    return "\n".join(aligned(table, left=0) + [note] * (len(table) <= count))


def of_path(path: Path, inputs: Inputs, whole: bool) -> Report:
    named, count = Named(inputs, path.point(0).variables), len(path)
    status = max(path.statuses, key=lambda status: (status not in SOLVED, status != "optimal"))
    flat = {name: np.reshape(rows, (count, -1)) for name, rows in path.variables.items()}
    main = max(flat, key=lambda name: flat[name].size)

    def text() -> str:
        table = [[path.vary, "objective", "gap", "status", f"non-zero in {main}"]]
        for row in spread(count, whole):
            size = np.count_nonzero(np.nan_to_num(flat[main][row]))
            numbers = figure(path.values[row]), figure(path.objectives[row])
            table.append([*numbers, f"{path.gaps[row]:.1e}", path.statuses[row], str(size)])
        return thinned(table, count)

    def facts() -> dict[str, Any]:
        keys = "vary", "values", "objectives", "gaps", "statuses", "variables", "seconds"
        return {"status": status} | {key: getattr(path, key) for key in keys} | named.facts()

    def rows() -> Iterator[Sequence[Any]]:
        yield path.vary, "objective", "gap", *(e for name in flat for e in named.entries(name))
        table = np.column_stack([path.values, path.objectives, path.gaps, *flat.values()])
        yield from (row.tolist() for row in table)

    def arrays() -> dict[str, Any]:
        return {path.vary: path.values, **path.variables}

    labelled = path.dressed(inputs.labels, None)
    return Report(status, text, facts, rows, arrays, lambda axes: labelled.plot(ax=axes))


def of_validation(curve: CrossValidation, inputs: Inputs, whole: bool) -> Report:
    refit, values = of_result(curve.result, inputs, whole), curve.values.tolist()
    columns = curve.values, curve.mean, curve.stderr

    def text() -> str:
        picks = {"best": values.index(curve.best), "one_se": values.index(curve.one_se)}
        table = [[curve.vary, "held-out loss", "standard error", ""]]
        for row in spread(len(values), whole, *picks.values()):
            marks = ", ".join(name for name, place in picks.items() if place == row)
            table.append([*(figure(column[row]) for column in columns), marks])
        fit = f"The fit to all rows at the best {curve.vary}, {figure(curve.best)}:"
        return f"{thinned(table, len(values))}\n\n{fit}\n{refit.text()}"

    def facts() -> dict[str, Any]:
        keys = "vary", "values", "mean", "stderr", "best", "one_se", "seconds"
        return refit.facts() | {"status": status} | {key: getattr(curve, key) for key in keys}

    def rows() -> Iterator[Sequence[Any]]:
        yield curve.vary, "mean", "stderr"
        yield from np.column_stack(columns).tolist()

    def arrays() -> dict[str, Any]:
        return {curve.vary: curve.best, **refit.arrays()}

    cut_short = np.isnan(curve.mean).any() and refit.status in SOLVED
    status = "stopped" if cut_short else refit.status
    return Report(status, text, facts, rows, arrays, lambda axes: curve.plot(ax=axes))
