"""Compiles a kernel for the types that it is called with, or loads that from the cache."""

from __future__ import annotations

import functools
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic

from proxdsl.compiler.fingerprint import fingerprint
from proxdsl.compiler.fortran import fortran
from proxdsl.compiler.marks import ALLOCATING, BORROWING, INLINED, LOOP_FORMS
from proxdsl.compiler.waiting import awaited, check_wanted

# Infinite bounds must survive, so only reassociation and contraction are allowed.
OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
OWN_SOURCE = Path(__file__).read_bytes()  # it shapes all compiled code

Signature = tuple[Any, ...]


def dispatcher_of(function: Any) -> Callable[..., Any]:
    """The function compiled, with a cache folder for each signature.

    In a shared folder, two processes may give different signatures the same file.
    """
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = numba.njit(function)
    processor = dispatcher.targetctx.codegen().magic_tuple()

    def add(signature: Signature) -> None:
        if signature not in dispatcher.overloads:
            with event.install_listener("numba:run_pass", Interruption()):
                dispatcher.add_overload(built(function, signature, processor))

    def entry_point(signature: Signature) -> Callable[..., Any]:
        awaited(functools.partial(add, signature))
        return dispatcher.overloads[signature].entry_point

    dispatcher.compile = entry_point  # which it calls for types that it hasn't met
    return dispatcher


class Interruption(event.Listener):
    """Passes a Ctrl-C on, between two of the compiler's passes."""

    def on_start(self, event: Any) -> None:
        check_wanted()

    def on_end(self, event: Any) -> None:
        pass


def built(function: Any, signature: Signature, processor: Any) -> Any:
    versions = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    digest = fingerprint(function, signature, OWN_SOURCE, processor, versions)
    stamp = cache_folder() / f"{function.__name__}-{digest}" / "kernel.py"
    folder = stamp.parent

    def jitted(cache: bool) -> Any:
        flags = {"cache": cache, "nogil": True, "_nrt": function not in BORROWING}
        return numba.njit(**flags, **OPTIONS)(bound(function, str(stamp)))

    try:
        place_stamp(stamp)
        own = jitted(cache=True)
        folder = Path(own.stats.cache_path)  # elsewhere, if NUMBA_CACHE_DIR says so
        own.compile(signature)
    except numba.TypingError:
        raise
    except Exception:  # a damaged cache fails in many ways, and the folder may be read-only
        shutil.rmtree(folder, ignore_errors=True)
        (own := jitted(cache=False)).compile(signature)
    return own.overloads[signature]


def cache_folder() -> Path:
    if chosen := os.environ.get("PROXDSL_CACHE"):
        return Path(os.path.expanduser(chosen))
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(base or os.path.expanduser("~/.cache")) / "proxdsl"


def place_stamp(stamp: Path) -> None:
    """An empty source file, beside which numba caches for as long as its time is the same."""
    if not stamp.exists():
        stamp.parent.mkdir(parents=True, exist_ok=True)
        draft = stamp.with_suffix(f".{os.getpid()}")
        draft.touch()
        os.utime(draft, (1e9, 1e9))
        draft.replace(stamp)


def bound(function: Any, filename: str | None = None) -> Callable[..., Any]:
    """The function's loop form, calling compiled forms of the plain functions that it names."""
    body = LOOP_FORMS.get(function, function)
    code, names = body.__code__, dict(body.__globals__)
    for name in code.co_names:
        if isinstance(names.get(name), FunctionType):
            names[name] = callee(names[name])
    if filename:  # the line is part of the cached file's name
        code = code.replace(co_filename=filename, co_firstlineno=1)
    return FunctionType(code, names, argdefs=body.__defaults__)


@functools.cache
def callee(function: Any) -> Any:
    if function is fortran:
        return compiled_fortran
    flags = {"_nrt": function in ALLOCATING, "forceinline": function in INLINED}
    dispatcher = numba.njit(no_cpython_wrapper=True, **flags, **OPTIONS)(bound(function))
    template = dispatcher.get_call_template
    # Or it would be compiled again for each constant that it is called with.
    dispatcher.get_call_template = lambda given, named: template(
        tuple(map(types.unliteral, given)), named
    )
    return dispatcher


@intrinsic
def compiled_fortran(_: Any, address: Any, *arguments: Any) -> Any:
    kinds = [types.unliteral(kind) for kind in arguments]
    precision = next(kind.dtype for kind in kinds if isinstance(kind, types.Array))

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        pointers = []
        for kind, value in zip(kinds, cgutils.unpack_tuple(builder, given[1]), strict=True):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            else:
                held = precision if isinstance(kind, types.Float) else types.int32
                value = context.cast(builder, value, kind, kind if kind == types.uint8 else held)
                pointer = cgutils.alloca_once_value(builder, value)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        routine = cgutils.ir.FunctionType(cgutils.ir.VoidType(), [cgutils.voidptr_t] * len(kinds))
        builder.call(builder.inttoptr(given[0], routine.as_pointer()), pointers)
        return context.get_dummy_value()

    return types.none(address, types.StarArgTuple.from_types(kinds)), generate
