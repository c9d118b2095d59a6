"""The Python calls: their data, options and results."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from interfaces import read_only
from least_squares import LASSO, TINY, TINY_ANSWER, by_every_method, make_data
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from proxdsl import ModelError, NotConverged, Problem, prox, solve
from proxdsl.methods import Options
from proxdsl.model.outline import OPTIONS

X, y = TINY["X"], TINY["y"]
WITH_INTERCEPT = "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b"


class TestData:
    def test_a_sparse_row_is_stretched_like_a_dense_one(self):
        result = solve("sumsq(W - row) over W[3, 2]", row=sparse.csr_array([[0, 2]]))
        assert result["W"].tolist() == [[0, 2]] * 3

    @pytest.mark.parametrize(
        "change",
        [
            {"y": pl.Series(y)},
            {"y": sparse.csr_array(y[:, None])},
            {"lam": True},
            {"lam": Fraction(1)},
            {"lam": np.ones(1, "float32")},
        ],
    )
    def test_vectors_and_numbers(self, change):
        for result in by_every_method(Problem(LASSO, TINY | change), tol=1e-13).values():
            assert_allclose(result["w"], TINY_ANSWER, rtol=1e-5)

    @pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
    def test_a_table_is_a_mapping_of_its_columns(self, frame):
        table = frame({"x": [1.0, 2], "y": [2.0, 4], "note": ["a", "b"]})
        assert solve("sumsq(a*x - y) over a[]", table)["a"] == pytest.approx(2)

    @pytest.mark.parametrize(
        ("name", "value", "words"),
        [
            ("lam", np.nan, "NaN"),
            ("lam", "1", "text"),
            ("X", np.where(X == 0, np.nan, X), r"NaN or a missing value at \[0, 1\]"),
            ("X", np.where(X == 0, np.inf, X), "infinity"),
            ("X", sparse.csr_array(X * [1, np.nan]), "NaN"),
            ("X", np.ma.array(X, mask=X == 0), "missing"),
            ("X", X + 0j, "complex"),
            ("X", X[None], "3 axes"),
            ("X", X[:0], "empty"),
            ("X", [[1, 2], [3]], "differ in length"),
            ("X", pd.DataFrame({"a": y, "b": list("abc")}), "real numbers"),
            ("X", LinearOperator((3, 2), matvec=X.dot), "rmatvec"),
            ("X", LinearOperator((3, 2), X.dot, (X.T / 2).dot), "not the transpose"),
            ("X", LinearOperator((3, 2), X.dot, X[::-1].T.dot), "not the transpose"),
            ("y", pd.Series([1, None, 2], dtype="Int64"), "missing"),
            ("y", pl.Series([1, None, 2]), "missing"),
        ],
    )
    def test_bad_data_are_named(self, name, value, words):
        for call in (solve, Problem):
            with pytest.raises(ModelError, match=words) as refusal:
                call(LASSO, TINY | {name: value})
            assert str(refusal.value.span) == name
            assert refusal.value.mend

    @pytest.mark.parametrize(
        ("groups", "weights"),
        [
            ([7, 3, 7], [2, 1]),
            (pd.Series(["b", "a", "b"], dtype="category"), {"b": 1, "a": 2}),
            (pl.Series(["b", "a", "b"]), pd.Series({"b": 1, "a": 2})),
            ([("b", 1), "a", ("b", 1)], {("b", 1): 1, "a": 2}),
            ([[0, 2], [1]], [1, 2]),
            ({"ends": range(0, 3, 2), "middle": [1]}, {"middle": 2, "ends": 1}),
        ],
    )
    def test_the_ways_to_give_groups(self, groups, weights):
        shrunk = prox("group_norm(w, g, a)", [3, 5, 4], g=groups, a=weights)
        assert_allclose(shrunk, [2.4, 3, 3.2])

    def test_entries_in_no_group_go_unpenalised(self):
        assert_allclose(prox("group_norm(w, [[0, 2]], 1)", [3, 5, 4]), [2.4, 5, 3.2])

    def test_the_mapping_takes_any_name_and_spare_entries(self):
        data = {"X": X, "tol": y, "lambda": 1, "w": "ignored", "spare": object()}
        result = solve("0.5*sumsq(X@w - tol) + lambda*norm1(w) over w", data, tol=1e-12)
        assert_allclose(result["w"], TINY_ANSWER, rtol=1e-5)

    @pytest.mark.parametrize(
        ("call", "words"),
        [
            (lambda: solve(LASSO, X=X, y=y, lamda=1), "Did you mean `lam`"),
            (lambda: solve(LASSO, x=X, y=y, lam=1), "Did you mean `X`"),
            (lambda: solve(LASSO, TINY, maxiter=5), "Did you mean `max_iter`"),
            (lambda: solve(LASSO, TINY, sumsq=5), "built-in"),
            (lambda: solve(LASSO, X), "in a mapping"),
            (lambda: solve(WITH_INTERCEPT, TINY, b=0), "takes no data"),
            (lambda: Problem(LASSO, TINY, tol=1e-3), "an option of `solve`"),
            (lambda: Problem(LASSO, TINY).solve(w=[1, 2]), "takes no data"),
        ],
    )
    def test_keywords_are_checked(self, call, words):
        with pytest.raises(ModelError, match=words):
            call()


class TestOptions:
    problem = Problem(LASSO, make_data("wide"))

    @pytest.mark.parametrize(
        ("options", "status"),
        [
            ({"max_iter": 2}, "iteration_limit"),
            ({"time_limit": np.int64(0)}, "time_limit"),
            ({"callback": lambda result: result.iterations == 2}, "stopped"),
        ],
    )
    def test_an_early_stop_has_an_honest_gap(self, options, status):
        optimum, result = self.problem.solve().value, self.problem.solve(method="ista", **options)
        assert result.status == status
        assert result.gap >= (result.value - optimum) / optimum > 1e-3
        assert result.value == pytest.approx(self.problem.check(result).value)

    def test_only_true_from_the_callback_stops_a_solve(self):
        seen = []
        result = self.problem.solve(method="fista", callback=lambda r: seen.append(r) or len(seen))
        assert result.status == "optimal"
        assert [r.iterations for r in seen] == list(range(1, result.iterations + 1))

    def test_a_start_saves_work_and_is_left_alone(self):
        cold = self.problem.solve(method="fista")
        for start in (cold, {"w": read_only(cold["w"])}):
            assert self.problem.solve(method="fista", start=start).iterations < cold.iterations / 2

    def test_verbose(self, capsys):
        self.problem.solve()
        assert not capsys.readouterr().out
        result = self.problem.solve(verbose=True)
        assert f"{result.value:.10g}" in capsys.readouterr().out

    @pytest.mark.parametrize(
        ("options", "words"),
        [
            ({"tol": 0}, "`tol` must be"),
            ({"tol": "1e-6"}, "`tol` must be"),
            ({"max_iter": 1.5}, "`max_iter` must be"),
            ({"time_limit": -1}, "`time_limit` must be"),
            ({"callback": 3}, "`callback` must be"),
            ({"method": "fsita"}, "Did you mean `fista`"),
            ({"start": [1, 2]}, "dict of arrays"),
            ({"start": {"W": 1}}, "Did you mean `w`"),
            ({"start": {"w": [1, 2]}}, "its value has shape"),
        ],
    )
    def test_bad_options(self, options, words):
        with pytest.raises(ModelError, match=words):
            self.problem.solve(**options)

    def test_messages_know_every_option(self):
        assert Options._fields == OPTIONS


class TestProblem:
    def test_data_given_to_a_solve_hold_for_that_call_only(self):
        problem = Problem(LASSO, TINY)
        assert not problem.solve({"w": [1, 1]}, lam=100)["w"].any()
        assert problem.solve()["w"].all()
        with pytest.raises(AttributeError):
            problem.text = "1"

    def test_errors_survive_pickling(self):
        with pytest.raises(ModelError) as refusal:
            solve(LASSO, TINY, lam=np.nan)
        assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)
        stalled = pickle.loads(pickle.dumps(NotConverged("stalled", solve(LASSO, TINY))))
        assert (str(stalled), stalled.result.status) == ("stalled", "optimal")

    def test_split_gives_the_terms_as_written(self):
        split = Problem(f"{LASSO} + sum( w ) s.t. w>=0", TINY).split
        assert split.smooth == ["0.5*sumsq(X@w - y)", "sum( w )"]
        assert split.prox == ["lam*norm1(w)", "w>=0"]
        assert split.composed == []

    def test_split_looks_inside_brackets(self):
        split = Problem("sumsq(X@w - y) + 2*(norm1(w) - sum(w))", TINY).split
        assert (split.smooth, split.prox) == (["sumsq(X@w - y)", "sum(w)"], ["norm1(w)"])

    def test_explain(self):
        problem = Problem(WITH_INTERCEPT, TINY)
        parts = ["w: shape (2,)", "b: scalar", "lam*norm1(w)    [|x|]", "soft threshold"]
        for part in (*parts, f"{problem.solve().method}: ", "not prox: "):
            assert part in problem.explain()

    def test_check(self):
        problem = Problem(f"{LASSO} s.t. w >= 0", TINY)
        assert problem.check(w=TINY_ANSWER) == pytest.approx((19 / 6, 0, 0), abs=1e-9)
        assert problem.check(w=[0, 0]) == pytest.approx((10.75, 0, 10.75 / (19 / 6) - 1))
        assert problem.check({"w": [3, -0.5]}).violation == 0.5
        with pytest.raises(ModelError, match="no value for `w`"):
            problem.check()

    def test_check_of_a_maximum(self):
        check = Problem("maximize 2*w - w^2 + 5 over w[]").check(w=0.5)
        assert check == pytest.approx((5.75, 0, 0.25))

    def test_a_result_describes_itself(self):
        result = solve(WITH_INTERCEPT, TINY)
        assert "optimal, value 2.0625" in repr(result)
        assert "w: shape (2,), 1 non-zero" in repr(result)
        assert result.history[-1].value == result.value
        with pytest.raises(KeyError, match="Did you mean `w`"):
            result["W"]


class TestProx:
    @pytest.mark.parametrize("v", [2.0, [2.0], [[2.0], [3.0]], [[2.0, 3.0], [4.0, 5.0]]])
    def test_the_variable_takes_the_shape_of_v(self, v):
        assert prox("norm1(u)", v).tolist() == (np.array(v) - 1).tolist()

    @pytest.mark.parametrize(
        ("text", "options", "words"),
        [
            ("norm1(u)", {"step": 0}, "positive"),
            ("norm1(u) over u[2]", {}, "shape of `v`"),
            ("norm1(u - t) over u, t", {}, "one variable"),
        ],
    )
    def test_refusals(self, text, options, words):
        with pytest.raises(ModelError, match=words):
            prox(text, y, **options)
