"""Loops that are interpreted at first, and compiled once that pays."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from types import FunctionType
from typing import Any

from proxdsl.compiler.marks import ALLOCATING, STEERING, F, borrowing
from proxdsl.compiler.waiting import IS_HURRIED, StillCompiling, awaited, waiting_until

COMPILABLE: dict[str, Callable[..., Any]] = {}
INTERPRETED_UNIT = 3e-6  # about the seconds that a unit of work takes in the interpreter


class Kernel:
    """A loop that is interpreted until it has been given `allowance` units of work in all."""

    def __init__(self, function: Callable[..., Any], allowance: float) -> None:
        self.function, self.allowance = function, allowance
        self._compiled: Any = None
        self._leader = self

    def for_work(self, work: float) -> Callable[..., Any]:
        self.allowance -= work
        if self.allowance >= 0:
            return self.function
        if IS_HURRIED.get():
            return functools.partial(self._soon, INTERPRETED_UNIT * work)
        return self._compiled or self._load

    def companion(self, function: Callable[..., Any]) -> Kernel:
        """A kernel that is interpreted for as long as this one is."""
        kernel = Kernel(function, 0)
        kernel._leader = self
        return kernel

    @functools.cached_property
    def steered(self) -> Callable[..., Any]:
        """The same with its `steering` functions interpreted, so that they can take any object."""
        return _steered(self.function, self._leader)

    @property
    def is_compiled(self) -> bool:
        return self._leader.allowance < 0

    def __call__(self, *arguments: Any) -> Any:
        run = self.function if self._leader.allowance >= 0 else self._compiled or self._load
        return run(*arguments)

    def _soon(self, seconds: float, *arguments: Any) -> Any:
        """Wait for the compiled loop only for as long as the interpreter would take."""
        deadline = time.perf_counter() + seconds
        try:
            with waiting_until(lambda: time.perf_counter() >= deadline):
                return (self._compiled or self._load)(*arguments)
        except StillCompiling:
            return self.function(*arguments)

    def _load(self, *arguments: Any) -> Any:
        awaited(self._make_dispatcher)
        return self._compiled(*arguments)

    def _make_dispatcher(self) -> None:
        from proxdsl.compiler.building import dispatcher_of

        self._compiled = self._compiled or dispatcher_of(self.function)


@functools.cache
def _steered(function: Any, leader: Kernel) -> Callable[..., Any]:
    if function not in STEERING:
        return leader.companion(function if function in ALLOCATING else borrowing(function))
    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(names.get(name), FunctionType):
            names[name] = _steered(names[name], leader)
    return FunctionType(function.__code__, names)


def compilable(function: F) -> F:
    """Marks a portable loop over its first argument, to be compiled once that pays.

    It may call NumPy and plain functions, and should always get the same types.
    """
    kernel = Kernel(function, allowance=50_000)

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        return kernel.for_work(len(arguments[0]) + 2_000)(*arguments)

    COMPILABLE[function.__name__] = run
    return run  # type: ignore[return-value]
