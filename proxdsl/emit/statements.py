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
from inspect import Parameter, signature
from typing import Any

import numpy as np

from proxdsl.model.data import is_none, layout, read, read_numbers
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
OUTCOMES: dict[Any, str] = {
    op.add: "total",
    op.sub: "difference",
    op.mul: "product",
    op.truediv: "quotient",
    op.matmul: "product",
    op.neg: "negative",
}
LONGEST_INLINE, LONGEST_LINE = 56, 96
STORAGE = {"dense": "a dense array", "sparse": "a sparse matrix", "operator": "a LinearOperator"}


@cache
def parameters_of(function: Any) -> dict[str, Parameter]:
    return dict(signature(function).parameters)


def fields_of(value: Any) -> dict[str, Any]:
    """The arguments that would make this object again, less the last if they are defaults."""
    kind: Any = type(value)
    parameters = parameters_of(kind)
    fields = {name: getattr(value, name) for name in parameters}
    for name, parameter in reversed(parameters.items()):
        if type(fields[name]) is not type(parameter.default) or fields[name] != parameter.default:
            break
        del fields[name]
    return fields


def is_ours(value: Any) -> bool:
    return getattr(value, "__module__", "").startswith("proxdsl.")


def quoted(text: str) -> str:
    literal = ascii(text)
    return literal if '"' in text else f'"{literal[1:-1]}"'


def need(step: Step) -> str:
    """What an assumption asks of its subject, in the words of the function that tests it."""
    function, value = step.function, step.value
    if function is layout:
        storage, shape = value
        return f"be {STORAGE[storage]} of shape {shape}" if shape else "be one number"
    verb, _, words = function.__name__.replace("_", " ").partition(" ")
    if verb == "can":
        return "leave a point that meets the constraints"
    if isinstance(value, bool) and verb in ("is", "are", "has"):
        return f"{'' if value else 'not '}{'have' if verb == 'has' else 'be'} {words}"
    if function in (float, str, bool):
        return f"be {value!r}"
    return f"keep the same {verb} {words}".strip().removesuffix(" of")


class Program:
    """What a set of results needs from a tape: the live steps, and the definitions they use."""

    def __init__(self, tape: Tape, data: Mapping[str, Any], results: list[Any]) -> None:
        self.tape, self.data = tape, data
        self.sources: dict[int, frozenset[str]] = {}  # the data that each value comes from
        self.roles: dict[int, str] = {}  # the parameter that each value is passed as
        self.uses: Counter[int] = Counter()
        self.definitions: set[tuple[str, str]] = set()
        self.attributes: set[str] = set()
        self.steps: list[Step] = []
        for step in tape.steps:
            reads = step.function in (read, read_numbers, is_none)
            names = frozenset(step.arguments[1:]) if reads else self.sources_of(step.arguments)
            if names:
                self.sources[id(step if step.assumed else step.value)] = names
        self.note(results)
        for step in reversed(tape.steps):
            if id(step) in self.sources if step.assumed else self.is_computed(step.value):
                self.steps.append(step)
                self.note([step.function, *step.arguments])
                if step.function is getattr:
                    self.attributes.add(step.arguments[1])
        self.steps.reverse()

    def sources_of(self, value: Any) -> frozenset[str]:
        leaves = self.leaves(value, count=False)
        return frozenset().union(*(self.sources.get(id(leaf), ()) for leaf in leaves))

    def is_literal(self, value: Any) -> bool:
        return isinstance(value, np.generic) and id(value) not in self.sources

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
                fields = fields_of(value)
                for name, field in fields.items():
                    self.roles.setdefault(id(field), name)
                yield from self.leaves([*fields.values()], count)


class Printer:
    """Prints the steps at once, and the `results` when asked to `define` them."""

    def __init__(
        self, program: Program, results: Mapping[str, Any], reserved: Collection[str]
    ) -> None:
        self.program, self.results, self.lines = program, results, list[str]()
        self.taken = {*reserved, *results, *dir(builtins), *keyword.kwlist, "data"}
        self.own_names = {name for name in program.data if is_plain(name)} - self.taken
        self.taken |= self.own_names
        self.texts = {id(program.data): "data"}
        self.given: set[int] = set()  # the values that are the user's data as they came
        self.counts: Counter[str] = Counter()
        self.claims: set[str] = set()
        for step in program.steps:
            if step.assumed:
                self.check(step)
            elif step.function in (read, read_numbers):
                self.read(step)
            else:
                self.compute(step)

    def block(self, names: Collection[str]) -> list[str]:
        """The lines to which a statement about these data belongs."""
        return self.lines

    def write(self, value: Any, *lines: str) -> None:
        self.block(self.program.sources_of(value)).extend(lines)

    def read(self, step: Step) -> None:
        name = step.arguments[1]
        self.given.add(id(step.value))
        if name in self.own_names:
            self.own_names.remove(name)
        else:
            name = self.fresh(f"given_{name}" if is_plain(name) else "given")
        self.assign(step.value, name, self.call(step))

    def compute(self, step: Step) -> None:
        text, value = self.call(step), step.value
        if result := self.result_name(value):
            self.assign(value, result, text)
        else:
            self.keep(value, self.stem(step), text)

    def result_name(self, value: Any) -> str | None:
        return next((name for name, result in self.results.items() if result is value), None)

    def stem(self, step: Step) -> str:
        """A name for a step's value: what it is used as, or else what made it."""
        if step.function is getattr:
            return step.arguments[1].lower()
        made = OUTCOMES.get(step.function, step.function.__name__.lower().strip("_"))
        return self.program.roles.get(id(step.value), made)

    def check(self, step: Step) -> None:
        claim = self.call(step)
        if step.value is not True:
            claim = f"not {claim}" if step.value is False else f"{claim} == {self.text(step.value)}"
        direct = step.function is is_none or all(id(x) in self.given for x in step.arguments)
        self.require(claim, self.program.sources[id(step)], need(step), direct)

    def require(self, claim: str, names: Collection[str], need: str, direct: bool) -> None:
        """Check the named data, or unless `direct`, a value that comes from them."""
        if claim in self.claims:
            return
        self.claims.add(claim)
        subject = " and ".join(f"`{name}`" for name in sorted(names))
        message = f"{subject if direct else f'what the model computes from {subject}'} must {need}"
        self.block(names).extend(wrapped("require(", [claim, quoted(message)], ")"))

    def define(self, comment: str, *names: str) -> None:
        self.lines += ["", f"# {comment}"]
        for name in names:
            value = self.results[name]
            own = hasattr(value, "__dict__") and id(value) not in self.texts
            if (text := self.construction(value) if own else self.text(value)) != name:
                self.write(value, f"{name} = {text}")

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self.taken:
            self.counts[stem] += 1
            name = f"{stem}_{self.counts[stem]}"
        self.taken.add(name)
        return name

    def assign(self, value: Any, name: str, text: str) -> None:
        self.write(value, f"{name} = {text}")
        self.texts[id(value)] = name

    def keep(self, value: Any, stem: str, text: str) -> None:
        """Give the value a statement of its own unless it is short and used once."""
        if self.program.uses[id(value)] > 1 or len(text) > LONGEST_INLINE:
            self.assign(value, self.fresh(stem), text)
        else:
            self.texts[id(value)] = text

    def listed(self, items: list[Any]) -> str:
        texts = list(map(self.text, items))
        if len(inline := f"[{', '.join(texts)}]") <= LONGEST_INLINE:
            return inline
        name = self.result_name(items) or self.fresh(self.program.roles.get(id(items), "items"))
        self.write(items, *wrapped(f"{name} = [", texts, "]"))
        return name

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
            return self.listed(value)
        if isinstance(value, tuple):
            return f"({', '.join(map(self.text, value))}{',' * (len(value) == 1)})"
        if isinstance(value, str):
            return quoted(value)
        if isinstance(value, slice | range):
            return re.sub(r", None(?=\))", "", repr(value))
        if value is None or isinstance(value, int | float):
            return repr(value)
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
        return f"{type(value).__name__}({', '.join(map(self.text, fields_of(value).values()))})"


def is_plain(name: str) -> bool:
    return bool(re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,30}", name))


def wrapped(opening: str, items: list[str], closing: str) -> list[str]:
    if len(line := f"{opening}{', '.join(items)}{closing}") <= LONGEST_LINE:
        return [line]
    return [opening, *(f"    {item}," for item in items), closing]
