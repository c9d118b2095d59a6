"""What one call leaves behind changes no other: in arrays, threads, processes or a Ctrl-C."""

import multiprocessing
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event, current_thread, main_thread
from time import sleep

import numpy as np
import pytest
from interfaces import WAYS, methods_for
from least_squares import LASSO, TINY, TINY_ANSWER, make_data
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from proxdsl import ModelError, Problem, parallel
from proxdsl.certify import State
from proxdsl.methods import gradient
from proxdsl.paths.validation import threads

TEXTS = [LASSO, "norm1(X@w - y) + lam*norm1(w)", "sumsq(X@w - y) + lam*tv(w)"]


@pytest.mark.parametrize("kind", [np.array, np.float32, sparse.csr_array])
@pytest.mark.parametrize("way", ["problem", *WAYS])
def test_each_call_reads_the_arrays_afresh(way, kind):
    for method in methods_for("solve" if way == "problem" else way, LASSO, TINY):
        data = TINY | {"X": kind(TINY["X"])}
        entries = data["X"].data if sparse.issparse(data["X"]) else data["X"].ravel()
        call = Problem(LASSO, data).solve if way == "problem" else partial(WAYS[way], LASSO, data)
        assert_allclose(call(method=method, tol=1e-12)["w"], TINY_ANSWER, rtol=1e-4)
        entries *= 2
        assert_allclose(call(method=method, tol=1e-12)["w"], [17 / 12, 1 / 6], rtol=1e-4)
        entries[0] = np.nan
        with pytest.raises(ModelError, match="`X` holds NaN"):
            call(method=method)


@pytest.fixture
def every_core(monkeypatch):
    """Even small solves and folds are shared among threads."""
    monkeypatch.setattr(parallel, "LEAST_SHARE", 10)
    monkeypatch.setattr(threads, "LEAST_SIZE", 0)
    for module in (parallel, threads):
        monkeypatch.setattr(module, "thread_count", lambda: 2)


def values_of(job):
    problem, lam = job
    curve = problem.cross_validate(vary="lam", values=[lam, 9], rows=["X", "y"], folds=2)
    return [problem.solve(lam=lam).value, *curve.mean]


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("way", ["threads", "pickle", "fork", "spawn"])
def test_workers_get_what_a_series_gets(way, every_core):
    problems = [Problem(text, make_data("wide")) for text in TEXTS]
    jobs = [(problem, lam) for problem in problems for lam in (1, 2, 3)]
    expected = list(map(values_of, jobs))
    if way == "threads":
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(values_of, jobs))
    elif way == "pickle":
        found = list(map(values_of, pickle.loads(pickle.dumps(jobs))))
    elif way in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(way).Pool(1) as pool:
            found = pool.map(values_of, jobs)
    else:
        pytest.skip(f"this system can't {way}")
    assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("way", ["solve", "path", "cv", "module"])
def test_ctrl_c_is_never_swallowed_and_spoils_no_later_call(way, text):
    data, countdown = make_data("tall"), [0]

    def product(x):
        countdown[0] -= 1
        if countdown[0] == 0:
            signal.default_int_handler(signal.SIGINT, None)
        return data["X"] @ x

    X = LinearOperator(data["X"].shape, product, data["X"].T.dot, dtype=float)
    call = partial(WAYS[way], text, {"X": X, "y": data["y"], "lam": 3.0})
    expected, products = call()["w"], -countdown[0]
    for place in (1, 2, products // 3):
        countdown[0] = place
        with pytest.raises(KeyboardInterrupt):
            call()
    assert_allclose(call()["w"], expected)


def test_a_ctrl_c_ends_the_other_folds_within_their_points(every_core, monkeypatch):
    other_has_begun, steps_after = Event(), []

    def endless(objective, x, tol, accelerate):
        if current_thread() is main_thread():
            other_has_begun.wait()
            raise KeyboardInterrupt
        other_has_begun.set()
        while len(steps_after) < 1000:
            yield State(x)
            steps_after.append(sleep(0.002))

    monkeypatch.setattr(gradient, "proximal_gradient", endless)
    with pytest.raises(KeyboardInterrupt):
        Problem(LASSO, make_data("tall")).cross_validate(
            vary="lam", values=[1], rows=["X", "y"], method="fista"
        )
    assert len(steps_after) < 1000
