"""Single solves: each row-wise loss with the block-separable penalties that some peer has."""

import numpy as np

from benchmarks.suites.datasets import dense, real, scattered
from benchmarks.suites.regression import case

B = {"intercept": True}

# fmt: off
CASES = [
    case("weighted-lasso", dense(500, 8000, 40, 0.5), "C", 0.05, ("s", "v"), **B),
    case("enet-float32", dense(1000, 10000, 40, 0.3), "F", 0.1, dtype=np.float32, l2=0.5),
    case("positive-lasso", dense(500, 5000, 60, 0.8), "F", 0.02, positive=True),
    case("sparse-group", dense(400, 4000, 8, 0.5), "C", 0.05, penalty="sparse group", block=10),
    case("mcp", dense(500, 5000, 30, 0.5), "F", 0.05, penalty="mcp"),
    case("scad-singh", real("singh_prostate", True), "C", 0.1, penalty="scad"),
    case("logistic-wide", dense(600, 10000, 20), "F", 0.2, loss="logistic"),
    case("logistic-correlated", dense(500, 3000, 30, 0.95), "C", 0.02, loss="logistic", **B),
    case("logistic-tall", dense(10000, 200, 40, 0.6), "C", 0.005, ("s",), loss="logistic", **B),
    case("logistic-news20", real("news20"), "csr", 0.02, loss="logistic"),
    case("logistic-leukemia", real("leukemia", True), "F", 0.02, loss="logistic", l2=1.0, **B),
    case("logistic-groups", dense(600, 4000, 6, 0.5), "F", 0.1, ("s",), loss="logistic",
         penalty="group", block=8, **B),
    case("poisson-offset", dense(1000, 4000, 30, 0.5), "C", 0.05, ("offset",), loss="poisson", **B),
    case("poisson-sparse", scattered(10000, 5000, 100, 0.005), "csc", 0.05, ("offset", "s"),
         loss="poisson", l2=0.2, **B),
    case("huber-wide", dense(500, 5000, 30, 0.6), "C", 0.1, loss="huber", **B),
    case("huber-tall", dense(10000, 300, 50, 0.9), "F", 0.01, loss="huber", l2=0.5),
    case("hinge-wide", dense(400, 3000, 20, 0.3), "C", 0.1, loss="hinge"),
    case("hinge-sparse", scattered(10000, 20000, 200, 0.002), "csr", 0.2, loss="hinge"),
    case("multitask-wide", dense(300, 5000, 30, 0.7), "F", 0.05, penalty="rows", **B),
    case("multitask-tall", dense(5000, 300, 30, 0.5), "C", 0.01, penalty="rows"),
    case("multinomial-wide", dense(400, 3000, 30, 0.3), "F", 0.1, loss="multinomial",
         penalty="rows", **B),
    case("multinomial-zip", real("zip_digits", response="digit", rows=600), "C", 0.2,
         loss="multinomial", penalty="rows", **B),
]
# fmt: on
