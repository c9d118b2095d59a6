"""The public calls: `solve`, `path`, `cross_validate`, `Problem` and `prox`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from proxdsl.arrays import is_far
from proxdsl.atoms.square import Square
from proxdsl.display.latex import latex
from proxdsl.emit import emit
from proxdsl.errors import ModelError
from proxdsl.explain import explain
from proxdsl.far import localised
from proxdsl.methods import Options, choose
from proxdsl.model import Outline, Term, bind, check_matrices, outline_of
from proxdsl.paths import CrossValidation, Path, trace, validate
from proxdsl.result import Check, Result
from proxdsl.solving import Data, by_name, check, read_array, run, solve_outline
from proxdsl.split import Plan, Split, split
from proxdsl.tables import check_point, labelled, labels_in, on_host, ties_of, unlabel, with_tables


def solve(
    text: str,
    mapping: Data | None = None,
    /,
    *,
    tol: float = 1e-6,
    method: str = "auto",
    max_iter: int | None = None,
    time_limit: float | None = None,
    start: Data | None = None,
    callback: Callable[[Result], Any] | None = None,
    verbose: bool = False,
    **data: Any,
) -> Result:
    """Solve the model in `text`, with data as keywords or in a mapping.

    The result's value is proven to be within `tol` of the optimum, relatively. `start` is an
    earlier result or a dict of arrays. `callback` gets the result so far after each iteration,
    and stops the solve by returning True.
    """
    began, outline = perf_counter(), outline_of(text)
    options = Options(tol, method, max_iter, time_limit, start, callback, verbose)
    return with_tables(solve_outline, outline, outline.gather(mapping, data), options, began)


def path(
    text: str,
    mapping: Data | None = None,
    /,
    *,
    vary: str,
    values: Any = None,
    **options_and_data: Any,
) -> Path:
    """Solve the model in `text` at each of the `values` of the number called `vary`.

    By default they are 100 weights, down from the least that zeroes the penalised variables.
    `values="knots"` gives the lasso's exact breakpoints. The options are those of `solve`:
    `time_limit` is for the whole path, and `callback` gets each finished point.
    """
    began, outline = perf_counter(), outline_of(text)
    options = take_options(options_and_data)
    data = outline.gather(mapping, options_and_data)
    return with_tables(trace, outline, data, options, began, vary, values)


def cross_validate(
    text: str,
    mapping: Data | None = None,
    /,
    *,
    vary: str,
    rows: str | Sequence[str],
    folds: Any = 5,
    values: Any = None,
    **options_and_data: Any,
) -> CrossValidation:
    """Choose among the `values` of `vary` by how well each fits rows that were held out.

    `rows` names the data that have a row for each observation. `folds` is a count, a
    scikit-learn splitter, or (train, test) pairs of positions. The rest is as for `path`.
    """
    began, outline = perf_counter(), outline_of(text)
    options = take_options(options_and_data)
    data = outline.gather(mapping, options_and_data)
    return with_tables(validate, outline, data, options, began, vary, values, rows, folds)


def take_options(keywords: dict[str, Any]) -> Options:
    """Remove the options from the keywords, which leaves the data."""
    return Options(**{name: keywords.pop(name) for name in Options._fields if name in keywords})


class Problem:
    """A model with its data: parsed, checked and planned. It holds the arrays, not copies."""

    __slots__ = ("_data", "_outline")
    _data: Data
    _outline: Outline

    def __init__(self, text: str, mapping: Data | None = None, /, **data: Any) -> None:
        outline = outline_of(text)
        object.__setattr__(self, "_outline", outline)
        object.__setattr__(self, "_data", outline.gather(mapping, data))
        self._plan()

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("a Problem can't be changed; pass new data to its `solve`")

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.text, self._data)

    def __repr__(self) -> str:
        return f"Problem({self.text!r}, with data {', '.join(self._data) or 'none'})"

    def _repr_latex_(self) -> str:
        ties = ties_of(self._outline, unlabel(self._outline, self._data)[0])
        ranks = {node: len(axes) for node, axes in ties.of_node.items()}
        return latex(self._outline, self._outline.variables(self._data), ranks)

    @property
    def text(self) -> str:
        return self._outline.program.span.text

    @property
    def split(self) -> Split:
        """The terms by class: `.smooth`, `.prox` and `.composed`."""
        return self._plan().split

    def solve(self, mapping: Data | None = None, /, **options_and_data: Any) -> Result:
        """Solve, with the options of `proxdsl.solve`. Data given here hold for this call only."""
        began, options = perf_counter(), take_options(options_and_data)
        data = self._with(mapping, options_and_data)
        return with_tables(solve_outline, self._outline, data, options, began)

    def path(
        self,
        mapping: Data | None = None,
        /,
        *,
        vary: str,
        values: Any = None,
        **options_and_data: Any,
    ) -> Path:
        """As `proxdsl.path`. Data given here hold for this call only."""
        began, options = perf_counter(), take_options(options_and_data)
        data = self._with(mapping, options_and_data)
        return with_tables(trace, self._outline, data, options, began, vary, values)

    def cross_validate(
        self,
        mapping: Data | None = None,
        /,
        *,
        vary: str,
        rows: str | Sequence[str],
        folds: Any = 5,
        values: Any = None,
        **options_and_data: Any,
    ) -> CrossValidation:
        """As `proxdsl.cross_validate`. Data given here hold for this call only."""
        began, options = perf_counter(), take_options(options_and_data)
        data = self._with(mapping, options_and_data)
        return with_tables(validate, self._outline, data, options, began, vary, values, rows, folds)

    def explain(self) -> str:
        """The variables, g and h, the prox rule, the method, and why faster ones declined."""
        plan = self._plan()
        with np.errstate(all="ignore"):
            return explain(plan, choose(plan.task.objective, "auto"))

    def emit(self) -> str:
        """The source of a standalone module whose `solve(data, tol=1e-6)` solves this model."""
        data, _ = unlabel(self._outline, self._data)
        if far := next(filter(is_far, data.values()), None):
            raise ModelError(
                f"an emitted module takes its data in memory, and `{far.name}` is not there",
                mend="Emit from a problem with NumPy arrays, or solve this one with `solve`.",
            )
        with np.errstate(all="ignore"):
            return emit(self._outline, data)

    def check(self, mapping: Data | None = None, /, **variables: Any) -> Check:
        """The value, the constraint violation and the proven gap of any candidate point."""
        candidate = variables if mapping is None else {**by_name(mapping), **variables}
        check_point(candidate, unlabel(self._outline, self._data)[1], "the candidate's")
        return check(self._plan(), on_host(candidate))

    def _with(self, mapping: Data | None, keywords: dict[str, Any]) -> Data:
        """The problem's data, with those of one call in their place."""
        given = self._outline.gather(mapping, keywords)
        for name in keywords:
            if name not in self._data:
                raise ModelError(
                    f"`{name}` is this problem's variable, so it takes no data",
                    self._outline.first_use.get(name),
                    f"To start from a value, pass `start={{{name!r}: ...}}`.",
                )
        return {name: given.get(name, value) for name, value in self._data.items()}

    def _plan(self) -> Plan:
        data, _ = unlabel(self._outline, self._data)
        with np.errstate(all="ignore"):
            model = bind(self._outline, data)
            check_matrices(self._outline, data, model)
            return split(model)


def prox(
    text: str, v: Any, mapping: Data | None = None, /, *, step: float = 1.0, **data: Any
) -> Any:
    """The u that minimises f(u) + ‖u − v‖²/(2·step), for the f in `text`."""
    began, outline = perf_counter(), outline_of(text)
    gathered, own = outline.gather(mapping, data), labels_in({"v": v}).get("v")
    near, home = localised({"v": v, "step": step})
    v, step = read_array(near, "v"), read_array(near, "step")
    if step.shape or step <= 0:
        raise ModelError("`step` must be one positive number", mend="Leave it out for 1.")
    known = dict.fromkeys(outline.variables(gathered), own) if own else None
    given, labels = unlabel(outline, gathered, known=known, shape=v.shape)
    with np.errstate(all="ignore"):
        model = bind(outline, given, v.shape)
        if not model.variables:
            return home.array(v) if home else labelled(np.array(v), own, None)
        (variable,) = model.variables
        parts = {variable: variable.unpacking}
        nearness = Term(Square(), 0.5 / step, parts, -np.ravel(v), outline.program.span)
        plan = split(model._replace(terms=[nearness, *model.terms]))
        # The objective is flat at its minimum, so u is only as exact as the root of the gap.
        result = run(outline, given, plan.task, Options(tol=1e-13), began)
    return result.dressed(labels, home)[variable.name]
