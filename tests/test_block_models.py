"""Each row-wise loss with each block-separable penalty, by itself and along a path."""

import itertools
import tracemalloc

import numpy as np
import pytest
from oracle import optimum
from scipy import sparse
from separable import LAYOUTS, LOSSES, PENALTIES, draw, stored, value_at

import proxdsl
from proxdsl import parallel
from proxdsl.methods.working_set import compiled, compression, radial

PAIRS = list(enumerate(itertools.product(LOSSES, PENALTIES)))
LASSO = "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b"


def peak_memory(call):
    call()  # so that loading the kernels is not counted
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


@pytest.mark.parametrize(("seed", "pair"), PAIRS, ids=[" ".join(pair) for _, pair in PAIRS])
def test_matches_cvxpy(seed, pair):
    case = draw(*pair, LAYOUTS[seed % 6], seed, (40, 24))
    result = proxdsl.solve(case.text, case.data, lam=0.1 * case.top)
    assert (result.method, result.status) == ("working_set", "optimal")
    assert result.value == pytest.approx(optimum(*case.oracle(0.1 * case.top)[1:]), rel=1e-6)
    assert result.value == pytest.approx(value_at(case, 0.1 * case.top, result), rel=1e-12)


@pytest.mark.parametrize(("seed", "pair"), PAIRS[::3], ids=[" ".join(p) for _, p in PAIRS[::3]])
@pytest.mark.parametrize("shape", [(50, 900), (400, 40)])
def test_each_gap_on_a_path_bounds_the_true_error(seed, pair, shape):
    case = draw(*pair, LAYOUTS[seed // 3 % 6], seed, shape)
    values = case.top * np.geomspace(1, 0.03, 25)
    path = proxdsl.path(case.text, case.data, vary="lam", values=values)
    assert set(path.statuses) == {"optimal"}
    for k in (7, 24):
        best = proxdsl.solve(case.text, case.data, lam=values[k], tol=1e-10).value
        reached = value_at(case, values[k], path.point(k))
        assert reached - best <= (path.gaps[k] + 1e-12) * abs(best) <= 1.01e-6 * abs(best)
        assert path.objectives[k] == pytest.approx(reached, rel=1e-10)


@pytest.mark.parametrize("loss", ["squared", "hinge", "softmax"])
@pytest.mark.parametrize("shape", [(80, 700), (1500, 30)])
def test_every_layout_gives_the_same_answer(loss, shape):
    case = draw(loss, "group", "csc", 1, shape)
    X, lam = case.data["X"].toarray(), 0.1 * case.top
    answers = [proxdsl.solve(case.text, case.data, X=stored(X, at), lam=lam) for at in LAYOUTS]
    for answer in answers[1:]:
        np.testing.assert_allclose(answer["w"], answers[0]["w"], atol=1e-4)


def test_sparse_entries_may_be_repeated_and_unsorted():
    case = draw("logistic", "l1", "csc", 1, (80, 700))
    X, lam = case.data["X"], 0.1 * case.top
    twice = sparse.vstack([X[::-1], X]).tocsc()
    rows = np.where(twice.indices < 80, 79 - twice.indices, twice.indices - 80)
    messy = sparse.csc_array((twice.data / 2, rows, twice.indptr), X.shape)
    expected = proxdsl.solve(case.text, case.data, lam=lam).value
    assert proxdsl.solve(case.text, case.data, X=messy, lam=lam).value == pytest.approx(expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_threads_change_nothing(layout, monkeypatch):
    case = draw("logistic", "l1", layout, 1, (300, 900))
    expected = proxdsl.solve(case.text, case.data, lam=0.1 * case.top)
    monkeypatch.setattr(parallel, "thread_count", lambda: 3)
    monkeypatch.setattr(parallel, "LEAST_SHARE", 100)
    shared = proxdsl.solve(case.text, case.data, lam=0.1 * case.top)
    np.testing.assert_allclose(shared["w"], expected["w"], atol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "logistic", "multitask"])
def test_a_group_path_that_is_finished_by_lengths(loss, monkeypatch):
    monkeypatch.setattr(radial, "FEW_ENTRIES", 20)
    finishes, minimum = [], radial.minimum
    monkeypatch.setattr(radial, "minimum", lambda *a: finishes.append(1) or minimum(*a))
    case = draw(loss, "group", "F", 3, (100, 800))
    values = case.top * np.geomspace(0.5, 0.02, 30)
    path = proxdsl.path(case.text, case.data, vary="lam", values=values)
    problem = proxdsl.Problem(case.text, case.data, lam=values[-1])
    assert len(finishes) > 10
    assert problem.check(path.point(-1)).gap <= path.gaps[-1] + 1e-9


@pytest.mark.parametrize(
    ("change", "is_compressed"),
    [
        (lambda X, y: (X, y), True),
        (lambda X, y: (X + 1e6, y + 1e6), True),
        (lambda X, y: (np.hstack([X, X[:, :2], 0 * X[:, :1], 1 + 0 * X[:, :1]]), y), True),
        (lambda X, y: (X, X[:, 0] + 1e-7 * y), False),  # the residual would be lost in rounding
    ],
    ids=["plain", "shifted", "dependent", "perfect fit"],
)
def test_a_tall_path_agrees_with_single_solves(change, is_compressed, monkeypatch):
    used, objective = [], compression.Compression.objective
    monkeypatch.setattr(
        compression.Compression, "objective", lambda *a: used.append(1) or objective(*a)
    )
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 20)) + random.normal(size=(500, 1))
    X, y = change(X, X[:, :5].sum(axis=1) + random.normal(size=500))
    path = proxdsl.path(LASSO, X=X, y=y, vary="lam")
    assert bool(used) == is_compressed
    for k in (0, 30, 99):
        single = proxdsl.solve(LASSO, X=X, y=y, lam=path.values[k])
        assert path.objectives[k] == pytest.approx(single.value, rel=1e-8)
        np.testing.assert_allclose(
            X @ path["w"][k] + path["b"][k], X @ single["w"] + single["b"], atol=1e-5
        )


def test_a_path_of_bounds_that_leave_zero():
    case = draw("squared", "l1", "C", 0, (50, 900))
    text, values = "sumsq(X@w - y) + 5*norm1(w) s.t. w >= c*v", np.linspace(-0.05, 0.004, 20)
    path = proxdsl.path(text, case.data, vary="c", values=values)
    singles = [proxdsl.solve(text, case.data, c=c).value for c in values]
    np.testing.assert_allclose(path.objectives, singles, rtol=2e-6)


def test_the_intercepts_of_a_softmax_sum_to_zero():
    case = draw("softmax", "group", "C", 1, (90, 30))
    text = "sum(softmax_loss(X@w + b, y)) + 3*sum(norm2(w, axis=1)) over w, b"
    assert abs(proxdsl.solve(text, case.data)["b"].sum()) < 1e-10


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_float32_matrix_is_not_copied(order):
    random = np.random.default_rng(0)
    X = np.asarray(random.standard_normal((400, 30000), np.float32), order=order)
    y = X[:, :5].sum(axis=1) + random.normal(size=400)
    result, peak = peak_memory(lambda: proxdsl.solve(LASSO, X=X, y=y, lam=100.0))
    assert peak < X.nbytes / 2
    expected = proxdsl.solve(LASSO, X=X.astype(float), y=y, lam=100.0)
    np.testing.assert_allclose(result["w"], expected["w"], atol=1e-9)


def test_other_uses_of_a_float32_matrix_are_in_float64():
    X = (np.random.default_rng(0).normal(size=(30, 4)) + 1e4).astype(np.float32)
    text = "sumsq(X@w + b - sum(X*X, axis=1)/1e4) + norm1(std(X, axis=0)*w) over w, b"
    assert proxdsl.solve(text, X=X).value == pytest.approx(
        proxdsl.solve(text, X=X.astype(float)).value, rel=1e-12
    )


@pytest.mark.parametrize("layout", ["csc", "csr"])
def test_a_million_sparse_columns_stay_sparse(layout):
    random, (n, p) = np.random.default_rng(0), (20_000, 10**6)
    places = random.integers(n, size=p), (p * random.uniform(size=p) ** 3).astype(int)
    X = sparse.coo_array((random.normal(size=p), places), (n, p)).asformat(layout)
    y = np.sign(X @ (1.0 * (np.arange(p) < 50)) + 0.3 * random.normal(size=n))
    text = "sum(logistic_loss(X@w + b, y)) + 6*norm1(w) over w, b"
    result, peak = peak_memory(lambda: proxdsl.solve(text, X=X, y=y))
    assert result.status == "optimal" and 30 < np.count_nonzero(result["w"]) < 1000
    assert peak < 12 * 8 * p


def test_the_large_kernel_is_compiled_for_one_signature():
    """Each further one would cost a user as long again."""
    for loss in LOSSES:
        case = draw(loss, "group", "F", 0, (200, 300))
        proxdsl.path(case.text, case.data, vary="lam", values=case.top * np.geomspace(1, 0.1, 5))
    assert len(compiled.MINIMISE.for_work(0).signatures) == 1


@pytest.mark.parametrize("centre", ["1", "v"])
def test_a_ridge_away_from_zero_counts_the_entries_left_at_zero(centre):
    data = draw("squared", "l1", "C", 1, (50, 900)).data
    text = f"sumsq(X@w + b - y) + lam*norm1(w) + 0.1*sumsq(w - {centre}) over w, b"
    path = proxdsl.path(text, data, vary="lam", values=[40.0, 30.0, 20.0, 10.0])
    problem = proxdsl.Problem(text, data, lam=10.0)
    for result in (path.point(-1), problem.solve()):
        check = problem.check(result)
        assert result.value == pytest.approx(check.value, rel=1e-12)
        assert check.gap <= result.gap + 1e-10 and (result["w"] == 0).sum() > 800


@pytest.mark.parametrize(("seed", "pair"), PAIRS[::5], ids=[" ".join(p) for _, p in PAIRS[::5]])
def test_the_interpreter_agrees_with_compiled_code(seed, pair, monkeypatch):
    case = draw(*pair, LAYOUTS[seed % 6], seed, (25, 9))
    objectives = []
    for allowance in (1e18, -1):
        monkeypatch.setattr(compiled.MINIMISE, "allowance", allowance)
        path = proxdsl.path(
            case.text, case.data, vary="lam", values=case.top * np.geomspace(2, 0.1, 6)
        )
        objectives.append(path.objectives)
    np.testing.assert_allclose(*objectives, rtol=1e-6)


@pytest.mark.parametrize("penalty", ["norm1(w)", "group_norm(w, 2)"])
def test_columns_in_units_far_from_the_intercepts(penalty):
    data = draw("squared", "l1", "C", 1, (100, 20)).data
    text = f"sumsq(X@w + b - y) + lam*{penalty} over w, b"
    expected = proxdsl.solve(text, data, lam=5.0).value
    for unit in (1e-110, 1e-45, 1e80):
        scaled = proxdsl.solve(text, data, X=unit * data["X"], lam=5 * unit)
        assert scaled.value == pytest.approx(expected, rel=2e-6)
    with pytest.raises(proxdsl.ModelError, match="underflow"):
        proxdsl.solve(text, data, X=1e-200 * data["X"], lam=5e-200)


def test_rows_that_have_faded_do_not_slow_the_others():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(30, 8)), 1.0 * (np.arange(30) == 0)
    X[0, 0] = 4.0
    result = proxdsl.solve("sum(poisson_loss(X@w + b, y)) + 1e-7*norm1(w) over w, b", X=X, y=y)
    assert result.status == "optimal" and result.iterations < 15


def test_more_groups_in_use_than_rows_are_thinned_out():
    case = draw("poisson", "group", "float32", 666, (60, 900))
    result = proxdsl.solve(case.text, case.data, lam=1e-4 * case.top, max_iter=25)
    assert result.status == "optimal"
