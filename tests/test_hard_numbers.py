"""Models whose numbers strain floating point. Each gets the right answer, or an honest error."""

import cvxpy as cp
import numpy as np
import pytest
from oracle import optimum
from scipy.optimize import linprog

import proxdsl
from proxdsl.certify import certify, certify_composed

random = np.random.default_rng(0)
X, noise = random.normal(size=(100, 3)), random.normal(size=100)
y, walk = X @ [1.0, 2.0, 3.0] + noise, np.cumsum(random.normal(size=300))
FENCES = [
    "0 <= x <= M",
    "-M <= x <= M",
    "x >= 0, sum(x) <= M",
    "norm1(x) <= M",
    "norm2(x) <= M",
    "x >= 0, cumsum(x) <= M",
]


def degenerate_lp(seed):
    """A, b and c in whole numbers. Its optimal face often has no end."""
    random = np.random.default_rng(seed)
    A = 1.0 * random.integers(-2, 3, (5, 6)) * (random.random((5, 6)) < 0.6)
    b = A @ random.integers(3, size=6) + random.integers(2, size=5)
    return A, b, -A.T @ random.integers(3, size=5)


class TestBigM:
    @pytest.mark.parametrize("M", [1e12, 1e20])
    @pytest.mark.parametrize("fence", FENCES)
    def test_it_changes_no_optimum_and_hides_no_contradiction(self, fence, M):
        text = f"c@x s.t. A@x <= b, {fence}"
        for A, b, c in map(degenerate_lp, range(6)):
            best = linprog(c, A, b, bounds=(0 if "0" in fence else None, None)).fun
            result = proxdsl.solve(text, A=A, b=b, c=c, M=M)
            assert result.value == pytest.approx(best, rel=1e-6, abs=1e-9)
            A, b = np.vstack([A, -A[:2].sum(axis=0)]), np.append(b, -b[:2].sum() - 0.01)
            with pytest.raises(proxdsl.Infeasible):
                proxdsl.solve(text, A=A, b=b, c=c + 1, M=M)

    @pytest.mark.parametrize("M", [1e12, 1e20])
    @pytest.mark.parametrize("total", [0.0, 1.0])
    @pytest.mark.parametrize("sign", ["==", "<="])
    def test_under_a_sum_it_costs_no_digits(self, sign, total, M):
        V = np.array([[1.3, 0.2, -0.4], [2.1, -0.7, 0.3]])
        nearest = V - (V.sum(axis=1, keepdims=True) - total) / 3
        for v, best, summed in (V[0], nearest[0], "sum(w)"), (V, nearest, "sum(w, axis=1)"):
            text = f"sumsq(w - v) s.t. {summed} {sign} total, w >= -M"
            assert proxdsl.solve(text, v=v, total=total, M=M)["w"] == pytest.approx(best)

    @pytest.mark.parametrize("M", [1e12, 1e15, 1e20])
    def test_as_a_coefficient_it_makes_no_ray(self, M):
        result = proxdsl.solve("maximize x over x[], z[] s.t. x <= M*z, z <= 1, x + z >= 0", M=M)
        assert result.value == pytest.approx(M, rel=1e-6)


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("sumsq(x) over x[60] s.t. x[1:] == 2*x[:-1], x[0] == 1", (4.0**60 - 1) / 3),
        ("x[-1] over x[60] s.t. x[1:] >= 2*x[:-1], x[0] >= 1", 2.0**59),
        ("maximize x[-1] over x[60] s.t. x[1:] <= 2*x[:-1], x[0] <= 1", 2.0**59),
        ("x[-1] over x[1000] s.t. diff(x, 2) >= 1, x[:2] == 0", 999 * 998 / 2),
    ],
)
def test_a_long_chain_is_followed_to_its_end(text, best):
    assert proxdsl.solve(text).value == pytest.approx(best, rel=1e-6)


def polynomial_fit(series, order):
    t = np.linspace(-1, 1, len(series))
    return np.sum((np.polyval(np.polyfit(t, series, order - 1), t) - series) ** 2)


class TestSteepKinks:
    @pytest.mark.parametrize(
        ("order", "weight", "level"), [(2, 1e15, 0), (2, 1e6, 1e6), (2, 1e5, 1e8), (3, 1e7, 1e6)]
    )
    def test_a_trend_meets_them_exactly(self, order, weight, level):
        text = f"sumsq(x - y) + weight*norm1(diff(x, {order}))"
        result = proxdsl.solve(text, y=walk + level, weight=weight)
        assert result.value == pytest.approx(polynomial_fit(walk, order), rel=1e-6)

    def test_an_equation_on_differences_holds_exactly(self):
        series = np.sin(np.linspace(0, 3, 1000))
        result = proxdsl.solve("sumsq(x - y) s.t. diff(x, 3) == 0", y=series + 100)
        assert result.value == pytest.approx(polynomial_fit(series, 3), rel=1e-6)

    def test_an_exact_penalty_ends_on_its_free_side(self):
        result = proxdsl.solve("sumsq(w) + 1e13*sum(pos(1 - A@w))", A=X[:2])
        w = cp.Variable(3)
        assert result.value == pytest.approx(optimum(cp.sum_squares(w), [X[:2] @ w >= 1]), rel=1e-6)

    def test_one_that_no_point_can_meet_shows_in_the_gap(self):
        A, b = X[:20].T @ random.normal(size=(20, 20)), noise[:3]
        best = np.sum(np.linalg.lstsq(A, b, rcond=None)[0] ** 2)
        try:
            result = proxdsl.solve("sumsq(w) + 1e13*norm1(A@w - b)", A=A, b=b)
        except proxdsl.NotConverged as error:
            result = error.result
            assert result.gap >= 0.99 * (result.value / best - 1) > 1e-6
        else:
            assert result.value == pytest.approx(best, rel=1e-6)


def test_the_gap_shows_what_cancelling_terms_cost():
    shifted = X + 1e12
    best = proxdsl.solve("sumsq(X@w + b - y) + norm1(w) over w, b", X=shifted - 1e12, y=y).value
    result = proxdsl.solve("sumsq(X@w + b - y) + norm1(w) over w, b", X=shifted, y=y)
    assert result.value / best - 1 <= max(result.gap, 1e-6)


class TestNearlyDependentColumns:
    LAD = "norm1(X@w + b - y) over w, b"

    @pytest.mark.parametrize("degree", [1, 3])
    def test_powers_of_the_year(self, degree):
        years = 1990.0 + np.arange(100) % 35
        raw, centred = (np.vander(t, degree + 1)[:, :-1] for t in (years, (years - 2007) / 17))
        best = proxdsl.solve(self.LAD, X=centred, y=y).value
        assert proxdsl.solve(self.LAD, X=raw, y=y).value == pytest.approx(best, rel=1e-6)

    @pytest.mark.parametrize("penalty", ["", " + norm1(w)", " + norm1(diff(w))"])
    def test_timestamps(self, penalty):
        stamps = X + np.array([1.7e9, 0, 0])
        text = f"norm1(X@w + b - y){penalty} over w, b"
        best = proxdsl.solve(text, X=stamps - [1.7e9, 0, 0], y=y).value
        assert proxdsl.solve(text, X=stamps, y=y).value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("method", ["fista", "secant", "splitting"])
@pytest.mark.parametrize(("a", "b"), [(1e-200, 1.0), (1.0, 1e-200), (1e100, 1e-100)])
def test_data_whose_squares_underflow_are_refused(a, b, method):
    with pytest.raises(proxdsl.ModelError, match="underflow"):
        text = "sumsq(X@w - y) + lam*group_norm(w, [0, 0, 1])"
        proxdsl.solve(text, X=a * X, y=b * y, lam=a * b, method=method)


@pytest.mark.parametrize("penalty", ["norm1(w)", "norm1(diff(w, 2))"])
def test_a_constraint_that_cancels_to_nothing_binds_nothing(penalty):
    text, v = f"sumsq(w - v) + {penalty}", np.arange(7.0) ** 2
    result = proxdsl.solve(text + " s.t. sum(w - mean(w)) == 0", v=v)
    assert result.value == pytest.approx(proxdsl.solve(text, v=v).value, rel=1e-6)


def test_an_optimum_at_the_origin_is_proven():
    result = proxdsl.solve("sumsq(w) + sumsq(X@w) + sum(maximum(X@w, -X@w))", X=X)
    assert result.value == 0 and result.gap == 0


@pytest.mark.parametrize("method", ["auto", "fista"])
def test_a_loss_that_comes_to_rest_is_not_taken_for_one_that_fades(method):
    text = "sum(logistic_loss(X@w, labels)) + sumsq(pos(v + 1)) over w, v[3]"
    result = proxdsl.solve(text, X=X, labels=noise > 0, start={"v": -3 * np.ones(3)}, method=method)
    best = proxdsl.solve("sum(logistic_loss(X@w, labels))", X=X, labels=noise > 0)
    assert result.value == pytest.approx(best.value, rel=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "-log_det(2*T) + trace(S@T)",
        "-log_det(T) + norm1(T[0] - 1) over T[3, 3]",
    ],
)
def test_a_determinant_that_can_grow_for_nothing_is_unbounded(text):
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve(text, {"S": X[:2].T @ X[:2]})


def test_a_point_that_has_run_off_is_not_excused_by_its_own_rounding():
    twice = np.column_stack([X, X[:, 0], np.full(100, 1.5)])
    text = "sumsq(X@w + b - y) over w, b"
    far = {"w": np.array([1e31, 0, 0, -1e31, 0]), "b": np.zeros(1)}
    objective = (plan := proxdsl.Problem(text, X=twice, y=y)._plan()).task.objective
    assert certify(objective, plan.pack(far), 1e-6, effort=50).status == "running"


@pytest.mark.parametrize("far", [1e9, 1e12, 1e15])
@pytest.mark.parametrize(
    "fit", ["sumsq(X@w - y)", "sum(logistic_loss(X@w, signs))", "norm1(X@w - y)"]
)
def test_no_distance_along_a_flat_direction_excuses_a_poor_point(fit, far):
    data = {"X": np.column_stack([X, X[:, 0]]), "y": y, "signs": noise > 0}
    problem = proxdsl.Problem(fit, data)
    poor = problem.solve()["w"] + [far, 0.01, 0, -far]
    objective = (plan := problem._plan()).task.objective
    x = plan.pack({"w": poor})
    if objective.links:
        state = certify_composed(objective, x, problem.solve()._state.duals, 1e-6)
    else:
        state = certify(objective, x, 1e-6, effort=50)
    assert state.status == "running"


def test_a_model_that_is_least_at_the_origin_ends_there():
    result = proxdsl.solve("norm2(A@w) + nuclear(diag(w[:2])) s.t. norm2(w - 1) <= 2", A=X[:1])
    assert result.value == 0


def test_splitting_takes_several_smooth_terms_beside_shifted_columns():
    text = "sumsq(X@w + b - y) + sum(poisson_loss(w, 1)) + nuclear(diag(w)) over w, b"
    shifted = X + np.array([1e6, 0, 0])
    best = proxdsl.solve(text, X=shifted - [1e6, 0, 0], y=y).value
    assert proxdsl.solve(text, X=shifted, y=y).value == pytest.approx(best, rel=2e-6)


def test_the_domain_of_a_slack_constraint_has_a_multiplier():
    text = "sumsq(w - v) s.t. abs(w[0]) + kl_div(w[0], w[1]) <= 5"
    result = proxdsl.solve(text, v=[-1.0, 1.0], method="interior")
    assert result.value == pytest.approx(1.0, rel=1e-6)


def test_no_method_is_believed_against_a_better_point():
    random = np.random.default_rng(1)
    X = random.normal(size=(200, 20))
    y = X[:, :4] @ [1, -1, 0.5, 2] + random.normal(size=200)
    best = proxdsl.solve("sumsq(X@w + b - y) over w, b", X=X, y=y).value
    X[:, 1] = X[:, 0] + 1e-12 * X[:, 1]
    try:
        result = proxdsl.solve("sumsq(X@w + b - y) over w, b", X=X, y=y)
    except proxdsl.NotConverged as error:  # whether the proof succeeds depends on BLAS's rounding
        result = error.result
    assert result.value == pytest.approx(best, rel=1e-3)


def test_a_nearly_singular_covariance_is_inverted_or_given_up_on():
    Q = np.linalg.qr(X[:3])[0]
    S = Q * [1, 1e-5, 1e-10] @ Q.T
    text, S = "-log_det(T) + trace(S@T)", (S + S.T) / 2
    assert proxdsl.solve(text, S=S).value == pytest.approx(3 + np.log(1e-15), rel=1e-6)
    with pytest.raises(proxdsl.NotConverged):
        proxdsl.solve(f"{text} + 1e-14*norm1(T)", S=S)
