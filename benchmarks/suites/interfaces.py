"""One lasso through each way of calling proxdsl. Every answer is scored before it counts."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import proxdsl
from benchmarks import timing
from benchmarks.suites.resources import python
from benchmarks.tables import duration, figure, markdown

Call = Callable[[], Any]  # gives the coefficients

TEXT = "0.5*sumsq(X@w - y) + lam*norm1(w)"
SHAPES = {"interfaces-small": (100, 20), "interfaces-large": (1000, 5000)}
# What someone would write in place of the command.
SCRIPT = """
import json, sys, numpy as np, proxdsl
folder, text, lam = sys.argv[1:]
{}
w = proxdsl.solve(text, X=X, y=y, lam=float(lam))["w"]
print(json.dumps(dict(variables=dict(w=w.tolist()))))
"""
LOADS = {
    ".npy": "X, y = np.load(folder + '/X.npy'), np.load(folder + '/y.npy')",
    ".csv": "D = np.loadtxt(folder + '/data.csv', delimiter=',', skiprows=1)\n"
    "X, y = D[:, 1:], D[:, 0]",
}


def warm_calls(X: np.ndarray, y: np.ndarray, lam: float) -> dict[str, Call]:
    import pandas as pd

    from proxdsl.sklearn import ProxRegressor

    problem, module = proxdsl.Problem(TEXT, X=X, y=y, lam=lam), dict[str, Any]()
    exec(problem.emit(), module)
    frame, series = pd.DataFrame(X).add_prefix("x"), pd.Series(y)
    return {
        "`solve`": lambda: proxdsl.solve(TEXT, X=X, y=y, lam=lam)["w"],
        "`Problem.solve`": lambda: problem.solve()["w"],
        "`ProxRegressor.fit`": lambda: ProxRegressor(TEXT, {"lam": lam}).fit(X, y).coef_,
        "`solve` on a DataFrame": lambda: proxdsl.solve(TEXT, X=frame, y=series, lam=lam)["w"],
        "the emitted module": lambda: module["solve"]({"X": X, "y": y, "lam": lam})["w"],
    }


def fresh_calls(X: np.ndarray, y: np.ndarray, lam: float, folder: Path) -> list[dict[str, Call]]:
    np.save(folder / "X.npy", X)
    np.save(folder / "y.npy", y)
    table, header = folder / "data.csv", ",".join(["y", *(f"x{k}" for k in range(X.shape[1]))])
    np.savetxt(table, np.column_stack([y, X]), "%.6f", ",", header=header, comments="")
    values = {
        ".npy": [f"X={folder / 'X.npy'}", f"y={folder / 'y.npy'}"],
        ".csv": [f"X={table}:-y", f"y={table}:y"],
    }

    def process(*words: str) -> Call:
        # An installed package has its bytecode, whatever this environment says.
        settings = {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
        return lambda: json.loads(python(*words, **settings))["variables"]["w"]

    command = "-m", "proxdsl", "solve", TEXT, f"lam={lam}", "--json"
    return [
        {
            f"a script, {kind}": process("-c", SCRIPT.format(load), str(folder), TEXT, str(lam)),
            f"the command, {kind}": process(*command, *values[kind]),
        }
        for kind, load in LOADS.items()
    ]


def cpu_time() -> float:
    """That of this process and of its finished children."""
    return time.process_time() + sum(os.times()[2:4])


def measure(shape: tuple[int, int], seed: int, clock: Callable[[], float]) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal(shape).round(6)  # as the CSV file holds them
    y = (X[:, : shape[0] // 10].sum(axis=1) + rng.standard_normal(shape[0])).round(6)
    lam = float(0.1 * abs(X.T @ y).max())
    least = proxdsl.solve(TEXT, X=X, y=y, lam=lam, tol=1e-10).value
    records = {}
    with tempfile.TemporaryDirectory() as folder:
        for calls in warm_calls(X, y, lam), *fresh_calls(X, y, lam, Path(folder)):
            first = None
            for name, call in calls.items():
                call()  # fills the caches
                timing.pause()
                seconds, w = timing.least_time(call, budget=1.0, clock=clock)
                value = 0.5 * np.sum((X @ np.asarray(w) - y) ** 2) + lam * np.abs(w).sum()
                first, accurate = first or seconds, bool(value <= least * (1 + 1e-6))
                records[name] = {"seconds": seconds, "ratio": seconds / first, "accurate": accurate}
    return records


def cells(record: dict[str, Any]) -> list[str]:
    ratio = f"{figure(record['ratio'])}x" if record["accurate"] else "inaccurate"
    return [duration(record["seconds"]), ratio]


def run(seed: int, wanted: Callable[[str], Any], by_cpu: bool) -> tuple[str, dict[str, Any]]:
    """The table, and its figures by case."""
    cases, header = {}, ["through"]
    for name in filter(wanted, SHAPES):
        print(name, file=sys.stderr)
        cases[name] = measure(SHAPES[name], seed, cpu_time if by_cpu else time.perf_counter)
        header += ["{:,} × {:,}".format(*SHAPES[name]), "ratio"]
    if not cases:
        return "", {}
    ways = next(iter(cases.values()))
    rows = [[way, *(cell for case in cases.values() for cell in cells(case[way]))] for way in ways]
    legend = (
        f"{'CPU' if by_cpu else 'Wall'} times. A call in a warm process is compared with `solve`. "
        "The command is a fresh process, and is compared with a script that loads the same files "
        "with NumPy and calls `solve`."
    )
    return f"{legend}\n\n{markdown(header, rows)}", cases
