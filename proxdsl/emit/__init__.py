"""A plan to Python source: the proximal-gradient loop, and all that it needs."""

from proxdsl.emit.loop import proximal_gradient
from proxdsl.emit.module import emit, load
from proxdsl.emit.replay import replayed

__all__ = ["emit", "load", "proximal_gradient", "replayed"]
