"""Runs plain Python loops through numba, compiled once and cached on disk.

This is the only importer of numba, and a process whose work is small never imports it: the
same source then runs in the interpreter.

numba's own cache misses a change to a function in another file. So each kernel is filed under
a digest of every source file that it reaches.
"""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# Infinite bounds must survive, so only reassociation and contraction are allowed.
OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
COMPILABLE: dict[str, Callable[..., Any]] = {}
_LOOP_FORMS: dict[Any, Callable[..., Any]] = {}
_ALLOCATING: set[Any] = set()
_BORROWING: set[Any] = set()
_INLINED: set[Any] = set()
_lock = threading.Lock()


class Kernel:
    """A loop that is interpreted until it has been given `allowance` units of work in all."""

    def __init__(self, function: Callable[..., Any], allowance: float) -> None:
        self.function, self.allowance = function, allowance
        self._compiled: Callable[..., Any] | None = None
        self._leader = self

    def for_work(self, work: float) -> Callable[..., Any]:
        self.allowance -= work
        return self.function if self.allowance >= 0 else self._compiled or self._load

    def companion(self, function: Callable[..., Any]) -> Kernel:
        """A kernel that is interpreted for as long as this one is."""
        kernel = Kernel(function, 0)
        kernel._leader = self
        return kernel

    @property
    def is_compiled(self) -> bool:
        return self._leader.allowance < 0

    def __call__(self, *arguments: Any) -> Any:
        run = self.function if self._leader.allowance >= 0 else self._compiled or self._load
        return run(*arguments)

    def _load(self, *arguments: Any) -> Any:
        with _lock:
            if self._compiled is None:
                self._compiled = _compile(self.function, arguments)
        return self._compiled(*arguments)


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


def compiled_as(loop_form: Callable[..., Any]) -> Callable[[F], F]:
    """Gives a one-line NumPy primitive the loop that compiled code uses in its place."""

    def note(function: F) -> F:
        _LOOP_FORMS[function] = loop_form
        return function

    return note


def allocating(function: F) -> F:
    """Marks a callee that makes arrays. The others count no references, which is faster."""
    _ALLOCATING.add(function)
    return function


def borrowing(function: F) -> F:
    """Marks a kernel that makes and returns no arrays. It then counts no references to them."""
    _BORROWING.add(function)
    return function


def inlined(function: F) -> F:
    """Marks a small callee whose arguments would cost more to pass than its body does to run."""
    _INLINED.add(function)
    return function


def cache_folder() -> Path:
    if chosen := os.environ.get("PROXDSL_CACHE"):
        return Path(chosen)
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(base or os.path.expanduser("~/.cache")) / "proxdsl"


def _reached(function: Any, found: dict[Any, None]) -> dict[Any, None]:
    found[function] = None
    body = _LOOP_FORMS.get(function, function)
    for name in body.__code__.co_names:
        callee = body.__globals__.get(name)
        if isinstance(callee, FunctionType) and callee not in found:
            _reached(callee, found)
    return found


def _bound(function: Any, filename: str | None = None) -> Callable[..., Any]:
    """The function's loop form, calling compiled forms of the plain functions that it names."""
    body = _LOOP_FORMS.get(function, function)
    code, names = body.__code__, dict(body.__globals__)
    for name in code.co_names:
        if isinstance(names.get(name), FunctionType):
            names[name] = _callee(names[name])
    code = code.replace(co_filename=filename or code.co_filename)
    return FunctionType(code, names, argdefs=body.__defaults__)


@functools.cache
def _callee(function: Any) -> Any:
    import numba

    flags = {"_nrt": function in _ALLOCATING, "forceinline": function in _INLINED}
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **flags, **OPTIONS)(
        _bound(function)
    )


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[..., Any]:
    import hashlib
    import shutil

    import numba

    reached = _reached(function, {})
    files = sorted({__file__, *(callee.__code__.co_filename for callee in reached)})
    versions = f"{numba.__version__} {sys.version} {numba.config.BOUNDSCHECK}".encode()
    digest = hashlib.sha256(b"".join([versions, *(Path(file).read_bytes() for file in files)]))
    stamp = cache_folder() / f"{function.__name__}-{digest.hexdigest()[:20]}" / "kernel.py"

    def build(cached: bool) -> Callable[..., Any]:
        if cached and not stamp.exists():
            stamp.parent.mkdir(parents=True, exist_ok=True)
            draft = stamp.with_suffix(f".{os.getpid()}")
            draft.touch()
            os.utime(draft, (1e9, 1e9))  # numba's cache holds only while this time is the same
            draft.replace(stamp)
        options = {"cache": cached, "nogil": True, "no_cfunc_wrapper": True, **OPTIONS}
        options["_nrt"] = function not in _BORROWING
        compiled = numba.njit(**options)(_bound(function, str(stamp)))
        compiled.compile(tuple(map(numba.typeof, arguments)))
        return compiled

    try:
        return build(cached=True)
    except numba.TypingError:
        raise
    except Exception:  # a damaged cache fails in many ways, and the folder may be read-only
        shutil.rmtree(stamp.parent, ignore_errors=True)
        return build(cached=False)
