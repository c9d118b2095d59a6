"""The cases, one module a suite."""

from pathlib import Path

from benchmarks.case import Instance
from benchmarks.suites import combinations, composed, cv, families, images, lasso, models, paths

CASES = {
    suite.__name__.rpartition(".")[2]: suite.CASES
    for suite in (lasso, models, combinations, paths, families, composed, images, cv)
}


def instance(name: str, seed: int = 0, folder: str | Path | None = None) -> Instance:
    """One case's text and arrays, for profiling. `folder` holds the real data sets."""
    cases = {case.name: case for suite in CASES.values() for case in suite}
    return cases[name].build(seed, folder)
