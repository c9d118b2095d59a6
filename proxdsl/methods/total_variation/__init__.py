"""Least squares with the total variation of an image, through the dual of denoising."""

from proxdsl.methods.total_variation.method import TOTAL_VARIATION

__all__ = ["TOTAL_VARIATION"]
