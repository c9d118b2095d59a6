"""Smooth atoms in whole models, against the same models written by hand in CVXPY."""

from functools import cache

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from oracle import optimum

import proxdsl
from proxdsl import ModelError, Problem, Unbounded
from proxdsl.atoms.log_det import NegativeLogDet

random = np.random.default_rng(0)
X, A = random.standard_normal((40, 6)), random.random((40, 6))
truth = X @ [1.5, -1.0, 0.0, 0.0, 0.5, 0.0]
r = truth + random.standard_t(3, 40)
y = 1 * (truth + random.logistic(size=40) > 0)
counts = random.poisson(np.exp(truth / 2))
classes = np.digitize(r, [-1, 1])
weights, offset = random.random(40) * (np.arange(40) > 2), random.standard_normal(40) / 3
q, S, mask = random.uniform(0.5, 2, 6), np.cov(X.T), 1 - np.eye(6)
h = X @ np.full(6, 5.0) + random.random(40)  # X@w <= h holds nowhere near w = 0
s = 2 * y - 1
NAMES = "X A r y s counts classes weights offset q S mask h"
DATA = {name: globals()[name] for name in NAMES.split()}

w, b, d = cp.Variable(6), cp.Variable(), cp.Variable(40)
W, B, T = cp.Variable((6, 3)), cp.Variable((1, 3)), cp.Variable((6, 6), symmetric=True)
z, Z, times = X @ w + b, X @ W + np.ones((40, 1)) @ B, cp.multiply
log_loss = cp.logistic(-times(s, z))
poisson = cp.exp(z + offset) - times(counts, z + offset)
softmax = cp.log_sum_exp(Z, axis=1) - Z[np.arange(40), classes]
squares = cp.sum_squares(X @ w - r)
simplex = [cp.sum(w) == 1, w >= 0]

MODELS = {
    "sum(logistic_loss(X@w + b, y)) over w, b": [cp.sum(log_loss)],
    "mean(logistic_loss(X@w + b, s)) + 0.05*norm1(w) over w, b": [
        cp.sum(log_loss) / 40 + 0.05 * cp.norm1(w)
    ],
    "sum(weights*logistic_loss(X@w + b + offset, y)) + group_norm(w, 3) over w, b": [
        weights @ cp.logistic(-times(s, z + offset)) + 3**0.5 * (cp.norm2(w[:3]) + cp.norm2(w[3:]))
    ],
    "sum(logistic(X@w + b) - y*(X@w + b)) + norm1(w) over w, b[]": [cp.sum(log_loss) + cp.norm1(w)],
    "sum(logistic(-y*(X@w))) + norm1(w)": [cp.sum(cp.logistic(-times(y, X @ w))) + cp.norm1(w)],
    "sum(weights*poisson_loss(X@w + b + offset, counts)) + norm1(w) over w, b": [
        weights @ poisson + cp.norm1(w)
    ],
    "sum(exp(X@w) - counts*(X@w)) + norm1(w)": [
        cp.sum(cp.exp(X @ w)) - counts @ X @ w + cp.norm1(w)
    ],
    "sum(softmax_loss(X@W + b, classes)) over W, b": [cp.sum(softmax)],
    "sum(weights*softmax_loss(X@W + b, classes)) + sum(norm2(W, axis=1)) over W, b": [
        weights @ softmax + cp.sum(cp.norm(W, 2, axis=1))
    ],
    "sum(huber(X@w - r, 1.35)) + norm1(w) + norm2(w) s.t. w >= 0": [
        cp.sum(cp.huber(X @ w - r, 1.35)) + cp.norm1(w) + cp.norm2(w),
        w >= 0,
    ],
    "sum(weights*huber(r - X@w - b, 0.1)) over w, b": [weights @ cp.huber(r - z, 0.1)],
    "sum(hinge_loss(X@w + b, y)^2) + norm1(w) over w, b": [
        cp.sum_squares(cp.pos(1 - times(s, z))) + cp.norm1(w)
    ],
    "sum(abs(X@w - r)^1.5) + norm1(w)": [cp.sum(cp.abs(X @ w - r) ** 1.5) + cp.norm1(w)],
    "sum((X@w - r)^4)": [cp.sum((X @ w - r) ** 4)],
    "sumsq(X@w - r) + 20*sum(abs(w)^1.25)": [squares + 20 * cp.sum(cp.abs(w) ** 1.25)],
    "log_sum_exp(X@w - r) + 0.1*norm1(w)": [cp.log_sum_exp(X @ w - r) + 0.1 * cp.norm1(w)],
    "-sum(entr(w)) - q@w s.t. sum(w) == 1": [-cp.sum(cp.entr(w)) - q @ w, *simplex],
    "sumsq(X@w - r) + sum(kl_div(w, q))": [squares + cp.sum(cp.kl_div(w, q))],
    "sum(kl_div(counts, A@w)) + norm1(w) s.t. w >= 0": [
        cp.sum(cp.kl_div(counts, A @ w)) + cp.norm1(w),
        w >= 0,
    ],
    "sumsq(X@w - r) - sum(log(w))": [squares - cp.sum(cp.log(w))],
    "-sum(log(w)) - sum(log(q - w))": [-cp.sum(cp.log(w)) - cp.sum(cp.log(q - w))],
    "-sum(entr(w)) - sum(log(w)) + norm1(w - q)": [
        -cp.sum(cp.entr(w)) - cp.sum(cp.log(w)) + cp.norm1(w - q)
    ],
    "-sum(log(A@w)) s.t. sum(w) == 1, w >= 0": [-cp.sum(cp.log(A @ w)), *simplex],
    "-sum(log(h - X@w))": [-cp.sum(cp.log(h - X @ w))],
    "-q@sqrt(w) s.t. sum(w) == 1": [-q @ cp.sqrt(w), *simplex],
    "q@inv_pos(w) s.t. sum(w) <= 1": [q @ cp.inv_pos(w), cp.sum(w) <= 1],
    "sumsq(X@w - r) s.t. log(w) >= -1, exp(w) <= 3": [squares, w >= np.exp(-1), w <= np.log(3)],
    "-log_det(T) + trace(S@T) + 0.1*norm1(mask*T)": [
        -cp.log_det(T) + cp.trace(S @ T) + 0.1 * cp.sum(cp.abs(times(mask, T)))
    ],
    "-log_det(X'@diag(d)@X) over d[40] s.t. sum(d) == 1, d >= 0": [
        -cp.log_det(X.T @ cp.diag(d) @ X),
        cp.sum(d) == 1,
        d >= 0,
    ],
    "-log_det(diag(w) - 9*S) + sum(w) over w[6]": [-cp.log_det(cp.diag(w) - 9 * S) + cp.sum(w)],
}
both_methods = pytest.mark.parametrize("method", ["auto", "fista"])


@cache
def best(text):
    objective, *constraints = MODELS[text]
    return optimum(objective, constraints)


def emitted_solve(problem):
    exec(problem.emit(), names := {})
    return names["solve"]


@both_methods
@pytest.mark.parametrize("text", MODELS)
def test_matches_cvxpy(text, method):
    result = proxdsl.solve(text, DATA, method=method)
    assert result.status == "optimal"
    assert result.gap <= 1e-6
    assert result.value == pytest.approx(best(text), rel=1e-6)


@both_methods
@pytest.mark.parametrize("scale", [1e-8, 1e8])
@pytest.mark.parametrize(
    "loss",
    [
        "logistic_loss(X@w + b, y)",
        "poisson_loss(X@w + b, counts)",
        "softmax_loss(X@w + b, classes)",
        "huber(X@w + b - r)",
        "hinge_loss(X@w + b, y)^2",
    ],
)
def test_units_of_the_features_and_the_objective_do_not_matter(loss, scale, method):
    text = f"a*sum({loss}) + a*lam*norm1(w) over w, b"
    plain = proxdsl.solve(text, DATA, a=1.0, lam=3.0, tol=1e-10)
    result = proxdsl.solve(text, DATA, X=scale * X, a=scale, lam=3 * scale, method=method)
    assert result.value / scale == pytest.approx(plain.value, rel=1e-6)
    assert np.array_equal(result["w"] == 0, plain["w"] == 0)


@both_methods
@pytest.mark.parametrize("scale", [1e-8, 1e8])
@pytest.mark.parametrize(
    ("text", "name", "degree"),
    [
        ("sum(huber(X@w - r, a)) + a*norm1(w)", "r", 2),
        ("sum(abs(X@w - r)^1.5) + a^0.5*norm1(w)", "r", 1.5),
        ("sum(kl_div(counts, A@w)) + 0*a s.t. w >= 0", "counts", 1),
        ("sum(kl_div(w, q)) s.t. sum(w) == a", "q", 1),
        ("sum(inv_pos(h - X@w)) + 0*a", "h", -1),
    ],
)
def test_units_of_the_response_do_not_matter(text, name, degree, scale, method):
    plain = proxdsl.solve(text, DATA, a=1.0, tol=1e-9)
    result = proxdsl.solve(text, DATA | {name: scale * DATA[name]}, a=scale, method=method)
    assert result.value / scale**degree == pytest.approx(plain.value, rel=1e-6)


@both_methods
def test_a_start_is_found_among_rows_of_very_different_sizes(method):
    units = np.logspace(-6, 6, 40)
    result = proxdsl.solve("-sum(log(units*(h - X@w)))", DATA, units=units, method=method)
    assert result.value == pytest.approx(best("-sum(log(h - X@w))"), rel=1e-6)


@both_methods
def test_a_start_is_found_where_zero_overflows(method):
    text = "sum(poisson_loss(X@w + b + shift, counts)) over w, b"
    plain, far = (proxdsl.solve(text, DATA, shift=shift, method=method) for shift in (0, 1000))
    assert far.value == pytest.approx(plain.value, rel=2e-6)


def test_a_start_outside_the_domain_is_mended():
    text = "-sum(log(w)) - sum(log(q - w))"
    assert proxdsl.solve(text, q=q, start={"w": -q})["w"] == pytest.approx(q / 2, rel=1e-3)


def test_an_empty_domain_is_infeasible():
    with pytest.raises(proxdsl.Infeasible, match="domain of -log"):
        proxdsl.solve("-sum(log(w)) - sum(log(-q - w))", q=q)


@both_methods
def test_answers_in_closed_form(method):
    def answer(text, **data):
        return proxdsl.solve(text, method=method, tol=1e-12, **data)["w"]

    assert answer("maximize sum(entr(w)) over w[5] s.t. sum(w) == 1") == pytest.approx(0.2)
    assert answer("q@w - sum(log(w))", q=q) == pytest.approx(1 / q, rel=1e-5)
    assert answer("trace(S@w) - log_det(w)", S=S) == pytest.approx(np.linalg.inv(S), abs=1e-5)


def test_the_graphical_lasso_is_symmetric_with_exact_zeros():
    precision = proxdsl.solve("-log_det(T) + trace(S@T) + 0.1*norm1(mask*T)", DATA)["T"]
    slack = np.abs(np.linalg.inv(precision) - S)
    assert np.array_equal(precision, precision.T)
    assert np.array_equal(precision == 0, mask * (slack < 0.099) > 0)


@both_methods
@pytest.mark.parametrize("units", [np.full(6, 1e-6), np.full(6, 1e6), np.logspace(-4, 4, 6)])
def test_units_of_the_graphical_lasso_do_not_matter(units, method):
    text, sizes = "-log_det(T) + trace(S@T) + 0.1*norm1(mask*T)", np.outer(units, units)
    for start in (None, {"T": np.eye(6)}):
        result = proxdsl.solve(text, S=sizes * S, mask=sizes * mask, method=method, start=start)
        assert result.gap <= 1e-6
        assert result.value == pytest.approx(best(text) + 2 * np.log(units).sum(), rel=1e-6)


def test_log_det_factorises_a_point_once(monkeypatch):
    factor = random.standard_normal((70, 90))
    matrix, atom, cholesky, calls = factor @ factor.T, NegativeLogDet(70), np.linalg.cholesky, []
    monkeypatch.setattr(np.linalg, "cholesky", lambda a: calls.append(1) or cholesky(a))
    assert atom.value(np, matrix.ravel()) == pytest.approx(-np.linalg.slogdet(matrix)[1])
    assert atom.gradient(np, matrix.ravel()) == pytest.approx(-np.linalg.inv(matrix).ravel())
    assert len(calls) == 1


@both_methods
@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("sum(logistic_loss(X@w + b, y)) over w, b", truth > 0),
        ("sum(logistic_loss(X@w + b, y)) + norm1(w) over w, b", np.ones(40)),
        ("sum(softmax_loss(X@W + b, y)) over W, b", np.digitize(truth, [-1, 1])),
        ("sum(poisson_loss(X@w + b, y)) + norm1(w) over w, b", np.zeros(40)),
    ],
)
def test_separable_classes_are_unbounded(text, labels, method):
    with pytest.raises(Unbounded):
        proxdsl.solve(text, X=X, y=labels, method=method)


@pytest.mark.parametrize(
    "spellings",
    [
        ["logistic_loss(X@w, y)", "logistic(-s*(X@w))", "log(1 + exp(-(s*(X@w))))"],
        ["hinge_loss(X@w, y)^2", "pos(1 - s*(X@w))^2", "maximum(0, 1 - s*(X@w))^2"],
        ["log_sum_exp(X@w)", "log(sum(exp(X@w)))"],
        ["abs(X@w - r)^4", "(r - X@w)^4", "square(X@w - r)^2"],
    ],
)
def test_equal_spellings_compile_alike(spellings):
    first, *others = (proxdsl.solve(f"sum({loss}) + 0.1*norm1(w)", DATA) for loss in spellings)
    for other in others:
        assert other.method == first.method
        assert other.value == pytest.approx(first.value, rel=2e-6)


def test_labels_of_any_kind_give_the_same_answer():
    def values(text, *codings):
        return [proxdsl.solve(text, X=X, y=coding).value for coding in codings]

    first, *others = values("sum(logistic_loss(X@w, y))", y, s, y > 0, list(y), y[:, None])
    assert others == pytest.approx([first] * 4)
    names = np.array(["ash", "elm", "oak"])[classes]
    text = "sum(softmax_loss(X@W, y)) + sumsq(W)"
    first, *others = values(
        text, classes, 10.0 * classes, names, pd.Series(names, dtype="category")
    )
    assert others == pytest.approx([first] * 3)


def test_softmax_columns_are_in_sorted_label_order():
    text = "sum(softmax_loss(X@W, y)) + sumsq(W)"
    forward, backward = (proxdsl.solve(text, X=X, y=k, tol=1e-12)["W"] for k in (classes, -classes))
    assert forward.shape == (6, 3)
    assert forward == pytest.approx(backward[:, ::-1], abs=1e-5)


def test_explain_points_from_0_1_labels_to_logistic_loss():
    text = "sum(logistic(-y*(X@w))) + norm1(w)"
    assert "logistic_loss" in Problem(text, X=X, y=y).explain()
    assert "logistic_loss" not in Problem(text, X=X, y=s).explain()


def test_an_emitted_module_reads_and_checks_new_labels():
    text = "sum(logistic_loss(X@w, y)) + norm1(w)"
    solve = emitted_solve(Problem(text, X=X, y=y))
    assert solve({"X": X, "y": -s})["w"] == pytest.approx(-solve(DATA)["w"])
    with pytest.raises(ValueError, match="labels must be"):
        solve({"X": X, "y": y + 1})
    solve = emitted_solve(Problem("sum(softmax_loss(X@W, y)) + sumsq(W)", X=X, y=classes))
    with pytest.raises(ValueError, match="emit"):
        solve(DATA)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("logistic_loss(X@w, y + 1)", "labels must be .* but they are 1, 2"),
        ("hinge_loss(X@w, classes - 1)", "they are -1, 0, 1"),
        ("logistic_loss(X@w, y[1:])", "shape"),
        ("logistic_loss(X@w, X@w)", "must be data"),
        ("logistic_loss(X@w, gaps)", "`gaps` holds NaN"),
        ("poisson_loss(X@w, r)", "must not be negative"),
        ("softmax_loss(X@w, r)", "whole numbers or names"),
        ("softmax_loss(X@w, gaps)", "missing"),
        ("softmax_loss(X@w, 0*y)", "two classes"),
        ("softmax_loss(X@w, X)", "one class label"),
        ("softmax_loss(X@w - r, classes)", "shape"),
        ("huber(X@w, 0)", "must be positive"),
        ("(X@w)^3", r"abs\(x\)\^3"),
        ("(X@w)^-2", r"inv_pos\(x\)\^2"),
        ("(-2)^(X@w)", "positive base"),
        ("(X@w)^r", "one constant number"),
        ("log(X@w)", "not convex"),
        ("sqrt(abs(X@w))", "not provably convex"),
        ("maximum(log(X@w), 0)", "not provably convex"),
        ("maximum(X@w)", "two arguments"),
        ("kl_div(r, X@w)", "must not be negative"),
        ("kl_div(X@w, counts)", "must be positive"),
        ("X@w - r - log_det(X)", "square matrix"),
        ("X@w + log(r)", "not a finite number"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(ModelError, match=message):
        Problem(f"sum({text})", DATA | {"gaps": np.where(y, 1.0, np.nan)})
