"""A plan as the source of a standalone module, and running that source."""

from __future__ import annotations

import linecache
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from proxdsl.calculus import Lift, Objective
from proxdsl.compiler import COMPILABLE
from proxdsl.emit.library import collect
from proxdsl.emit.loop import proximal_gradient
from proxdsl.emit.narrowing import is_worth_narrowing, on_growing_columns
from proxdsl.emit.splitting import metric_for, operator_splitting
from proxdsl.emit.statements import Printer, Program, quoted, wrapped
from proxdsl.model import Outline, bind
from proxdsl.operators import Operator
from proxdsl.split import split
from proxdsl.tables.agreement import require_same_labels
from proxdsl.tables.labels import tied_axes
from proxdsl.tape import recording

TEMPLATE = '''\
"""{kind} solver for one model, emitted by proxdsl. Call `solve(data)`."""

{imports}

MODEL = {text}

{constants}


def build(data):
    """The objective for these data, and where each variable lies in x."""
{build}


def solve(data, tol=1e-6):
    """The variables by name, with the objective proven to be within `tol` of its optimum."""
    with np.errstate(all="ignore"):  # every outcome is checked, so warnings would be noise
        objective, slots = build(data)
        for state in {states}:
            if state.status in ("optimal", "stationary"):
                return {{slot.name: slot.unpack(state.x) for slot in slots}}
    if state.status in ("infeasible", "unbounded"):
        raise RuntimeError(f"the model is {{state.status}}: it has no optimum")
    raise RuntimeError(f"the solver did not converge: its relative gap is {{state.gap}}")


def require(holds, need):
    if not holds:
        raise ValueError(f"{{need}}. If the data are right, emit this module again for them.")


{sections}
'''
PARTS = ("loss", "operator", "offset", "linear", "penalty")  # of an Objective, in its order
TEMPLATE_NAMES = {"MODEL", "build", "solve", "require"}


def emit(outline: Outline, data: Mapping[str, Any]) -> str:
    with recording() as tape:
        task = split(bind(outline, data)).task
    objective = task.objective
    kind, states, entries = loop_for(objective)
    program, tied = Program(tape, data, [objective, task.slots]), tied_axes(outline, data)
    entries += [require_same_labels] * bool(tied)
    roots = frozenset({*program.definitions, *((f.__module__, f.__name__) for f in entries)})
    library = collect(roots, frozenset({"unpack", "name", *program.attributes}))
    results = {name: getattr(objective, name) for name in PARTS} | {"slots": task.slots}
    results |= {"links": objective.links} if objective.links else {}
    sized = {} if objective.linear_sizes is None else {"linear_sizes": objective.linear_sizes}
    results |= sized
    reserved = {*library.names, *library.imports.replace(",", "").split(), *TEMPLATE_NAMES}
    printer = Printer(program, results, reserved)
    for axes in tied:
        printer.lines += wrapped("require_same_labels(", ["data", *map(printer.text, axes)], ")")
    printer.define("g(x) = loss(operator @ x + offset) + linear @ x", *PARTS[:-1], *sized)
    require_finite(printer, "operator", objective.operator)
    printer.define("h(x), reached through its prox", "penalty")
    if objective.links:
        printer.define("each link adds function(operator @ x + offset)", "links")
        for place, link in enumerate(objective.links):
            field = "argument" if isinstance(link, Lift) else "operator"
            require_finite(printer, f"links[{place}].{field}", getattr(link, field))
    printer.define("x holds the variables one after another", "slots")
    arguments = [*PARTS, str(objective.intercepts), *["links"] * bool(objective.links)]
    arguments += [f"{name}={name}" for name in sized]
    printer.lines.append(f"return Objective({', '.join(arguments)}), slots")
    first = library.sections[entries[0].__module__]
    sections = [first, *(section for section in library.sections.values() if section is not first)]
    return TEMPLATE.format(
        kind=kind,
        states=states,
        imports=library.imports,
        text=model_literal(outline.program.span.text),
        constants="\n".join(library.constants),
        build="\n".join(f"    {line}".rstrip() for line in printer.lines),
        sections="\n\n\n".join(sections),
    )


def loop_for(objective: Objective) -> tuple[str, str, list[Any]]:
    """What the solver is called, the source that starts it, and the definitions that this names."""
    if not objective.links and is_worth_narrowing(objective):
        states = "on_growing_columns(objective, tol)"
        return "A proximal-gradient", states, [proximal_gradient, on_growing_columns]
    if not objective.links:
        states = "proximal_gradient(objective, np.zeros(objective.operator.width), tol)"
        return "A proximal-gradient", states, [proximal_gradient]
    kind, arguments = metric_for(objective)
    metric = f"{kind.__name__}({', '.join(['objective', *map(str, arguments)])})"
    states = f"operator_splitting(objective, {metric}, tol)"
    return "An operator-splitting", states, [operator_splitting, kind]


def require_finite(printer: Printer, name: str, operator: Operator) -> None:
    if matrices := printer.program.sources_of(operator):
        claim = f"np.isfinite({name}.apply(np.ones(operator.width))).all()"
        printer.require(claim, matrices, "be finite", direct=True)


def model_literal(text: str) -> str:
    lines = [quoted(line) for line in text.splitlines(keepends=True)]
    return lines[0] if len(lines) == 1 else "\n    ".join(["(", *lines]) + "\n)"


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
