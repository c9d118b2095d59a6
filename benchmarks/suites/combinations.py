"""Models that no peer has, each followed by the nearest that one has, on the same data."""

from typing import Any

from benchmarks.case import Case
from benchmarks.suites import regression
from benchmarks.suites.datasets import Dataset, dense, in_groups

BLOCK = 10


def pair(name: str, data: Dataset, *rest: Any, own: dict, nearest: dict, **both: Any) -> list[Case]:
    data = in_groups(data, BLOCK)
    return [
        regression.case(label, data, *rest, numbers=name, **both, **differences)
        for label, differences in ((name, own), (f"{name}-nearest", nearest))
    ]


GROUP = {"penalty": "group", "block": BLOCK}
SPARSE_GROUP = {"penalty": "sparse group", "block": BLOCK}

CASES = [
    *pair(
        "huber-positive-sparse-group",
        *(dense(500, 5000, 8, 0.5), "F", 0.1),
        own=SPARSE_GROUP,
        nearest={},
        loss="huber",
        positive=True,
    ),
    *pair(
        "poisson-sparse-group",
        *(dense(1000, 4000, 6, 0.5), "C", 0.1, ("offset", "s")),
        own=SPARSE_GROUP,
        nearest=GROUP,
        loss="poisson",
        intercept=True,
    ),
    *pair("hinge-groups", dense(500, 3000, 6, 0.3), "C", 0.1, own=GROUP, nearest={}, loss="hinge"),
]
