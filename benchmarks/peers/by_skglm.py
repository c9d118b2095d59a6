"""skglm: the only peer with the Huber loss, sparse groups, MCP and SCAD."""

from types import SimpleNamespace as Data
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.case import Solution
from benchmarks.peers import regression
from benchmarks.peers.peer import Options
from benchmarks.peers.regression import given
from benchmarks.traits import GAMMA, HUBER


def groups(d: Data) -> tuple[np.ndarray, np.ndarray]:
    p = d.X.shape[1]
    return np.arange(0, p + 1, d.block, dtype=np.int32), np.arange(p, dtype=np.int32)


def datafit(d: Data) -> Any:
    from skglm import datafits

    if d.penalty == "rows":
        return datafits.QuadraticMultiTask()
    if d.loss == "huber":
        return datafits.Huber(HUBER)
    name = {"squared": "Quadratic", "logistic": "Logistic", "poisson": "Poisson"}[d.loss]
    if d.block > 1:
        return getattr(datafits, f"{name}Group")(*groups(d))
    return getattr(datafits, name)()


def penalty(d: Data, strength: float) -> Any:
    from skglm import penalties

    p = d.X.shape[1]
    if d.block > 1:
        roots = np.full(p // d.block, np.sqrt(d.block))
        if d.penalty == "sparse group":
            return penalties.WeightedL1GroupL2(strength, roots, np.ones(p), *groups(d))
        return penalties.WeightedGroupL2(strength, roots, *groups(d), d.positive)
    if d.penalty == "rows":
        return penalties.L2_1(strength)
    if d.penalty in GAMMA:
        kind = penalties.MCPenalty if d.penalty == "mcp" else penalties.SCAD
        return kind(strength, GAMMA[d.penalty])
    if given(d.v):
        return penalties.WeightedL1(strength, d.v, d.positive)
    if d.l2:
        return penalties.L1_plus_L2(strength, regression.l1_ratio(d), d.positive)
    return penalties.L1(strength, d.positive)


def solver_names(d: Data) -> list[str]:
    """The solvers that take the model, the likely winner first."""
    unweighted = d.loss == "squared" or not given(d.s)
    if not unweighted or (d.l2 and (d.penalty != "l1" or given(d.v))):
        return []
    if d.penalty == "rows":
        return ["MultiTaskBCD"] * (d.loss == "squared")
    if d.block > 1:
        newton = ["GroupProxNewton"] * (d.penalty == "group" and not sparse.issparse(d.X))
        by_loss = {"squared": ["GroupBCD"], "logistic": [*newton, "GroupBCD"], "poisson": newton}
    else:
        by_loss = {
            "squared": ["AndersonCD"],
            "huber": ["AndersonCD"],
            "logistic": ["ProxNewton", "AndersonCD"],
            "poisson": ["ProxNewton"],
        }
    return by_loss.get(d.loss, [])


def solve(
    d: Data,
    tol: float,
    threads: int,
    centre: bool = False,
    solver: str = "",
    points: int = 1,
    **options: Any,
) -> Solution:
    from skglm import solvers

    if centre or given(d.s):
        X, y, means = regression.centred(d)
    else:
        X, y, means = regression.by_columns(d.X), d.y, None
    p, name = X.shape[1], solver or solver_names(d)[0]
    fit_intercept = d.intercept and not means
    if "Newton" not in name:
        options["max_epochs"] = 50_000
    method = getattr(solvers, name)(max_iter=500, fit_intercept=fit_intercept, **options)
    # It keeps Xw up to date by increments, so an offset can start there.
    w, Xw = np.zeros((p + fit_intercept, *y.shape[1:]), X.dtype), np.zeros(y.shape, X.dtype)
    Xw += d.offset
    ws, loss = [], datafit(d)
    for strength in regression.strengths(d, points) / (2 if d.loss == "huber" else 1):
        # Its tolerance is in the units of λ, so shift the powers of ten to match.
        method.tol = tol * 10.0 ** round(np.log10(strength))
        w, _, _ = method.solve(X, y, loss, penalty(d, strength), w, Xw, run_checks=False)
        ws.append(w.copy())
    path = np.array(ws)
    return regression.answer(d, path[:, :p], path[:, -1], means)


def options(d: Data) -> list[Options]:
    centre = d.intercept and d.loss == "squared" and not sparse.issparse(d.X)
    found = []
    for name in solver_names(d):
        rules = ["subdiff"] * (d.penalty != "sparse group") + ["fixpoint"]
        ways = [{}] if name == "GroupProxNewton" else [{"ws_strategy": rule} for rule in rules]
        found += [
            way | {"solver": name, "centre": centre, "p0": k} for way in ways for k in (100, 10)
        ]
    if found and centre and not given(d.s):
        found.append(found[0] | {"centre": False})
    return found + [first | {"points": 5} for first in found[:1] if not d.path]


def warm_up(d: Data, options: Options) -> None:
    """Runs the JIT on a tiny problem with the same types."""
    options = dict(options)
    dtype = float if options.pop("widen", False) else d.X.dtype
    rng, n, p = np.random.default_rng(0), 60, 4 * d.block
    X = rng.standard_normal((n, p)).astype(dtype)
    y = rng.choice([1.0, 2.0 if d.loss == "poisson" else -1.0], (n, *d.y.shape[1:])).astype(dtype)
    tiny = {"X": sparse.csc_matrix(X) if sparse.issparse(d.X) else X, "y": y}
    tiny |= {"lam": 0.01, "lam_max": 0.1, "averaged": True, "path": False}
    for name, size in (("s", n), ("offset", n), ("v", p)):
        if given(getattr(d, name)):
            tiny[name] = np.ones(size)
    solve(Data(**vars(d) | tiny), 1e-3, 1, **options)


PEER = regression.library("skglm", "skglm", solve, options, warm_up, digits=(-1, 2, 8))
