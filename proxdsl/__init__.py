"""Optimisation models as one line of text, compiled to fast, certified proximal solvers."""

from proxdsl.atoms.user import Proximable, Smooth
from proxdsl.errors import Infeasible, ModelError, NotConverged, SolveError, Unbounded
from proxdsl.paths import CrossValidation, Path
from proxdsl.problem import Problem, cross_validate, path, prox, solve
from proxdsl.result import Result
from proxdsl.syntax import parse

__all__ = [
    "CrossValidation",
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
    "cross_validate",
    "parse",
    "path",
    "prox",
    "solve",
]
