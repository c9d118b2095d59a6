"""Optimisation models as one line of text, compiled to fast, certified proximal solvers."""

from proxdsl.atoms.user import Proximable, Smooth
from proxdsl.errors import Infeasible, ModelError, NotConverged, SolveError, Unbounded
from proxdsl.paths import Path
from proxdsl.problem import Problem, path, prox, solve
from proxdsl.result import Result
from proxdsl.syntax import parse

__all__ = [
    "Infeasible",
    "ModelError",
    "NotConverged",
    "Path",
    "Problem",
    "Proximable",
    "Result",
    "Smooth",
    "SolveError",
    "Unbounded",
    "parse",
    "path",
    "prox",
    "solve",
]
