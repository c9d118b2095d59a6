"""Turns a function that writes a CVXPY problem into a peer."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace as Data
from typing import Any

from benchmarks.case import Solution
from benchmarks.peers.peer import Peer

PEERS: dict[str, Peer] = {}

# Takes the cvxpy module and the data; gives the objective, then any constraints.
Writer = Callable[[Any, Data], list[Any]]

QUADRATIC = ("CLARABEL", "OSQP", "SCS")
CONIC = ("CLARABEL", "SCS")
SEMIDEFINITE = ("SCS", "CLARABEL")


def solve(write: Writer, d: Data, tol: float, threads: int, solver: str) -> Solution:
    import cvxpy as cp

    settings = {
        "CLARABEL": {
            "tol_gap_rel": tol,
            "tol_gap_abs": tol,
            "tol_feas": tol,
            "max_threads": threads,
        },
        "OSQP": {"eps_rel": tol, "eps_abs": tol, "max_iter": 10**6},
        "SCS": {"eps_rel": tol, "eps_abs": tol, "max_iters": 10**6},
    }
    objective, *constraints = write(cp, d)
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve(solver=solver, **settings[solver])
    return {v.name(): v.value for v in problem.variables()}


def model(name: str, solvers: tuple[str, ...]) -> Callable[[Writer], Writer]:
    def register(write: Writer) -> Writer:
        options = [{"solver": solver} for solver in solvers]
        PEERS[name] = Peer("CVXPY", "cvxpy", partial(solve, write), lambda d: options, (1, 5, 10))
        return write

    return register


def least_squares(cp: Any, d: Data) -> tuple[Any, Any]:
    w = cp.Variable(d.X.shape[1], name="w")
    return w, cp.sum_squares(d.X @ w - d.y) / 2


def with_intercept(cp: Any, d: Data) -> tuple[Any, Any]:
    w = cp.Variable(d.X.shape[1], name="w")
    return w, d.X @ w + cp.Variable(name="b")
