"""Peak memory, start-up time and growth, each measured in fresh processes. Memory needs Linux."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks import timing
from benchmarks.environment import ROOT
from benchmarks.tables import duration, figure, markdown

Record = dict[str, Any]

SCRIPT = """
import numpy as np
rng = np.random.default_rng({seed})
X = rng.standard_normal(({n}, {p}))
y = X[:, :{n} // 10].sum(axis=1) + rng.standard_normal({n})
lam = 0.1 * abs(X.T @ y).max()
"""
WITH_PROXDSL = """
import proxdsl
proxdsl.solve("0.5*sumsq(X@w - y) + lam*norm1(w)", X=X, y=y, lam=lam)
"""
WITH_SKLEARN = """
from sklearn.linear_model import Lasso
Lasso(alpha=lam / len(y), fit_intercept=False).fit(X, y)
"""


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
            return ["failed"] + [""] * (len(self.header) - 1)
        return self.cells(record)


def python(*arguments: str, interpreter: str = sys.executable, **environment: str) -> str:
    command = [interpreter, *arguments]
    return subprocess.check_output(command, cwd=ROOT, env=os.environ | environment, text=True)


def probe(shape: Record) -> Record:
    return shape | json.loads(python("-m", "benchmarks.probe", json.dumps(shape)))


def start_up(shape: Record, sklearn_python: str) -> Record:
    script = SCRIPT.format(**shape)

    def ours(cache: str) -> None:
        python("-c", script + WITH_PROXDSL, PROXDSL_CACHE=cache)

    def theirs() -> None:
        python("-c", script + WITH_SKLEARN, interpreter=sklearn_python)

    with tempfile.TemporaryDirectory() as folder:
        cold, _ = timing.least_time(lambda: ours(tempfile.mkdtemp(dir=folder)), 2.0, runs=1)
        ours(folder)
        warm, _ = timing.least_time(lambda: ours(folder), runs=5)
    return shape | {"cold": cold, "warm": warm, "sklearn": timing.least_time(theirs, runs=5)[0]}


def growth(shape: Record, sklearn_python: str) -> Record:
    base = {key: value for key, value in shape.items() if key != "grow"}
    return {"base": probe(base), "grown": probe(base | {shape["grow"]: 10 * base[shape["grow"]]})}


def size(record: Record) -> str:
    layout = f"CSC, {record['density']:.1%} full" if "density" in record else record.get("layout")
    return f"{record['n']:,} × {record['p']:,} {layout or 'C'}"


def megabytes(count: int) -> str:
    return f"{figure(count / 1e6)} MB"


def memory_cells(r: Record) -> list[str]:
    share = r["extra_bytes"] / r["x_bytes"]
    return [size(r), megabytes(r["x_bytes"]), megabytes(r["extra_bytes"]), f"{share:.1%}"]


def start_up_cells(r: Record) -> list[str]:
    times = [duration(r[key]) for key in ("sklearn", "cold", "warm")]
    return [size(r), *times, *(f"{figure(r['sklearn'] / r[key])}x" for key in ("cold", "warm"))]


def growth_cells(r: Record) -> list[str]:
    base, grown = r["base"], r["grown"]
    return [
        size(base),
        f"{duration(base['seconds'])} → {duration(grown['seconds'])}",
        f"{figure(grown['seconds'] / base['seconds'])}x",
        f"{megabytes(base['extra_bytes'])} → {megabytes(grown['extra_bytes'])}",
    ]


TABLES = [
    Table(
        "Peak memory of a solve",
        ["data", "X", "extra memory", "share of X"],
        {
            f"memory-{name}-{layout}": {"n": 1000, "p": 50000, "layout": layout, "block": block}
            for name, block in (("lasso", 1), ("group", 10))
            for layout in "CF"
        },
        lambda shape, sklearn_python: probe(shape),
        memory_cells,
    ),
    Table(
        "A fresh process that imports the library and solves a lasso",
        ["data", "scikit-learn", "cold cache", "warm cache", "ratio, cold", "ratio, warm"],
        {"start-small": {"n": 50, "p": 100}, "start-compiled": {"n": 1000, "p": 10000}},
        start_up,
        start_up_cells,
    ),
    Table(
        "A lasso at ten times the size",
        ["data before", "time", "growth of time", "extra memory"],
        {
            "growth-rows": {"n": 1000, "p": 5000, "layout": "C", "grow": "n"},
            "growth-columns": {"n": 1000, "p": 5000, "layout": "C", "grow": "p"},
            "growth-nonzeros": {
                "n": 10000,
                "p": 50000,
                "layout": "csc",
                "density": 0.002,
                "grow": "density",
            },
        },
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
        if records:
            texts.append(table.render(records))
            everything |= records
    return "\n\n".join(texts), everything
