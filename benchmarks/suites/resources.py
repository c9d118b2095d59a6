"""Peak memory, start-up, overhead and growth, each in fresh processes. Memory needs Linux."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks import timing
from benchmarks.environment import ROOT
from benchmarks.tables import duration, figure, markdown

Record = dict[str, Any]

TIME_CAP = 120  # seconds for a process

SCRIPT = """
import numpy as np
rng = np.random.default_rng({seed})
X = rng.standard_normal(({n}, {p}))
y = X[:, :{n} // 10].sum(axis=1) + rng.standard_normal({n})
lam = 0.1 * abs(X.T @ y).max()
"""
# What a user writes first, and then the call itself.
LASSO = '"0.5*sumsq(X@w - y) + lam*norm1(w)", X=X, y=y, lam=lam'
CALLS = {
    "solve": ("import proxdsl", f"proxdsl.solve({LASSO})"),
    "problem": (f"import proxdsl; problem = proxdsl.Problem({LASSO})", "problem.solve(lam=lam)"),
    "sklearn": (
        "from sklearn.linear_model import Lasso",
        "Lasso(alpha=lam / len(y), fit_intercept=False).fit(X, y)",
    ),
}
REPEAT = "import timeit; print(min(timeit.repeat(lambda: {}, number=1, repeat=2000)))"


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    cases: dict[str, Record]
    measure: Callable[[Record, str], Record]  # takes a case and a Python that has scikit-learn
    cells: Callable[[Record], list[str]]

    def render(self, records: dict[str, Record]) -> str:
        rows = [[name, *self._cells(record)] for name, record in records.items()]
        return f"### {self.title}\n\n{markdown(['case', *self.header], rows)}"

    def _cells(self, record: Record) -> list[str]:
        if "error" in record:
            return [f"failed: {record['error']}"] + [""] * (len(self.header) - 1)
        return self.cells(record)


def python(*arguments: str, interpreter: str = sys.executable, **environment: str) -> str:
    command = [interpreter, *arguments]
    variables = os.environ | environment
    return subprocess.check_output(command, cwd=ROOT, env=variables, text=True, timeout=TIME_CAP)


def probe(shape: Record) -> Record:
    return shape | json.loads(python("-m", "benchmarks.probe", json.dumps(shape)))


def start_up(shape: Record, sklearn_python: str) -> Record:
    script = SCRIPT.format(**shape)

    def ours(cache: str) -> None:
        python("-c", script + "\n".join(CALLS["solve"]), PROXDSL_CACHE=cache)

    def theirs() -> None:
        python("-c", script + "\n".join(CALLS["sklearn"]), interpreter=sklearn_python)

    with tempfile.TemporaryDirectory() as folder:
        cold, _ = timing.least_time(lambda: ours(tempfile.mkdtemp(dir=folder)), 2.0, runs=1)
        ours(folder)
        warm, _ = timing.least_time(lambda: ours(folder), runs=5)
    return shape | {"cold": cold, "warm": warm, "sklearn": timing.least_time(theirs, runs=5)[0]}


def overhead(shape: Record, sklearn_python: str) -> Record:
    times = {}
    for name, (before, call) in CALLS.items():
        script = f"{SCRIPT.format(**shape)}{before}\n{REPEAT.format(call)}"
        interpreter = sklearn_python if name == "sklearn" else sys.executable
        times[name] = float(python("-c", script, interpreter=interpreter))
    return shape | times


def growth(shape: Record, sklearn_python: str) -> Record:
    base = {key: value for key, value in shape.items() if key != "grow"}
    return {"base": probe(base), "grown": probe(base | {shape["grow"]: 10 * base[shape["grow"]]})}


def size(record: Record) -> str:
    if "p" not in record:
        return f"{record['n']:,} points"
    layout = record.get("layout", "C")
    if "density" in record:
        layout = f"CSC, {100 * record['density']:g}% full"
    return f"{record['n']:,} × {record['p']:,} {layout} {record.get('dtype', '')}".strip()


def megabytes(count: int) -> str:
    return f"{figure(count / 1e6)} MB"


def memory_cells(r: Record) -> list[str]:
    share = r["extra_bytes"] / r["x_bytes"]
    memory = [megabytes(r["x_bytes"]), megabytes(r["extra_bytes"]), f"{share:.1%}"]
    return [size(r), duration(r["seconds"]), *memory]


def beside_sklearn(keys: tuple[str, ...], r: Record) -> list[str]:
    times = [duration(r[key]) for key in ("sklearn", *keys)]
    return [size(r), *times, *(f"{figure(r['sklearn'] / r[key])}x" for key in keys)]


def growth_cells(r: Record) -> list[str]:
    base, grown = r["base"], r["grown"]
    return [
        size(base),
        f"{duration(base['seconds'])} → {duration(grown['seconds'])}",
        f"{figure(grown['seconds'] / base['seconds'])}x",
        f"{megabytes(base['extra_bytes'])} → {megabytes(grown['extra_bytes'])}",
    ]


WIDE = {"n": 1000, "p": 50000}
GROUPS = {"penalty": "group", "block": 10}
DENSE = {"n": 1000, "p": 5000, "layout": "C"}
SPARSE = {"n": 10000, "p": 50000, "layout": "csc", "density": 0.002}
GROWTHS = {
    "rows": DENSE | {"grow": "n"},
    "columns": DENSE | {"grow": "p"},
    "nonzeros": SPARSE | {"grow": "density"},
}
# A path ends where its support nears the number of rows, so these keep their kind as they grow.
PATH_GROWTHS = {
    "rows": {"n": 5000, "p": 300, "layout": "C", "grow": "n"},
    "columns": {"n": 200, "p": 3000, "layout": "C", "grow": "p"},
    "nonzeros": {"n": 20000, "p": 1000, "layout": "csc", "density": 0.005, "grow": "density"},
}

TABLES = [
    Table(
        "Peak memory of a solve",
        ["data", "time", "X", "extra memory", "share of X"],
        {
            f"memory-{name}-{layout}": WIDE | {"layout": layout} | kind
            for name, kind in (("lasso", {}), ("group", GROUPS), ("float32", {"dtype": "float32"}))
            for layout in "CF"
        }
        | {"memory-million-columns": SPARSE | {"n": 20000, "p": 10**6, "density": 0.0005}},
        lambda shape, sklearn_python: probe(shape),
        memory_cells,
    ),
    Table(
        "A fresh process that imports the library and solves a lasso",
        ["data", "scikit-learn", "cold cache", "warm cache", "ratio, cold", "ratio, warm"],
        {"start-small": {"n": 50, "p": 100}, "start-compiled": {"n": 1000, "p": 10000}},
        start_up,
        partial(beside_sklearn, ("cold", "warm")),
    ),
    Table(
        "A small lasso, solved again in a warm process",
        ["data", "`Lasso.fit`", "`solve`", "`Problem.solve`", "ratio, `solve`", "ratio, `Problem`"],
        {"overhead": {"n": 100, "p": 20}},
        overhead,
        partial(beside_sklearn, ("solve", "problem")),
    ),
    Table(
        "At ten times the size",
        ["data before", "time", "growth of time", "extra memory"],
        {
            f"growth-{name}-{what}": shape | kind
            for name, kind, shapes in (
                ("lasso", {}, GROWTHS),
                ("logistic", {"loss": "logistic", "intercept": True}, GROWTHS),
                ("path", {"path": True}, PATH_GROWTHS),
            )
            for what, shape in shapes.items()
        }
        | {"growth-trend-filter": {"n": 100000, "grow": "n"}},
        growth,
        growth_cells,
    ),
]


def run(seed: int, wanted: Callable[[str], bool], sklearn_python: str) -> tuple[str, Record]:
    """The tables, and their figures by case."""
    texts, everything = [], {}
    for table in TABLES:
        records = {}
        for name in filter(wanted, table.cases):
            print(name, file=sys.stderr)
            try:
                records[name] = table.measure(table.cases[name] | {"seed": seed}, sklearn_python)
            except subprocess.CalledProcessError as error:
                records[name] = {"error": f"exit status {error.returncode}"}
            except subprocess.TimeoutExpired:
                records[name] = {"error": f"over {TIME_CAP} s"}
        if records:
            texts.append(table.render(records))
            everything |= records
    return "\n\n".join(texts), everything
