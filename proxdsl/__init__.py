"""Optimisation models as one line of text, compiled to fast, certified proximal solvers."""

from importlib import import_module as _import_module

from proxdsl.atoms.user import Proximable, Smooth
from proxdsl.errors import Infeasible, ModelError, NotConverged, SolveError, Unbounded
from proxdsl.paths import CrossValidation, Path
from proxdsl.problem import Problem, cross_validate, path, prox, solve
from proxdsl.result import Result
from proxdsl.syntax import parse
from proxdsl.tables import Design, design

__all__ = [
    "CrossValidation",
    "Design",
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
    "design",
    "parse",
    "path",
    "prox",
    "solve",
]


def __getattr__(name: str) -> object:
    if name == "sklearn":  # scikit-learn is optional, and slow to import
        return _import_module("proxdsl.sklearn")
    raise AttributeError(f"module 'proxdsl' has no attribute {name!r}")
