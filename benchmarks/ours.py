"""Our side: from the text to the result, through the public call, at its defaults."""

import inspect
import time
from dataclasses import dataclass

import numpy as np

import proxdsl
from benchmarks import objectives, timing
from benchmarks.case import Instance
from proxdsl.errors import ModelError


@dataclass(frozen=True)
class Run:
    status: str  # the result's own, or "refused" or "failed"
    seconds: float = np.inf
    value: float = np.inf
    method: str = ""
    iterations: int = 0
    message: str = ""


def run(instance: Instance) -> Run:
    def solve() -> "proxdsl.Result":
        return proxdsl.solve(instance.text, **instance.data)

    timing.pause()
    try:
        start = time.perf_counter()
        solve()  # compiles; the resources suite times that
        runs = timing.runs_for(time.perf_counter() - start)
        seconds, result = timing.least_time(solve, runs=runs)
        if runs < timing.runs_for(seconds):  # the first call was slow only for compiling
            seconds, result = timing.least_time(solve, runs=timing.runs_for(seconds))
        solution = {name: np.asarray(result[name]) for name in variables(instance)}
    except ModelError as error:
        return Run("refused", message=str(error))
    except Exception as error:  # one broken model should not cost the whole table
        return Run("failed", message=f"{type(error).__name__}: {error}")
    value = objectives.evaluate(instance, solution)
    return Run(str(result.status), seconds, value, str(result.method), int(result.iterations))


def variables(instance: Instance) -> list[str]:
    """The objective function's arguments, less an optional intercept that this text lacks."""
    _, *arguments = inspect.signature(objectives.OBJECTIVES[instance.model]).parameters.values()
    return [a.name for a in arguments if a.default is a.empty or instance.hints["intercept"]]


def one_pass(instance: Instance) -> float | None:
    """The time of Xᵀr, the unit of work that no solver avoids."""
    if (X := instance.data.get("X")) is None:
        return None
    transposed, r = X.T, np.ones(X.shape[0])
    return timing.least_time(lambda: transposed @ r, budget=0.05, runs=5)[0]
