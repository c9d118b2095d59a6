"""Proof that a point is optimal, or that no point is."""

from proxdsl.certify.divergence import is_unbounded
from proxdsl.certify.gap import certify
from proxdsl.certify.state import State

__all__ = ["State", "certify", "is_unbounded"]
