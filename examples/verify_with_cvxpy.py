"""Solve one model twice, and let proxdsl judge CVXPY's answer."""

import cvxpy as cp
import numpy as np

import proxdsl

random = np.random.default_rng(0)
X = random.normal(size=(60, 200))
y = X[:, :5] @ [3, -2, 2, 1, -1] + random.normal(size=60)

problem = proxdsl.Problem("0.5*sumsq(X@w - y) + 20*norm1(w) + sumsq(w)", X=X, y=y)
ours = problem.solve()

w = cp.Variable(200)
objective = 0.5 * cp.sum_squares(X @ w - y) + 20 * cp.norm1(w) + cp.sum_squares(w)
cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")
theirs = problem.check(w=w.value)

for name, verdict, point in (("proxdsl", ours, ours["w"]), ("CVXPY", theirs, w.value)):
    zeros = np.sum(point == 0)
    print(f"{name:>7}: value {verdict.value:.8f}, gap {verdict.gap:.1e}, {zeros} exact zeros")
assert abs(ours.value - theirs.value) <= 1e-6 * ours.value
