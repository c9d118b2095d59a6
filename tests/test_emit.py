"""The emitted module, as its user meets it."""

import ast
import pickle
import subprocess
import sys

import numpy as np
import pytest
import separable
from least_squares import LASSO, MODELS, TINY, TINY_ANSWER, emitted_solve, make_data, reference
from numpy.testing import assert_allclose
from scipy import sparse

from proxdsl import Problem

RUNNER = """
import pickle, runpy, sys
sys.modules.update(dict.fromkeys(["proxdsl", "lark", "numba"]))  # importing these now fails
jobs = pickle.load(sys.stdin.buffer)
pickle.dump([runpy.run_path(path)["solve"](data) for path, data in jobs], sys.stdout.buffer)
"""
KINDS = ("tall", "sparse")


def run_alone(jobs):
    """The answers for (path, data) pairs, from a process that can't import proxdsl."""
    command = [sys.executable, "-I", "-W", "error", "-c", RUNNER]
    done = subprocess.run(command, input=pickle.dumps(jobs), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def write(folder, name, problem):
    path = folder / f"{name}.py"
    path.write_text(problem.emit(), encoding="utf-8")
    return str(path)


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("emitted"), [(t, k) for t in MODELS for k in KINDS]
    return {
        (text, kind): write(folder, f"model_{place}", Problem(text, make_data(kind)))
        for place, (text, kind) in enumerate(cases)
    }


def test_it_solves_other_data_of_the_same_shapes_without_proxdsl(modules):
    answers = run_alone([(path, make_data(kind, seed=1)) for (_, kind), path in modules.items()])
    for (text, kind), answer in zip(modules, answers, strict=True):
        reference(text, kind, seed=1).assert_optimal(answer)


def test_it_has_no_undefined_or_unused_names(modules):
    pytest.importorskip("ruff")
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select=F,E7"]
    done = subprocess.run([*command, *modules.values()], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_it_reads_model_first_and_holds_only_what_the_model_reaches():
    source = Problem(LASSO, TINY).emit()
    defined = [node.name for node in ast.parse(source).body if hasattr(node, "name")]
    assert defined[:2] == ["build", "solve"]
    assert f'MODEL = "{LASSO}"' in source
    assert "Kink" in defined
    assert not {"Length", "Groups", "Ball", "Boxed"} & set(defined)
    assert "abstractmethod" not in source


def test_fista_runs_the_emitted_source():
    problem = Problem(LASSO, make_data("wide"))
    emitted = emitted_solve(problem)(make_data("wide"))
    assert (problem.solve(method="fista")["w"] == emitted["w"]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lam": -1.0}, "`lam` must be nonnegative"),
        ({"lam": np.nan}, "`lam` must be finite"),
        ({"lam": [1, 2]}, "`lam` must be one number"),
        ({"y": [1, 2]}, r"`y` must be a dense array of shape \(3,\)"),
        ({"y": [1, 2, np.inf]}, "`y` must be finite"),
        ({"X": TINY["X"] * np.nan}, "`X` must be finite"),
        ({"X": sparse.csr_array(TINY["X"])}, "`X` must be a dense array"),
        ({"X": TINY["X"] * 1j}, "`X` must hold real numbers"),
        ({"g": [0, 0]}, "`g` must keep the same group count"),
        ({"k": 3}, "`k` must be 2.0"),
    ],
)
def test_data_that_break_the_plan_are_refused_by_name(change, message):
    data = {**TINY, "g": [0, 1], "k": 2}
    solve = emitted_solve(Problem("sum((X@w - y)^k) + lam*group_norm(w, g)", data))
    with pytest.raises(ValueError, match=message):
        solve(data | change)


def test_missing_data_are_named():
    with pytest.raises(ValueError, match="the data lack `lam`"):
        emitted_solve(Problem(LASSO, TINY))({"X": TINY["X"], "y": TINY["y"]})


def test_an_unbounded_model_raises():
    solve = emitted_solve(Problem("norm1(w) - a*sum(w) over w[2]", a=0.5))
    assert not solve({"a": 0.9})["w"].any()
    with pytest.raises(RuntimeError, match="unbounded"):
        solve({"a": 2})


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("sumsq(X@w - y) + a*norm1(w) + b*sumsq(w)", {"a": 1.0, "b": 1.0}, {"a": 0.5, "b": 2.0}),
        ("sumsq(X@w - y) + a*norm1(w)", {"a": 0}, {"a": 3}),
        ("sumsq(X@w - y) + norm1(a*w)", {"a": [1, 1]}, {"a": [0, -4]}),
        ("sumsq(X@w - y) + sum(abs(w[a]))", {"a": [0]}, {"a": [1]}),
        ("sumsq(X@w - y)/len(y) s.t. a <= w <= b", {"a": 0, "b": 1}, {"a": 1, "b": np.inf}),
        ("sumsq(X@w - y) + group_norm(w, [0, 1], a) + len(b)*sumsq(w)", None, {"b": (1, 2, 3)}),
    ],
)
def test_nothing_of_the_first_data_is_baked_in(text, first, second):
    first = first or dict.fromkeys("ab", (1, 2))  # one object under two names
    problem = Problem(text, TINY | first)
    answer = emitted_solve(problem)(TINY | first | second, tol=1e-12)
    assert_allclose(answer["w"], problem.solve(second, tol=1e-12)["w"], atol=1e-5)


def test_hostile_names_and_comments_stay_data(tmp_path):
    names = ["np", "solve", "lambda", "data", "ｘｐ", "λ", "require", "Matrix", "offset", "given"]
    names += ["__import__", "slots", "layout", "range", "match", "x" * 200]
    comment = "# coding: x\n# \"\"\" ''' \\N{ {0} \\\n"
    jobs = []
    for place, (X, y, lam, w) in enumerate(np.reshape(names, (-1, 4)).tolist()):
        for turn in range(2):
            text = f"{comment}0.5*sumsq({X}@{w} - {y}) + {lam}*norm1({w})  # \"); raise 1 #'"
            data = {X: TINY["X"], y: TINY["y"], lam: 1}
            assert_allclose(Problem(text, data).solve()[w], TINY_ANSWER, atol=1e-5)
            jobs.append((write(tmp_path, f"hostile_{place}_{turn}", Problem(text, data)), data))
            X, y, lam, w = w, X, y, lam
    for answer in run_alone(jobs):
        assert_allclose(*answer.values(), TINY_ANSWER, atol=1e-5)


@pytest.mark.parametrize("penalty", separable.PENALTIES)
@pytest.mark.parametrize(
    ("loss", "layout"), [("squared", "F"), ("logistic", "csr"), ("huber", "float32")]
)
def test_a_wide_matrix_is_read_a_few_columns_at_a_time(loss, layout, penalty):
    case = separable.draw(loss, penalty, layout, 2, (60, 1200))
    problem, module = Problem(case.text, case.data, lam=0.3 * case.top), {}
    exec(problem.emit(), module)
    assert "on_growing_columns" in module
    for lam in (0.3 * case.top, 0.08 * case.top, 9 * case.top):
        data = {**case.data, "lam": lam}
        check = Problem(case.text, data).check(module["solve"](data))
        assert check.gap <= 1e-6 and check.violation == 0
