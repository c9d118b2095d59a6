"""Inputs that get wrong answers from other solvers, through every interface and method."""

import pickle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from interfaces import WAYS, by_module, methods_for, read_only
from least_squares import LASSO, TINY, TINY_ANSWER, make_data
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from proxdsl import Infeasible, ModelError, Problem, Unbounded

X, y, ANSWER = TINY["X"], TINY["y"], np.array(TINY_ANSWER)
FIT = "0.5*sumsq(X@w - y)"
WITH_INTERCEPT = "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b"
WEIGHTED = f"{FIT} + lam*norm1(v*w)"
LOGISTIC = "sum(logistic_loss(X@w, y)) + lam*norm1(w)"
MARGINS = "sum(logistic(-y*(X@w))) + lam*norm1(w)"
LEAST_DEVIATIONS = "norm1(X@w - y) + lam*norm1(w)"


class Case(NamedTuple):
    text: str
    data: dict
    expected: Any  # w; an optimal value, as a float; an exception; or words of the refusal
    without: str = ""  # the ways in that can't be given this model or these data


def tiny(expected, text=LASSO, without="", **changes):
    return Case(text, TINY | changes, expected, without)


def nearest(v, rest, expected, lam=1.0):
    """The same model as a prox, and as a regression, whose methods are others."""
    v = np.array(v, float)
    # Three copies of each row, so that every fold sees each entry.
    design = {"X": np.tile(np.eye(len(v)), (3, 1)), "y": np.tile(v, 3), "lam": lam}
    return [
        Case(f"0.5*sumsq(w - v) {rest}", {"v": v, "lam": lam}, expected, "cv estimator"),
        Case(f"sumsq(X@w - y)/6 {rest}", design, expected),
    ]


def alone(text, expected, lam=1.0, **data):
    return Case(text, {"lam": lam, **data}, expected, "cv estimator")


def untidy(kind, entries=float, indices=np.int64):
    """X with stored entries that are unsorted, repeated or zero."""
    if kind is sparse.csc_array:
        values, places, starts = [3, 1, -2, 1, 0, 1], [2, 0, 2, 2, 0, 1], [0, 3, 6]
    else:
        values, places, starts = [1, 1, 3, 1, -2, 0], [0, 1, 1, 0, 1, 0], [0, 1, 2, 6]
    matrix = kind((np.array(values, entries), places, starts), shape=(3, 2))
    matrix.indices, matrix.indptr = np.array(places, indices), np.array(starts, indices)
    return matrix


UNITS = np.array([1e-6, 1e6])
ALIKE = {"X": np.array([[1, 1], [0, 0.01]]), "y": np.array([2, 0.02]), "lam": 1e-4}
APART = {"X": np.array([[-1e6], [1e6]] * 3), "y": np.array([-1, 1] * 3), "lam": 1.5e6}
SCALES = {
    **{f"y by {s:g}": tiny(s * ANSWER, y=s * y, lam=s) for s in (1e-30, 1e-8, 1e8, 1e30)},
    **{f"X by {s:g}": tiny(ANSWER / s, X=s * X, lam=s) for s in (1e-8, 1e8)},
    **{f"objective by {s:g}": tiny(ANSWER, f"{s}*({LASSO})") for s in (1e-8, 1e8)},
    "large constant": tiny(ANSWER, f"{LASSO} + 1e12"),
    "columns": tiny(ANSWER / UNITS, WEIGHTED, X=X * UNITS, v=UNITS),
    "sparse columns": tiny(ANSWER / UNITS, WEIGHTED, X=sparse.csc_array(X * UNITS), v=UNITS),
    "alike": tiny([0, 1.9999], without="cv", **ALIKE),
    "alike, swapped": tiny([1.9999, 0], without="cv path", **ALIKE | {"X": ALIKE["X"][:, ::-1]}),
    "shift": tiny([1.25, 0], WITH_INTERCEPT, X=X + 1e6, y=y + 1e6),
    "shift of y": tiny([1.25, 0], WITH_INTERCEPT, y=y - 1e8),
    "margins": Case(MARGINS, APART, [np.log(3) * 1e-6]),
    "deviations": tiny([3e-8, 5e-9], LEAST_DEVIATIONS, y=1e-8 * y, lam=0.5),
}
READINGS = {
    "column y": tiny(ANSWER, y=y[:, None]),
    "table y": tiny(ANSWER, y=pd.DataFrame({"y": y})),
    "0/1 labels": Case(LOGISTIC, APART | {"y": APART["y"].clip(0)}, [np.log(3) * 1e-6]),
    "bool labels": Case(LOGISTIC, APART | {"y": APART["y"] > 0}, [np.log(3) * 1e-6]),
    "0/1 margins": Case(
        MARGINS, APART | {"y": APART["y"].clip(0), "lam": 7.5e5}, [np.log(3) * 1e-6], "estimator"
    ),
    "even power": alone("w^6 + lam/2*(w + 2)^2 over w[]", [-0.732758]),
    "precedence": alone("sumsq(w - lam*[5-2-1, 8/2/2, -2^2, 2^3^2])", [2, 2, -4, 512]),
    "tv of a column": alone("(w - lam*tv(v))^2 over w[]", [6], v=np.array([[0, 1, 3, 0]]).T),
}
PROXES = {
    "ball and box": nearest([3, 1], "s.t. norm2(w) <= lam, w <= 0.8", [0.8, 0.6]),
    "tv and l1": nearest([3, 0, 1], "+ lam*tv(w) + 0.5*norm1(w)", [1.5, 0.5, 0.5]),
    "tv and one entry": nearest([1, 3], "+ 2*lam*tv(w) + 3*abs(w[0])", [0, 1]),
    "overlap": nearest(
        [3, 4, 3], "+ lam*group_norm(w, [[0, 1], [1, 2]], 1)", [2.3233, 2.5275, 2.3233]
    ),
    "labels": nearest(
        [3, 4, 0, 2, 6, 8],
        "+ lam*group_norm(w, [0, 0, 1, 1, 2, 2], 1)",
        [2.4, 3.2, 0, 1, 5.4, 7.2],
    ),
    "inside": nearest([0.2, -0.1], "s.t. norm2(w) <= lam", [0.2, -0.1]),
    "max norm": nearest([3, 1], "+ lam*norm_inf(w)", [0, 0], lam=5.0),
    "tiny ball": nearest([3e-8, -1e-8], "s.t. norm1(w) <= lam", [1e-8, 0], lam=1e-8),
    "open bounds": nearest([3, 1], "s.t. -inf <= w <= [inf, lam]", [3, 0.5], lam=0.5),
}
ZEROS = {
    "weight": tiny([3.25, 0], WEIGHTED, v=np.array([0, 1])),
    "lam": tiny([3, 0.5], lam=0),
    "y": tiny([0, 0], y=0 * y),
    "X": tiny([0, 0], X=0 * X),
    "sparse X": tiny([0, 0], X=sparse.csr_array((3, 2))),
    "column": tiny([*ANSWER, 0], X=X @ np.eye(2, 3)),
    "group": tiny(19 / 6, f"{FIT} + lam*group_norm(w, [0, 1, 2, 2])", X=X @ np.eye(2, 4)),
    "equal columns": tiny(19 / 6, X=np.hstack([X, X])),
    "wide and free": tiny(0.0, X=X.T, y=y[:2], lam=0, without="cv"),
    "one row": tiny([2, 0], X=X[:1], y=y[:1], without="cv"),
    "one column": tiny([2.75], X=X[:, :1]),
    "one entry": tiny([2], X=X[:1, :1], y=y[:1], without="cv"),
}
SIZES = {
    "2,000 terms": alone(" + ".join(f"(w - {k}*lam)^2" for k in range(2000)) + " over w[]", [999.5])
}
NAMES = {
    "odd names": Case(
        "# coding: x\n0.5*sumsq(np@w - ｘｐ) + lam*lambda*solve*norm1(data*w)",
        {"np": X, "ｘｐ": y, "lam": 1, "lambda": 2, "solve": 0.25, "data": np.full(2, 2)},
        ANSWER,
        "cv estimator",
    )
}
ANSWERS = SCALES | READINGS | NAMES | {f"zero {name}": case for name, case in ZEROS.items()}
ANSWERS |= {f"{name} {k}": case for name, pair in PROXES.items() for k, case in enumerate(pair)}

SEPARABLE = {"X": np.array([[-2.0], [1], [-1], [2], [-3], [3]]), "y": np.array([-1, 1] * 3)}
NO_SOLUTION = {
    "separable": Case(LOGISTIC, SEPARABLE | {"lam": 0}, Unbounded),
    "separable margins": Case(MARGINS, APART | {"lam": 0}, Unbounded),
    "slope": alone("lam*norm1(w) - 2*sum(w) over w[2]", Unbounded),
    "gentle slope": alone("1e-9*(lam*norm1(w) - 2*sum(w)) over w[2]", Unbounded),
    "maximum": alone("maximize sum(w) over w[2] s.t. w >= lam", Unbounded),
    "crossed bounds": tiny(Infeasible, f"{FIT} s.t. w <= 0, w >= lam", lam=1e-6),
    "crossed rows": tiny(Infeasible, f"{FIT} s.t. sum(w) <= 0, w >= lam", lam=1e-6),
    "negative radius": tiny(Infeasible, f"{FIT} s.t. norm2(w) <= -lam"),
}

ROWS = pd.Index(["a", "b", "c"])
TABLE, SERIES = pd.DataFrame(X, ROWS, ["p", "q"]), pd.Series(y, ROWS, name="y")
BAD_DATA = {
    "short y": tiny("shapes|shape|inconsistent", y=y[:2]),
    "negative lam": tiny("negative", lam=-1.0),
    "NaN lam": tiny("NaN|finite", lam=np.nan),
    "NaN": tiny("`X`.* (NaN|finite)", X=np.where(X == 0, np.nan, X)),
    "infinity": tiny("`X`.* (infinity|finite)", X=np.where(X == 0, np.inf, X)),
    "sparse NaN": tiny("`X`.* (NaN|finite)", X=sparse.csr_array(X * [1, np.nan])),
    "NaN in an empty row": tiny(
        "`y`.* (NaN|finite)|y contains NaN", X=X * [[1], [1], [0]], y=y * [1, 1, np.nan]
    ),
    "NaN in y": tiny("NaN|finite", y=np.array([1, np.nan, 2])),
    "NaN, composed": tiny("`X`.* (NaN|finite)", LEAST_DEVIATIONS, X=np.where(X == 0, np.nan, X)),
    "NaN, held at zero": tiny("`X`.* (NaN|finite)", X=X * [1, np.nan], y=0 * y),
    "masked": tiny("missing|finite", X=np.ma.array(X, mask=X == 0), without="command"),
    "masked y": tiny("NaN|finite", y=np.ma.array(y, mask=y < 1), without="command"),
    "masked rows": tiny("missing|finite", X=list(np.ma.array(X, mask=X == 0)), without="command"),
    "complex": tiny("[cC]omplex", X=X + 1j),
    "no rows": tiny("empty|0 sample", X=X[:0], y=y[:0]),
    "shuffled rows": tiny("different orders", X=TABLE, y=SERIES[::-1]),
    "shuffled rows, cut": tiny(
        "different orders", LASSO.replace("X", "X[:, 1:]"), "estimator", X=TABLE, y=SERIES[::-1]
    ),
    "shuffled weights": tiny(
        "different orders", WEIGHTED, X=TABLE, v=pd.Series({"q": 1, "p": 2}, name="v")
    ),
    "masked group": tiny(
        "missing",
        f"{FIT} + lam*group_norm(w, v)",
        "command",
        v=np.ma.array(["a", "b"], mask=[0, 1]),
    ),
    "indefinite": tiny("indefinite", f"{LASSO} + quad_form(w, S)", S=np.array([[1, 2], [2, 1]])),
}
BAD_TEXTS = {
    "a forgotten name": tiny("no data for|no value for", f"{LASSO} + z"),
    "elementwise product": tiny("`@`|`X@w \\+ b", LASSO.replace("@", "*")),
    "2w": tiny(r"`2\*w`", f"{FIT} + lam*norm1(2w)"),
    "no operator": tiny(r"`lam\*norm1`", f"{FIT} + lam norm1(w)"),
    "wide bracket": tiny(r"Write `\(`", f"{FIT} + lam*norm1（w)"),
    "unsummed": tiny(r"`sum\(\.\.\.\)`", "huber(X@w - y) + lam*norm1(w)"),
    "assignment": tiny("Write `==`", f"{LASSO} s.t. w = 0"),
    "overall": tiny("`over all`", f"{LASSO} + w overall"),
    "brackets": tiny("100 deep", LASSO.replace("(w)", "(" * 2000 + "w" + ")" * 2000)),
    "terms": tiny("10,000", LASSO + "+1" * 10_000),
    "bytes": tiny("1 MB", f"{LASSO} #{'x' * 10**6}"),
    "huge variable": tiny("memory", f"{LASSO} over w[10000000000000]"),
    "tower": tiny("not a finite number", f"{LASSO} + 9^9^9^9"),
}

FORMATS = {
    "list": X.tolist(),
    "tuple": tuple(map(tuple, X)),
    **{kind: X.astype(kind) for kind in ("int8", "uint8", "bool", "f2", "f4", ">f8", "g", "O")},
    "fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": X[::-1].copy()[::-1],
    "unaligned": np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(3, 2),
    "read-only": read_only(X),
    "np.matrix": X.view(np.matrix),
    "unmasked": np.ma.array(X),
    **{kind: sparse.coo_array(X).asformat(kind) for kind in ("csr", "csc", "coo", "lil", "dok")},
    **{kind: sparse.coo_matrix(X, dtype="int8").asformat(kind) for kind in ("bsr", "dia")},
    "untidy csc": untidy(sparse.csc_array),
    "untidy csr": untidy(sparse.csr_matrix),
    "untidy int8 csc": untidy(sparse.csc_array, np.int8, np.int32),
    "untidy float32 csr": untidy(sparse.csr_matrix, np.float32, np.int32),
    "untidy coo": untidy(sparse.csc_array).tocoo(),
    "pandas": pd.DataFrame(X, columns=["tocsc", "rmatvec"]),
    "pandas nullable": pd.DataFrame(X, columns=["p", "q"]).astype("Int64"),
    "polars": pl.DataFrame(X),
    "operator": aslinearoperator(X),
}
UNREADABLE = {
    "command": ("O", "unmasked", "lil", "dok", "polars", "operator"),
    "estimator": ("operator",),
}


def through_each_way(cases):
    rows = [(name, way) for name, case in cases.items() for way in WAYS if way not in case.without]
    values = [(cases[name], way) for name, way in rows]
    return pytest.mark.parametrize(("case", "way"), values, ids=map(": ".join, rows))


def assert_answer(case, way):
    text, data, expected, _ = case
    for method in methods_for(way, text, data):
        w = np.ravel(WAYS[way](text, data, method=method, tol=1e-12)["w"])
        if isinstance(expected, float):
            value = Problem(text, data).check(w=w).value
            assert value == pytest.approx(expected, rel=1e-9, abs=1e-20), method
        else:
            # Only operator splitting leaves zeros inexact. It is a composed model's module too.
            splits = method == "splitting" or (
                way == "module" and Problem(text, data).split.composed
            )
            slack = 1e-5 * (np.abs(expected).max() or 1) * bool(splits)
            assert_allclose(w, expected, rtol=3e-4, atol=slack, err_msg=method)


@through_each_way(ANSWERS)
def test_the_right_answer(case, way):
    assert_answer(case, way)


@through_each_way(SIZES)
def test_a_long_text(case, way):
    assert WAYS[way](case.text, case.data)["w"] == pytest.approx(*case.expected)


@pytest.mark.parametrize("text", [LASSO, LEAST_DEVIATIONS, f"{FIT} s.t. norm1(w) <= lam"])
def test_a_solve_that_is_stopped_early_has_no_smaller_gap_than_its_error(text):
    problem = Problem(text, data := make_data("wide"))
    optimum = problem.solve(tol=1e-10).value
    for method in methods_for("solve", text, data):
        for count in (1, 2, 5):
            result = problem.solve(method=method, max_iter=count)
            assert result.gap is None or result.gap >= result.value / optimum - 1 - 1e-10, method


@through_each_way(NO_SOLUTION)
def test_no_solution(case, way):
    for method in methods_for(way, case.text, case.data):
        error = (RuntimeError, ValueError) if way == "module" else case.expected
        with pytest.raises(error) as raised:
            WAYS[way](case.text, case.data, method=method)
        assert raised.type is case.expected or case.expected.__name__.lower() in str(raised.value)


@through_each_way(BAD_DATA | BAD_TEXTS)
def test_refusals(case, way):
    # scikit-learn's own checks come first, and raise plain errors.
    error = ValueError if way == "estimator" else ModelError
    is_text = any(
        case is other for other in BAD_TEXTS.values()
    )  # which is refused before any method is chosen
    for method in ["auto"] if is_text else methods_for(way, case.text, case.data):
        with pytest.raises(error, match=case.expected):
            WAYS[way](case.text, case.data, method=method)


@pytest.mark.parametrize("name", BAD_DATA)
def test_a_module_refuses_bad_data_that_come_later(name):
    text, data, words, _ = BAD_DATA[name]
    good = TINY | {"v": np.ones(2), "S": np.eye(2)}
    good["X"] = sparse.csr_array(X) if sparse.issparse(data["X"]) else X
    with pytest.raises(ValueError, match=words):
        by_module(text, data, emitted_for=good)


def contents(value):
    """The bytes of an array, or of the arrays in which a sparse matrix is stored."""
    if sparse.issparse(value) and value.format in ("csr", "csc"):
        return [part.tobytes() for part in (value.data, value.indices, value.indptr)]
    if isinstance(value, pd.DataFrame):
        return value.to_csv()
    return pickle.dumps(value.A if isinstance(value, LinearOperator) else value)


@pytest.mark.parametrize(
    ("name", "way"), [(n, way) for n in FORMATS for way in WAYS if n not in UNREADABLE.get(way, ())]
)
def test_every_format_gives_the_same_answer_and_is_left_alone(name, way):
    data, before = {"X": FORMATS[name], "y": read_only(y)}, contents(FORMATS[name])
    assert_answer(tiny(ANSWER, **data), way)
    assert_answer(tiny([1.25, 0], WITH_INTERCEPT, **data), way)
    assert contents(FORMATS[name]) == before


@pytest.mark.parametrize("way", WAYS)
def test_a_memory_mapped_array(way, tmp_path):
    np.save(tmp_path / "X.npy", X)
    assert_answer(tiny(ANSWER, X=np.load(tmp_path / "X.npy", "r")), way)


@pytest.mark.parametrize("name", [name for name in FORMATS if "untidy" in name])
@pytest.mark.parametrize(
    "term",
    [
        *(f"norm1({f}*w)" for f in ("std(X, axis=0)", "norm2(X, axis=0)", "sum(X^2, axis=0)")),
        *(f"norm1({f}*w)" for f in ("norm1(X, axis=0)", "max(X, axis=0)", "mean(X, axis=0)")),
        *(f"norm1({A}@w)" for A in ("X", "X[::-1]", "(X*X)", "(X + 1)", "X'@X", "vstack(X, X)")),
        "quad_form(w, X[:2])",
        "sumsq(X@abs(w))",
        "group_norm(w, 2, orthonormalize=X)",
        "sum(logistic(X@w)) s.t. X@w <= 2",
        "0 s.t. norm0(w) <= 1",
    ],
)
def test_whatever_is_done_with_an_untidy_sparse_matrix(name, term):
    text, before = f"{FIT} + {term}", contents(FORMATS[name])
    found = Problem(text, TINY, X=FORMATS[name]).solve()
    assert found.value == pytest.approx(Problem(text, TINY).solve().value)
    assert contents(FORMATS[name]) == before


def test_a_large_sparse_form_with_a_zero_pivot_is_indefinite():
    block = sparse.coo_array([[1, 1 + 1e-14], [1 + 1e-14, 1]])
    with pytest.raises(ModelError, match="indefinite"):
        Problem("quad_form(w, S)", S=sparse.block_diag([block] * 501, "csc"))
