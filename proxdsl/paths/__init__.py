"""One model at many values of one number: paths, and cross-validation along them."""

from proxdsl.paths.path import Path
from proxdsl.paths.tracing import trace
from proxdsl.paths.validation import CrossValidation, validate

__all__ = ["CrossValidation", "Path", "trace", "validate"]
