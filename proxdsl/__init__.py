"""Optimisation models as one line of text, compiled to fast, certified proximal solvers."""

from proxdsl.errors import Infeasible, ModelError, NotConverged, SolveError, Unbounded
from proxdsl.problem import Problem, prox, solve
from proxdsl.result import Result
from proxdsl.syntax import parse

__all__ = [
    "Infeasible",
    "ModelError",
    "NotConverged",
    "Problem",
    "Result",
    "SolveError",
    "Unbounded",
    "parse",
    "prox",
    "solve",
]
