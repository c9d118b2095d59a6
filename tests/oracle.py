"""Every function of the language beside the same thing written by hand in CVXPY.

A new function needs one line here. `test_atom_laws.py` takes its atoms from these texts.
"""

import warnings

import cvxpy as cp
import numpy as np
from scipy import fft, signal

import proxdsl

x = cp.Variable(6, name="x")
Z = cp.Variable((4, 3), name="Z")
T = cp.Variable((3, 3), name="T", symmetric=True)
VARIABLES = {"x": x, "Z": Z, "T": T}

c = np.array([0.3, -1.2, 0.7, 2.0, -0.4, 0.9])
q = np.array([2.0, 1.5, 1.5, 0.8, 0.3, 0.1])
counts = np.array([0.0, 3.0, 1.0, 0.0, 7.0, 2.0])
y = np.array([1, 0, 0, 1, 1, 0])
s = 2 * y - 1
kernel = np.array([1.0, -2.0, 0.5])
P = np.eye(6) + np.outer(c, c)
DATA = {
    "c": c,
    "q": q,
    "counts": counts,
    "y": y,
    "s": s,
    "kernel": kernel,
    "P": P,
    "groups": [0, 0, 1, 1, 1, 2],
    "classes": ["b", "c", "a", "b"],
    "f": proxdsl.Smooth(lambda x: np.sum(x**4), lambda x: 4 * x**3),
    "g": proxdsl.Proximable(lambda x: np.abs(x).sum(), lambda v, t: v - np.clip(v, -t, t)),
}
times = cp.multiply
CONVOLUTION = signal.convolve(np.eye(6), kernel[:, None])
COSINES = fft.dct(np.eye(6), norm="ortho", axis=0)

# Each of these can be added to a sum of squares and solved.
SOLVABLE = {
    "sum(Z, axis=0)": cp.sum(Z, axis=0),
    "mean(x)": cp.sum(x) / 6,
    "diff(x, 2)": cp.diff(x, 2),
    "cumsum(x)": cp.cumsum(x),
    "trace(Z[:3])": cp.trace(Z[:3]),
    "diag(x)": cp.diag(x),
    "vec(Z, order='F')": cp.vec(Z, order="F"),
    "reshape(x, [2, 3], order='C')": cp.reshape(x, (2, 3), order="C"),
    "hstack(x, c)": cp.hstack([x, c]),
    "vstack(x, c)": cp.vstack([x, c]),
    "convolve(kernel, x)": CONVOLUTION @ x,
    "dct(x)": COSINES @ x,
    "idct(x)": COSINES.T @ x,
    "len(c)*x": 6 * x,
    "std(c)*x": np.std(c) * x,
    "ones(6)@x": cp.sum(x),
    "eye(6)@x": x,
    "abs(x)": cp.abs(x),
    "pos(x)": cp.pos(x),
    "neg(x)": cp.neg(x),
    "pinball(x, 0.3)": cp.maximum(0.3 * x, -0.7 * x),
    "maximum(x, c)": cp.maximum(x, c),
    "maximum(0, x, c)": cp.maximum(0, x, c),
    "maximum(x, -2*x)": cp.maximum(x, -2 * x),
    "minimum(x, 0.5)": cp.minimum(x, 0.5),
    "square(x)": cp.square(x),
    "squared_pos(x)": cp.square(cp.pos(x)),
    "power(x, 4)": cp.power(x, 4),
    "abs(x)^1.5": cp.power(cp.abs(x), 1.5),
    "(2*pos(x))^3": 8 * cp.power(cp.pos(x), 3),
    "x^0.25": cp.power(x, 0.25),
    "sqrt(x)": cp.sqrt(x),
    "inv_pos(x)": cp.inv_pos(x),
    "inv_pos(x)^2": cp.power(x, -2),
    "inv_pos(sqrt(x))": cp.power(x, -0.5),
    "exp(x)": cp.exp(x),
    "exp(x)^2": cp.exp(2 * x),
    "2^x": cp.exp(np.log(2) * x),
    "log(x)": cp.log(x),
    "entr(x)": cp.entr(x),
    "kl_div(x, q)": cp.kl_div(x, q),
    "kl_div(counts, x)": cp.kl_div(counts, x),
    "logistic(x)": cp.logistic(x),
    "logistic(-y*x)": cp.logistic(-times(y, x)),
    "log(2 + q*exp(x))": np.log(2) + cp.logistic(x + np.log(q / 2)),
    "huber(x)": cp.huber(x),
    "huber(x, 0.7)": cp.huber(x, 0.7),
    "logistic_loss(x, y)": cp.logistic(-times(s, x)),
    "hinge_loss(x, y)": cp.pos(1 - times(s, x)),
    "poisson_loss(x, counts)": cp.exp(x) - times(counts, x),
    "softmax_loss(Z, classes)": cp.log_sum_exp(Z, axis=1) - Z[np.arange(4), [1, 2, 0, 1]],
    "sumsq(Z)": cp.sum_squares(Z),
    "norm1(x)": cp.norm1(x),
    "norm2(x)": cp.norm2(x),
    "norm2(Z, axis=1)": cp.norm(Z, 2, axis=1),
    "norm_fro(Z)": cp.norm(Z, "fro"),
    "norm_inf(x)": cp.norm_inf(x),
    "norm_inf(Z, axis=0)": cp.max(cp.abs(Z), axis=0),
    "norm(x, 3)": cp.pnorm(x, 3),
    "norm(Z, 1.5, axis=1)": cp.hstack([cp.pnorm(Z[i], 1.5) for i in range(4)]),
    "mixed_norm(Z, 2, 1)": cp.mixed_norm(Z, 2, 1),
    "nuclear(Z)": cp.normNuc(Z),
    "sigma_max(Z)": cp.sigma_max(Z),
    "group_norm(x, groups)": 2**0.5 * cp.norm2(x[:2]) + 3**0.5 * cp.norm2(x[2:5]) + cp.abs(x[5]),
    "tv(x)": cp.tv(x),
    "slope(x, q)": cp.dotsort(cp.abs(x), q),
    "quad_form(x, P)": cp.quad_form(x, P),
    "log_sum_exp(x)": cp.log_sum_exp(x),
    "log_sum_exp(Z, axis=0)": cp.log_sum_exp(Z, axis=0),
    "log(mean(exp(Z), axis=1))": cp.log_sum_exp(Z, axis=1) - np.log(3),
    "log(q@exp(x))": cp.log_sum_exp(x + np.log(q)),
    "log_det(T)": cp.log_det(T),
    "max(x)": cp.max(x),
    "min(Z, axis=1)": cp.min(Z, axis=1),
    "sum_largest(x, 2)": cp.sum_largest(x, 2),
    "sum_smallest(x, 2)": cp.sum_smallest(x, 2),
    "f(x)": cp.sum(cp.power(x, 4)),
    "g(x)": cp.norm1(x),
}

# These make a model a composed one.
COMPOSED = {
    "kl_div(x[:3], x[3:])": cp.kl_div(x[:3], x[3:]),
    "maximum(exp(x), x^2, 1)": cp.maximum(cp.exp(x), cp.square(x), 1),
    "tv(Z)": cp.tv(Z),
}

# Constraints that become atoms of their own.
CONSTRAINTS = {
    "diff(x) >= 0": cp.diff(x) >= 0,
    "norm(x, 3) <= 0.8": cp.pnorm(x, 3) <= 0.8,
    "norm2(Z, axis=1) <= 0.8": cp.norm(Z, 2, axis=1) <= 0.8,
    "nuclear(Z) <= 0.8": cp.normNuc(Z) <= 0.8,
}

# CVXPY has none of these, so they are formulas in each entry's size t, for brute force.
NONCONVEX = {
    "norm0(x)": lambda t: 1.0 * (t != 0),
    "mcp(x, 0.8, 3)": lambda t: np.where(t <= 2.4, 0.8 * t - t**2 / 6, 3 * 0.8**2 / 2),
    "scad(x, 1, 3.7)": lambda t: np.select(
        [t <= 1, t <= 3.7], [t, (7.4 * t - t**2 - 1) / 5.4], 4.7 / 2
    ),
}
CARDINALITY = "norm0(x) <= 2"


def optimum(objective, constraints=()):
    """The least value of a CVXPY expression, found well within 1e-6."""
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    with warnings.catch_warnings():  # so tight a tolerance is sometimes only nearly met
        warnings.simplefilter("ignore", UserWarning)
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    assert problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
    return problem.value
