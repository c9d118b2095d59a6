"""The default for `norm0`, `mcp` and `scad`: good starts, then descent to a stationary point."""

from proxdsl.methods.support_search.search import support_search

__all__ = ["support_search"]
