"""Binds data, infers shapes, checks convexity, and rewrites the tree as a sum of terms."""

from proxdsl.model.binder import bind, check_matrices
from proxdsl.model.outline import Outline, outline_of
from proxdsl.model.terms import Bounds, Limit, Model, Term

__all__ = ["Bounds", "Limit", "Model", "Outline", "Term", "bind", "check_matrices", "outline_of"]
