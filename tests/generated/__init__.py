"""Generated models, each also written by hand in CVXPY. See docs/reliability.md."""

from .designs import DESIGNS
from .models import RandomModel
from .regressions import LOSSES, PENALTIES, SEPARABLE, generate
from .verdicts import judged

__all__ = ["DESIGNS", "LOSSES", "PENALTIES", "SEPARABLE", "RandomModel", "generate", "judged"]
