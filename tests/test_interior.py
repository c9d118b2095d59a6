"""The interior method's forms of the Newton system, each against CVXPY."""

import cvxpy as cp
import numpy as np
import oracle
import pytest
from scipy import sparse
from scipy.optimize import LinearConstraint, milp
from threadpoolctl import threadpool_info, threadpool_limits

import proxdsl
from proxdsl.methods.interior import compiled, newton


@pytest.fixture
def made(monkeypatch):
    """The iterates that solves make."""
    found, build = [], newton.Newton.__init__

    def record(self, *arguments):
        build(self, *arguments)
        found.append(self)

    monkeypatch.setattr(newton.Newton, "__init__", record)
    return found


@pytest.fixture
def tries(monkeypatch):
    """Whether the sides settled, at each try."""
    found, run = [], newton.Newton.run

    def record(self, kernel, *arguments):
        outcome = run(self, kernel, *arguments)
        if kernel is compiled.SETTLE:
            found.append(outcome)
        return outcome

    monkeypatch.setattr(newton.Newton, "run", record)
    return found


def polyhedron(random, rows, columns):
    A = sparse.random_array((rows, columns), density=8 / columns, format="csr", rng=random)
    centre = A @ random.uniform(-1, 1, columns)
    room = random.uniform(0.1, 1, rows) * (np.arange(rows) % 10 > 0)
    return {"A": A, "l": centre - room, "u": centre + room, "q": random.normal(size=columns)}


def least(objective, x, data):
    image = data["A"] @ x
    return oracle.optimum(objective, [data["l"] <= image, image <= data["u"], cp.abs(x) <= 1])


def test_a_sparse_programme_may_leave_only_variables(made, monkeypatch):
    monkeypatch.setattr("proxdsl.methods.interior.system.LEAST_MIXED", 0)
    data, x = polyhedron(np.random.default_rng(0), 240, 200), cp.Variable(200)
    result = proxdsl.solve("q@x s.t. l <= A@x <= u, -1 <= x <= 1", data)
    corner = made[0].state.corner
    assert corner.facts["alike"] == len(corner.scales) > 100
    assert result.value == pytest.approx(least(data["q"] @ x, x, data), rel=1e-6)


@pytest.mark.parametrize("decided", [2e3, 1.5])
def test_late_steps_may_take_a_thin_factor(decided, made, monkeypatch):
    """One that leaves out far too much fails, and the whole factor takes over."""
    monkeypatch.setattr("proxdsl.methods.interior.search.DECIDED", decided)
    data = polyhedron(np.random.default_rng(5), 700, 700)
    result = proxdsl.solve("q@x s.t. l <= A@x <= u, -1 <= x <= 1", data)
    rows = LinearConstraint(data["A"], data["l"], data["u"])
    assert result.value == pytest.approx(milp(data["q"], bounds=(-1, 1), constraints=rows).fun)
    assert (made[0].state is made[0].whole) == (decided < 2)
    assert not made[0].now["is_careful"]


@pytest.mark.parametrize("seed", range(5))
def test_a_linear_programme_waits_until_its_vertex_is_clear(seed, tries):
    random = np.random.default_rng(seed)
    proxdsl.solve("norm1(X@w - y)", X=random.normal(size=(2000, 60)), y=random.normal(size=2000))
    assert len(tries) <= 2 and tries[-1]


@pytest.mark.parametrize("seed", range(5))
def test_overlapping_groups_settle_at_their_apexes(seed, tries):
    random = np.random.default_rng(seed)
    X, g = random.normal(size=(50, 100)), [list(range(k, k + 10)) for k in range(0, 95, 5)]
    y = X[:, :10] @ random.normal(size=10) + random.normal(size=50)
    proxdsl.solve("0.5*sumsq(X@w - y) + 6*group_norm(w, g)", X=X, y=y, g=g)
    assert tries == [True]


def degenerate_programme(seed):
    """Its data, with equations that repeat others, and its optimum."""
    random, size = np.random.default_rng(seed), 1000
    A = sparse.random_array((size, size), density=5 / size, format="csr", rng=random)
    A = sparse.vstack([A, A[:100] + A[100:200]], format="csc")
    x = random.integers(1, 4, size) * (random.random(size) < 0.5)
    is_equation = random.random(size + 100) < 0.3
    is_active = is_equation | (random.random(size + 100) < 0.6)
    q = (x == 0) * random.integers(2, size=size) - A.T @ (is_active * random.integers(2, size=1100))
    u = A @ x + ~is_active
    data = {"A": A, "q": q, "l": np.where(is_equation, u, -np.inf), "u": u}
    return data, q @ x


def test_degenerate_programmes_seldom_start_again(made):
    restarts = 0  # which of them do depends on rounding
    for data, best in map(degenerate_programme, range(8)):
        made.clear()
        assert proxdsl.solve("q@x s.t. l <= A@x <= u, x >= 0", data).value == pytest.approx(best)
        restarts += made[0].now["is_careful"]
    assert restarts <= 2


def test_squares_and_equations_need_no_steps(made):
    random = np.random.default_rng(6)
    A, b = random.normal(size=(10, 30)), random.normal(size=10)
    result = proxdsl.solve("sumsq(x) s.t. A@x == b", A=A, b=b, method="interior")
    np.testing.assert_allclose(result["x"], np.linalg.pinv(A) @ b, atol=1e-12)
    assert made[0].now["steps"] == 0


def test_the_long_rows_of_a_sparse_square_become_a_block(made):
    random, x = np.random.default_rng(1), cp.Variable(150)
    tail = sparse.hstack([sparse.csr_array((120, 50)), random.normal(size=(120, 100))])
    F = sparse.vstack([sparse.eye_array(150)] * 4 + [tail], format="csr")
    data = polyhedron(random, 100, 150) | {"F": F}
    result = proxdsl.solve("0.01*sumsq(F@x) + q@x s.t. l <= A@x <= u, -1 <= x <= 1", data)
    assert made[0].matrix.block.shape == (120, 100)
    best = least(0.01 * cp.sum_squares(F @ x) + data["q"] @ x, x, data)
    assert result.value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("condition", [1, 1e3, 1e5])
@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_single_precision_costs_a_tall_model_no_digits(condition, unit):
    random = np.random.default_rng(2)
    basis, turn = random.normal(size=(3000, 90)), np.linalg.qr(random.normal(size=(90, 90)))[0]
    y = basis[:, 0] + random.standard_t(3, 3000)
    X = basis * np.geomspace(1, 1 / condition, 90) @ turn
    plain, result = (
        proxdsl.solve("norm1(X@w - y)", X=own, y=scale * y)
        for own, scale in [(basis, 1), (X, unit)]
    )
    assert result.value == pytest.approx(unit * plain.value, rel=1e-6)


@pytest.mark.parametrize(
    "text", ["norm1(X@w - y) s.t. sum(w) == 1", "sumsq(X@w - y) + 9*group_norm(w, g)"]
)
def test_the_interpreter_agrees_with_compiled_code(text, monkeypatch):
    random, answers = np.random.default_rng(3), []
    data = {
        "X": random.normal(size=(20, 5)),
        "y": random.normal(size=20),
        "g": [[0, 1, 2], [2, 3, 4]],
    }
    for allowance in (1e9, -1):
        monkeypatch.setattr(compiled.LAY_OUT, "allowance", allowance)
        answers.append(proxdsl.solve(text, data, method="interior")["w"])
    np.testing.assert_allclose(*answers, atol=1e-7)


def test_blas_gets_its_threads_back():
    random = np.random.default_rng(4)
    data = {"X": random.normal(size=(400, 60)), "y": random.normal(size=400)}
    proxdsl.solve("norm1(X@w - y)", data)
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        proxdsl.solve("norm1(X@w - y)", data)
        assert threadpool_info() == before


@pytest.mark.parametrize("seed", range(10))
def test_equations_that_leave_no_inside(seed):
    random, x = np.random.default_rng(seed), cp.Variable(1000)
    A = sparse.random_array(
        (400, 1000), density=0.006, rng=random, data_sampler=random.standard_normal
    )
    point = random.random(1000) * (random.random(1000) < 0.1)
    c = A.T @ random.normal(size=400) + random.random(1000) * (point == 0)
    text = "c@x + 0.03*sumsq(x[:300] - 1) s.t. A@x == b, x >= 0"
    result = proxdsl.solve(text, A=A, b=A @ point, c=c)
    objective = c @ x + 0.03 * cp.sum_squares(x[:300] - 1)
    best = oracle.optimum(objective, [A @ x == A @ point, x >= 0])
    assert result.method == "interior" and result.value == pytest.approx(best, rel=1e-6)


def test_zeros_are_exact_where_the_sides_are_slow_to_settle():
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 250))
    y = X[:, :5] @ random.normal(size=5) + 1e-4 * random.normal(size=80)
    result = proxdsl.solve("norm2(X@w + b - y) + 0.27*norm1(w) over w, b", X=X, y=y)
    assert np.count_nonzero(result["w"]) <= 80
