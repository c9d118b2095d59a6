"""Decorators that say how a function is to be compiled. The interpreter ignores them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

LOOP_FORMS: dict[Any, Callable[..., Any]] = {}
ALLOCATING: set[Any] = set()
BORROWING: set[Any] = set()
INLINED: set[Any] = set()
STEERING: set[Any] = set()


def compiled_as(loop_form: Callable[..., Any]) -> Callable[[F], F]:
    """Gives a one-line NumPy primitive the loop that compiled code uses in its place."""

    def note(function: F) -> F:
        LOOP_FORMS[function] = loop_form
        return function

    return note


def allocating(function: F) -> F:
    """Marks a callee that makes arrays. The others count no references, which is faster."""
    ALLOCATING.add(function)
    return function


def borrowing(function: F) -> F:
    """Marks a kernel that makes and returns no arrays. It then counts no references to them."""
    BORROWING.add(function)
    return function


def inlined(function: F) -> F:
    """Marks a small callee whose arguments would cost more to pass than its body does to run."""
    INLINED.add(function)
    return function


def steering(function: F) -> F:
    """Marks a function that has no long loop of its own, and so may be run by `Kernel.steered`."""
    STEERING.add(function)
    return function
