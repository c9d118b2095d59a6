"""Paths against single solves, closed forms and scikit-learn."""

import io
import pickle
import sys

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model

import proxdsl
from proxdsl.display import progress
from proxdsl.methods import choice

N, P = 30, 12
random = np.random.default_rng(0)
X, y = random.normal(size=(N, P)), random.normal(size=N) + 1
DATA = {"X": X, "y": y, "z": y > 1, "s": random.uniform(size=N), "counts": random.poisson(2, N)}
DATA |= {"v": np.arange(P) / 4, "g": np.arange(P) // 3, "classes": np.arange(N) % 3}
DATA |= {"Y": random.normal(size=(N, 3)), "lams": np.linspace(2, 1, P), "w0": np.ones(P) / P}
FIT, SHIFTED_FIT = "0.5*sumsq(X@w - y)", "0.5*sumsq(X@w + b - y)"
LASSO = f"{FIT} + lam*norm1(w)"
TOP = np.abs(X.T @ y).max()


def path(text=LASSO, values=None, data=None, **options):
    return proxdsl.path(text, DATA | (data or {}), vary="lam", values=values, **options)


def first_point(text, **changes):
    return path(text, data=changes, callback=lambda point: True).point(0)


@pytest.mark.parametrize("shape", [(N, P), (8, P)])
def test_the_default_path_is_scikit_learns(shape):
    rows, n = slice(shape[0]), shape[0]
    ours = path(data={"X": X[rows], "y": y[rows]}, tol=1e-12)
    ratio = 1e-3 if n > P else 1e-2
    alphas, coefficients, _ = linear_model.lasso_path(
        X[rows], y[rows], eps=ratio, tol=1e-14, max_iter=10**5
    )
    np.testing.assert_allclose(ours.values, n * alphas, rtol=1e-10)
    np.testing.assert_allclose(ours["w"], coefficients.T, atol=1e-5)
    residuals = ours["w"] @ X[rows].T - y[rows]
    objectives = (residuals**2).sum(1) / 2 + ours.values * np.abs(ours["w"]).sum(1)
    np.testing.assert_allclose(ours.objectives, objectives, rtol=1e-12)
    assert set(ours.statuses) == {"optimal"} and ours.gaps.max() <= 1e-12


def itself(w):
    return w


@pytest.mark.parametrize(
    ("text", "penalised"),
    [
        (f"{FIT} + lam/2*norm1(w)", itself),
        (f"{FIT} + lam^2*norm1(w)", itself),
        (f"{FIT} + norm1(lam*w)", itself),
        (f"{FIT} + (lam + 1)*norm1(w)", itself),
        (f"{FIT} + lam*sum(w) s.t. w >= 0", itself),
        (f"{FIT} + lam*sum(pos(w))", lambda w: w > 0),
        (f"{SHIFTED_FIT} + lam*norm1(v*w) over w, b", lambda w: w[1:]),
        (f"{SHIFTED_FIT} + lam*(norm1(w) + sumsq(w)) over w, b", itself),
        (f"{SHIFTED_FIT} + lam*norm1(v*w) + 3*sumsq(w) over w, b", lambda w: w[1:]),
        (f"{SHIFTED_FIT} + lam*(norm1(v*w) + sumsq(w)) over w, b", lambda w: w[1:]),
        (f"{FIT} + lam*(group_norm(w, g) + norm1(w)) s.t. w >= 0", itself),
        (f"{FIT} + lam*group_norm(w, g) + 0.3*norm1(w)", itself),
        (f"{FIT} + lam*group_norm(w, g, [0, 1, 1, 2])", lambda w: w[3:]),
        (f"{FIT} + lam*group_norm(w, g, orthonormalize=X)", itself),
        (f"{FIT} + lam*norm1(w[:6]) + 0.1*norm1(w[6:])", lambda w: w[:6]),
        (f"{FIT} + lam*norm1(w - w0) s.t. sum(w) == 1, w >= 0", lambda w: abs(w - 1 / P) > 1e-15),
        ("sum(s*logistic_loss(X@w + b, z)) + lam*group_norm(w, g) over w, b", itself),
        ("sum(poisson_loss(X@w + b + s, counts)) + lam*norm1(w) over w, b", itself),
        ("sum(softmax_loss(X@w + b, classes)) + lam*sum(norm2(w, axis=1)) over w, b", itself),
        ("sum(huber(X@w + b - y, 0.1)) + lam*norm1(w) over w, b s.t. -1 <= w <= 0", itself),
        (f"{FIT} + slope(w, lam*lams)", itself),
        ("sumsq(X@w - Y) + lam*nuclear(w)", itself),
        (f"{FIT} + lam*tv(w)", np.diff),
        ("sumsq(w - y) + lam*tv(w)", np.diff),
        (f"{FIT} + lam*(tv(w) + norm1(w))", itself),
        (f"{SHIFTED_FIT} + scad(w, lam, 3.7) over w, b", itself),
        (f"{FIT} + mcp(w, lam, 3)", itself),
        (f"{FIT}/1000 + mcp(w, lam, 3)", itself),
        (f"{FIT} + lam*norm0(w)", itself),
        ("-log_det(w) + trace(X'@X@w)/30 + lam*norm1((1 - eye(12))*w)", lambda w: np.triu(w, 1)),
    ],
)
def test_a_path_starts_at_the_least_weight_that_zeroes_the_penalty(text, penalised):
    top = first_point(text)
    assert not penalised(top["w"]).any()
    at, below = (proxdsl.solve(text, DATA, lam=f * top.at, tol=1e-12) for f in (1, 0.999))
    assert not penalised(at["w"]).any() and penalised(below["w"]).any()
    assert top.value == pytest.approx(at.value, rel=1e-6)


@pytest.mark.parametrize("unit", [1, 1e-8, 1e8])
def test_composed_models_have_a_least_weight_too(unit):
    bends = np.diff(np.eye(N), 2, axis=0)
    trend = first_point("0.5*sumsq(w - y) + lam*norm1(diff(w, 2))", y=unit * y)
    least = np.abs(np.linalg.solve(bends @ bends.T, bends @ y)).max()
    assert trend.at == pytest.approx(unit * least, rel=1e-3)
    line = np.polyval(np.polyfit(range(N), y, 1), range(N))
    np.testing.assert_allclose(trend["w"] / unit, line, atol=1e-6)

    median = first_point("norm1(X@w - y) + lam*norm1(w)", X=unit * X)
    assert median.at == pytest.approx(unit * np.abs(X.T @ np.sign(y)).max(), rel=1e-3)
    assert not median["w"].any()


def test_a_wide_composed_model_has_the_shorter_range():
    text, wide = "norm2(X@w + b - y) + lam*norm1(w) over w, b", {"X": X[:8], "y": y[:8]}
    values = path(text, data=wide, callback=lambda point: True).values
    assert values[-1] / values[0] == pytest.approx(0.01)


@pytest.mark.parametrize(("unit", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e6)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_the_least_weight_follows_the_data_s_units(unit, shift, layout):
    text = f"{SHIFTED_FIT} + lam*norm1(w) over w, b"
    top = first_point(text, X=layout(X + shift), y=unit * y + shift)
    assert top.at == pytest.approx(unit * np.abs(X.T @ (y - y.mean())).max(), rel=1e-7)
    assert not top["w"].any() and top["b"] == pytest.approx(unit * y.mean() + shift)


@pytest.mark.parametrize("shift", [0, 10, 2000, 1e6])
def test_the_least_weight_of_a_softmax_ignores_the_columns_means(shift):
    classes = np.random.default_rng(2).integers(3, size=N)
    text = "sum(softmax_loss(X@w + b, classes)) + lam*norm1(w) over w, b"
    top, members = first_point(text, X=X + shift, classes=classes), np.eye(3)[classes]
    assert top.at == pytest.approx(np.abs(X.T @ (members - members.mean(0))).max(), rel=1e-6)
    assert not top["w"].any()


def test_unpenalised_columns_of_several_outputs_may_have_large_means():
    text = "sum(softmax_loss(X@w + b, classes)) + lam*norm1(v[:, None]*w) over w, b"
    plain, moved = (first_point(text, X=X + shift) for shift in (0, 1e4))
    assert moved.at == pytest.approx(plain.at, rel=1e-7) and not moved["w"][1:].any()


def test_a_method_that_takes_over_keeps_the_rest_of_the_path():
    text, wide = "norm2(X@w - y) + lam*norm1(w)", {"X": X[:6], "y": y[:6]}
    exact_fits = path(text, np.geomspace(0.1, 0.01, 6), wide)
    assert set(exact_fits.statuses) == {"optimal"} and exact_fits.iterations[-3:].max() <= 2


def test_there_is_no_least_weight_where_the_unpenalised_columns_settle_the_fit():
    text = f"{SHIFTED_FIT} + lam*norm1(v*w) over w, b"
    for changes in {"y": 0.3 * X[:, 0] + 1e3}, {"X": X[:, :1] * np.arange(1, P + 1) + 0.1}:
        with pytest.raises(proxdsl.ModelError, match=r"(?s)zero whatever it is.*values="):
            path(text, data=changes)
    with pytest.raises(proxdsl.Unbounded):
        path("sum(logistic_loss(X@w, z)) + lam*norm1(v*w)", data={"z": X[:, 0] > 0})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (LASSO, [1, 0, 30, 1, 5]),
        (f"{FIT} + lam*sumsq(w)", [0, 1, 10]),
        (f"{SHIFTED_FIT} + lam*norm1(w) + (1 - lam)*sumsq(w) over w, b", [0, 1, 0.5, 0.2]),
        (f"{FIT} + lam*group_norm(w, g, orthonormalize=X)", [1, 0, 0.1]),
        (f"{FIT} + norm2(lam*lams*w)", [1, 0, 5, 2]),
        (f"{FIT} s.t. norm1(w) <= lam", [0.5, 0, 100, 0.1]),
        (f"{FIT} s.t. w >= lam", [0.1, -1, 0]),
        (f"{FIT} s.t. norm0(w) <= lam", [2, 0, 1]),
        (f"lam*{FIT} + norm1(w)", [0.1, 10, 1]),
        ("sum(huber(X@w - y, lam)) + norm1(w)", [0.1, 2, 1]),
        (f"{FIT} + norm(w, lam)", [1, 1.5, 2, 2.5, 3, 4]),
        (f"{FIT} + sum_largest(w, lam)", [1, 2, 5]),
        (f"{FIT} + lam*norm1(diff(w, 2)) + norm1(w)", [1, 0, 3]),
        ("norm1(w) s.t. norm2(X@w - y) <= lam", [6, 20, 6.5]),
        ("maximize lam*y@X@w - sumsq(w) + lam s.t. sum(w) == 1, w >= 0", [0, 0.1, -1]),
    ],
)
def test_each_point_is_the_solve_at_its_value(text, values):
    for _ in range(2):  # the second time, the plans have been recorded
        ours = path(text, values, tol=1e-10)
        assert ours.values.tolist() == values
        for point in ours:
            alone = proxdsl.solve(text, DATA, lam=point.at, tol=1e-10)
            assert (point.value, point.status) == (pytest.approx(alone.value), alone.status)
            np.testing.assert_allclose(point["w"], alone["w"], atol=1e-4)


@pytest.mark.parametrize("method", ["interior", "splitting", "fista"])
def test_any_method_may_be_asked_for(method):
    for text in LASSO, f"{FIT} + lam*group_norm(w, g, orthonormalize=X)":
        ours = path(text, [2, 1, 0.5], method=method)
        assert set(ours.methods) == {method}
        np.testing.assert_allclose(ours.objectives, path(text, [2, 1, 0.5]).objectives, rtol=2e-6)


def test_a_method_that_follows_gets_the_objectives_that_it_accepts(monkeypatch):
    method, seen = choice.METHODS["secant"], []

    def prepare(objective):
        return "no weight" if objective.penalty.weight[0] == 0 else method.prepare(objective)

    def follow(objectives, start, tol):
        seen.append(objectives)
        for objective in objectives:
            yield from method.prepare(objective)(start, tol)

    following = method._replace(name="following", prepare=prepare, follow=follow)
    monkeypatch.setattr(choice, "METHODS", {"following": following, **choice.METHODS})
    ours = path(f"{FIT} + group_norm(w, g)*(3 - lam)", [3, 1, 2, 0])
    (objectives,) = seen
    assert [o.penalty.weight[0] / 3**0.5 for o in objectives] == pytest.approx([3, 2, 1])
    assert len({(id(o.loss), id(o.operator), id(o.penalty.atom)) for o in objectives}) == 1
    assert [name == "following" for name in ours.methods] == [False, True, True, True]


def test_a_problem_s_path_reads_its_data_anew_and_changes_nothing():
    design, values = X.copy(), np.array([1.0, 5.0])
    problem = proxdsl.Problem(LASSO, X=design, y=y, lam=7)
    before = problem.path(vary="lam", values=values, tol=1e-12)
    design *= 2
    after = problem.path(vary="lam", values=2 * values, y=-y, tol=1e-12)
    np.testing.assert_allclose(after["w"], -before["w"] / 2, atol=1e-7)
    assert before.values is not values and values.tolist() == [1, 5]
    assert problem.path(vary="lam").values[0] == pytest.approx(2 * TOP)


def test_a_path_can_be_read_and_pickled():
    ours = pickle.loads(pickle.dumps(path(f"{SHIFTED_FIT} + lam*norm1(w) over w, b", [50, 1e-3])))
    assert (len(ours), ours["w"].shape, ours["b"].shape, "w" in ours) == (2, (2, P), (2,), True)
    assert "2 values of lam, from 50 to 0.001\n  2 optimal" in repr(ours)
    assert "w: shape (2, 12), 0 to 12 non-zero" in repr(ours)
    with pytest.raises(KeyError, match=r"point\(i\)"):
        ours[0]


def test_limits_and_callbacks_say_which_rows_they_cut():
    short = path(values=[3, 2, 1], max_iter=2, method="ista")
    assert short.statuses == ["iteration_limit"] * 3 and short.iterations.tolist() == [2] * 3
    optima = path(values=[3, 2, 1], tol=1e-12).objectives
    assert (short.objectives - optima <= short.gaps * optima).all()

    stopped = path(callback=lambda point: np.count_nonzero(point["w"]) >= 3)
    reached = stopped.statuses.count("optimal")
    before, last = np.count_nonzero(stopped["w"][reached - 2 : reached], axis=1)
    assert before < 3 <= last
    assert np.isnan(stopped["w"][reached:]).all() and set(stopped.statuses[reached:]) == {"stopped"}

    late = path(values=[1, 2], time_limit=0, method="ista")
    assert late.statuses == ["time_limit"] * 2 and np.isnan(late.objectives).tolist() == [1, 0]


def test_a_start_and_verbose(capsys):
    start = proxdsl.solve(LASSO, DATA, lam=2, tol=1e-14)
    ours = path(values=[2], start=start, method="ista", max_iter=1, verbose=True)
    np.testing.assert_allclose(ours["w"][0], start["w"], atol=1e-6)
    assert capsys.readouterr().out.splitlines()[1].split()[:2] == ["2", f"{start.value:.10g}"]


@pytest.mark.parametrize(
    ("text", "values", "message"),
    [
        (f"{FIT} + lam*sumsq(w)", None, "penalty is smooth.*\n.*\n.*\n.*values="),
        (f"{FIT} s.t. norm1(w) <= lam", None, "not a bound"),
        (f"{FIT} + norm1(w)/lam", None, "not a weight that strengthens"),
        (f"lam*{FIT} + norm1(w)", None, "part of the loss"),
        (f"{FIT} + lam*norm1(w) s.t. w >= 1", None, "no value of it makes the penalty zero"),
        ("sumsq(X@w) + lam*norm1(w)", None, "zero whatever it is"),
        (LASSO, [1, -2], "at lam = -2, .* `lam` is negative"),
        (LASSO, [1, np.nan], "`values` holds NaN"),
        (LASSO, [], "`values` is empty"),
        (LASSO, 50, "must be a list of numbers"),
        (LASSO, "knot", 'or is "knots"'),
        (f"{FIT} + lamb*norm1(w)", None, "Did you mean `lamb`"),
        ("sumsq(X@lam - y)", None, "names the variable `lam`"),
        ("sumsq(X@w - q) + lam*norm1(w)", None, "^there are no data for `w`, `q`"),
    ],
)
def test_mistakes_are_named(text, values, message):
    with pytest.raises(proxdsl.ModelError, match=message):
        path(text, values)


@pytest.mark.parametrize("values", [None, [1, 2], "knots"])
@pytest.mark.parametrize("text", [LASSO, f"{SHIFTED_FIT} + lam*norm1(v*w) over w, b"])
@pytest.mark.parametrize("column", [0, 3])
def test_bad_data_are_refused(text, values, column):
    spoilt = X.copy()
    spoilt[2, column] = np.nan
    with pytest.raises(proxdsl.ModelError, match=rf"^`X` holds NaN .* \[2, {column}\]"):
        path(text, values, {"X": spoilt})
    with pytest.raises(proxdsl.ModelError, match="different orders"):
        path(text, values, {"X": pd.DataFrame(X), "y": pd.Series(y)[::-1]})


def test_a_failure_names_its_value():
    with pytest.raises(proxdsl.Unbounded, match="at lam = 0, "):
        path("sum(logistic_loss(X@w, z)) + lam*norm1(w)", [1, 0], {"z": X[:, 0] > 0})
    with pytest.raises(proxdsl.Infeasible, match="at lam = 2, "):
        path(f"{FIT} s.t. lam <= w <= 1", [0, 2])


def test_plots_show_the_path_and_the_curve():
    ours = path(f"{SHIFTED_FIT} + lam*norm1(w) over w, b", np.geomspace(20, 0.02, 9))
    axes = ours.plot(ax=matplotlib.figure.Figure().subplots())
    largest = np.abs(ours["w"]).max(axis=0).argmax()
    (line,) = (line for line in axes.lines if line.get_label() == f"w[{largest}]")
    np.testing.assert_array_equal(line.get_xydata()[::-1].T, [ours.values, ours["w"][:, largest]])
    assert (axes.get_xscale(), axes.get_xlabel()) == ("log", "lam")
    axes.figure.savefig(io.BytesIO())

    curve = proxdsl.cross_validate(LASSO, DATA, vary="lam", rows=["X", "y"], values=[0, 1, 2, 3])
    axes = curve.plot(ax=matplotlib.figure.Figure().subplots())
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), curve.mean)
    assert axes.get_xscale() == "linear"


def test_a_missing_plotting_library_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pip install matplotlib"):
        path(values=[1]).plot()


@pytest.mark.parametrize("terminal", [False, True])
def test_a_progress_bar_shows_only_in_a_terminal(terminal, monkeypatch):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "PATIENCE", 0.0)
    path(values=[3, 2, 1])
    assert ("1/3" in stream.getvalue()) == terminal


def test_a_point_has_duals():
    text, data = "0.5*sumsq(X@w - y) s.t. norm1(w) <= t", {"X": X.copy(), "y": y}
    bounded = proxdsl.path(text, data, vary="t", values=[0.5, 1.0])
    point = bounded.point(0)
    np.testing.assert_allclose(point.duals, np.abs(X.T @ (X @ point["w"] - y)).max(), rtol=1e-5)
    assert path(values=[1]).point(0).duals == []
    data["X"] *= 2
    with pytest.raises(proxdsl.ModelError, match="changed in place"):
        _ = bounded.point(1).duals
