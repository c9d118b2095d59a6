"""Our side: from the text to the result, through the public call, at its defaults."""

import inspect
import re
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import proxdsl
from benchmarks import objectives, timing
from benchmarks.case import Instance, Solution, Value
from proxdsl.errors import ModelError


@dataclass(frozen=True)
class Run:
    status: str  # the result's own, or "refused" or "failed"
    seconds: float = np.inf
    value: Value = np.inf
    method: str = ""
    iterations: int = 0
    message: str = ""


def call(instance: Instance) -> Any:
    return getattr(proxdsl, instance.call)(instance.text, **instance.options, **instance.data)


def run(instance: Instance, cpu: bool = False) -> Run:
    """Times the call by the wall clock, or else by CPU time with one BLAS thread."""
    clock = time.process_time if cpu else time.perf_counter
    timed = partial(timing.least_time, partial(call, instance), clock=clock)
    timing.pause()
    try:
        with threadpool_limits(1) if cpu else nullcontext():
            runs = timing.runs_for(timed(0, runs=1)[0])  # compiles; the resources suite times that
            seconds, result = timed(runs=runs)
            if runs < timing.runs_for(seconds):  # the first call was slow only for compiling
                seconds, result = timed(runs=timing.runs_for(seconds))
        value = objectives.evaluate(instance, solution(instance, result))
    except ModelError as error:
        return Run("refused", message=str(error))
    except Exception as error:  # one broken model should not cost the whole table
        return Run("failed", message=f"{type(error).__name__}: {error}")
    if instance.call != "solve":  # it raises unless every point is solved
        return Run("optimal", seconds, value, instance.call)
    return Run(str(result.status), seconds, value, str(result.method), int(result.iterations))


def tight_value(instance: Instance) -> Value:
    """The objective of an untimed solve, well beyond the accuracy that the case asks for."""
    options = {"tol": instance.accuracy / 10, "max_iter": 1500}
    try:
        result = call(replace(instance, options=options))
    except Exception:  # the peers' search goes on without it
        return np.inf
    return objectives.evaluate(instance, solution(instance, result))


def solution(instance: Instance, result: Any) -> Solution:
    if instance.call == "cross_validate":
        return {"curve": result.mean}
    # The objective's arguments, less the optional ones that this text lacks.
    _, *names = inspect.signature(objectives.OBJECTIVES[instance.model]).parameters
    return {name: result[name] for name in names if re.search(rf"\b{name}\b", instance.text)}


def one_pass(instance: Instance) -> float | None:
    """The time of Xᵀr, the unit of work that no solver avoids."""
    if (X := instance.data.get("X")) is None:
        return None
    transposed, r = X.T, np.ones(X.shape[0], X.dtype)
    return timing.least_time(lambda: transposed @ r, budget=0.05, runs=5)[0]
