"""A digest of all that compiled code depends on.

numba's own cache misses a change to a function or a constant in another file. The digest is of the
code in memory, since its files may have been edited or upgraded after they were imported.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from proxdsl.compiler.marks import ALLOCATING, BORROWING, INLINED, LOOP_FORMS


def fingerprint(*things: Any) -> str:
    return hashlib.sha256(repr([*facts(things, set())]).encode()).hexdigest()[:20]


def facts(thing: Any, seen: set[FunctionType]) -> Iterator[Any]:
    """Plain values that are the same in every process which has the same thing."""
    parts: Any = ()
    if isinstance(thing, FunctionType):
        yield thing.__name__
        if thing not in seen:
            seen.add(thing)
            body = LOOP_FORMS.get(thing, thing)
            named = [body.__globals__.get(name) for name in body.__code__.co_names]
            marks = [thing in marked for marked in (ALLOCATING, BORROWING, INLINED)]
            parts = body.__code__, body.__defaults__, marks, named
    elif isinstance(thing, CodeType):
        parts = thing.co_code, thing.co_names, thing.co_varnames, thing.co_consts
    elif isinstance(thing, tuple | list | dict):
        yield len(thing)
        parts = thing.items() if isinstance(thing, dict) else thing
    elif isinstance(thing, set | frozenset):
        yield sorted(map(repr, thing))
    elif hasattr(thing, "_fields"):  # a kind of named tuple
        parts = thing._fields, thing._field_defaults
    elif hasattr(thing, "instance_class"):  # numba's type for one
        parts = thing.instance_class, getattr(thing, "types", ())
    else:
        yield getattr(thing, "__name__", thing)
    for part in parts:
        yield from facts(part, seen)
