"""The atoms: one short module for each function or family, found by being here."""

import importlib
import pkgutil

from proxdsl.atoms.registry import FUNCTIONS

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["FUNCTIONS"]
