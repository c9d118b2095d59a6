"""From an outline with its data to a result, or to the judgement of a candidate point."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from proxdsl.arrays import Array, dense, in_float64, is_finite
from proxdsl.certify import State
from proxdsl.emit import emit, replayed
from proxdsl.errors import ModelError, from_plain, suggestion
from proxdsl.methods import Options, choose, drive
from proxdsl.methods.choice import wants_composed
from proxdsl.methods.gradient import from_source
from proxdsl.methods.method import helpful_start
from proxdsl.methods.punctual import Run, punctual
from proxdsl.methods.relay import relayed
from proxdsl.methods.sharpening import sharpened
from proxdsl.model import Model, Outline, bind, check_matrices
from proxdsl.model.binder import has_finite_entries
from proxdsl.model.data import read_numbers
from proxdsl.result import Check, Result
from proxdsl.split import Plan, Task, composed_plan, split

Data = Mapping[str, Any]


def solve_outline(outline: Outline, data: Data, options: Options, began: float) -> Result:
    options.check()
    with np.errstate(all="ignore"):  # every outcome is checked, so warnings would only be noise
        model = partial(bind, outline, data)
        planner = composed_plan if wants_composed(options.method) else split
        if options.start is None or resumes(options.start):
            task = (planner is split and replayed(outline, data)) or planner(model()).task
            if options.start is None or earlier_state(task, options.start):
                return run(outline, data, task, options, began, None, model)
        plan = planner(model())
        start = plan.pack(read_point(plan, by_name(options.start)))
        start = helpful_start(plan.task.objective, start)
        return run(outline, data, plan.task, options, began, start, model)


def resumes(start: Any) -> bool:
    return isinstance(start, Result) and getattr(start._state, "duals", None) is not None


def earlier_state(task: Task, start: Any) -> State | None:
    """The last state behind a result, if it is of a composed model of just this one's shape."""
    if not resumes(start):
        return None
    state, objective = start._state, task.objective
    shapes = [(name, value.shape) for name, value in start.items()], list(map(len, state.duals))
    own = [(s.name, s.shape) for s in task.slots], [k.operator.height for k in objective.links]
    fits = shapes == own and len(state.x) == objective.operator.width
    return state if objective.links and fits else None


def run(
    outline: Outline,
    data: Data,
    task: Task,
    options: Options,
    began: float,
    start: Array = None,
    model: Callable[[], Model] | None = None,
) -> Result:
    """`model` binds the task's model again. Without it, g + h is never planned as composed."""

    def set_out() -> Run:
        choice = method, iterate, _ = choose(task.objective, options.method)
        if not (method.notices_bad_data or has_finite_entries(task.objective.operator)):
            raise FloatingPointError("the data are so large that their sums overflow")
        if is_emitted := options.method in ("fista", "ista") and bool(task.slots):
            iterate = from_source(emit(outline, data), data, accelerate=options.method == "fista")

        def states(x: Array, tol: float, *earlier: State) -> Iterator[State]:
            first = partial(iterate, x, tol, *earlier)
            return relayed(first, task, choice, tol, model) if options.method == "auto" else first()

        if method.composed and (earlier := earlier_state(task, options.start)):
            own = states(earlier.x, options.tol, earlier)
        else:
            own = states(start, options.tol)
        if task.constant and not is_emitted:
            own = sharpened(own, states, task, options.tol)
        return method.name, own

    try:
        if (limit := options.time_limit) is None:
            name, states = set_out()
        else:
            name, states = punctual(
                set_out, task.objective, start, lambda: perf_counter() - began >= limit
            )
        return drive(task, name, states, options, began, model)
    except FloatingPointError as error:
        check_matrices(outline, data, bind(outline, data))
        span = outline.program.objective.span
        raise ModelError(str(error), span, "Rescale the data, or pass a `start`.") from None


def check(plan: Plan, candidate: Data) -> Check:
    given = read_point(plan, candidate, whole=True)
    with np.errstate(all="ignore"):
        point = {v: v.pack(given[v.name]) for v in plan.model.variables}
        value, violation = plan.model.value(point), plan.model.violation(point)
        # The best dual point is the optimum's, wherever the candidate lies.
        choice = choose(plan.task.objective, "auto")
        first = partial(choice.iterate, None, 1e-10)
        states = relayed(first, plan.task, choice, 1e-10, lambda: plan.model)
        try:
            best = next(state for state in states if state.status != "running")
        except FloatingPointError:
            return Check(value, violation, None)
        task = best.source[0] if best.source else plan.task
        return Check(value, violation, best.gap_of(plan.model.sense * value - task.constant))


def read_array(data: Data, name: str) -> Array:
    try:
        value = in_float64(dense(read_numbers(data, name)))
    except ValueError as error:
        raise from_plain(error) from None
    if not is_finite(value):
        raise ModelError(f"`{name}` holds NaN or infinity", mend="Give it finite values.")
    return value


def by_name(point: Any) -> Data:
    if not isinstance(point, Mapping):
        raise ModelError(
            f"a point is a result, or a dict of arrays by name, not a {type(point).__name__}",
            mend='Write it as `{"w": values}`.',
        )
    return point


def read_point(plan: Plan, given: Data, whole: bool = False) -> dict[str, Array]:
    """Values for the variables, as flat arrays. Unless `whole`, some may be left out."""
    shapes = {slot.name: slot.shape for slot in plan.task.slots}
    point = {}
    for name in given:
        if name not in shapes:
            mend = suggestion(str(name), shapes) or f"The variables are {', '.join(shapes)}."
            raise ModelError(f"`{name}` is not a variable of this model", mend=mend)
        value, shape = read_array(given, name), shapes[name]
        if np.squeeze(value).shape != tuple(size for size in shape if size > 1):
            cause = f"`{name}` has shape {shape}, but its value has shape {value.shape}"
            raise ModelError(cause, mend="Give one value for each of its entries.")
        point[name] = np.ravel(value)
    if whole and (missing := [name for name in shapes if name not in point]):
        raise ModelError(f"there is no value for `{missing[0]}`", mend="Pass every variable.")
    return point
