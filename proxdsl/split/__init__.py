"""Classifies terms as smooth or prox-friendly, and fuses proxes by proven rules."""

from proxdsl.split.plan import Plan, Slot, Split, Task
from proxdsl.split.splitter import split

__all__ = ["Plan", "Slot", "Split", "Task", "split"]
