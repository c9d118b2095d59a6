"""The cases, one module a suite."""

from pathlib import Path

from benchmarks.case import Instance
from benchmarks.suites import families, lasso


def instance(name: str, seed: int = 0, folder: str | Path | None = None) -> Instance:
    """One case's text and arrays, for profiling. `folder` holds the real data sets."""
    cases = {case.name: case for case in lasso.CASES + families.CASES}
    return cases[name].build(seed, folder)
