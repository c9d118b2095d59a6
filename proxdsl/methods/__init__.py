"""One algorithm a module, each saying which plans it takes, and one driver for them all."""

from proxdsl.methods.choice import METHODS, Choice, choose
from proxdsl.methods.driver import Options, drive

__all__ = ["METHODS", "Choice", "Options", "choose", "drive"]
