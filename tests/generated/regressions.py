"""Regressions by the names of their loss and penalty, for tests that need a certain one."""

from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from . import vocabulary
from .designs import DESIGNS
from .vocabulary import times

# Each takes the scores and the data. `{z}` stands for the scores.
LOSSES = {
    "squares": ("0.5*sumsq({z} - y)", lambda z, d: cp.sum_squares(z - d["y"]) / 2),
    "weighted": ("sum(s*({z} - y)^2)", lambda z, d: d["s"] @ cp.square(z - d["y"])),
    "huber": ("sum(huber({z} - y, 0.7))", lambda z, d: cp.sum(cp.huber(z - d["y"], 0.7))),
    "logistic": (
        "sum(s*logistic_loss({z}, signs))",
        lambda z, d: d["s"] @ cp.logistic(-times(d["signs"], z)),
    ),
    "poisson": (
        "sum(poisson_loss({z} + offset, counts))",
        lambda z, d: cp.sum(cp.exp(z + d["offset"])) - d["counts"] @ (z + d["offset"]),
    ),
    "squared hinge": (
        "sumsq(hinge_loss({z}, signs))",
        lambda z, d: cp.sum_squares(cp.pos(1 - times(d["signs"], z))),
    ),
}


def groups(w, d):
    return vocabulary.groups(w, vocabulary.by_label(d["g"]))


def slope(w, d):
    drops = -np.diff(d["lams"], append=0)
    return sum(drop * cp.sum_largest(cp.abs(w), k + 1) for k, drop in enumerate(drops) if drop)


# The term, the constraints, and both in CVXPY.
SEPARABLE = {
    "l1": ("lam*norm1(w)", "", lambda w, d: (d["lam"] * cp.norm1(w), [])),
    "free entries": ("lam*norm1(v*w)", "", lambda w, d: (d["lam"] * d["v"] @ cp.abs(w), [])),
    "net": (
        "lam*norm1(v*w) + sumsq(v*w)",
        "",
        lambda w, d: (d["lam"] * d["v"] @ cp.abs(w) + cp.sum_squares(times(d["v"], w)), []),
    ),
    "groups": ("lam*group_norm(w, g)", "", lambda w, d: (d["lam"] * groups(w, d), [])),
    "signed groups": (
        "lam*norm1(w)/2 + lam*group_norm(w, g)/2",
        "w >= 0",
        lambda w, d: (d["lam"] * (cp.norm1(w) + groups(w, d)) / 2, [w >= 0]),
    ),
    "box": (
        "lam*norm1(w)",
        "-0.1 <= w <= 0.3",
        lambda w, d: (d["lam"] * cp.norm1(w), [w >= -0.1, w <= 0.3]),
    ),
    "above": ("sumsq(w)", "w >= 0.01", lambda w, d: (cp.sum_squares(w), [w >= 0.01])),
}
COUPLED = {
    "fused": (
        "lam*norm1(w) + lam*tv(w)",
        "",
        lambda w, d: (d["lam"] * (cp.norm1(w) + cp.tv(w)), []),
    ),
    "slope": ("slope(w, lams)", "", lambda w, d: (slope(w, d), [])),
    "largest": ("9*lam*norm_inf(w)", "", lambda w, d: (9 * d["lam"] * cp.norm_inf(w), [])),
    "l1 ball": ("0", "norm1(w) <= 0.8", lambda w, d: (0, [cp.norm1(w) <= 0.8])),
    "group ball": ("0", "group_norm(w, g) <= 1", lambda w, d: (0, [groups(w, d) <= 1])),
    "simplex": ("0", "sum(w) == 1, w >= 0", lambda w, d: (0, [cp.sum(w) == 1, w >= 0])),
    "order": ("sumsq(w)", "diff(w) >= 0", lambda w, d: (cp.sum_squares(w), [cp.diff(w) >= 0])),
}
PENALTIES = SEPARABLE | COUPLED


class Generated(NamedTuple):
    text: str
    data: dict
    objective: cp.Expression
    constraints: list
    variables: dict

    def value_at(self, point):
        """CVXPY's own evaluation of a point, which must be feasible."""
        for name, variable in self.variables.items():
            variable.value = point[name]
        assert all(np.max(constraint.violation()) <= 1e-9 for constraint in self.constraints)
        return self.objective.value


def generate(loss, penalty, seed, design=None, shape=None):
    random = np.random.default_rng([seed, *(loss + penalty).encode()])
    n, p = shape or [(60, 12), (25, 45), (40, 36)][random.integers(3)]
    design = design or random.choice(list(DESIGNS))
    X = DESIGNS[design](random.normal(size=(n, p)), random)
    X = sparse.csr_array(X) if design == "sparse" else X
    signal = X @ (random.normal(size=p) * (np.arange(p) < 6))
    y = (signal - signal.mean()) / signal.std() + random.normal(size=n)
    lam = 10 ** random.uniform(-1.7, -0.5) * np.median(np.abs(X.T @ y)) * 4
    data = {
        "X": X,
        "y": y,
        "signs": np.where(y > 0, 1.0, -1.0),
        "counts": random.poisson(np.exp(y / 2)).astype(float),
        "offset": random.uniform(-0.3, 0.3, n),
        "s": random.uniform(size=n) * (np.arange(n) > 0),
        "v": random.uniform(0.2, 2, p) * ~np.isin(np.arange(p), (7, 8)),
        "g": random.permutation(np.arange(p) // 3),
        "lam": lam,
        "lams": lam * np.repeat([2.0, 1.0, 0.5], [2, 3, p - 5]),
    }
    variables = {"w": cp.Variable(p)} | ({"b": cp.Variable()} if random.integers(2) else {})
    (loss_text, fit), (term, limits, penalise) = LOSSES[loss], PENALTIES[penalty]
    text = f"{loss_text.format(z='X@w + b' if 'b' in variables else 'X@w')} + {term}"
    text += f" over {', '.join(variables)}" + (f" s.t. {limits}" if limits else "")
    added, constraints = penalise(variables["w"], data)
    scores = X @ variables["w"] + variables.get("b", 0)
    return Generated(text, data, fit(scores, data) + added, constraints, variables)
