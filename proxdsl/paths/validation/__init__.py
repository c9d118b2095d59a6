"""Cross-validation: a path on each fold's training rows, judged on the rows that it left out."""

from proxdsl.paths.validation.curve import CrossValidation
from proxdsl.paths.validation.running import validate

__all__ = ["CrossValidation", "validate"]
