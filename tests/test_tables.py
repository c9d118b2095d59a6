"""Labels go from tables to results, and tables with categories become design matrices."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import proxdsl
from proxdsl import ModelError, Problem, design, solve
from proxdsl.model import outline_of
from proxdsl.tables import unlabel

RANDOM = np.random.default_rng(0)
NAMES, ROWS = ["d", "a", "c", "b"], list(range(100, 124))
X = pd.DataFrame(RANDOM.normal(size=(24, 4)), ROWS, NAMES)
y = X["a"] - 2 * X["b"] + 0.1 * RANDOM.normal(size=24)
Y = pd.DataFrame({"up": y, "down": -y})
v = pd.Series([1.0, 2, 3, 4], NAMES)
DATA = {
    "X": X,
    "y": y,
    "Y": Y,
    "v": v,
    "S": X.cov(),
    "s": y.abs(),
    "kinds": pd.Series(["z", "x", "y"] * 8, ROWS),
    "g": pd.Series(["p", "q", "p", "q"], NAMES),
    "keep": pd.Series(np.arange(24) > 2, ROWS),
    "lam": 1.0,
}
LASSO = "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b"


def plain(data):
    return {name: np.asarray(value) for name, value in data.items()}


def labels_of(value):
    return [list(axis) for axis in getattr(value, "axes", [])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LASSO, {"w": [NAMES], "b": []}),
        ("sumsq(w'@X' - y)", {"w": [NAMES]}),
        ("sumsq(X@W + b - Y) over W, b", {"W": [NAMES, ["up", "down"]], "b": [["up", "down"]]}),
        (
            "sum(softmax_loss(X@W + b, kinds)) + sumsq(W) over W, b",
            {"W": [NAMES, ["x", "y", "z"]], "b": [["x", "y", "z"]]},
        ),
        ("sumsq(x - y) + tv(x)", {"x": [ROWS]}),
        ("quad_form(w, S) s.t. sum(w) == 1", {"w": [NAMES]}),
        ("-log_det(T) + trace(S@T)", {"T": [NAMES, NAMES]}),
        ("sumsq(w - 1) + group_norm(w, g)", {"w": [NAMES]}),
        ("sumsq(std(X, axis=0)*w - 1)", {"w": [NAMES]}),
        ("sumsq(w) s.t. w >= v", {"w": [NAMES]}),
        ("sumsq((s[:, None]*X)[keep]@w - y[keep])", {"w": [NAMES]}),
        ("sumsq(X@w + u - y) + norm1(u) over w, u[len(y)]", {"w": [NAMES], "u": [ROWS]}),
        ("sumsq(hstack(X, ones(24))@w - y)", {"w": []}),
        ("sumsq(dct(x) - y)", {"x": []}),
    ],
)
def test_variables_take_the_labels_of_their_axes(text, expected):
    result, bare = solve(text, DATA), solve(text, plain(DATA))
    for name, labels in expected.items():
        assert labels_of(result[name]) == labels
        assert type(bare[name]) is type(result.variables[name]) is np.ndarray
        assert_allclose(result[name], bare[name], atol=1e-6)


def test_polars_columns_become_labels(monkeypatch):
    table = pl.DataFrame(X.to_numpy(), NAMES)
    result = solve(LASSO, X=table, y=pl.Series(y.to_numpy()), lam=1)
    pd.testing.assert_series_equal(result["w"], solve(LASSO, DATA)["w"])
    with pytest.raises(ModelError, match="different orders"):
        solve("sumsq(X@w - y) + norm1(v*w)", X=table, y=y, v=v[::-1])
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert type(result["w"]) is np.ndarray and result.labels["w"] == (NAMES,)


def test_every_call_gives_labels():
    problem, seen = Problem(LASSO, DATA), []
    path = problem.path(vary="lam", values=[9, 1], callback=seen.append)
    assert labels_of(path["w"]) == [[9, 1], NAMES] and path["w"].index.name == "lam"
    curve = proxdsl.cross_validate(LASSO, X=X, y=y, vary="lam", rows="X y", values=[9, 1])
    first = problem.solve(callback=seen.append)
    restarted = problem.solve(start=pickle.loads(pickle.dumps(first)))
    for result in (first, restarted, path.point(1), curve.result, *seen):
        assert labels_of(result["w"]) == [NAMES]
    assert problem.check(first).gap < 1e-6
    pd.testing.assert_series_equal(proxdsl.prox("norm1(u)", v), (v - 1).rename("u"))
    pd.testing.assert_frame_equal(proxdsl.prox("1", Y), Y)
    assert labels_of(proxdsl.prox("norm1(c*u)", np.ones(4), c=v)) == [NAMES]


def test_a_numeric_frame_is_not_copied_and_is_read_afresh():
    table = X.copy()
    data, _ = unlabel(outline_of(LASSO), {"X": table, "y": y, "lam": 1})
    assert np.shares_memory(data["X"], table.to_numpy())
    problem = Problem(LASSO, X=table, y=y, lam=1)
    table.columns = list("ABCD")
    assert list(problem.solve()["w"].index) == list("ABCD")


@pytest.mark.parametrize(
    "table",
    [
        X.round().astype({"a": int, "b": "Int64", "c": "Float32"}).assign(d=X["d"] > 0),
        X.round().astype(object),
        X.round().astype(pd.SparseDtype(float, 0.0)),
        pl.DataFrame({"a": X["a"].to_numpy() > 0, "b": np.arange(24), "c": X["c"].to_numpy()}),
    ],
)
def test_columns_of_any_numeric_type(table):
    expected = solve(LASSO, X=np.array(table.to_numpy(), float), y=y, lam=1)["w"]
    assert_allclose(solve(LASSO, X=table, y=y, lam=1)["w"], expected, atol=1e-8)


@pytest.mark.parametrize(
    "table",
    [
        X.assign(town="Bern"),
        X.assign(town=pd.Categorical([1, 2] * 12)),
        X.assign(town=pd.Timestamp("2020")),
        pl.DataFrame({"a": np.ones(24), "town": ["Bern"] * 24}),
    ],
)
def test_a_column_of_another_kind_is_named(table):
    with pytest.raises(ModelError, match=r"(?s)column `town` holds.*proxdsl\.design"):
        solve(LASSO, X=table, y=y, lam=1)


@pytest.mark.parametrize(
    ("text", "changes", "words"),
    [
        (LASSO, {"y": y[::-1]}, "index of `X` and the index of `y`.*orders.*100 and 123"),
        (LASSO, {"y": y.set_axis(range(101, 125))}, "different labels"),
        (LASSO, {"X": X.reset_index(drop=True)}, "different labels"),
        ("sumsq(X@w - y) + norm1(v*w)", {"v": v.sort_index()}, "columns of `X`.*orders"),
        ("sumsq(X@w - y) + norm1(v*w)", {"v": v.rename({"a": "e"})}, "'a' and 'e'"),
        ("sumsq(X@w - y) + group_norm(w, g)", {"g": DATA["g"].sort_index()}, "orders"),
        ("sum(s*(X@w - y)^2)", {"s": y.abs().sort_values()}, "orders"),
        ("sum(softmax_loss(X@W, kinds))", {"kinds": DATA["kinds"].sort_values()}, "orders"),
        ("quad_form(w, S) - v@w", {"S": X.cov().sort_index()}, "orders"),
        ("sumsq(X[1:]@w - y[1:])", {"y": y[::-1]}, "orders"),
        ("sumsq(X[keep]@w - 1)", {"keep": DATA["keep"][::-1]}, "orders"),
        ("sumsq(diff(X@w) - diff(y))", {"y": y[::-1]}, "orders"),
        ("sumsq(vstack(X, X)@w - hstack(y, s))", {"s": y[::-1]}, "orders"),
        ("sumsq(X@w - Y)", {"Y": Y[["up"]][::-1]}, "orders"),
    ],
)
def test_labels_that_disagree_are_refused(text, changes, words):
    for call in solve, Problem:
        with pytest.raises(ModelError, match=words):
            call(text, DATA | changes)


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("sumsq(X@w - y) + norm1(v*w)", {"v": v.reset_index(drop=True)}),
        ("sumsq(X@w - y)", {"X": X.set_axis([*map(str, ROWS)]), "y": pd.Series(y.to_numpy())}),
        ("sumsq(X@w - y) + sumsq(Z@w - s)", {"Z": X[::-1], "s": y[::-1]}),
        ("sumsq(X[:-1]@w - y[1:])", {}),
        ("sumsq(X@w - y) + slope(w, v)", {"v": v[::-1]}),
        ("quad_form(w, S) - v@w", {"S": X.cov().reset_index(drop=True)}),
        (
            "sumsq(X@w - y)",
            {"X": pd.DataFrame(np.eye(3), [2, 0, 1]), "y": pd.Series([1, 2, 3], [2, 0, 1])},
        ),
    ],
)
def test_honest_labels_pass(text, changes):
    data = DATA | changes
    assert_allclose(solve(text, data)["w"], solve(text, plain(data))["w"], atol=1e-8)


def test_group_weights_are_looked_up_by_label():
    text, own = "sumsq(X@w - y) + group_norm(w, g, v)", pd.Series(NAMES, NAMES)
    shuffled = solve(text, DATA, g=own, v=v[::-1])
    assert_allclose(shuffled["w"], solve("sumsq(X@w - y) + norm1(v*w)", DATA)["w"], atol=1e-8)


def test_an_emitted_module_reads_tables():
    solver, data = {}, {"X": X.assign(d=X["d"] > 0), "y": y, "lam": 1}
    exec(Problem(LASSO, data).emit(), solver)
    assert_allclose(solver["solve"](data, tol=1e-12)["w"], solve(LASSO, data)["w"], atol=1e-5)


def test_plain_arrays_import_no_optional_library():
    script = (
        "import sys, proxdsl; repr(proxdsl.solve('sumsq(x - y)', y=[1, 2]));"
        "assert not {'pandas', 'polars', 'sklearn', 'matplotlib', 'tqdm'} & set(sys.modules);"
        "sys.modules['sklearn'] = None; proxdsl.sklearn"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "`pip install scikit-learn`" in ended.stderr


def test_points_and_proxes_are_checked_too():
    problem, other = Problem(LASSO, DATA), v.set_axis(list("wxyz"))
    with pytest.raises(ModelError, match=r"start's index of `w`.*orders"):
        problem.solve(start={"w": v[::-1]})
    with pytest.raises(ModelError, match="orders"):
        problem.solve(X=X[NAMES[::-1]], start=problem.solve())
    assert problem.solve(start={"w": other}).status == "optimal"
    with pytest.raises(ModelError, match="different labels"):
        problem.check(w=other, b=0)
    with pytest.raises(ModelError, match="orders"):
        proxdsl.prox("norm1(c*u)", v, c=v[::-1])


TABLE = pd.DataFrame(
    {
        "size": [1.0, 2, 3, 6],
        "__import__('os')": ["b", "a", "c", "a"],
        "grade": pd.Categorical(["low", "high", "low", "low"], ["low", "mid", "high"]),
        "lift": [True, False, True, True],
        "price": [5.0, 6, 7, 8],
    },
    index=[7, 8, 9, 10],
)
TOWN = "__import__('os')"
ENCODED = np.array(
    [[1, 0, 1, 0, 1, 0, 1], [2, 1, 0, 0, 0, 1, 0], [3, 0, 0, 1, 1, 0, 1], [6, 1, 0, 0, 1, 0, 1]]
)


class TestDesign:
    @pytest.mark.parametrize("library", ["pandas", "polars", "dict"])
    def test_columns_and_groups(self, library):
        table = TABLE if library == "pandas" else dict(TABLE.items())
        if library == "polars":
            grades = pl.col("grade").cast(pl.Enum(["low", "mid", "high"]))
            table = pl.DataFrame(TABLE.to_dict("list")).with_columns(grades)
        data = design(table, "price")
        assert_array_equal(data["X"], ENCODED)
        assert_array_equal(data["y"], TABLE["price"])
        assert data.columns[3:] == [f"{TOWN}[c]", "grade[low]", "grade[high]", "lift"]
        assert list(data["groups"]) == ["size", *[TOWN] * 3, "grade", "grade", "lift"]
        assert "4 rows, 7 columns in 4 groups" in repr(data)

    @pytest.mark.parametrize("sparse", [False, True])
    def test_new_rows_are_encoded_like_the_first(self, sparse):
        before = TABLE.copy()
        data = design(TABLE.assign(one=0.1), "price", standardize=True, sparse=sparse)
        rows = pickle.loads(pickle.dumps(data)).encode(TABLE.assign(one=0.1).iloc[[2], ::-1])
        first, rows = (x.toarray() if sparse else x.to_numpy() for x in (data.X, rows))
        assert_allclose(rows, first[[2]])
        assert_allclose(first.std(axis=0), [1] * 7 + [0], atol=1e-15)
        assert_allclose((first * data.scale + data.center)[:, :7], ENCODED, atol=1e-15)
        result = solve("sumsq(X@w - y) + group_norm(w, groups)", data)
        assert list(result["w"].index) == data.columns
        pd.testing.assert_frame_equal(TABLE, before)

    def test_a_constant_column_is_not_scaled_by_its_rounding(self):
        for sparse in False, True:
            assert design({"a": [0.1] * 3}, standardize=True, sparse=sparse).scale == [1]

    def test_reference_levels_and_numbered_categories(self):
        data = design(TABLE[["size", "grade"]], categorical="size", drop_first=True)
        assert data.columns == ["size[2.0]", "size[3.0]", "size[6.0]", "grade[high]"]
        assert_array_equal(data.X, [[0, 0, 0, 0], [1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]])
        assert list(data) == ["X", "groups"]

    @pytest.mark.parametrize(
        ("table", "words"),
        [
            (TABLE.assign(size=[1, None, 2, None]), "`size` lacks a value in row 8 and 1 more"),
            (TABLE.assign(price=[1, None, 2, 3]), "`price` lacks a value in row 8"),
            (TABLE.assign(size=[1, np.inf, 2, 3]), "infinity in row 8"),
            (TABLE.assign(size=["1", "2", "n/a", "3"]), "numbers as text, and 'n/a'"),
            (TABLE.assign(size=[1, 2, "?", 3]), "mixed types, such as '\\?'"),
            (TABLE.assign(size=pd.Timestamp("2020")), "`size` holds datetime"),
            (TABLE.assign(**{"grade[low]": 1}), "2 columns called `grade\\[low\\]`"),
            (TABLE.rename(columns={"price": "prices"}), "Did you mean `prices`"),
            (X.assign(price=y, name=[f"flat {row}" for row in ROWS]), "`name` differs in every"),
            (TABLE[:0], "no rows"),
            (ENCODED, "not a ndarray"),
        ],
    )
    def test_bad_tables(self, table, words):
        with pytest.raises(ModelError, match=words):
            design(table, "price")

    @pytest.mark.parametrize(
        ("rows", "words"),
        [
            (TABLE.assign(grade="mid"), "`grade` holds the new level 'mid' in row 7"),
            (TABLE.assign(grade=None), "`grade` lacks a value"),
            (TABLE.assign(size="big"), "`size` held numbers"),
            (TABLE.drop(columns="lift"), "no column `lift`"),
        ],
    )
    def test_bad_new_rows(self, rows, words):
        with pytest.raises(ModelError, match=words):
            design(TABLE, "price").encode(rows)

    def test_a_level_that_a_fold_never_saw_neither_leaks_nor_breaks_it(self):
        table = X.assign(town=["rare", *["a", "b"] * 11, "a"], y=y)
        text = "mean((X@w + b - y)^2) + lam*group_norm(std(X, axis=0)*w, groups) over w, b"
        data, fold = design(table, "y"), (np.arange(6, 24), np.arange(6))
        curve = proxdsl.cross_validate(
            text, data, vary="lam", rows="X y", values=[0.01], folds=[fold], tol=1e-12
        )
        assert data.columns[-1] == "town[rare]"
        seen, weights = data.X.iloc[:, :-1], dict.fromkeys(NAMES, 1) | {"town": 3**0.5}
        training = {"X": seen[6:], "y": y[6:], "groups": data.groups[:-1], "c": weights}
        fit = solve(text.replace("groups", "groups, c"), training, lam=0.01, tol=1e-12)
        assert_allclose(curve.mean, np.mean((seen[:6] @ fit["w"] + fit["b"] - y[:6]) ** 2), 1e-5)


GROUPED = "sumsq(X@w - y) + 20*group_norm(w, g)"


def test_a_dict_may_give_each_column_its_group():
    expected = solve(GROUPED, X=X, y=y, g=[1, 0, 1, 0])["w"]
    for g in {"a": 0, "b": 0, "c": 1, "d": 1}, {"a": "p", "b": "p", "c": "q", "d": "q"}:
        assert_allclose(solve(GROUPED, X=X, y=y, g=g)["w"], expected)
        for features in X.to_numpy(), X.rename(columns={"a": "e"}):
            with pytest.raises(ModelError, match="each entry to its group"):
                solve(GROUPED, X=features, y=y, g=g)


def test_weights_for_categories_in_their_own_order_need_labels():
    text, labels = GROUPED.replace("g)", "g, v)"), ["low", "high", "low", "high"]
    expected = solve(text, X=X, y=y, g=labels, v=[0.1, 9])["w"]
    own = pd.Categorical(labels, ["low", "high"])
    for g in own, pd.Series(own, NAMES), pl.Series(labels, dtype=pl.Enum(["low", "high"])):
        with pytest.raises(ModelError, match="dict by label"):
            solve(text, X=X, y=y, g=g, v=[9, 0.1])
        assert_allclose(solve(text, X=X, y=y, g=g, v={"low": 9, "high": 0.1})["w"], expected)
    g = pd.Series(labels, NAMES, "category")
    assert_allclose(solve(text, X=X, y=y, g=g, v=[0.1, 9])["w"], expected)


def test_a_sparse_design_has_labels():
    data = design(X.assign(y=y), "y", sparse=True)
    pd.testing.assert_series_equal(solve(LASSO, data, lam=1)["w"], solve(LASSO, DATA)["w"])
    with pytest.raises(ModelError, match="different orders"):
        solve(LASSO, data, y=y.sort_values(), lam=1)
