"""Paths of 100 points, on the grid that `proxdsl.path` has by default."""

import numpy as np

from benchmarks.suites.datasets import dense, real, scattered
from benchmarks.suites.regression import case

B = {"intercept": True}

# fmt: off
CASES = [
    case("path-wide", dense(300, 5000, 20, 0.3), "F", None, **B),
    case("path-correlated", dense(200, 2000, 20, 0.95), "C", None, ("s", "v"), **B),
    case("path-tall", dense(20000, 300, 50, 0.6), "C", None, **B),
    case("path-leukemia", real("leukemia", True), "F", None),
    case("path-enet-float32", dense(200, 4000, 20), "F", None, dtype=np.float32, l2=0.5),
    case("path-sparse", scattered(2000, 10000, 30, 0.005), "csc", None, positive=True),
    case("path-groups", dense(200, 2000, 6, 0.5), "F", None, penalty="group", block=5, **B),
    case("path-sparse-group", dense(100, 600, 4, 0.3), "C", None, penalty="sparse group", block=6),
    case("path-mcp", dense(200, 2000, 15, 0.3), "F", None, penalty="mcp"),
    case("path-logistic-singh", real("singh_prostate", True), "C", None, loss="logistic", **B),
    case("path-logistic-sparse", scattered(5000, 300, 40, 0.05), "csr", None, loss="logistic", **B),
    case("path-poisson", dense(2000, 200, 20, 0.5), "F", None, ("offset",), loss="poisson", **B),
    case("path-huber", dense(150, 1000, 10, 0.3), "F", None, loss="huber"),
    case("path-multitask", dense(150, 1500, 30, 0.5), "C", None, penalty="rows"),
    case("path-multinomial", dense(100, 300, 30, 0.3), "F", None, loss="multinomial",
         penalty="rows", **B),
]
# fmt: on
