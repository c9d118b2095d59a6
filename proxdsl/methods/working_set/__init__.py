"""The tuned method for a row-wise loss with a block-separable penalty."""

from proxdsl.methods.working_set.method import WORKING_SET, rounds_for

__all__ = ["WORKING_SET", "rounds_for"]
