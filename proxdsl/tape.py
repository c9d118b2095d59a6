"""A record of how a plan came from the data, so that emitted code can do the same again.

The stages that read data never compute with it directly. They `derive` a new value from it,
or `assume` a fact about it on which they branch. Both are plain calls until a tape is
recording; the emitter then prints the first as statements and the second as checks.

Whatever is passed to them as `function` is *portable*: its source may be copied into an emitted
module, so it uses NumPy, SciPy and other portable definitions only. So are the classes of a
plan, which keep each argument of `__init__` in an attribute of the same name. Portable code
refuses data with `ValueError("cause. Mend.")`.

An emitted check words its message from the name of what was assumed, so name a test `is_...`,
`are_...` or `has_...`, or `can_...` if it asks whether constraints can hold.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")


class Step(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    value: Any
    assumed: bool


class Tape:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.derived: dict[int, Step] = {}  # by the identity of the value

    def keep(self, function: Callable[..., Any], arguments: tuple[Any, ...], value: Any) -> Any:
        # Values are known by identity, so each must be an object of its own.
        if isinstance(value, np.generic | int | float):
            value = np.array(value)[()]
            value = np.array(value) if isinstance(value, np.bool_) else value
        elif isinstance(value, np.ndarray):
            value = value.view()
        elif id(value) in self.derived:
            value = copy.copy(value)
        self.derived[id(value)] = step = Step(function, arguments, value, assumed=False)
        self.steps.append(step)
        return value


_RECORDING: ContextVar[Tape | None] = ContextVar("tape", default=None)


@contextmanager
def recording() -> Iterator[Tape]:
    token = _RECORDING.set(tape := Tape())
    try:
        yield tape
    finally:
        _RECORDING.reset(token)


def derive(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, a value that changes with the data."""
    tape = _RECORDING.get()
    value = function(*arguments)
    return value if tape is None else tape.keep(function, arguments, value)


def assume(function: Callable[..., T], *arguments: Any) -> T:
    """`function(*arguments)`, a plain Python value on which the plan's shape depends."""
    tape = _RECORDING.get()
    value = function(*arguments)
    if tape is not None:
        tape.steps.append(Step(function, arguments, value, assumed=True))
    return value
