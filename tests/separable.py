"""Random models for the working set, each with its objective and its CVXPY form written by hand."""

from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

LOSSES = ["squared", "logistic", "poisson", "huber", "hinge", "multitask", "robust", "softmax"]
PENALTIES = ["l1", "weighted", "enet", "group", "sparse group", "positive", "box", "covariates"]
LAYOUTS = ["C", "F", "float32", "F32", "csc", "csr"]


class Case(NamedTuple):
    text: str
    data: dict
    oracle: object  # from lam to the variables, the objective and the constraints
    top: float  # about the weight that zeroes everything


def stored(X, layout):
    if layout in ("csc", "csr"):
        return sparse.csr_array(X).asformat(layout)
    return np.array(X, np.float32 if "32" in layout else float, order="F" if "F" in layout else "C")


def draw(loss, penalty, layout, seed, shape):
    random, (n, p) = np.random.default_rng(seed), shape
    lanes = 3 if loss in ("multitask", "robust", "softmax") else 1
    X = random.normal(size=shape) + random.choice([0, 2]) * random.normal(size=(n, 1)) + seed % 2
    if layout in ("csc", "csr"):
        X *= random.uniform(size=shape) < 0.2
    X = X.astype(np.float32).astype(float)
    z = X[:, :4] @ random.normal(size=(4, lanes)) + random.normal(size=(n, lanes))
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    s = random.uniform(0, 2, n) * (np.arange(n) > 0) if random.integers(2) else np.ones(n)
    offset, intercept = 0.2 * random.normal(size=n) * (lanes == 1), bool(random.integers(3))
    y = {
        "logistic": np.sign(z[:, 0]),
        "hinge": np.sign(z[:, 0]),
        "poisson": random.poisson(np.exp(z[:, 0])),
        "softmax": np.append(z.argmax(axis=1)[:-3], [0, 1, 2]),
    }.get(loss, z if lanes > 1 else z[:, 0])
    scores = "X@w" + " + b" * intercept + " + offset" * (lanes == 1)
    fit = {
        "squared": f"sum(s*({scores} - y)^2)/2",
        "logistic": f"sum(s*logistic_loss({scores}, y))",
        "poisson": f"sum(s*poisson_loss({scores}, y))",
        "huber": f"sum(s*huber({scores} - y, 0.7))",
        "hinge": f"sum(s*hinge_loss({scores}, y)^2)",
        "multitask": f"sum(s*sum(({scores} - y)^2, axis=1))/2",
        "robust": f"sum(s*sum(huber({scores} - y, 0.7), axis=1))",
        "softmax": f"sum(s*softmax_loss({scores}, y))",
    }[loss]
    v, g = random.uniform(0.5, 2, p), random.permutation(p) // 4 if seed % 3 else np.arange(p) // 4
    v[:1] *= penalty != "covariates"
    spread = "v" if lanes == 1 else "v[:, None]"
    groups = "group_norm(w, g)" if lanes == 1 else "sum(norm2(w, axis=1))"
    term, limits = {
        "l1": ("lam*norm1(w)", ""),
        "weighted": (f"lam*norm1({spread}*w)", ""),
        "covariates": (f"lam*norm1({spread}*w)", ""),
        "enet": ("lam*norm1(w) + lam*sumsq(w)/2", ""),
        "group": (f"lam*{groups}", ""),
        "sparse group": (f"lam*{groups}/2 + lam*norm1(w)/2 + 0.1*sumsq(w)", ""),
        "positive": (f"lam*{groups}/2 + lam*norm1(w)/2", " s.t. w >= 0"),
        "box": ("lam*norm1(w)", " s.t. -0.1 <= w <= 0.2"),
    }[penalty]

    def oracle(lam):
        w, b = cp.Variable((p, lanes)), cp.Variable((1, lanes))
        Z = X @ w + offset[:, None] + (np.ones((n, 1)) @ b if intercept else 0)
        Y = y.reshape(n, -1)
        rows = {
            "logistic": lambda: cp.logistic(-cp.multiply(Y, Z)),
            "poisson": lambda: cp.exp(Z) - cp.multiply(Y, Z),
            "hinge": lambda: cp.square(cp.pos(1 - cp.multiply(Y, Z))),
            "huber": lambda: cp.huber(Z - Y, 0.7),
            "robust": lambda: cp.huber(Z - Y, 0.7),
            "softmax": lambda: cp.log_sum_exp(Z, axis=1) - Z[np.arange(n), y],
        }.get(loss, lambda: cp.square(Z - Y) / 2)()
        sets = [np.flatnonzero(g == k) for k in np.unique(g)] if lanes == 1 else []
        lengths = sum(len(own) ** 0.5 * cp.norm(w[own, 0]) for own in sets)
        lengths, sizes = lengths if sets else cp.sum(cp.norm(w, axis=1)), cp.sum(cp.abs(w))
        cost = {
            "weighted": lam * cp.sum(v @ cp.abs(w)),
            "covariates": lam * cp.sum(v @ cp.abs(w)),
            "enet": lam * sizes + lam * cp.sum_squares(w) / 2,
            "group": lam * lengths,
            "sparse group": lam * (lengths + sizes) / 2 + 0.1 * cp.sum_squares(w),
            "positive": lam * (lengths + sizes) / 2,
        }.get(penalty, lam * sizes)
        bounds = {"positive": [w >= 0], "box": [w >= -0.1, w <= 0.2]}.get(penalty, [])
        return {"w": w, "b": b} if intercept else {"w": w}, cp.sum(s @ rows) + cost, bounds

    data = {"X": stored(X, layout), "y": y, "s": s, "offset": offset, "v": v, "g": g}
    text = f"{fit} + {term} over w{', b' * intercept}{limits}"
    return Case(text, data, oracle, np.abs(X.T @ (s[:, None] * z)).max())


def value_at(case, lam, point):
    """The objective, by the hand-written form."""
    variables, objective, _ = case.oracle(lam)
    for name, variable in variables.items():
        variable.value = np.reshape(point[name], variable.shape)
    return objective.value
