"""A plan as the source of a standalone module, and running that source."""

from __future__ import annotations

import linecache
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from proxdsl.compiler import COMPILABLE
from proxdsl.emit import loop
from proxdsl.emit.library import collect
from proxdsl.emit.statements import Printer, Program
from proxdsl.model import Outline, bind
from proxdsl.split import split
from proxdsl.tape import recording

TEMPLATE = '''\
"""A proximal-gradient solver for one model, emitted by proxdsl. Call `solve(data)`."""

{imports}

MODEL = {text!a}
{constants}


def build(data):
    """The objective g + h for these data, and where each variable lies in x."""
{build}


def solve(data, tol=1e-6):
    """The variables by name, with the objective proven to be within `tol` of its optimum."""
    with np.errstate(all="ignore"):  # a trial step may overflow; it is then shortened
        objective, slots = build(data)
        require(np.isfinite(objective.scores(np.ones(objective.operator.width))).all(), "no NaN")
        for state in proximal_gradient(objective, np.zeros(objective.operator.width), tol):
            if state.status in ("optimal", "stationary"):
                return {{slot.name: slot.unpack(state.x) for slot in slots}}
    if state.status == "unbounded":
        raise RuntimeError("the model is unbounded: it has no optimum")
    raise RuntimeError(f"the solver did not converge: its relative gap is {{state.gap}}")


def require(holds, claim):
    if not holds:
        raise ValueError(f"this module was emitted for data with {{claim}}; emit it again")


{sections}
'''
TEMPLATE_NAMES = {"require", "loss", "operator", "offset", "linear", "penalty", "slots", "np"}


def emit(outline: Outline, data: Mapping[str, Any]) -> str:
    with recording() as tape:
        plan = split(bind(outline, data))
    objective = plan.objective
    program = Program(tape, data, [objective, plan.slots])
    roots = frozenset({*program.definitions, (loop.__name__, loop.proximal_gradient.__name__)})
    library = collect(roots, frozenset({"unpack", "name", *program.attributes}))
    printer = Printer(program, {*library.names, *TEMPLATE_NAMES})
    lines = printer.lines

    def define(comment: str, **values: Any) -> None:
        lines.extend(["", f"# {comment}"])
        for name, value in values.items():
            own = hasattr(value, "__dict__") and id(value) not in printer.texts
            lines.append(f"{name} = {printer.construction(value) if own else printer.text(value)}")

    define(
        "g(x) = loss(operator @ x + offset) + linear @ x",
        loss=objective.loss,
        operator=objective.operator,
        offset=objective.offset,
        linear=objective.linear,
    )
    define("h(x), reached through its prox", penalty=objective.penalty)
    define("x holds the variables one after another", slots=plan.slots)
    lines.append(
        f"return Objective(loss, operator, offset, linear, penalty, {objective.intercepts}), slots"
    )
    first = library.sections[loop.__name__]
    sections = [first, *(section for section in library.sections.values() if section is not first)]
    return TEMPLATE.format(
        imports="\n".join(library.imports),
        text=outline.program.span.text,
        constants="\n".join(library.constants),
        build="\n".join(f"    {line}".rstrip() for line in lines),
        sections="\n\n\n".join(sections),
    )


@lru_cache(maxsize=64)
def load(source: str) -> dict[str, Any]:
    """The names that an emitted module defines."""
    filename = "<emitted by proxdsl>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    namespace: dict[str, Any] = {"__name__": "emitted"}
    exec(compile(source, filename, "exec"), namespace)
    # A sequential loop is the same source either way, but the package has it compiled.
    for name, kernel in COMPILABLE.items():
        if name in namespace:
            namespace[name] = kernel
    return namespace
