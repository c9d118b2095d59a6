"""Optional libraries, which are imported only when they are used."""

from __future__ import annotations

from importlib import import_module
from typing import Any

DISTRIBUTIONS = {"sklearn": "scikit-learn"}  # where pip's name is not the module's


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """The module, or an error that gives the command which installs it."""
    library = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != library:
            raise  # it is there, but broken
        library = DISTRIBUTIONS.get(library, library)
        # Naming the library works however proxdsl itself was installed.
        raise ImportError(
            f"{purpose} needs {library}. Install it with `pip install {library}`, "
            f'or with `pip install ".[{extra}]"` in a clone of proxdsl.'
        ) from None
