"""Composed terms and coupled constraints, against CVXPY and published optima."""

import cvxpy as cp
import numpy as np
import oracle
import pytest
from generated import RandomModel, judged
from numpy.testing import assert_allclose
from scipy import signal, sparse

import proxdsl

random = np.random.default_rng(0)
X, A = random.normal(size=(40, 8)), random.normal(size=(6, 20))
y = X[:, :3] @ [1.0, -2.0, 0.5] + random.standard_t(3, 40)
labels, b = np.sign(y), A[:, :2] @ [1.0, -1.0]
series = np.abs(np.linspace(-1, 2, 40)) + 0.1 * random.normal(size=40)
P, q, mu = X[:5].T @ X[:5], random.normal(size=8), random.uniform(size=8)
low, high = np.where(y > 1, -np.inf, -1.0), np.where(y < -1, np.inf, np.abs(y))
kernel, picture = np.full((2, 2), 0.25), random.uniform(size=(5, 6))
blur = np.array([signal.convolve(e.reshape(5, 6), kernel, "same").ravel() for e in np.eye(30)]).T
DATA = {"X": X, "A": A, "labels": labels, "P": P, "mu": mu, "k": kernel}
SCALED = {"y": y, "b": b, "v": series, "q": q, "l": low, "u": high, "B": picture, "s": 1.0}

w, x, z, t, U = cp.Variable(8), cp.Variable(20), cp.Variable(40), cp.Variable(), cp.Variable((5, 6))
r, finite = y - X @ w - t, (np.isfinite(low), np.isfinite(high))
hinge = cp.sum(cp.pos(1 - cp.multiply(labels, X @ w + t))) / 40
# Scaling the data in SCALED scales each optimum by this power.
MODELS = {
    "0.5*sumsq(x - v) + s*norm1(diff(x, 2))": (
        2, cp.sum_squares(z - series) / 2 + cp.norm1(cp.diff(z, 2)), []),
    "sum(pinball(y - X@w - c, 0.3)) + 2*norm1(w) over w, c": (
        1, cp.sum(cp.maximum(0.3 * r, -0.7 * r)) + 2 * cp.norm1(w), []),
    "norm1(X@w - y)": (1, cp.norm1(X @ w - y), []),
    "norm_inf(X@w - y)": (1, cp.norm_inf(X @ w - y), []),
    "mean(hinge_loss((s*X)@w + c, labels)) + 0.1*s^2*sumsq(w) over w, c": (
        0, hinge + 0.1 * cp.sum_squares(w), []),
    "norm2(X@w - y) + norm1(w)": (1, cp.norm2(X @ w - y) + cp.norm1(w), []),
    "norm1(x) s.t. A@x == b": (1, cp.norm1(x), [A @ x == b]),
    "norm1(x) s.t. norm2(A@x - b) <= 0.5*s": (1, cp.norm1(x), [cp.norm2(A @ x - b) <= 0.5]),
    "0.5*sumsq(convolve(k, U, mode='same') - B) + 0.02*s*tv(U) s.t. 0 <= U <= s": (
        2, cp.sum_squares(blur @ cp.vec(U, order="C") - picture.ravel()) / 2 + 0.02 * cp.tv(U),
        [U >= 0, U <= 1]),
    "0.5*quad_form(w, P) + q@w s.t. l <= X@w <= u": (
        2, cp.sum_squares(X[:5] @ w) / 2 + q @ w,
        [X[finite[0]] @ w >= low[finite[0]], X[finite[1]] @ w <= high[finite[1]]]),
    "-mu@w over w, t[] s.t. t + mean(pos(-X@w - t))/0.2 <= 0.7*s, sum(w) == s, w >= 0": (
        1, -mu @ w, [t + cp.sum(cp.pos(-X @ w - t)) / 8 <= 0.7, cp.sum(w) == 1, w >= 0]),
    "sumsq(X@w - y) + 9*s*group_norm(w, [[0, 1, 2, 3], [3, 4, 5], [5, 6, 7]], 1)": (
        2, cp.sum_squares(X @ w - y) + 9 * sum(map(cp.norm2, (w[:4], w[3:6], w[5:]))), []),
}  # fmt: skip


@pytest.mark.parametrize("text", MODELS)
def test_the_usual_models_in_any_units(text):
    power, objective, constraints = MODELS[text]
    best = oracle.optimum(objective, constraints)
    for scale in (1.0, 1e-8, 1e8):
        problem = proxdsl.Problem(text, DATA | {n: scale * value for n, value in SCALED.items()})
        result = problem.solve()
        assert result.status == "optimal" and result.gap <= 1e-6
        assert result.value == pytest.approx(best * scale**power, rel=1e-6, abs=0)
        check = problem.check(result)
        assert check.gap <= 1e-6 and check.violation <= 1e-6 * scale
        assert check.value == pytest.approx(result.value, rel=1e-12, abs=0)


NESTABLE = {
    text: value
    for text, value in (oracle.SOLVABLE | oracle.COMPOSED).items()
    if not value.is_affine() and len(value.variables()) == 1
}


@pytest.mark.parametrize("text", NESTABLE)
def test_every_atom_can_be_held_in_a_constraint(text):
    (variable,), own = NESTABLE[text].variables(), NESTABLE[text]
    name, sign = variable.name(), 1 if own.is_convex() else -1
    target = np.cos(np.arange(variable.size) ** 2).reshape(variable.shape)
    variable.value = np.eye(3) if name == "T" else np.full(variable.shape, 0.5)
    level = sign * np.sum(own.value) + np.sum(variable.value) / 4 + 0.1
    model = f"sumsq({name} - target) s.t. {sign}*sum({text}) + sum({name})/4 <= level"
    result = proxdsl.solve(model, oracle.DATA, target=target, level=level)
    constraint = sign * cp.sum(own) + cp.sum(variable) / 4 <= level
    best = oracle.optimum(cp.sum_squares(variable - target), [constraint])
    assert result.value == pytest.approx(best, rel=2e-6, abs=1e-9)


def test_the_published_quadratic_programs(data_folder):
    files = sorted((data_folder / "maros_meszaros").glob("*.npz"))
    assert len(files) == 14
    for data in map(dict, map(np.load, files)):
        result = proxdsl.solve("0.5*quad_form(x, P) + q@x + r s.t. l <= A@x <= u", data)
        assert result.gap <= 1e-6
        assert result.value == pytest.approx(data["published_opt"], rel=1e-6)


class TestExactAnswers:
    def test_zeros(self):
        found = proxdsl.solve("norm1(x) s.t. A@x == b", A=A, b=A[:, 3])["x"]
        assert list(np.flatnonzero(found)) == [3] and found[3] == pytest.approx(1, rel=1e-13)

    def test_knots(self):
        bends = np.abs(np.diff(proxdsl.solve("sumsq(x - v) + norm1(diff(x, 2))", v=series)["x"], 2))
        assert 0 < np.sum(bends > 1e-6) == np.sum(bends > 1e-14) < 8

    def test_bounds_and_untraded_positions(self):
        text = "quad_form(w, P) - 9*mu@w s.t. norm1(w - 0.125) <= 0.3, sum(w) == 1, w <= 0.2"
        found = proxdsl.solve(text, P=P, mu=mu)["w"]
        for place in (0.125, 0.2):
            assert 0 < np.sum(found == place) == np.sum(np.abs(found - place) < 1e-6)

    def test_overlapping_groups(self):
        text = "0.5*sumsq(w - v) + group_norm(w, [[0, 1], [1, 2]], 1)"
        assert_allclose(proxdsl.solve(text, v=[3, 4, 3])["w"], [2.323, 2.528, 2.323], atol=1e-3)
        assert list(proxdsl.solve(text, v=[0.2, 0.3, 3])["w"][:2]) == [0, 0]

    @pytest.mark.parametrize(
        ("v", "terms", "answer"),
        [
            ([1, 3], "+ 2*tv(w) + 3*abs(w[0])", [0, 1]),
            ([3, 1], "s.t. norm1(w) <= 1, w <= 0.8", [0.8, 0.2]),
            ([3, -4], "+ norm1(w) + norm1(w - 1)", [1, -2]),
        ],
    )
    def test_proxes_that_do_not_compose(self, v, terms, answer):
        assert_allclose(proxdsl.solve(f"0.5*sumsq(w - v) {terms}", v=v)["w"], answer, rtol=1e-13)


@pytest.mark.parametrize(
    "form", [sparse.csr_array, sparse.csc_matrix, np.asfortranarray, np.float32]
)
@pytest.mark.parametrize("shape", [(300, 30), (30, 300), (150, 150)])
def test_every_shape_and_storage_of_a_matrix_gives_one_answer(shape, form):
    local = np.random.default_rng(1)
    matrix = np.round(4 * local.normal(size=shape)) * (local.random(shape) < 0.05)
    text = "norm1(X@w + b - y) + 0.1*sumsq(w) over w, b s.t. sum(w) <= 1"
    target, v = local.normal(size=shape[0]), cp.Variable(shape[1])
    objective = cp.norm1(matrix @ v + t - target) + 0.1 * cp.sum_squares(v)
    result = proxdsl.solve(text, X=form(matrix), y=target)
    assert result.method == "interior"
    assert result.value == pytest.approx(oracle.optimum(objective, [cp.sum(v) <= 1]), rel=1e-7)


@pytest.mark.parametrize(
    ("shift", "more"),
    [(1e6, ""), (0.0, "s.t. -1e20 <= w <= 1e20, X@w <= 1e12")],
    ids=["shifted data", "loose bounds"],
)
def test_what_should_not_matter(shift, more):
    text = "sum(pinball(y - X@w - b, 0.3)) + norm1(w) over w, b"
    plain, result = (
        proxdsl.solve(text, X=X, y=y),
        proxdsl.solve(f"{text} {more}", X=X + shift, y=y + shift),
    )
    assert result.method == "interior" and result.iterations < 25
    assert_allclose(result["w"], plain["w"], atol=1e-7)


def test_a_long_trend_filter_is_proven():
    noisy = np.abs(np.linspace(-1, 2, 20_000)) + np.random.default_rng(1).normal(size=20_000)
    result = proxdsl.solve("0.5*sumsq(x - y) + 5000*norm1(diff(x, 2))", y=noisy)
    assert result.gap <= 1e-6 and result.iterations < 60


@pytest.mark.parametrize(
    "text", ["norm2(X@w - y) + norm1(w)", "norm1(w) s.t. norm2(X@w - y) <= 12"]
)
def test_one_norm_of_a_residual_goes_through_working_sets(text):
    result = proxdsl.solve(text, X=X, y=y)
    assert result.method == "square_root"
    assert_allclose(result["w"], proxdsl.solve(text, X=X, y=y, method="interior")["w"], atol=1e-5)


def test_a_square_root_lasso_that_fits_exactly_is_handed_on():
    result = proxdsl.solve("norm2(A@x - b) + 0.01*norm1(x)", A=A, b=b)
    best = oracle.optimum(cp.norm2(A @ x - b) + 0.01 * cp.norm1(x))
    assert result.value == pytest.approx(best, rel=1e-6)


def test_a_first_order_method_that_crawls_is_relieved():
    units = np.tile([1e-3, 1e3], 4)
    result = proxdsl.solve("sumsq(X@w - y) + 1e-4*norm_inf(w)", X=X * units, y=y)
    best = oracle.optimum(cp.sum_squares(X @ w - y) + 1e-4 * cp.norm_inf(w / units))
    assert result.method == "interior" and result.value == pytest.approx(best, rel=1e-6)


def test_barriers_with_a_narrow_common_domain_need_no_start():
    random = np.random.default_rng(0)
    M, inside, v = random.normal(size=(200, 39)), 10 * random.normal(size=39), cp.Variable(39)
    room = random.uniform(0.01, 0.1, 200) - M @ inside
    result = proxdsl.solve("sum(inv_pos(M@v + room)) - sum(sqrt(M@v + room))", M=M, room=room)
    best = oracle.optimum(cp.sum(cp.inv_pos(M @ v + room) - cp.sqrt(M @ v + room)))
    assert result.value == pytest.approx(best, rel=1e-6)


class TestWarmStarts:
    TEXT = "quad_form(w, P) - mu@w + 0.1*norm1(w - w0) s.t. sum(w) == 1, 0 <= w <= 0.3, X@w <= 0.7"

    def test_a_back_test_takes_one_step_a_day(self):
        problem, steps = proxdsl.Problem(self.TEXT, DATA, w0=np.full(8, 0.125)), []
        result = problem.solve()
        for day in range(1, 9):
            changes = {"mu": mu + 0.02 * np.sin(day * q), "P": P * (1 + day / 50)}
            result = problem.solve(changes, start=result)
            assert_allclose(result["w"], problem.solve(changes)["w"], atol=1e-9)
            steps.append(result.iterations)
        assert steps.count(1) >= 6

    def test_a_misleading_start_does_no_harm(self):
        problem = proxdsl.Problem(self.TEXT, DATA, w0=np.full(8, 0.125))
        other = proxdsl.solve("norm1(X@w - y)", X=X, y=y)
        for start in (problem.solve(mu=-1e6 * mu), other, {"w": 1e9 * mu}):
            assert problem.solve(start=start).value == pytest.approx(problem.solve().value)


class TestInterface:
    TEXT = "sumsq(X@w - y) + norm1(w) + norm1(diff(w, 2)) s.t. w >= -1, sum(w) + max(w) <= 1"

    def test_split_and_explain(self):
        problem = proxdsl.Problem(self.TEXT, X=X, y=y)
        smooth, prox, composed = problem.split
        assert smooth == ["sumsq(X@w - y)"] and sorted(prox) == ["norm1(w)", "w >= -1"]
        assert composed == ["norm1(diff(w, 2))", "sum(w) + max(w) <= 1"]
        for words in ("g + h + k", "k (composed):\n  norm1(diff", "lifted:\n  max(w)", "interior:"):
            assert words in problem.explain()

    def test_check_bounds_the_true_error(self):
        problem = proxdsl.Problem(self.TEXT, X=X, y=y)
        best, check = problem.solve().value, problem.check(w=np.zeros(8))
        assert check.violation == 0 and check.gap == pytest.approx(check.value / best - 1)
        assert problem.check(w=np.ones(8)).violation == 8

    def test_limits_give_the_point_so_far(self):
        problem = proxdsl.Problem(self.TEXT, X=X, y=y)
        result = problem.solve(max_iter=1)
        assert result.status == "iteration_limit" and result.duals is None
        assert result.value == pytest.approx(problem.check(result).value)

    def test_a_method_for_g_and_h_declines(self):
        with pytest.raises(proxdsl.ModelError, match="takes no composed terms"):
            proxdsl.solve(self.TEXT, X=X, y=y, method="fista")

    def test_bad_data_inside_a_nested_atom_are_named(self):
        with pytest.raises(proxdsl.ModelError, match="`X` holds NaN"):
            proxdsl.solve("exp(max(abs(X@w) + 1))", X=X * np.nan)


def test_a_large_entry_does_not_excuse_a_breach_among_small_ones():
    units = 10.0 ** np.linspace(-3, 9, 8)
    text = "norm_inf(cumsum(units*w)) + q@(units*w) s.t. X@(units*w) <= 1, sum(units*w) == 0.3"
    result = proxdsl.solve(text, X=X, q=q, units=units, method="splitting")
    best = oracle.optimum(cp.norm_inf(cp.cumsum(w)) + q @ w, [X @ w <= 1, cp.sum(w) == 0.3])
    assert np.max(X @ (units * result["w"])) <= 1 + 1e-5
    assert result.value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("method", ["auto", "fista"])
def test_a_first_step_that_is_lost_in_rounding_proves_nothing(method):
    shift = np.array([1.5441, 0.1998, -1.4333, -0.6241, -2.6914, 1.0749, -2.8047])
    tilt = 1e-7 * np.array([-2.7425, 2.158, -3.4238, 2.7509, -5.617, 3.7705, -2.5394])
    text = "8e-6*(0.0145*sum_largest(3.74e-7*w + shift, 2) + tilt@w)"
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve(text, shift=shift, tilt=tilt, method=method)


def test_rounding_does_not_shrink_the_gap_of_a_poor_point():
    y = np.cumsum(np.random.default_rng(0).normal(size=300)) + 1e6
    problem = proxdsl.Problem("0.5*sumsq(x - y) + 1e5*norm1(diff(x, 2))", y=y)
    best = problem.solve()
    poor = problem.check(x=best["x"] + 1)
    assert poor.gap >= 0.999 * (poor.value / best.value - 1) > 0.01


def test_a_far_bound_does_not_hide_a_contradiction():
    A = np.array([[1, -2, 2, 2, 0], [1, -1, 2, 2, -2], [-2, 3, -4, -4, 2.0]])
    text, b = "c@x s.t. A@x <= b, x >= 0, sum(x) <= 1e9", np.array([4, 3, -7.001])
    with pytest.raises(proxdsl.Infeasible):
        proxdsl.solve(text, A=A, b=b, c=np.array([2, 1, 1, -2, 1.0]))


@pytest.mark.parametrize("rows", [60, 3000])
@pytest.mark.parametrize("level", [0.1, 1 / 3, 1e5 + 0.7])
def test_a_constant_column_beside_an_intercept_changes_nothing(level, rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 4))
    y, text = 2 * X[:, 0] + 50 + random.normal(size=rows), "norm1(X@w + b - y) over w, b"
    padded = proxdsl.solve(text, X=np.column_stack([np.full(rows, level), X]), y=y)
    assert padded.value == pytest.approx(proxdsl.solve(text, X=X, y=y).value, rel=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_single_precision_factors_reach_the_optimum(seed, monkeypatch):
    monkeypatch.setattr("proxdsl.methods.interior.system.LEAST_ROUGH", 0)
    assert judged(RandomModel(seed)).status != "not converged"
