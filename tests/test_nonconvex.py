"""norm0, MCP and SCAD: their proxes, the emitted loop and the support search."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import nnls

import proxdsl
from benchmarks.subsets import KEPT, MODEL, exhaustive, regression
from proxdsl.atoms.sparsity import FewNonzeros, Folded, Nonzero


def mcp(x, lam, gamma):
    size = np.abs(x)
    return np.where(size <= gamma * lam, lam * size - size**2 / (2 * gamma), gamma * lam**2 / 2)


def scad(x, lam, gamma):
    size = np.abs(x)
    middle = (2 * gamma * lam * size - size**2 - lam**2) / (2 * (gamma - 1))
    beyond = np.where(size <= gamma * lam, middle, lam**2 * (gamma + 1) / 2)
    return np.where(size <= lam, lam * size, beyond)


PENALTIES = {
    "0.4*norm0(w)": lambda x: 0.4 * (x != 0),
    "mcp(w, 0.8, 3)": lambda x: mcp(x, 0.8, 3),
    "scad(w, 0.8, 3.7)": lambda x: scad(x, 0.8, 3.7),
}
LOSSES = {
    "0.5*sumsq(X@w + b - y)": lambda z, data: 0.5 * np.sum((z - data["y"]) ** 2),
    "sum(logistic_loss(X@w + b, labels))": lambda z, data: np.sum(
        np.logaddexp(0, z) - data["labels"] * z
    ),
    "sum(huber(X@w + b - y, 1))": lambda z, data: cp.sum(cp.huber(z - data["y"], 1)).value,
    "sum(poisson_loss(X@w + b, counts))": lambda z, data: np.sum(np.exp(z) - data["counts"] * z),
}


def planted(rows=120, columns=12, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns))
    signal = X[:, :3] @ [1.0, -1.0, 0.8] + 0.5
    return {
        "X": X,
        "y": signal + 0.3 * random.standard_normal(rows),
        "labels": 1.0 * (signal + random.logistic(size=rows) > 0),
        "counts": random.poisson(np.exp(signal / 2)),
    }


def searched(text, data=None, **more):
    result = proxdsl.solve(text, data, **more)
    assert result.method == ("working_set" if "mcp" in text or "scad" in text else "support_search")
    assert (result.status, result.gap) == ("stationary", None)
    return result


def emitted(text, data):
    namespace = {}
    exec(proxdsl.Problem(text, data).emit(), namespace)
    return namespace["solve"](data)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("step", [0.01, 1.0, 2.7, 3.0, 3.5, 40.0])
@pytest.mark.parametrize("more", ["", " + 0.3*norm1(w) + 0.1*sumsq(w) s.t. w >= 0"])
def test_prox_is_the_global_minimiser(penalty, step, more):
    v, grid = np.linspace(-14, 14, 281), np.arange(0 if more else -7000, 7001)[:, None] / 500

    def cost(x):
        extra = 0.3 * np.abs(x) + 0.1 * x * x if more else 0.0
        return PENALTIES[penalty](x) + extra + (x - v) ** 2 / (2 * step)

    u = proxdsl.prox(penalty + more, v, step=step)
    assert (cost(u) <= cost(grid).min(axis=0) + 1e-12).all()
    assert not more or u.min() >= 0


@pytest.mark.parametrize("bounds", [(-1.0, 2.0), (0.3, 5.0), (-4.0, -1.5)])
@pytest.mark.parametrize("step", [0.5, 3.0, 9.0])
def test_prox_within_bounds(bounds, step):
    v, grid = np.linspace(-9, 9, 181), np.append(np.linspace(*bounds, 3001), np.clip(0, *bounds))
    for atom in (Nonzero(*bounds), Folded(0.8, 0.0, 3.0, *bounds), Folded(0.8, 0.8, 2.7, *bounds)):
        u, costs = (
            atom.prox(np, v, step),
            step * atom.value(np, grid) + (grid - v[:, None]) ** 2 / 2,
        )
        assert bounds[0] <= u.min() <= u.max() <= bounds[1]
        assert (step * atom.value(np, u) + (u - v) ** 2 / 2 <= costs.min(axis=1) + 1e-12).all()


def test_the_bound_keeps_the_entries_that_save_most():
    v, upper = np.array([5.0, 2.0, -1.0]), np.array([0.1, 9.0, 9.0])
    assert_array_equal(FewNonzeros(1, -9.0, upper).prox(np, v, 1.0), [0, 2, 0])
    assert_array_equal(FewNonzeros(1, -9.0, 9.0).prox(np, v, np.array([1, 1, 0.01])), [0, 0, -1])


@pytest.mark.parametrize(
    ("bound", "count"),
    [
        ("norm0(w) <= 2", 2),
        ("||w||_0 < 2", 1),
        ("2.5 > norm0(w)", 2),
        ("0.1*norm0(w) <= 0.3", 3),
        ("norm0(w) <= 0", 0),
        ("norm0(w) <= 9", 4),
    ],
)
def test_counts(bound, count):
    v = np.array([4.0, -3.0, 2.0, 1.0])
    assert_array_equal(
        proxdsl.solve(f"sumsq(w - v) s.t. {bound}", v=v)["w"], v * (abs(v) > 4 - count)
    )
    w = searched(f"sumsq(X@w - v) s.t. {bound}", X=np.eye(4), v=v)["w"]
    assert_allclose(w, v * (abs(v) > 4 - count), rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("+ mcp(w, -1, 3)", "negative"),
        ("+ mcp(w, 1, 0)", "positive"),
        ("+ scad(w, 1, 2)", "above 2"),
        ("+ scad(w, [1, 2], 3)", "each entry"),
        ("- norm0(w)", "not convex"),
        ("+ norm0(w)^2", "not provably convex"),
        ("s.t. norm0(w) >= 1", "not convex"),
        ("+ norm0(w) + mcp(w, 1, 3)", "no exact prox"),
        ("+ norm0(w) + tv(w)", "no exact prox"),
        ("+ mcp(w, 1, 3) + norm2(w)", "no exact prox"),
        ("s.t. norm0(w) <= 1, sum(w) == 1", "no joint prox"),
        ("+ norm0(diff(w))", "no method"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(proxdsl.ModelError, match=message):
        proxdsl.solve(f"sumsq(w - v) {text}", v=[1.0, 2.0, 3.0])


def test_no_count_is_below_zero():
    with pytest.raises(proxdsl.Infeasible):
        proxdsl.solve("sumsq(w - v) s.t. norm0(w) < 0", v=[1.0, 2.0])


@pytest.mark.parametrize("method", ["auto", "fista", "ista"])
def test_orthonormal_columns_give_the_closed_forms(method):
    random = np.random.default_rng(0)
    X, y = np.linalg.qr(random.standard_normal((60, 30)))[0], 2 * random.standard_normal(60)
    z, lam = X.T @ y, random.uniform(0, 1.5, 30)
    soft = np.sign(z) * np.maximum(abs(z) - lam, 0)
    middle = np.where(abs(z) <= 2 * lam, soft, (2.7 * z - np.sign(z) * 3.7 * lam) / 1.7)
    for name, penalty, gamma, inner in [("mcp", mcp, 3, 1.5 * soft), ("scad", scad, 3.7, middle)]:
        w = np.where(abs(z) <= gamma * lam, inner, z)
        text = f"0.5*sumsq(X@w - y) + {name}(w, lam, {gamma})"
        result = proxdsl.solve(text, X=X, y=y, lam=lam, method=method)
        assert (result.status, result.gap) == ("stationary", None)
        assert_allclose(result["w"], w, rtol=1e-8)
        assert_allclose(result.value, np.sum((X @ w - y) ** 2) / 2 + penalty(w, lam, gamma).sum())


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("more", ["", " + 0.5*sumsq(w) s.t. w >= 0"])
def test_no_single_entry_can_improve(loss, penalty, more):
    data, text = planted(), f"{loss} + 5*{penalty}{more} over w, b"

    def value(w, b):
        ridge = 0.5 * w @ w if more else 0.0
        return LOSSES[loss](data["X"] @ w + b, data) + 5 * PENALTIES[penalty](w).sum() + ridge

    result = searched(text, data)
    assert_allclose(result.value, value(result["w"], result["b"]), rtol=1e-12)
    for point in (result, emitted(text, data)):
        w, b = point["w"], point["b"]
        assert 0 < np.count_nonzero(w) < len(w)
        assert not more or w.min() >= 0
        nearby = [w + nudge for nudge in 1e-5 * np.vstack([np.eye(len(w)), -np.eye(len(w))])]
        least = min(value(other, b) for other in nearby if not more or other.min() >= 0)
        assert min(least, value(w, b + 1e-5), value(w, b - 1e-5)) > value(w, b)
        assert result.value <= value(w, b) + 1e-9 * abs(result.value)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_bound_recovers_a_planted_support(loss):
    data, text = planted(rows=300, columns=400), f"{loss} over w, b s.t. norm0(w) <= 3"
    result = searched(text, data)
    assert_array_equal(np.flatnonzero(result["w"]), [0, 1, 2])
    refit = proxdsl.solve(f"{loss} over w, b", {**data, "X": data["X"][:, :3]}, tol=1e-12)
    assert_allclose(result.value, refit.value, rtol=1e-9)
    assert np.count_nonzero(emitted(text, data)["w"]) == 3


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_the_bound_mostly_matches_exhaustive_search(correlation):
    excesses = []
    for seed in range(20):
        X, y = regression(1000 + seed, correlation, signal_to_noise=3.0)
        excesses.append(searched(MODEL, X=X, y=y, k=KEPT).value / exhaustive(X, y, KEPT) - 1)
    assert min(excesses) > -1e-9
    assert np.sum(np.array(excesses) < 1e-9) >= 18


def test_no_swap_improves_the_answer():
    X, y = regression(0, 0.9, signal_to_noise=0.5)
    result = searched(MODEL, X=X, y=y, k=KEPT)
    for kept in combinations(np.flatnonzero(result["w"]), KEPT - 1):
        for added in set(range(X.shape[1])) - set(kept):
            assert np.linalg.lstsq(X[:, [*kept, added]], y)[1] >= result.value * (1 - 1e-9)


def test_signs_against_exhaustive_search():
    X, y = regression(1, 0.5, signal_to_noise=3.0)
    best = min(nnls(X[:, subset], y)[1] ** 2 for subset in combinations(range(X.shape[1]), 3))
    assert_allclose(searched(f"{MODEL}, w >= 0", X=X, y=y, k=3).value, best, rtol=1e-9)


@pytest.mark.parametrize("size", [1e-8, 1e8])
@pytest.mark.parametrize(
    "penalty",
    ["s.t. norm0(w) <= 5", "+ 6*c^2*norm0(w)", "+ 50*mcp(s*w, c/2, 3)", "+ 50*scad(s*w, c/2, 4)"],
)
def test_units_and_shifts_change_nothing(size, penalty):
    X, y = regression(3, 0.9, signal_to_noise=2.0)
    text, units = f"sumsq(X@w + b - y) {penalty} over w, b", np.geomspace(1e-6, 1e6, 20)
    plain = searched(text, {"X": X, "y": y, "c": 1.0, "s": np.ones(20)})
    scaled = searched(text, {"X": (X + 1e3) * units, "y": y * size, "c": size, "s": units})
    assert 0 < np.count_nonzero(plain["w"]) < 20
    assert_allclose(scaled["w"] * units / size, plain["w"], rtol=1e-7)


def test_awkward_designs():
    X, y = regression(0, 0.5, signal_to_noise=3.0)
    expected = searched(MODEL, X=X, y=y, k=KEPT).value
    for other in (np.column_stack([X, X[:, :9], np.zeros(len(y))]), sparse.csr_array(X)):
        assert_allclose(searched(MODEL, X=other, y=y, k=KEPT).value, expected, rtol=1e-9)
    assert searched(MODEL, X=X[:3], y=y[:3], k=KEPT).value < 1e-24
    assert not searched(MODEL, X=X, y=0 * y, k=KEPT)["w"].any()


def test_a_start_is_only_improved_and_limits_hold():
    data, text = planted(), "sumsq(X@w - y) s.t. norm0(w) <= 3"
    result = searched(text, data, start={"w": np.arange(12.0)})
    assert_array_equal(np.flatnonzero(result["w"]), [0, 1, 2])
    stopped = proxdsl.solve(text, data, max_iter=2)
    assert (stopped.status, stopped.gap) == ("iteration_limit", None)
    assert np.count_nonzero(stopped["w"]) <= 3


@pytest.mark.parametrize("penalty", ["+ 0.1*norm0(w)", "+ mcp(w, 0.1, 3)", "s.t. norm0(w) <= 1"])
def test_separable_classes_have_no_optimum(penalty):
    X = planted()["X"]
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve(f"sum(logistic_loss(X@w, y)) {penalty}", X=X, y=X[:, 0] > 0)


@pytest.mark.parametrize(
    "penalty", [*(f"+ 9*{name} s.t." for name in PENALTIES), "s.t. ||w||_0 < 4,"]
)
def test_bounds_hold_exactly(penalty):
    data = {**planted(), "low": np.append(np.full(11, -0.5), 0.1)}
    text = f"sumsq(X@w + b - y) {penalty} low <= w <= 0.7 over w, b"
    for point in (searched(text, data), emitted(text, data)):
        assert_array_equal(point["w"][[0, 2, 11]], [0.7, 0.7, 0.1])
        assert (point["w"] >= data["low"]).all()
        assert np.count_nonzero(point["w"]) <= (3 if "<" in penalty else 9)


def test_bounds_that_leave_too_few_zeros():
    with pytest.raises(proxdsl.Infeasible):
        proxdsl.solve("sumsq(w - v) s.t. norm0(w) <= 1, w >= 1", v=[1.0, 2.0])
