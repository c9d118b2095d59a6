"""Lasso, elastic net and group lasso on wide, tall and sparse data."""

import numpy as np

from benchmarks import generate
from benchmarks.case import Case, Instance, Source
from benchmarks.suites.datasets import Dataset, dense, laid_out, real, scattered, weight
from benchmarks.traits import traits


def case(
    name: str,
    dataset: Dataset,
    layout: str,
    fraction: float,
    *,
    block: int = 1,
    intercept: bool = False,
    ridge: float = 0.0,
) -> Case:
    """λ is `fraction` of its maximum; groups have `block` columns; `ridge` is a multiple of λ."""

    def make(source: Source) -> Instance:
        X, y = dataset(source, block)
        X = laid_out(X, layout)
        lam_max = generate.zeroing_weight(X.T @ (y - y.mean() if intercept else y), block)
        lam = weight(source, lam_max, fraction)
        data = {"X": X, "y": y, "lam": lam}
        text = "0.5*sumsq(X@w + b - y)" if intercept else "0.5*sumsq(X@w - y)"
        if block > 1:
            text += " + lam*group_norm(w, g)"
            data["g"] = np.arange(X.shape[1]) // block
        else:
            text += " + lam*norm1(w)"
        if ridge:
            text += " + ridge/2*sumsq(w)"
            data["ridge"] = ridge * lam
        if intercept:
            text += " over w, b"
        penalty = "group" if block > 1 else "l1"
        hints = traits(penalty=penalty, block=block, l2=ridge, intercept=intercept, lam_max=lam_max)
        return Instance("group lasso" if block > 1 else "lasso", text, data, hints)

    return Case(name, make)


CASES = [
    case("tiny", dense(100, 200, 10), "C", 0.1),
    case("wide-few", dense(1000, 20000, 20, rho=0.3), "F", 0.2),
    case("wide-intercept", dense(500, 10000, 40, rho=0.6), "C", 0.05, intercept=True),
    case("wide-full-support", dense(300, 3000, 100, rho=0.5), "F", 0.005),
    case("wide-correlated", dense(400, 5000, 30, rho=0.95), "C", 0.02),
    case("wide-enet", dense(500, 5000, 50, rho=0.5, equal=True), "F", 0.05, ridge=0.5),
    case("tall", dense(50000, 300, 30, rho=0.5), "C", 0.01),
    case("tall-correlated", dense(10000, 500, 100, rho=0.9), "F", 0.005, intercept=True),
    case("sparse-wide", scattered(5000, 50000, 200, density=0.002), "csc", 0.05),
    case("sparse-tall", scattered(50000, 2000, 200, density=0.005), "csr", 0.02, intercept=True),
    case("leukemia", real("leukemia", standardise=True), "F", 0.01),
    case("singh-raw", real("singh_prostate"), "C", 0.05, intercept=True),
    case("riboflavin-raw", real("riboflavin"), "F", 0.02, intercept=True),
    case("colon-enet", real("colon", standardise=True), "C", 0.05, ridge=1.0),
    case("eyedata", real("eyedata", standardise=True), "F", 0.01),
    case("zip-raw", real("zip_digits"), "C", 0.01, intercept=True),
    case("spam-raw", real("spam"), "F", 0.005, intercept=True),
    case("news20", real("news20"), "csc", 0.02),
    case("group-small", dense(100, 300, 5, rho=0.3), "C", 0.1, block=3),
    case("group-wide-few", dense(1000, 20000, 5, rho=0.3), "C", 0.2, block=20),
    case("group-correlated", dense(400, 5000, 10, rho=0.9), "F", 0.05, block=10, intercept=True),
    case("group-full-support", dense(300, 3000, 30, rho=0.5), "F", 0.01, block=5),
    case("group-tall", dense(20000, 300, 10, rho=0.7), "C", 0.01, block=10),
    case("group-sparse", scattered(5000, 20000, 30, density=0.004), "csc", 0.1, block=5),
    case("group-bardet", real("bardet_groups"), "C", 0.02, block=5, intercept=True),
    case("group-singh", real("singh_prostate", standardise=True), "F", 0.05, block=6),
    case("group-zip", real("zip_digits"), "F", 0.02, block=16, intercept=True),
]
