"""The Python calls: their data, options, results and state."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from least_squares import LASSO, TINY, TINY_ANSWER, by_every_method, make_data
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from proxdsl import Infeasible, ModelError, NotConverged, Problem, Unbounded, prox, solve
from proxdsl.methods import Options
from proxdsl.model.outline import OPTIONS

X, y = TINY["X"], TINY["y"]
WITH_INTERCEPT = "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b"
WEIGHTED = "0.5*sumsq(X@w - y) + lam*norm1(v*w)"


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def untidy(kind):
    """X with duplicate and unsorted entries, and wide indices."""
    entries = np.array([0.25, 1, 0.75, 1, 1]), np.array([2, 0, 2, 2, 1]), np.array([0, 3, 5])
    return kind(entries, shape=(3, 2)) if kind is sparse.csc_array else kind(entries, (2, 3)).T


FORMATS = {
    "list": X.tolist(),
    "tuple": tuple(map(tuple, X)),
    **{kind: X.astype(kind) for kind in ("int8", "uint8", "bool", "float32", ">f8", "object")},
    "fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": X[::-1].copy()[::-1],
    "read-only": read_only(X),
    "np.matrix": X.view(np.matrix),
    "unmasked": np.ma.array(X),
    **{kind: sparse.coo_array(X).asformat(kind) for kind in ("csr", "csc", "coo", "lil", "dok")},
    **{kind: sparse.coo_matrix(X, dtype="int8").asformat(kind) for kind in ("bsr", "dia")},
    "untidy csc": untidy(sparse.csc_array),
    "untidy csr": untidy(sparse.csr_matrix),
    "pandas": pd.DataFrame(X, columns=["tocsc", "rmatvec"]),
    "pandas nullable": pd.DataFrame(X).astype("Int64"),
    "polars": pl.DataFrame(X),
    "operator": aslinearoperator(X),
}


def assert_answer(text, data, expected, tol=1e-13, **closeness):
    for result in by_every_method(Problem(text, data), tol=tol).values():
        assert result.status == "optimal"
        assert_allclose(result["w"], expected, **{"rtol": 1e-5} | closeness)


def contents(value):
    """The bytes of an array, or of the arrays in which a sparse matrix is stored."""
    if getattr(value, "format", None) in ("csr", "csc") and sparse.issparse(value):
        return [part.tobytes() for part in (value.data, value.indices, value.indptr)]
    if isinstance(value, pd.DataFrame):
        return value.to_csv()
    return pickle.dumps(value.A if isinstance(value, LinearOperator) else value)


class TestData:
    @pytest.mark.parametrize("name", FORMATS)
    def test_every_format_gives_the_same_answer_and_is_left_alone(self, name):
        data = {"X": FORMATS[name], "y": read_only(y), "lam": 1}
        before = contents(data["X"])
        assert_answer(LASSO, data, TINY_ANSWER)
        assert_answer(WITH_INTERCEPT, data, [1.25, 0])
        assert contents(data["X"]) == before

    @pytest.mark.parametrize("name", ["untidy csc", "untidy csr"])
    @pytest.mark.parametrize(
        "weight", ["std(X, axis=0)", "norm2(X, axis=0)", "norm1(X, axis=0)", "sum(X^2, axis=0)"]
    )
    def test_functions_of_an_untidy_sparse_matrix(self, name, weight):
        text, before = f"sumsq(X@w - y) + norm1({weight}*w)", contents(FORMATS[name])
        assert solve(text, TINY, X=FORMATS[name]).value == pytest.approx(solve(text, TINY).value)
        assert contents(FORMATS[name]) == before

    def test_a_sparse_row_is_stretched_like_a_dense_one(self):
        result = solve("sumsq(W - row) over W[3, 2]", row=sparse.csr_array([[0, 2]]))
        assert result["W"].tolist() == [[0, 2]] * 3

    def test_a_memory_mapped_array(self, tmp_path):
        np.save(tmp_path / "X.npy", X)
        assert_answer(LASSO, TINY | {"X": np.load(tmp_path / "X.npy", "r")}, TINY_ANSWER)

    @pytest.mark.parametrize(
        "change",
        [
            {"y": y[:, None]},
            {"y": pd.DataFrame(y)},
            {"y": pl.Series(y)},
            {"y": sparse.csr_array(y[:, None])},
            {"lam": True},
            {"lam": Fraction(1)},
            {"lam": np.ones(1, "float32")},
        ],
    )
    def test_vectors_and_numbers(self, change):
        assert_answer(LASSO, TINY | change, TINY_ANSWER)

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

    def test_the_same_labels_in_another_order_are_refused(self):
        with pytest.raises(ModelError, match="different orders"):
            solve(LASSO, X=pd.DataFrame(X), y=pd.Series(y, index=[2, 1, 0]), lam=1)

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


class TestHardNumbers:
    @pytest.mark.parametrize("scale", [1e-8, 1e8])
    def test_units(self, scale):
        assert_answer(LASSO, TINY | {"y": scale * y, "lam": scale}, scale * np.array(TINY_ANSWER))
        assert_answer(f"{scale}*({LASSO})", TINY, TINY_ANSWER)

    def test_columns_in_different_units(self):
        v = np.array([1e-6, 1e6])
        assert_answer(WEIGHTED, TINY | {"X": X * v, "v": v}, TINY_ANSWER / v)

    @pytest.mark.parametrize("order", [1, -1])
    def test_nearly_equal_columns(self, order):
        data = {"X": np.array([[1, 1], [0, 0.01]])[:, ::order], "y": [2, 0.02], "lam": 1e-4}
        assert_allclose(solve(LASSO, data, tol=1e-12)["w"][::order], [0, 1.9999], atol=1e-6)

    def test_a_large_shift_goes_into_the_intercept(self):
        assert_answer(WITH_INTERCEPT, {"X": X + 1e6, "y": y + 1e6, "lam": 1}, [1.25, 0], tol=1e-6)

    @pytest.mark.parametrize(
        ("change", "expected"),
        [
            ({"v": [0, 1]}, [3.25, 0]),
            ({"lam": 0}, [3, 0.5]),
            ({"y": 0 * y}, [0, 0]),
            ({"X": np.column_stack([X, 0 * y]), "v": [1, 1, 1]}, [*TINY_ANSWER, 0]),
            ({"X": X[:1], "y": y[:1]}, [2, 0]),
            ({"X": X[:, :1], "v": 1}, [2.75]),
        ],
    )
    def test_zeros(self, change, expected):
        assert_answer(WEIGHTED, TINY | {"v": [1, 1]} | change, expected)

    @pytest.mark.parametrize(
        ("text", "data", "value"),
        [
            (LASSO, TINY | {"X": np.hstack([X, X])}, 19 / 6),
            (LASSO, {"X": X.T, "y": y[:2], "lam": 0}, 0),
            ("0.5*sumsq(X@w - y) + group_norm(w, [0, 1, 2, 2])", {"X": X @ np.eye(2, 4)}, 19 / 6),
        ],
    )
    def test_degenerate_designs(self, text, data, value):
        for result in by_every_method(Problem(text, TINY | data)).values():
            assert result.value == pytest.approx(value, rel=1e-6)

    @pytest.mark.parametrize(
        ("constraint", "v", "expected"),
        [
            ("norm2(w) <= 1, w <= 0.8", [3, 1], [0.8, 0.6]),
            ("norm2(w) <= 1", [0.2, -0.1], [0.2, -0.1]),
            ("norm1(w) <= 1e-8", [3e-8, -1e-8], [1e-8, 0]),
            ("-inf <= w <= [inf, 0]", [3, 1], [3, 0]),
        ],
    )
    def test_projections(self, constraint, v, expected):
        assert_answer(f"0.5*sumsq(w - v) s.t. {constraint}", {"v": v}, expected)

    @pytest.mark.parametrize(
        ("text", "error"),
        [
            ("norm1(w) - 2*sum(w) over w[2]", Unbounded),
            ("maximize sum(w) over w[2] s.t. w >= 0", Unbounded),
            ("sumsq(w) over w[2] s.t. w <= 0, w >= 1e-6", Infeasible),
            ("sumsq(w) over w[2] s.t. norm2(w) <= -1", Infeasible),
        ],
    )
    def test_no_solution(self, text, error):
        with pytest.raises(error):
            solve(text)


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
    def test_each_solve_reads_the_arrays_afresh(self):
        problem = Problem(LASSO, TINY, X=(own := X.copy()))
        assert_allclose(problem.solve()["w"], TINY_ANSWER, rtol=1e-4)
        own *= 2
        assert_allclose(problem.solve()["w"], [17 / 12, 1 / 6], rtol=1e-4)
        own[0, 0] = np.nan
        with pytest.raises(ModelError, match="`X` holds NaN"):
            problem.solve()

    def test_data_given_to_a_solve_hold_for_that_call_only(self):
        problem = Problem(LASSO, TINY)
        assert not problem.solve({"w": [1, 1]}, lam=100)["w"].any()
        assert problem.solve()["w"].all()
        with pytest.raises(AttributeError):
            problem.text = "1"

    def test_threads_and_workers_get_what_a_series_gets(self):
        problem, changes = Problem(LASSO, make_data("wide")), [{"lam": k} for k in range(1, 9)]
        expected = pytest.approx([problem.solve(change).value for change in changes], rel=1e-9)
        with ThreadPoolExecutor(4) as pool:
            assert [result.value for result in pool.map(problem.solve, changes)] == expected
        for way in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
            with multiprocessing.get_context(way).Pool(1) as pool:
                assert [result.value for result in pool.map(problem.solve, changes)] == expected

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
