"""The splitting loop, as a method and as an emitted module."""

import ast
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from generated import RandomModel, judged
from oracle import optimum
from scipy import fft, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from test_emit import run_alone, write

from proxdsl import Infeasible, Problem, Proximable, Smooth, Unbounded, solve

random = np.random.default_rng(0)
A, W, B = random.normal(size=(20, 12)), random.normal(size=(5, 12)), random.normal(size=(7, 7))
y, c, z = random.normal(size=20), random.normal(size=12), random.normal(size=5)
mask = 1.0 * (random.uniform(size=B.shape) < 0.6)
wide = random.normal(size=(40, 260))
signal = np.cumsum(random.normal(size=260))
picture = random.uniform(size=(14, 15))
DATA = {
    **{"A": A, "W": W, "B": B, "S": B @ B.T, "y": y, "c": c, "z": z, "mask": mask},
    **{"wide": wide, "signal": signal, "picture": picture, "Tall": aslinearoperator(wide.T)},
    "f": Smooth(lambda x: np.sum(x**4), lambda x: 4 * x**3),
    "g": Proximable(lambda x: np.abs(x).sum(), lambda v, t: v - np.clip(v, -t, t)),
}
x, long = cp.Variable(12), cp.Variable(260)
X, K, U = cp.Variable((7, 7)), cp.Variable((7, 7), symmetric=True), cp.Variable(picture.shape)


def norm1(expression):
    return cp.sum(cp.abs(expression))


# The text, the metric that it should get, and the model in CVXPY.
MODELS = {
    "0.5*sumsq(X - B) + nuclear(X) + 0.2*norm1(X)": (
        "Diagonal",
        cp.sum_squares(X - B) / 2 + cp.normNuc(X) + 0.2 * norm1(X),
    ),
    "nuclear(X) s.t. mask*X == mask*B": ("Diagonal", cp.normNuc(X), cp.multiply(mask, X - B) == 0),
    "nuclear(L) + 0.4*norm1(R) over L, R s.t. L + R == B": (
        "Diagonal",
        cp.normNuc(X) + 0.4 * norm1(B - X),
    ),
    "-log_det(K) + trace(S@K) + norm1(K - diag(diag(K)))": (
        "Factored",
        -cp.log_det(K) + cp.trace(B @ B.T @ K) + norm1(K - cp.diag(cp.diag(K))),
    ),
    "sum(B*X) s.t. sigma_max(X) <= 1, norm1(X) <= 10": (
        "Diagonal",
        cp.sum(cp.multiply(B, X)),
        cp.sigma_max(X) <= 1,
        norm1(X) <= 10,
    ),
    "nuclear(X - B) s.t. sigma_max(X) + norm1(X) <= 5": (
        "Factored",
        cp.normNuc(X - B),
        cp.sigma_max(X) + norm1(X) <= 5,
    ),
    "norm1(U - picture) + 0.4*tv(U)": ("Fourier", norm1(U - picture) + 0.4 * cp.tv(U)),
    "tv(U) s.t. norm_fro(U - picture) <= 2": (
        "Fourier",
        cp.tv(U),
        cp.norm(U - picture, "fro") <= 2,
    ),
    "sumsq(x - signal) + 9*norm1(diff(x, 2))": (
        "Factored",
        cp.sum_squares(long - signal) + 9 * norm1(cp.diff(long, 2)),
    ),
    "sumsq(x - signal) + norm1(diff(x)) s.t. wide@x == 0": (
        "Factored",
        cp.sum_squares(long - signal) + cp.tv(long),
        wide @ long == 0,
    ),
    "sumsq(x - c) + g(W@x) + g(x)": ("Factored", cp.sum_squares(x - c) + norm1(W @ x) + norm1(x)),
    "exp(norm2(A@x - y)) + max(exp(x))": (
        "Factored",
        cp.exp(cp.norm2(A @ x - y)) + cp.max(cp.exp(x)),
    ),
    # Most of the answer is within rounding of the edge of the entropy's domain.
    "30*c@x - sum(entr(x)) + norm1(W@x) s.t. sum(x) == 1": (
        "Factored",
        30 * c @ x - (entropy := cp.Variable()) + norm1(W @ x),
        entropy <= cp.sum(cp.entr(x)),
        cp.sum(x) == 1,
    ),
}


@pytest.mark.parametrize("text", MODELS)
def test_the_optimum_is_reached_and_proven(text):
    metric, objective, *constraints = MODELS[text]
    problem = Problem(text, DATA)
    result = problem.solve(method="splitting")
    assert result.gap <= 1e-6
    assert result.value == pytest.approx(optimum(objective, constraints), rel=1e-6)
    assert f"{metric}Metric(objective" in problem.emit()


def emitted_point(problem, data):
    namespace = {}
    exec(problem.emit(), namespace)
    return namespace["solve"](data)


def test_random_models():
    found = [judged(RandomModel(s), method="splitting", max_iter=2000) for s in range(1000, 1040)]
    assert sum(ours.status == "not converged" for ours in found) <= 4


def test_emitted_modules_of_random_models():
    unsolved = 0
    for model in map(RandomModel, range(2002, 2014)):
        best = judged(model)
        try:
            model.assign(emitted_point(Problem(model.text, model.data), model.data))
        except RuntimeError as refusal:
            unsolved += (has_stalled := "did not converge" in str(refusal))
            assert has_stalled or best.status in str(refusal)
        else:
            assert model.objective.value == pytest.approx(best.value, rel=2e-6, abs=1e-9)
    assert unsolved <= 1


def test_a_smooth_function_of_the_users_has_residuals_in_place_of_a_gap():
    result = solve("f(A@x - y) + norm1(W@x)", DATA, method="splitting")
    assert result.gap is None
    best = optimum(cp.sum(cp.power(A @ x - y, 4)) + norm1(W @ x))
    assert result.value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_basis_pursuit_recovers_a_signal_from_few_products(unit):
    size, products = 20_000, []
    rows = np.random.default_rng(1).choice(size, size // 4, replace=False)

    def sample(v):
        products.append(1)
        return fft.dct(v.ravel(), norm="ortho")[rows]

    def spread(u):
        return fft.idct(np.bincount(rows, u.ravel(), size), norm="ortho")

    sensing = LinearOperator((len(rows), size), sample, spread, dtype=float)
    truth = unit * sparse.random(1, size, 0.02, random_state=1).toarray().ravel()
    result = solve("norm1(x) s.t. A@x == b", A=sensing, b=sensing @ truth)
    assert result.method == "splitting"
    assert np.abs(result["x"] - truth).max() < 1e-4 * unit
    assert len(products) < 1000


def test_a_badly_conditioned_matrix_is_factored_once_diagonal_steps_have_failed():
    left = np.linalg.qr(np.random.default_rng(2).normal(size=(160, 160)))[0]
    matrix = left * np.logspace(0, -3, 160) @ left.T
    v, data = cp.Variable(160), {"A": aslinearoperator(matrix), "b": matrix @ signal[:160]}
    result = solve("norm2(A@x - b) + 1e-3*norm2(x)", data, method="splitting")
    assert result.iterations < 600
    best = optimum(cp.norm2(matrix @ v - data["b"]) + 1e-3 * cp.norm2(v))
    assert result.value == pytest.approx(best, rel=1e-6)


def test_a_warm_start_saves_steps():
    problem = Problem("0.5*sumsq(X - B) + nuclear(X) + lam*norm1(X)", B=B, lam=0.2)
    first = problem.solve()
    assert problem.solve(start=first).iterations < first.iterations / 2


@pytest.mark.parametrize(
    "text",
    [
        "norm1(x) s.t. A@x == y",
        "norm1(W@x) s.t. norm2(A@x - y) <= 0.1",
        "nuclear(X) s.t. nuclear(X - B) <= 1, X >= 5",
        "tv(U) s.t. norm_fro(U - picture) <= 1, 2 <= U <= 3",
        "norm1(x) s.t. Tall@x == signal",
        "norm1(W@x) - sum(log(x)) s.t. sum(x) == -1",
        "c@x s.t. norm2(W@x) <= x[0] - 1, x <= 0",  # the objective has a ray too
        "norm1(W@x) - sum(log(x)) - t over x, t[] s.t. sum(x) == -1",
    ],
)
def test_infeasible(text):
    with pytest.raises(Infeasible):
        solve(text, DATA, method="splitting")
    with pytest.raises(RuntimeError, match="infeasible"):
        emitted_point(Problem(text, DATA), DATA)


@pytest.mark.parametrize(
    "text",
    [
        "c@x + norm1(W@x)",
        "c@x s.t. W@x <= z",
        "sum(B*X) + 0.1*nuclear(X) + 0.1*norm1(X)",
        "sum(U) + tv(U) over U[14, 15]",
        "-x[0] s.t. norm2(W@x) <= x[0]",
        "norm1(diff(x, 2)) - sum(log(x)) over x[12]",
    ],
)
def test_unbounded(text):
    with pytest.raises(Unbounded):
        solve(text, DATA, method="splitting")
    with pytest.raises(RuntimeError, match="unbounded"):
        emitted_point(Problem(text, DATA), DATA)


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    folder, texts = tmp_path_factory.mktemp("emitted"), [t for t in MODELS if "g(" not in t]
    return {text: write(folder, f"model_{i}", Problem(text, DATA)) for i, text in enumerate(texts)}


def test_emitted_modules_run_without_proxdsl(modules):
    data = {name: value for name, value in DATA.items() if isinstance(value, np.ndarray)}
    answers = run_alone([(path, data) for path in modules.values()])
    for text, answer in zip(modules, answers, strict=True):
        result = solve(text, DATA, method="splitting")
        for name, value in answer.items():
            np.testing.assert_allclose(value, result[name], atol=1e-3)


def test_emitted_modules_have_no_undefined_or_unused_names(modules):
    pytest.importorskip("ruff")
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select=F,E7"]
    done = subprocess.run([*command, *modules.values()], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_an_emitted_module_leads_with_the_model_and_the_loop():
    source = Problem("nuclear(X) s.t. mask*X == mask*B", DATA).emit()
    defined = [node.name for node in ast.parse(source).body if hasattr(node, "name")]
    assert defined[:4] == ["build", "solve", "require", "operator_splitting"]
    assert not {"FactoredMetric", "FourierMetric", "proximal_gradient"} & set(defined)


def test_an_emitted_module_refuses_a_link_that_is_not_finite():
    problem = Problem("sumsq(x - c) + norm1(W@x)", DATA)
    with pytest.raises(ValueError, match=r"`W` must .*finite"):
        emitted_point(problem, DATA | {"W": W * np.nan})
