"""Least squares and ridge: one factorisation, then Newton steps that remove its rounding error."""

from proxdsl.methods.direct.solver import DIRECT

__all__ = ["DIRECT"]
