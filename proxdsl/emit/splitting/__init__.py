"""The operator-splitting loop, which takes any convex model. All of it is portable."""

from proxdsl.emit.splitting.choice import metric_for
from proxdsl.emit.splitting.loop import operator_splitting

__all__ = ["metric_for", "operator_splitting"]
