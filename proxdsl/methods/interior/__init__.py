"""Primal-dual Newton steps from the inside, for composed models whose operators are matrices."""

from proxdsl.methods.interior.method import INTERIOR

__all__ = ["INTERIOR"]
