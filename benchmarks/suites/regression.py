"""Builds a case from a loss, a penalty and a data set, for a single solve or a path."""

from dataclasses import replace
from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import optimize, special

from benchmarks import generate
from benchmarks.case import Case, Instance, Source, Target
from benchmarks.suites import datasets
from benchmarks.traits import GAMMA, HUBER, traits

COLUMNS_OF_Y = 5  # tasks, or generated classes
UNPENALISED = 5
POINTS = 100

# Each row's loss as text, and its slope in the score z.
LOSSES = {
    "squared": ("({z} - y)^2", lambda z, y: z - y),
    "logistic": ("logistic_loss({z}, y)", lambda z, y: -y * special.expit(-y * z)),
    "poisson": ("poisson_loss({z}, y)", lambda z, y: np.exp(z) - y),
    "huber": (f"huber({{z}} - y, {HUBER})", lambda z, y: 2 * np.clip(z - y, -HUBER, HUBER)),
    "hinge": ("pos(1 - y*({z}))^2", lambda z, y: -2 * y * np.maximum(1 - y * z, 0)),
    "multinomial": (
        "softmax_loss({z}, y)",
        lambda z, y: special.softmax(z, axis=1) - np.eye(z.shape[1])[y],
    ),
}
PENALTIES = {
    "l1": "lam*norm1({w})",
    "group": "lam*group_norm(w, g)",
    "sparse group": "lam*norm1(w) + lam*group_norm(w, g)",
    "rows": "lam*sum(norm2(W, axis=1))",
} | {name: f"{name}(w, lam, {gamma})" for name, gamma in GAMMA.items()}


def text_of(d: Data, extras: tuple[str, ...]) -> str:
    w = "W" if d.penalty == "rows" else "w"
    z = f"X@{w}" + " + b" * d.intercept + " + offset" * ("offset" in extras)
    rows = "s*" * ("s" in extras) + LOSSES[d.loss][0].format(z=z)
    text = "0.5*" * (d.loss == "squared") + f"{'mean' if d.averaged else 'sum'}({rows})"
    text += " + " + PENALTIES[d.penalty].format(w="v*w" if "v" in extras else "w")
    if d.l2:
        text += f" + {d.l2 / 2}*lam*sumsq({w})"
    return text + f" over {w}, b" * d.intercept + f" s.t. {w} >= 0" * d.positive


def response(rng: Generator, X: Any, y: np.ndarray, d: Data) -> np.ndarray:
    """A data set's y, made to suit the loss. Real labels are kept."""
    if y.dtype.kind == "i":
        return y.astype(int)
    z = (y - y.mean()) / y.std()
    if d.penalty == "rows":
        active = min(30, X.shape[1] // 4)
        W = generate.coefficients(rng, X.shape[1] * COLUMNS_OF_Y, active, COLUMNS_OF_Y)
        Z = X @ W.reshape(-1, COLUMNS_OF_Y)
        if d.loss == "squared":
            return generate.noisy(rng, Z)
        return np.argmax(3 * Z / Z.std() + rng.gumbel(size=Z.shape), axis=1)
    if d.loss in ("logistic", "hinge"):
        return y if set(y) == {-1, 1} else generate.labels(rng, z)
    if d.loss == "poisson":
        return rng.poisson(np.exp(1.5 + np.clip(z, -4, 4) / 2 + d.offset)).astype(float)
    return 3 * z + rng.standard_t(2, len(y)) / 2 if d.loss == "huber" else y


def null_gradient(d: Data) -> np.ndarray:
    """The loss's gradient where only the intercept and the unpenalised columns are fitted."""
    n = len(d.y)
    shape = (n, d.y.max() + 1) if d.loss == "multinomial" else d.y.shape
    free = np.ones((n, int(d.intercept)))
    if np.ndim(d.v):
        free = np.hstack([free, d.X[:, d.v == 0]])

    def slopes(theta: np.ndarray) -> np.ndarray:
        z = free @ theta.reshape(free.shape[1], *shape[1:]) + d.offset
        return d.s * LOSSES[d.loss][1](z, d.y) / (n if d.averaged else 1)

    theta = np.zeros(free.shape[1] * int(np.prod(shape[1:])))
    if theta.size:
        theta = optimize.root(lambda t: np.ravel(free.T @ slopes(t)), theta, method="lm").x
    return d.X.T @ slopes(theta)


def largest_weight(d: Data) -> float:
    """The least λ at which every penalised coefficient is zero."""
    pull = -null_gradient(d)
    pull = np.maximum(pull, 0) if d.positive else np.abs(pull)
    if d.penalty == "rows":
        return float(np.linalg.norm(pull, axis=1).max())
    if d.penalty == "sparse group":
        return optimize.brentq(
            lambda lam: generate.zeroing_weight(np.maximum(pull - lam, 0), d.block) - lam,
            0,
            pull.max(),
        )
    if np.ndim(d.v):
        pull = pull[d.v > 0] / d.v[d.v > 0]
    return generate.zeroing_weight(pull, d.block)


def build(
    source: Source,
    dataset: datasets.Dataset,
    layout: str,
    fraction: float | None,
    extras: tuple[str, ...] = (),
    dtype: type = np.float64,
    **differences: Any,
) -> Instance:
    """λ is `fraction` of its maximum, or runs over the default grid of a path.

    `extras` names which of `s`, `v` and `offset` the case has; `differences` are its traits.
    """
    hints, rng = traits(**differences), source.rng
    if concave := hints["penalty"] in GAMMA:
        hints["averaged"] = True  # the scale on which γ has its usual meaning
    X, y = dataset(source, hints["block"])
    n, p = X.shape
    v = rng.uniform(0.5, 2, p)
    v[rng.choice(p, UNPENALISED, replace=False)] = 0
    arrays = {"s": rng.uniform(0.5, 2, n), "v": v, "offset": np.log(rng.uniform(0.5, 2, n))}
    data = {name: arrays[name] for name in extras}
    y = response(rng, X, y, Data(**hints | data))
    data["X"] = datasets.laid_out(X.astype(dtype, copy=False), layout)
    data["y"] = y if y.dtype.kind == "i" else y.astype(dtype)
    if "group" in hints["penalty"]:
        data["g"] = np.arange(p) // hints["block"]
    d = Data(**hints | data)
    hints["lam_max"] = data["lam"] = lam_max = largest_weight(d)
    target = Target.OWN if concave else Target.LEAST
    instance = Instance("regression", text_of(d, extras), data, hints, target=target)
    if fraction:
        return replace(instance, data=data | {"lam": datasets.weight(source, lam_max, fraction)})
    values = lam_max * np.geomspace(1, 1e-2 if p > n else 1e-3, POINTS)
    hints = hints | {"path": True, "values": values}
    return replace(instance, hints=hints, call="path", options={"vary": "lam", "values": values})


def case(name: str, *arguments: Any, numbers: str = "", **keywords: Any) -> Case:
    return Case(name, lambda source: build(source, *arguments, **keywords), numbers)
