"""A plan as the source of a standalone module, and running that source."""

from __future__ import annotations

import linecache
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from proxdsl.compiler import COMPILABLE
from proxdsl.emit import loop
from proxdsl.emit.library import collect
from proxdsl.emit.statements import Printer, Program, quoted
from proxdsl.errors import ModelError
from proxdsl.model import Outline, bind
from proxdsl.split import split
from proxdsl.tape import recording

TEMPLATE = '''\
"""A proximal-gradient solver for one model, emitted by proxdsl. Call `solve(data)`."""

{imports}

MODEL = {text}

{constants}


def build(data):
    """The objective g + h for these data, and where each variable lies in x."""
{build}


def solve(data, tol=1e-6):
    """The variables by name, with the objective proven to be within `tol` of its optimum."""
    with np.errstate(all="ignore"):  # a trial step may overflow; it is then shortened
        objective, slots = build(data)
        for state in proximal_gradient(objective, np.zeros(objective.operator.width), tol):
            if state.status in ("optimal", "stationary"):
                return {{slot.name: slot.unpack(state.x) for slot in slots}}
    if state.status == "unbounded":
        raise RuntimeError("the model is unbounded: it has no optimum")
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
    if objective.links:
        raise ModelError("a model with composed terms can't be emitted")
    program = Program(tape, data, [objective, task.slots])
    roots = frozenset({*program.definitions, (loop.__name__, loop.proximal_gradient.__name__)})
    library = collect(roots, frozenset({"unpack", "name", *program.attributes}))
    results = {name: getattr(objective, name) for name in PARTS} | {"slots": task.slots}
    reserved = {*library.names, *library.imports.replace(",", "").split(), *TEMPLATE_NAMES}
    printer = Printer(program, results, reserved)
    printer.define("g(x) = loss(operator @ x + offset) + linear @ x", *PARTS[:-1])
    if matrices := program.sources_of(objective.operator):
        claim = "np.isfinite(operator.apply(np.ones(operator.width))).all()"
        printer.require(claim, matrices, "be finite", direct=True)
    printer.define("h(x), reached through its prox", "penalty")
    printer.define("x holds the variables one after another", "slots")
    printer.lines.append(f"return Objective({', '.join(PARTS)}, {objective.intercepts}), slots")
    first = library.sections[loop.__name__]
    sections = [first, *(section for section in library.sections.values() if section is not first)]
    return TEMPLATE.format(
        imports=library.imports,
        text=model_literal(outline.program.span.text),
        constants="\n".join(library.constants),
        build="\n".join(f"    {line}".rstrip() for line in printer.lines),
        sections="\n\n\n".join(sections),
    )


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
