"""Each model's objective in plain NumPy: the one judge of both sides' answers."""

from collections.abc import Callable
from functools import reduce
from types import SimpleNamespace as Data

import numpy as np

from benchmarks.case import Instance, Solution, Value
from benchmarks.objectives import composed, families, regression
from benchmarks.objectives.terms import Violation

OBJECTIVES = regression.OBJECTIVES | families.OBJECTIVES | composed.OBJECTIVES


def evaluate(instance: Instance, solution: Solution) -> Value:
    """The objective at `solution`, or at each point of a path; or a cross-validation's curve."""
    if instance.call == "cross_validate":
        return np.asarray(solution["curve"], float).tolist()
    d, objective = Data(**instance.inputs), OBJECTIVES[instance.model]
    if instance.call != "path":
        return score(objective, d, solution)
    d.X = d.X.astype(float, copy=False)
    values = []
    for point, lam in enumerate(d.values):
        d.lam = lam
        # A peer that gave up early has fewer points.
        at = {name: rows[point] for name, rows in solution.items() if point < len(rows)}
        values.append(score(objective, d, at) if at else np.inf)
    return values


def score(objective: Callable[..., float], d: Data, point: Solution) -> float:
    """Infinite if the point is infeasible or not a number."""
    try:
        with np.errstate(all="ignore"):
            value = float(objective(d, **{k: np.asarray(x, float) for k, x in point.items()}))
    except Violation:
        return np.inf
    return value if np.isfinite(value) else np.inf


def least(*values: Value) -> Value:
    return np.asarray(reduce(np.minimum, values, np.inf)).tolist()


def error(value: Value, target: Value) -> float:
    """The relative distance, at the worst point of a path."""
    if not (np.isfinite(value).all() and np.isfinite(target).all()):
        return np.inf
    return float(np.max(np.abs(np.subtract(value, target)) / np.abs(target)))
