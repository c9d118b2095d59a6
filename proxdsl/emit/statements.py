"""Prints a tape and a plan's objects as straight-line Python.

Users' text reaches the code only as string literals, and as names that are plain ASCII
identifiers which shadow nothing.
"""

from __future__ import annotations

import builtins
import keyword
import math
import operator as op
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from inspect import signature
from typing import Any

import numpy as np

from proxdsl.model.data import read, read_numbers
from proxdsl.tape import Step, Tape

INFIX: dict[Any, str] = {
    op.add: "+",
    op.sub: "-",
    op.mul: "*",
    op.truediv: "/",
    op.matmul: "@",
    op.gt: ">",
    op.eq: "==",
}
LONGEST_INLINE = 56


@cache
def parameters_of(kind: type) -> tuple[str, ...]:
    return tuple(signature(kind).parameters)


def fields_of(value: Any) -> list[Any]:
    return [getattr(value, name) for name in parameters_of(type(value))]  # type: ignore[arg-type]


def is_ours(value: Any) -> bool:
    return getattr(value, "__module__", "").startswith("proxdsl.")


class Program:
    """What a set of results needs from a tape: the live steps, and the definitions they use."""

    def __init__(self, tape: Tape, data: Mapping[str, Any], results: list[Any]) -> None:
        self.tape, self.data = tape, data
        self.varying = {id(data)}
        self.uses: Counter[int] = Counter()
        self.definitions: set[tuple[str, str]] = set()
        self.attributes: set[str] = set()
        self.steps: list[Step] = []
        checks: set[int] = set()
        for step in tape.steps:
            if any(id(leaf) in self.varying for leaf in self.leaves(step.arguments, count=False)):
                (checks if step.assumed else self.varying).add(
                    id(step if step.assumed else step.value)
                )
        self.note(results)
        for step in reversed(tape.steps):
            if id(step) in checks or (not step.assumed and self.is_computed(step.value)):
                self.steps.append(step)
                self.note([step.function, *step.arguments])
                if step.function is getattr:
                    self.attributes.add(step.arguments[1])
        self.steps.reverse()

    def is_literal(self, value: Any) -> bool:
        return isinstance(value, np.generic) and id(value) not in self.varying

    def is_computed(self, value: Any) -> bool:
        return self.uses[id(value)] > 0 and not self.is_literal(value)

    def note(self, values: list[Any]) -> None:
        self.uses.update(id(leaf) for leaf in self.leaves(values, count=True))

    def leaves(self, value: Any, count: bool) -> Iterator[Any]:
        if id(value) in self.tape.derived or value is self.data:
            yield value
        elif isinstance(value, list | tuple):
            for item in value:
                yield from self.leaves(item, count)
        elif isinstance(value, np.ndarray | np.generic):
            raise TypeError("a plan holds a value that was not derived from the data")
        elif is_ours(value):
            defined = value if hasattr(value, "__qualname__") else type(value)
            if count:
                self.definitions.add((defined.__module__, defined.__qualname__))
                self.uses[id(value)] += 1
            if defined is not value and not (count and self.uses[id(value)] > 1):
                yield from self.leaves(fields_of(value), count)


class Printer:
    def __init__(self, program: Program, reserved: Collection[str]) -> None:
        self.program, self.lines = program, list[str]()
        self.taken = {*reserved, *dir(builtins), *keyword.kwlist, *keyword.softkwlist, "data"}
        self.own_names = {name for name in program.data if self.is_safe(name)}
        self.taken |= self.own_names
        self.texts = {id(program.data): "data"}
        self.counts: Counter[str] = Counter()
        checks: set[str] = set()
        for step in program.steps:
            text = self.call(step)
            if step.assumed:
                claim = (
                    {True: text, False: f"not {text}"}[step.value]
                    if type(step.value) is bool
                    else ""
                )
                claim = claim or f"{text} == {self.text(step.value)}"
                if claim not in checks:
                    checks.add(claim)
                    self.lines.append(f"require({claim}, {claim!a})")
            elif step.function in (read, read_numbers):
                name = step.arguments[1]
                if name in self.own_names:
                    self.own_names.remove(name)
                    self.assign(step.value, name, text)
                else:
                    self.assign(step.value, self.fresh("given"), text)
            else:
                self.keep(step.value, "value", text)

    def is_safe(self, name: str) -> bool:
        return bool(re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,30}", name)) and name not in self.taken

    def fresh(self, stem: str) -> str:
        while True:
            self.counts[stem] += 1
            if (name := f"{stem}_{self.counts[stem]}") not in self.taken:
                return name

    def assign(self, value: Any, name: str, text: str) -> None:
        self.lines.append(f"{name} = {text}")
        self.texts[id(value)] = name

    def keep(self, value: Any, stem: str, text: str) -> None:
        """Give the value a statement of its own unless it is short and used once."""
        if self.program.uses[id(value)] > 1 or len(text) > LONGEST_INLINE:
            self.assign(value, self.fresh(stem), text)
        else:
            self.texts[id(value)] = text

    def operand(self, value: Any) -> str:
        text = self.text(value)
        return text if re.fullmatch(r"[\w.]+", text) else f"({text})"

    def call(self, step: Step) -> str:
        function, arguments = step.function, step.arguments
        if function in INFIX:
            return f" {INFIX[function]} ".join(map(self.operand, arguments))
        if function is op.neg:
            return f"-{self.operand(arguments[0])}"
        if function is op.getitem:
            return f"{self.operand(arguments[0])}[{self.text(arguments[1])}]"
        if function is getattr:
            return f"{self.operand(arguments[0])}.{arguments[1]}"
        return f"{self.text(function)}({', '.join(map(self.text, arguments))})"

    def text(self, value: Any) -> str:
        if id(value) in self.texts:
            return self.texts[id(value)]
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
        if isinstance(value, list):
            return f"[{', '.join(map(self.text, value))}]"
        if isinstance(value, tuple):
            return f"({', '.join(map(self.text, value))}{',' * (len(value) == 1)})"
        if value is None or isinstance(value, int | float | str | slice | range):
            return ascii(value)
        if name := getattr(value, "__name__", None):
            if is_ours(value) or getattr(builtins, name, None) is value:
                return name
            if getattr(np, name, None) is value:
                return f"np.{name}"
        if not is_ours(value):
            raise TypeError(f"a plan holds {value!r}, which has no source")
        self.keep(value, type(value).__name__.lower(), self.construction(value))
        return self.texts[id(value)]

    def construction(self, value: Any) -> str:
        return f"{type(value).__name__}({', '.join(map(self.text, fields_of(value)))})"
