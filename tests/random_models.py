"""Seeded random models with composed terms, each also written in CVXPY.

`python tests/random_models.py FIRST LAST` judges the splitting loop on those seeds.
"""

import sys
import warnings
from contextlib import suppress
from types import SimpleNamespace
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import fft, signal, sparse
from scipy.sparse.linalg import aslinearoperator

import proxdsl

times = cp.multiply


def flat(U):
    return cp.vec(U, order="C")


# `$` stands for the variable. A fit keeps the model bounded, unless it is linear.
VECTOR_FITS = {
    "0.5*sumsq($ - z)": lambda x, d: cp.sum_squares(x - d.z) / 2,
    "sumsq(A@$ - y)": lambda x, d: cp.sum_squares(d.A @ x - d.y),
    "norm2(A@$ - y)": lambda x, d: cp.norm2(d.A @ x - d.y),
    "norm1(A@$ - y)": lambda x, d: cp.norm1(d.A @ x - d.y),
    "norm_inf(A@$ - y)": lambda x, d: cp.norm_inf(d.A @ x - d.y),
    "norm(A@$ - y, 3)": lambda x, d: cp.pnorm(d.A @ x - d.y, 3),
    "sum(pinball(y - A@$, 0.3))": lambda x, d: cp.sum(
        cp.maximum(0.3 * (d.y - d.A @ x), 0.7 * (d.A @ x - d.y))
    ),
    "sum(huber(A@$ - y))": lambda x, d: cp.sum(cp.huber(d.A @ x - d.y)),
    "sum(hinge_loss(A@$, signs)) + 0.1*sumsq($)": lambda x, d: (
        cp.sum(cp.pos(1 - times(d.signs, d.A @ x))) + 0.1 * cp.sum_squares(x)
    ),
    "sum(logistic_loss(A@$, signs)) + 0.1*norm1($)": lambda x, d: (
        cp.sum(cp.logistic(-times(d.signs, d.A @ x))) + 0.1 * cp.norm1(x)
    ),
    "log_sum_exp(A@$) + norm2($ - z)": lambda x, d: cp.log_sum_exp(d.A @ x) + cp.norm2(x - d.z),
    "sum(kl_div($ + 3, exp(z)))": lambda x, d: cp.sum(cp.kl_div(x + 3, np.exp(d.z))),
    "sumsq($) - sum(log(room - A@$))": lambda x, d: (
        cp.sum_squares(x) - cp.sum(cp.log(d.room - d.A @ x))
    ),
    "z@$": lambda x, d: d.z @ x,
}
VECTOR_TERMS = {
    "norm1($)": lambda x, d: cp.norm1(x),
    "norm1(diff($, 2))": lambda x, d: cp.norm1(cp.diff(x, 2)),
    "tv($)": lambda x, d: cp.tv(x),
    "norm1(C@$)": lambda x, d: cp.norm1(d.C @ x),
    "norm2(C@$ - 1)": lambda x, d: cp.norm2(d.C @ x - 1),
    "norm1(dct($))": lambda x, d: cp.norm1(fft.dct(np.eye(x.size), norm="ortho", axis=0) @ x),
    "norm2($[:4]) + norm2($[2:])": lambda x, d: cp.norm2(x[:4]) + cp.norm2(x[2:]),
    "sum_largest(C@$, 2)": lambda x, d: cp.sum_largest(d.C @ x, 2),
    "max(abs($ - z) + $)": lambda x, d: cp.max(cp.abs(x - d.z) + x),
    "pos(norm2($) - 1)": lambda x, d: cp.pos(cp.norm2(x) - 1),
}
# All hold strictly at the point `inside`.
VECTOR_LIMITS = {
    "-2 <= $ <= 2": lambda x, d: [x >= -2, x <= 2],
    "$ >= 0": lambda x, d: [x >= 0],
    "C@$ == C@inside": lambda x, d: [d.C @ x == d.C @ d.inside],
    "C@$ <= C@inside + 0.3": lambda x, d: [d.C @ x <= d.C @ d.inside + 0.3],
    "sum($) == sum(inside)": lambda x, d: [cp.sum(x) == d.inside.sum()],
    "norm2($ - inside) <= 1": lambda x, d: [cp.norm2(x - d.inside) <= 1],
    "norm1(A@$ - A@inside) <= 2": lambda x, d: [cp.norm1(d.A @ (x - d.inside)) <= 2],
    "norm1($) + sumsq($) <= 2*sum(inside)": lambda x, d: [
        cp.norm1(x) + cp.sum_squares(x) <= 2 * d.inside.sum()
    ],
    "norm2(C@$ - C@inside) <= $[0]": lambda x, d: [cp.norm2(d.C @ (x - d.inside)) <= x[0]],
}
MATRIX_FITS = {
    "0.5*sumsq($ - B)": lambda U, d: cp.sum_squares(U - d.B) / 2,
    "sumsq(mask*($ - B))": lambda U, d: cp.sum_squares(times(d.mask, U - d.B)),
    'sumsq(convolve(k, $, mode="same") - B)': lambda U, d: cp.sum_squares(
        d.blur @ flat(U) - d.B.ravel()
    ),
    "norm1($ - B)": lambda U, d: cp.sum(cp.abs(U - d.B)),
    "norm_fro($ - B)": lambda U, d: cp.norm(U - d.B, "fro"),
    "sigma_max($ - B)": lambda U, d: cp.sigma_max(U - d.B),
    "sum(huber($ - B, 0.2))": lambda U, d: cp.sum(cp.huber(U - d.B, 0.2)),
    "sumsq(G@$ - G@B)": lambda U, d: cp.sum_squares(d.G @ U - d.G @ d.B),
}
MATRIX_TERMS = {
    "tv($)": lambda U, d: cp.tv(U),
    "nuclear($)": lambda U, d: cp.normNuc(U),
    "norm1($)": lambda U, d: cp.sum(cp.abs(U)),
    "sigma_max(G@$)": lambda U, d: cp.sigma_max(d.G @ U),
    "sum(norm2($, axis=0)) + sum(norm2($, axis=1))": lambda U, d: (
        cp.sum(cp.norm(U, 2, axis=0)) + cp.sum(cp.norm(U, 2, axis=1))
    ),
    "norm1(diff($, axis=0)) + norm1(diff($, axis=1))": lambda U, d: (
        cp.sum(cp.abs(cp.diff(U, axis=0))) + cp.sum(cp.abs(cp.diff(U, axis=1)))
    ),
}
MATRIX_LIMITS = {
    "0 <= $ <= 1": lambda U, d: [U >= 0, U <= 1],
    "$ >= 0": lambda U, d: [U >= 0],
    "mask*$ == mask*Inside": lambda U, d: [times(d.mask, U - d.Inside) == 0],
    "sum($, axis=0) == sum(Inside, axis=0)": lambda U, d: [cp.sum(U - d.Inside, axis=0) == 0],
    "norm_fro($ - Inside) <= 1": lambda U, d: [cp.norm(U - d.Inside, "fro") <= 1],
    "nuclear($ - Inside) <= 2": lambda U, d: [cp.normNuc(U - d.Inside) <= 2],
    "tv($) <= 1.1*tv(Inside)": lambda U, d: [cp.tv(U) <= 1.1 * cp.tv(d.Inside).value],
}


def vector_data(random):
    n = int(random.choice([6, 15, 40, 170], p=[0.3, 0.35, 0.25, 0.1]))
    rows = int(n * random.choice([0.6, 1.5, 3]))
    A = random.normal(size=(rows, n)) + random.choice([0, 1]) * random.normal(size=(rows, 1))
    A *= 10 ** (random.choice([0, 1]) * random.uniform(-1, 1, n)) / np.sqrt(n)
    C = random.normal(size=(max(n // 3, 3), n))
    C *= random.uniform(size=C.shape) < max(0.1, 4 / n)
    inside, z = random.uniform(0.1, 0.9, n), random.normal(size=n)
    y = A @ z + random.normal(size=rows)
    data = {"A": A, "C": C, "y": y, "z": z, "signs": np.sign(y), "inside": inside}
    return (n,), data | {"room": A @ inside + 1}


def matrix_data(random):
    shape = [(4, 5), (8, 6), (13, 13)][random.choice(3, p=[0.45, 0.45, 0.1])]
    inside, k = random.uniform(0.1, 0.9, shape), random.uniform(size=(3, 3)) / 4
    B = np.outer(*(random.normal(size=size) > 0 for size in shape)) + 0.2 * random.normal(
        size=shape
    )
    units = np.eye(B.size).reshape(-1, *shape)
    blur = np.transpose([signal.convolve(unit, k, "same").ravel() for unit in units])
    G, mask = random.normal(size=(shape[0] - 1, shape[0])), 1.0 * (random.uniform(size=shape) < 0.6)
    return shape, {"B": B, "k": k, "blur": blur, "G": G / 2, "mask": mask, "Inside": inside}


class Random(NamedTuple):
    text: str
    data: dict
    problem: cp.Problem
    unit: float  # of the variable
    worth: float  # the unit of the objective

    def optimum(self):
        with warnings.catch_warnings():  # so tight a tolerance is sometimes only nearly met
            warnings.simplefilter("ignore", UserWarning)
            for tol in (1e-9, 1e-8, 1e-7):  # at a tight one, Clarabel now and then gives up
                with suppress(cp.SolverError):
                    self.problem.solve(cp.CLARABEL, tol_gap_abs=tol, tol_gap_rel=tol, tol_feas=tol)
                    break
        return self.problem.value

    def errors(self, point):
        """CVXPY's view of a point: how far it is off the optimum, and off the constraints."""
        optimum = self.optimum() if self.problem.value is None else self.problem.value
        self.problem.variables()[0].value = point["x"] / self.unit
        violations = [np.max(constraint.violation()) for constraint in self.problem.constraints]
        error = abs(self.problem.objective.value - optimum) / max(abs(optimum), 1e-2)
        return error, max(violations, default=0.0)


def random_model(seed):
    """A third of the models are in units that are 1e8 times too large or too small."""
    random = np.random.default_rng(seed)
    is_matrix = random.uniform() < 0.4
    shape, data = (matrix_data if is_matrix else vector_data)(random)
    tables = [
        (VECTOR_FITS, VECTOR_TERMS, VECTOR_LIMITS),
        (MATRIX_FITS, MATRIX_TERMS, MATRIX_LIMITS),
    ]
    fits, terms, limits = tables[is_matrix]
    fit = random.choice(list(fits))
    penalties = random.choice(list(terms), random.integers(1, 3), replace=False)
    weights = np.round(10 ** random.uniform(-1.5, 0, len(penalties)), 3)
    bounds = random.choice(list(limits), random.integers(3), replace=False)

    x, d = cp.Variable(shape), SimpleNamespace(**data)
    total = fits[fit](x, d) + sum(
        w * terms[t](x, d) for w, t in zip(weights, penalties, strict=True)
    )
    problem = cp.Problem(cp.Minimize(total), [c for bound in bounds for c in limits[bound](x, d)])
    text = " + ".join([fit, *(f"{w}*({t})" for w, t in zip(weights, penalties, strict=True))])
    text += f") over x{list(shape)}" + f" s.t. {', '.join(bounds)}" * bool(len(bounds))
    is_rescaled = random.uniform() < 1 / 3
    unit, worth = 10.0 ** random.choice([-8, 0, 8], 2) if is_rescaled else (1.0, 1.0)
    text = "worth*(" + text.replace("$", "(x/unit)" if is_rescaled else "x")
    if not is_matrix:
        store = [np.array, np.array, sparse.csr_array, aslinearoperator][random.integers(4)]
        data["A"] = store(data["A"])
    return Random(text, data | {"unit": unit, "worth": worth}, problem, unit, worth)


def emitted_point(problem, data):
    namespace = {}
    exec(problem.emit(), namespace)
    return namespace["solve"](data)


def faults(seed):
    """What is wrong with the answers of the method and of the emitted module."""
    model = random_model(seed)
    problem, is_unbounded = proxdsl.Problem(model.text, model.data), model.optimum() == -np.inf
    ways = {
        "method": lambda: problem.solve(method="splitting"),
        "module": lambda: emitted_point(problem, model.data),
    }
    for name, solve in ways.items():
        try:
            error, violation = model.errors(solve())
        except (proxdsl.SolveError, RuntimeError) as refusal:
            if not (is_unbounded and "unbounded" in repr(refusal).lower()):
                yield f"{name}: {refusal!r:.120}"
        else:
            # Constraints hold to 1e-6 of the terms that they add up, which here come to 100.
            if not (error < 1.1e-6 and violation < 1e-4):
                yield f"{name}: off by {error:.1e}, and infeasible by {violation:.1e}"


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]), int(sys.argv[2]))
    found = {seed: listed for seed in seeds if (listed := list(faults(seed)))}
    for seed, listed in found.items():
        print(seed, random_model(seed).text, *listed, sep="\n    ")
    print(f"{len(seeds) - len(found)} of {len(seeds)} models are right")
