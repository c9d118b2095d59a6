"""One call's time and peak memory, in a process of its own. Reads its shape as JSON."""

import ctypes
import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import ours, timing
from benchmarks.case import Instance, Source
from benchmarks.suites import composed, datasets, regression

WARM_UP = {"n": 300, "p": 3000, "density": 0.02}  # large enough to load the compiled code


def problem(
    seed: int,
    n: int,
    p: int = 0,
    layout: str = "",
    density: float = 0.0,
    path: bool = False,
    dtype: str = "float64",
    **traits: Any,
) -> Instance:
    """A regression, or with no layout a trend filter."""
    source = Source(np.random.default_rng(seed), 0, None)
    if not layout:
        return Instance("trend filter", composed.TREND, composed.trend_filter(source.rng, n))
    active = 50 // traits.get("block", 1)
    data = (
        datasets.scattered(n, p, active, density)
        if layout == "csc"
        else datasets.dense(n, p, active)
    )
    return regression.build(source, data, layout, None if path else 0.1, dtype=dtype, **traits)


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def reset_peak() -> None:
    with suppress(AttributeError):  # memory that glibc has kept would hide new allocations
        ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")


def measure(shape: dict[str, Any]) -> dict[str, float]:
    ours.call(problem(**shape | (WARM_UP if "layout" in shape else {"n": 20000})))
    instance = problem(**shape)
    reset_peak()
    before = resident("VmRSS")
    first, _ = timing.least_time(lambda: ours.call(instance), budget=0, runs=1)
    extra = max(0, resident("VmHWM") - before)
    seconds, _ = timing.least_time(lambda: ours.call(instance), runs=timing.runs_for(first))
    X = instance.data.get("X", instance.data["y"])
    arrays = [X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]
    return {"seconds": seconds, "extra_bytes": extra, "x_bytes": sum(a.nbytes for a in arrays)}


if __name__ == "__main__":
    print(json.dumps(measure(json.loads(sys.argv[1]))))
