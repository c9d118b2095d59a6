"""Classifies terms as smooth, prox-friendly or composed, and fuses proxes by proven rules."""

from proxdsl.split.composed import composed_plan
from proxdsl.split.plan import Plan, Slot, Split, Task
from proxdsl.split.splitter import split

__all__ = ["Plan", "Slot", "Split", "Task", "composed_plan", "split"]
