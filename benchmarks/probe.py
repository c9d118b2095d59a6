"""One solve's time and peak memory, in a process of its own. Reads its shape as JSON."""

import ctypes
import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import proxdsl
from benchmarks import generate, timing

WARM_UP = {"n": 300, "p": 3000}  # large enough to load the compiled code


def problem(
    seed: int, n: int, p: int, layout: str, block: int = 1, density: float = 0.02
) -> tuple[str, dict[str, Any]]:
    rng = np.random.default_rng(seed)
    if layout == "csc":
        X = generate.sparse_design(rng, n, p, density)
    else:
        X = rng.standard_normal((n, p)) if layout == "C" else rng.standard_normal((p, n)).T
    y = generate.noisy(rng, X @ generate.coefficients(rng, p, 50 // block, block))
    data = {"X": X, "y": y, "lam": 0.1 * generate.zeroing_weight(X.T @ y, block)}
    if block == 1:
        return "0.5*sumsq(X@w - y) + lam*norm1(w)", data
    return "0.5*sumsq(X@w - y) + lam*group_norm(w, g)", data | {"g": np.arange(p) // block}


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def reset_peak() -> None:
    with suppress(AttributeError):  # memory that glibc has kept would hide new allocations
        ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")


def measure(shape: dict[str, Any]) -> dict[str, float]:
    text, data = problem(**shape | WARM_UP | {"density": 0.02})
    proxdsl.solve(text, **data)
    text, data = problem(**shape)
    reset_peak()
    before = resident("VmRSS")
    proxdsl.solve(text, **data)
    extra = max(0, resident("VmHWM") - before)
    seconds, _ = timing.least_time(lambda: proxdsl.solve(text, **data))
    X = data["X"]
    arrays = [X.data, X.indices, X.indptr] if shape["layout"] == "csc" else [X]
    return {"seconds": seconds, "extra_bytes": extra, "x_bytes": sum(a.nbytes for a in arrays)}


if __name__ == "__main__":
    print(json.dumps(measure(json.loads(sys.argv[1]))))
