"""The public calls: `solve`, `Problem` and `prox`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any

import numpy as np

from proxdsl.arrays import Array, dense, is_finite
from proxdsl.atoms.square import Square
from proxdsl.emit import emit, replayed
from proxdsl.errors import ModelError, from_plain, suggestion
from proxdsl.explain import explain
from proxdsl.methods import Options, choose, drive
from proxdsl.methods.gradient import from_source
from proxdsl.methods.method import helpful_start
from proxdsl.model import Outline, Term, bind, check_matrices, outline_of
from proxdsl.model.binder import has_finite_entries
from proxdsl.model.data import read_numbers
from proxdsl.result import Check, Result
from proxdsl.split import Plan, Split, Task, split

Data = Mapping[str, Any]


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
    return _solve(outline, outline.gather(mapping, data), options, began)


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

    @property
    def text(self) -> str:
        return self._outline.program.span.text

    @property
    def split(self) -> Split:
        """The terms by class: `.smooth`, `.prox` and `.composed`."""
        return self._plan().split

    def solve(self, mapping: Data | None = None, /, **options_and_data: Any) -> Result:
        """Solve, with the options of `proxdsl.solve`. Data given here hold for this call only."""
        began = perf_counter()
        chosen = {n: options_and_data.pop(n) for n in Options._fields if n in options_and_data}
        given = self._outline.gather(mapping, options_and_data)
        for name in options_and_data:
            if name not in self._data:
                raise ModelError(
                    f"`{name}` is this problem's variable, so it takes no data",
                    self._outline.first_use.get(name),
                    f"To start from a value, pass `start={{{name!r}: ...}}`.",
                )
        data = {name: given.get(name, value) for name, value in self._data.items()}
        return _solve(self._outline, data, Options(**chosen), began)

    def explain(self) -> str:
        """The variables, g and h, the prox rule, the method, and why faster ones declined."""
        plan = self._plan()
        with np.errstate(all="ignore"):
            return explain(plan, choose(plan.task.objective, "auto"))

    def emit(self) -> str:
        """The source of a standalone module whose `solve(data, tol=1e-6)` solves this model."""
        with np.errstate(all="ignore"):
            return emit(self._outline, self._data)

    def check(self, mapping: Data | None = None, /, **variables: Any) -> Check:
        """The value, the constraint violation and the proven gap of any candidate point."""
        plan = self._plan()
        candidate = variables if mapping is None else {**_by_name(mapping), **variables}
        given = _read_point(plan, candidate, whole=True)
        with np.errstate(all="ignore"):
            point = {v: v.pack(given[v.name]) for v in plan.model.variables}
            value, violation = plan.model.value(point), plan.model.violation(point)
            # The best dual point is the optimum's, wherever the candidate lies.
            try:
                best = deque(choose(plan.task.objective, "auto").iterate(None, 1e-10), maxlen=1)[0]
            except FloatingPointError:
                return Check(value, violation, None)
            return Check(
                value, violation, best.gap_of(plan.model.sense * value - plan.task.constant)
            )

    def _plan(self) -> Plan:
        with np.errstate(all="ignore"):
            model = bind(self._outline, self._data)
            check_matrices(self._outline, self._data, model)
            return split(model)


def prox(
    text: str, v: Any, mapping: Data | None = None, /, *, step: float = 1.0, **data: Any
) -> Any:
    """The u that minimises f(u) + ‖u − v‖²/(2·step), for the f in `text`."""
    began, outline = perf_counter(), outline_of(text)
    given = outline.gather(mapping, data)
    v, step = _read_array({"v": v}, "v"), _read_array({"step": step}, "step")
    if step.shape or step <= 0:
        raise ModelError("`step` must be one positive number", mend="Leave it out for 1.")
    with np.errstate(all="ignore"):
        model = bind(outline, given, v.shape)
        if not model.variables:
            return np.array(v)
        (variable,) = model.variables
        parts = {variable: variable.unpacking}
        nearness = Term(Square(), 0.5 / step, parts, -np.ravel(v), outline.program.span)
        plan = split(model._replace(terms=[nearness, *model.terms]))
        # The objective is flat at its minimum, so u is only as exact as the root of the gap.
        return _run(outline, given, plan.task, Options(tol=1e-13), began)[variable.name]


def _solve(outline: Outline, data: Data, options: Options, began: float) -> Result:
    options.check()
    with np.errstate(all="ignore"):  # every outcome is checked, so warnings would only be noise
        if options.start is not None:
            plan = split(bind(outline, data))
            start = plan.pack(_read_point(plan, _by_name(options.start)))
            return _run(
                outline, data, plan.task, options, began, helpful_start(plan.task.objective, start)
            )
        task = replayed(outline, data) or split(bind(outline, data)).task
        return _run(outline, data, task, options, began)


def _run(
    outline: Outline, data: Data, task: Task, options: Options, began: float, start: Array = None
) -> Result:
    method, iterate, _ = choose(task.objective, options.method)
    try:
        if not (method.notices_bad_data or has_finite_entries(task.objective.operator)):
            raise FloatingPointError("the data are so large that their sums overflow")
        if options.method in ("fista", "ista") and task.slots:
            iterate = from_source(emit(outline, data), data, accelerate=options.method == "fista")
        return drive(task, method.name, iterate(start, options.tol), options, began)
    except FloatingPointError as error:
        check_matrices(outline, data, bind(outline, data))
        span = outline.program.objective.span
        raise ModelError(str(error), span, "Rescale the data, or pass a `start`.") from None


def _read_array(data: Data, name: str) -> Array:
    try:
        value = dense(read_numbers(data, name))
    except ValueError as error:
        raise from_plain(error) from None
    if not is_finite(value):
        raise ModelError(f"`{name}` holds NaN or infinity", mend="Give it finite values.")
    return value


def _by_name(point: Any) -> Data:
    if not isinstance(point, Mapping):
        raise ModelError(
            f"a point is a result, or a dict of arrays by name, not a {type(point).__name__}",
            mend='Write it as `{"w": values}`.',
        )
    return point


def _read_point(plan: Plan, given: Data, whole: bool = False) -> dict[str, Array]:
    """Values for the variables, as flat arrays. Unless `whole`, some may be left out."""
    shapes = {slot.name: slot.shape for slot in plan.task.slots}
    point = {}
    for name in given:
        if name not in shapes:
            mend = suggestion(str(name), shapes) or f"The variables are {', '.join(shapes)}."
            raise ModelError(f"`{name}` is not a variable of this model", mend=mend)
        value, shape = _read_array(given, name), shapes[name]
        if np.squeeze(value).shape != tuple(size for size in shape if size > 1):
            cause = f"`{name}` has shape {shape}, but its value has shape {value.shape}"
            raise ModelError(cause, mend="Give one value for each of its entries.")
        point[name] = np.ravel(value)
    if whole and (missing := [name for name in shapes if name not in point]):
        raise ModelError(f"there is no value for `{missing[0]}`", mend="Pass every variable.")
    return point
