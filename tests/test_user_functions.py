"""Users' own functions, passed as data."""

import pickle
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from oracle import optimum

import proxdsl
from proxdsl import ModelError, Problem, Proximable, Smooth

random = np.random.default_rng(0)
X = random.standard_normal((40, 8)) + 2 * random.standard_normal((40, 1))
y = X[:, :2] @ [2.0, -1.0] + random.standard_t(3, 40)
w, b = cp.Variable(8), cp.Variable()


def soft_abs(r):
    return np.hypot(1, r).sum()


def soft_sign(r):
    return r / np.hypot(1, r)


def l1(x):
    return np.abs(x).sum()


def shrink(v, step):
    assert type(step) is float
    assert step > 0
    return v - np.clip(v, -step, step)


def cvxpy_soft_abs(r):
    return cp.sum(cp.norm(cp.vstack([r, np.ones(40)]), 2, axis=0))


f, g = Smooth(soft_abs, soft_sign), Proximable(l1, shrink)
DATA = {"X": X, "y": y, "f": f, "g": g}
MODELS = {
    "f(X@w - y)": [cvxpy_soft_abs(X @ w - y)],
    "f(X@w + b - y) + 3*norm1(w) over w, b": [cvxpy_soft_abs(X @ w + b - y) + 3 * cp.norm1(w)],
    "f(X@w - y) + f(2*X@w) + sumsq(w) s.t. w >= 0": [
        cvxpy_soft_abs(X @ w - y) + cvxpy_soft_abs(2 * X @ w) + cp.sum_squares(w),
        w >= 0,
    ],
    "f(X@w - y) + 3*g(w)": [cvxpy_soft_abs(X @ w - y) + 3 * cp.norm1(w)],
    "sumsq(X@w - y) + 9*g(w)": [cp.sum_squares(X @ w - y) + 9 * cp.norm1(w)],
    "sumsq(X@w - y) + g(9*w[2:] - 1)": [cp.sum_squares(X @ w - y) + cp.norm1(9 * w[2:] - 1)],
    "sumsq(X@w - y) + 0*g(w)": [cp.sum_squares(X @ w - y)],
}


@pytest.mark.parametrize("method", ["auto", "fista"])
@pytest.mark.parametrize("text", MODELS)
def test_matches_cvxpy(text, method):
    result, (objective, *constraints) = proxdsl.solve(text, DATA, method=method), MODELS[text]
    assert result.status == "optimal"
    assert result.gap is None if "f(" in text else result.gap <= 1e-6
    assert result.value == pytest.approx(optimum(objective, constraints), rel=1e-6)


@pytest.mark.parametrize("size", [1e-12, 1e12])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_promise_holds_in_any_units(size, unit):
    scaled = Smooth(
        lambda r: size * soft_abs(r / unit), lambda r: size / unit * soft_sign(r / unit)
    )
    result = proxdsl.solve("f(X@w - y) + a*norm1(w)", X=X, y=unit * y, f=scaled, a=size / unit)
    best = optimum(cvxpy_soft_abs(X @ w - y) + cp.norm1(w))
    assert result.value / size == pytest.approx(best, rel=1e-6)


def test_the_promise_holds_on_nearly_dependent_columns():
    near = X[:, :1] + 0.01 * X
    result = proxdsl.solve("f(X@w + b - y) over w, b", X=near, y=y, f=f)
    assert result.value == pytest.approx(optimum(cvxpy_soft_abs(X @ w + b - y)), rel=1e-6)


def test_a_domain_is_marked_by_infinity():
    barrier = Smooth(lambda x: -np.log(x).sum() if x.min() > 0 else np.inf, lambda x: -1 / x)
    result = proxdsl.solve("sumsq(X@w - y) + f(w)", X=X, y=y, f=barrier)
    best = optimum(cp.sum_squares(X @ w - y) - cp.sum(cp.log(w)))
    assert result.value == pytest.approx(best, rel=1e-6)


def test_a_projection_is_a_constraint():
    box = Proximable(lambda x: 0.0, lambda v, step: np.clip(v, 0, 1))
    result = proxdsl.solve("sumsq(X@w - y) + box(w)", X=X, y=y, box=box)
    best = optimum(cp.sum_squares(X @ w - y), [w >= 0, w <= 1])
    assert result.value == pytest.approx(best, rel=1e-6)


def test_the_argument_keeps_its_shape():
    nuclear = Proximable(
        lambda M: np.linalg.norm(M, "nuc"), lambda V, t: proxdsl.prox("nuclear(M)", V, step=t)
    )
    assert proxdsl.prox("g(M)", X, g=nuclear) == pytest.approx(proxdsl.prox("nuclear(M)", X))
    square = Smooth(lambda t: (t - 3) ** 2, lambda t: 2 * (t - 3))
    assert proxdsl.solve("f(t) over t[]", f=square)["t"] == pytest.approx(3)


def test_it_works_on_data():
    result = proxdsl.solve("f(y) + t^2 over t[]", y=y, f=f)
    assert result.value == pytest.approx(soft_abs(y))


def test_the_emitted_module_takes_any_object_with_the_methods():
    problem = Problem("f(X@w - y) + g(w)", DATA)
    exec(problem.emit(), module := {})
    ducks = {
        "f": SimpleNamespace(value=soft_abs, gradient=soft_sign),
        "g": SimpleNamespace(value=l1, prox=shrink),
    }
    assert module["solve"](DATA | ducks)["w"] == pytest.approx(problem.solve()["w"], abs=1e-6)
    with pytest.raises(ValueError, match="emit"):
        module["solve"](DATA | {"f": g})


def test_a_problem_pickles_and_explains():
    problem = pickle.loads(pickle.dumps(Problem("f(X@w - y) + g(w)", DATA)))
    assert problem.split[:2] == (["f(X@w - y)"], ["g(w)"])
    assert "your function f" in problem.explain()


def test_functions_that_write_to_arrays_do_no_harm():
    def careless(function, buffer=None):
        def run(x, *rest):
            answer = function(x, *rest)
            x[:] = np.nan
            if buffer is None:
                return answer
            buffer[:] = answer
            return buffer

        return run

    messy = {
        "f": Smooth(careless(soft_abs), careless(soft_sign, np.empty(40))),
        "g": Proximable(careless(l1), careless(shrink, np.empty(8))),
    }
    text = "f(X@w - y) + g(w) + f(y)"
    assert np.array_equal(proxdsl.solve(text, DATA | messy)["w"], proxdsl.solve(text, DATA)["w"])
    assert np.isfinite(y).all()


@pytest.mark.parametrize("method", ["auto", "fista"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"f": Smooth(np.square, soft_sign)}, r"value of `f` must return one number.*\(40,\)"),
        ({"f": Smooth(lambda r: None, soft_sign)}, "value of `f` must return real numbers"),
        ({"f": Smooth(lambda r: np.nan, soft_sign)}, "value of `f` .* not nan"),
        ({"f": Smooth(soft_abs, lambda r: r[:, None])}, r"gradient of `f` .* shape \(40,\)"),
        ({"f": Smooth(soft_abs, lambda r: r * np.nan)}, "gradient of `f` .* not NaN"),
        ({"g": Proximable(l1, lambda v, step: 0.0)}, r"prox of `g` must return shape \(8,\)"),
        ({"g": Proximable(l1, lambda v, step: v * np.nan)}, "prox of `g` .* not NaN"),
        ({"f": soft_abs}, "proxdsl.Smooth"),
    ],
)
def test_bad_functions_are_named(change, message, method):
    with pytest.raises(ModelError, match=message):
        proxdsl.solve("f(X@w - y) + g(w)", DATA | change, method=method)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f(X@w, y)", r"Write `f\(x\)`"),
        ("-f(X@w)", "not convex"),
        ("f(abs(X@w))", "not provably convex"),
    ],
)
def test_bad_calls_are_refused(text, message):
    with pytest.raises(ModelError, match=message):
        Problem(text, DATA)


def test_both_members_must_be_functions():
    with pytest.raises(ModelError, match="`gradient` must be a function"):
        Smooth(soft_abs, y)


def test_answers_that_do_not_fit_the_value_are_refused():
    random = np.random.default_rng(0)
    data = {"X": random.normal(size=(30, 5)), "y": random.normal(size=30)}
    stepless = proxdsl.Proximable(lambda w: abs(w).sum(), lambda v, step: v - v.clip(-0.1, 0.1))
    with pytest.raises(proxdsl.ModelError, match="prox of `f` must return what fits its value"):
        proxdsl.solve("sumsq(X@w - y) + 3*f(w)", data, f=stepless)
    halved = proxdsl.Smooth(lambda r: r @ r, lambda r: r)
    with pytest.raises(proxdsl.ModelError, match="gradient of `f` must return what fits"):
        proxdsl.solve("f(X@w - y) + norm1(w)", data, f=halved)
