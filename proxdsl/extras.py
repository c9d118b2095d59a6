"""Optional libraries, which are imported only when they are used."""

from __future__ import annotations

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """The module, or an error that gives the command which installs it."""
    library = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != library:
            raise  # it is there, but broken
        command = f'pip install "proxdsl[{extra}]"'
        raise ImportError(f"{purpose} needs {library}. Install it with `{command}`.") from None
