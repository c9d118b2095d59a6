"""The working-set method at sizes that reach each form of its Hessian, and its exactness."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from generated import SEPARABLE, generate
from oracle import optimum
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import proxdsl
from proxdsl import parallel
from proxdsl.kernels import quadratic
from proxdsl.methods.working_set import compiled
from proxdsl.methods.working_set import model as small_model
from proxdsl.methods.working_set.hessian import Hessian
from proxdsl.methods.working_set.method import rounds_for
from proxdsl.methods.working_set.source import Lines

LASSO = "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b"
GROUP_LASSO = "0.5*sumsq(X@w + b - y) + lam*group_norm(w, 5) over w, b"


def regression(n, p, fraction, layout="C"):
    random = np.random.default_rng([n, p])
    X = random.normal(size=(n, p)) + 0.5 * random.normal(size=(n, 1)) + 0.3
    if layout in ("csc", "csr"):
        X = sparse.csr_array(X * (random.uniform(size=(n, p)) < 0.02)).asformat(layout)
    else:
        X = np.asarray(X, order=layout)
    y = X @ (random.normal(size=p) * (np.arange(p) < 30)) + random.normal(size=n) + 2
    return {"X": X, "y": y, "lam": fraction * np.abs(X.T @ (y - y.mean())).max()}


@pytest.fixture
def forms(monkeypatch):
    """The forms in which the kernel got the Hessian."""
    seen, build = set(), Hessian.quadratic

    def spy(self):
        found = build(self)
        seen.add("gram" if found.form == quadratic.GRAM else found.storage)
        return found

    monkeypatch.setattr(Hessian, "quadratic", spy)
    return seen


@pytest.mark.parametrize("text", [LASSO, GROUP_LASSO], ids=["lasso", "groups"])
@pytest.mark.parametrize(
    ("shape", "layout", "form"),
    [
        ((60, 2000), "C", quadratic.DENSE),
        ((800, 5000), "C", quadratic.COARSE),
        ((800, 5000), "F", quadratic.COARSE),
        ((3000, 100), "C", "gram"),
        ((4000, 500), "C", "gram"),
        ((9000, 120), "F", "gram"),
        ((600, 5000), "csc", quadratic.SPARSE),
        ((5000, 500), "csr", quadratic.SPARSE),
    ],
)
def test_each_form_meets_the_optimality_conditions(text, shape, layout, form, forms):
    data = regression(*shape, 0.01, layout)
    result = proxdsl.solve(text, data)
    assert (result.method, result.status) == ("working_set", "optimal")
    assert form in forms
    size = 1 if text == LASSO else 5
    residual = data["y"] - data["X"] @ result["w"] - result["b"]
    pull = (data["X"].T @ residual / data["lam"] / size**0.5).reshape(-1, size)
    blocks = result["w"].reshape(-1, size)
    lengths = np.linalg.norm(blocks, axis=1, keepdims=True)
    used = lengths[:, 0] > 0
    assert abs(residual.mean()) <= 1e-10
    assert np.linalg.norm(pull[~used], axis=1).max(initial=0) <= 1 + 1e-6
    np.testing.assert_allclose(pull[used], blocks[used] / lengths[used], atol=1e-5)


@pytest.mark.parametrize("penalty", SEPARABLE)
@pytest.mark.parametrize("loss", ["weighted", "logistic", "huber"])
def test_sets_that_grow_and_shrink_agree_with_the_plain_loop(loss, penalty):
    model = generate(loss, penalty, seed=2, design="plain", shape=(120, 900))
    tuned, plain = (proxdsl.solve(model.text, model.data, method=m) for m in ("auto", "fista"))
    assert tuned.value == pytest.approx(plain.value, rel=1e-6)


def test_a_lasso_ends_with_an_exact_step():
    data = regression(80, 300, 0.05)
    result = proxdsl.solve(LASSO, data)
    used = np.flatnonzero(result["w"])
    columns = data["X"][:, used] - data["X"][:, used].mean(axis=0)
    pull = columns.T @ data["y"] - data["lam"] * np.sign(result["w"][used])
    np.testing.assert_allclose(result["w"][used], np.linalg.solve(columns.T @ columns, pull), 1e-9)


@pytest.mark.parametrize("shape", [(400, 4000), (4000, 500)])
@pytest.mark.parametrize("unit", [1e-50, 1e-25, 1e25, 1e50])
def test_units_beyond_float32_change_nothing(unit, shape):
    data = regression(*shape, 0.02)
    scaled = {**data, "X": data["X"] * unit, "lam": data["lam"] * unit}
    expected = proxdsl.solve(LASSO, data)["w"]
    np.testing.assert_allclose(proxdsl.solve(LASSO, scaled)["w"] * unit, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(400, 4000), (3000, 100)])
def test_a_large_shift_goes_into_the_intercept(shape):
    data = regression(*shape, 0.02)
    shifted = {**data, "X": data["X"] + 1e6, "y": data["y"] + 1e6}
    expected = proxdsl.solve(LASSO, data)["w"]
    np.testing.assert_allclose(proxdsl.solve(LASSO, shifted)["w"], expected, atol=1e-5)


@pytest.mark.parametrize("text", [LASSO, GROUP_LASSO], ids=["lasso", "groups"])
def test_a_warm_start_is_used_and_left_unchanged(text):
    data = regression(100, 3000, 0.02)
    cold = proxdsl.solve(text, data)
    before = cold["w"].copy()
    warm = proxdsl.solve(text, data, start=cold)
    assert warm.iterations <= 2 < cold.iterations
    assert warm.value == pytest.approx(cold.value, rel=1e-9)
    np.testing.assert_array_equal(cold["w"], before)


@pytest.mark.parametrize("layout", ["C", "F"])
def test_a_wide_matrix_is_never_copied(layout):
    data = regression(500, 20000, 0.1, layout)
    proxdsl.solve(LASSO, data)  # so that loading the kernels is not counted
    tracemalloc.start()
    proxdsl.solve(LASSO, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data["X"].nbytes / 4


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_the_first_pass_finds_a_bad_entry(bad):
    data = regression(60, 2000, 0.1)
    data["X"][7, 1234] = bad
    with pytest.raises(proxdsl.ModelError, match=r"`X` holds .* at \[7, 1234\]"):
        proxdsl.solve(LASSO, data)


@pytest.mark.parametrize("seed", range(4))
def test_groups_of_raw_powers_are_solved(seed):
    random = np.random.default_rng(seed)
    X, y = np.vander(random.uniform(0, 100, 40), 7)[:, :6], 3 * random.normal(size=40)
    result = proxdsl.solve("0.5*sumsq(X@w - y) + 2*group_norm(w, 2, 1)", X=X, y=y)
    lengths, z = np.linalg.norm(X, axis=0), cp.Variable(6)
    w = cp.multiply(1 / lengths, z)
    penalty = sum(cp.norm(w[k : k + 2]) for k in (0, 2, 4))
    best = optimum(cp.sum_squares(X / lengths @ z - y) / 2 + 2 * penalty)
    assert result.value == pytest.approx(best, rel=1e-6)


def test_a_newton_step_that_outlasts_one_kernel_call_is_still_taken(monkeypatch):
    monkeypatch.setattr(small_model, "MOST_COMPILED_WORK", 3e5)
    random = np.random.default_rng(0)
    X, y = random.normal(size=(150, 400)) + random.normal(size=(150, 1)), random.normal(size=150)
    result = proxdsl.solve("sumsq(X@w - y) + 0.5*norm1(w)", X=X, y=y, max_iter=400)
    assert result.status == "optimal"


@pytest.mark.parametrize("seed", range(4))
def test_a_path_proves_no_more_than_is_so_when_its_set_changes(seed, monkeypatch):
    monkeypatch.setattr("proxdsl.methods.working_set.growth.SMALL_COPY", 0)
    random = np.random.default_rng(seed)
    X = random.normal(size=(1500, 60)) + random.normal(size=(1500, 1))
    y = X[:, :8] @ random.normal(size=8) + random.logistic(size=1500) > 0
    problem = proxdsl.Problem(
        "mean(logistic_loss(X@w + b, y)) + lam*norm1(w) over w, b", X=X, y=y, lam=1
    )
    path = problem.path(vary="lam")
    best = problem.path(vary="lam", tol=1e-12).objectives
    assert (path.objectives - best <= (path.gaps + 2e-12) * best).all()


@pytest.mark.parametrize("penalty", ["group_norm(w, 2)", "norm2(w)"])
def test_coefficients_whose_squares_would_underflow_are_refused(penalty):
    random = np.random.default_rng(0)
    X, y = 1e100 * random.normal(size=(20, 6)), 1e-100 * random.normal(size=20)
    with pytest.raises(proxdsl.ModelError, match="underflow"):
        proxdsl.solve(f"sumsq(X@w - y) + {penalty}", X=X, y=y)


def test_an_infinite_slope_at_the_edge_of_a_domain_proves_nothing():
    problem = proxdsl.Problem("sum(-entr(A@w + c))", A=[[1.0], [0.0]], c=[1.0, 2.0])
    with np.errstate(all="ignore"):
        rounds = rounds_for(problem._plan().task.objective, None, 1e-6)
        rounds.problem.start_at(np.array([-1.0]))
        assert rounds.evidence().state(0.0, 1e-6).status == "running"


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shift", [0.0, 30.0])
def test_a_tall_matrix_in_our_own_threads_leaves_blas_as_it_was(order, shift, monkeypatch):
    monkeypatch.setattr(parallel, "thread_count", lambda: 2)
    random = np.random.default_rng(0)
    X = np.asarray(random.normal(size=(80_001, 41)) + shift, order=order)
    y = X[:, :20].sum(axis=1) + 5 * random.normal(size=len(X))
    text, values = "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b", [3e4, 1e4, 3e3, 1e3, 10]
    centred, seen = X - X.mean(axis=0), []
    factor = np.linalg.cholesky(centred.T @ centred)
    small = {"X": factor.T, "y": np.linalg.solve(factor, centred.T @ y), "lam": 1e3}
    best = proxdsl.solve("0.5*sumsq(X@w - y) + lam*norm1(w)", small, tol=1e-12)["w"]

    def note(_):
        seen.append([own["num_threads"] for own in threadpool_info()])

    with threadpool_limits(2, "blas"):
        note(None)
        path = proxdsl.path(text, X=X, y=y, vary="lam", values=values, callback=note)
        result = proxdsl.solve(text, X=X, y=y, lam=1e3, callback=note)
        note(None)
    assert 2 in seen[0] and all(counts == seen[0] for counts in seen)
    np.testing.assert_allclose([path["w"][3], result["w"]], [best, best], atol=1e-6)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 7, 12, 13])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_with_a_few_vectors(count, dtype, monkeypatch):
    monkeypatch.setattr(compiled.MINIMISE, "allowance", -1)
    random = np.random.default_rng(count)
    matrix = random.normal(size=(23, 2101)).astype(dtype)
    lines = Lines((matrix,), *matrix.shape)
    short, long = (np.empty((count, length)) for length in matrix.shape)
    lines.dots(vectors := random.normal(size=long.shape), short)
    np.testing.assert_allclose(short, vectors @ matrix.T, atol=1e-11)
    lines.sums(short, long)
    np.testing.assert_allclose(long, short @ matrix, atol=1e-10)


@pytest.mark.parametrize("term", ["norm1(v*{z})", "sum(v*pos({z}))", "norm1({z}) + sumsq(v*{z})"])
@pytest.mark.parametrize("beside", ["", " over w, b"])
def test_weights_follow_a_permutation_of_all_the_entries(term, beside):
    random = np.random.default_rng(0)
    X, order = random.normal(size=(40, 12)), random.permutation(12)
    data = {"y": X[:, :6].sum(axis=1), "v": random.uniform(0.1, 20, 12)}
    text = f"sumsq(X@w{' + b' * bool(beside)} - y) + {term} + group_norm({{z}}, 3){beside}"
    plain = proxdsl.solve(text.format(z="w"), data, X=X[:, order])
    permuted = proxdsl.solve(text.format(z="w[order]"), data, X=X, order=order)
    np.testing.assert_allclose(permuted["w"][order], plain["w"], atol=1e-4)
