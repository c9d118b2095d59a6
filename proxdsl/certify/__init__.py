"""Proof that a point is optimal, or that no point is."""

from proxdsl.certify.composed import certify_composed
from proxdsl.certify.divergence import is_unbounded
from proxdsl.certify.gap import certify
from proxdsl.certify.rays import is_ray, prove_infeasible
from proxdsl.certify.state import State

__all__ = ["State", "certify", "certify_composed", "is_ray", "is_unbounded", "prove_infeasible"]
