"""What a text means: shapes, broadcasting, spellings, convexity, and every refusal."""

import numpy as np
import pytest
from least_squares import LASSO, TINY, make_data
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from proxdsl import ModelError, Problem, solve

X, y = TINY["X"], TINY["y"]
DATA = TINY | {
    "v": np.array([3.0, 1]),
    "Y": np.column_stack([y, 2 * y]),
    "Q": np.arange(9.0).reshape(3, 3),
    "S": np.array([[2.0, 1], [1, 2]]),
    "column": y[:, None],
    "thin": sparse.csr_array(X),
    "L": aslinearoperator(X),
    "mask": [True, False],
    "word": "abc",
    "nothing": None,
    "n": 3,
}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2**-1", 0.5),
        ("maximise 3", 3),
        ("sum(-X@v) + sum(-v@S)", -20),
        ("y[-1] + X'[1, 2] + sum(y[::2]) + sum(v[mask]) + sum(v[[False, True]])", 15),
        ("len(X) + len(v) + sum(ones(2, n)) + trace(eye(n))", 14),
        ("std(y) + std(y, ddof=1)", np.std(y) + np.std(y, ddof=1)),
        ("std(thin, axis=0)@v", np.std(X, axis=0) @ [3, 1]),
        ("||[3, 4]|| + ‖v‖_1 + ||X||_F", 11),
        ('vec(Y, order="F")[1] + vec(Y, order="C")[1]', 6.5),
        ("hstack([v, 7, y])[2] + vstack([v, v])[1, 0] + hstack(X, y)[2, 2]", 13.5),
        ("sum(diff(y)) + cumsum(y)[1] + sum(diag(S)) + sum(diag(v))", 12),
        ("sum(Y + v) + sum(y[:, None]*X)", 43.5),
        ("sum(y[:, None] - v[None, :])", 2),
        ("sumsq(column - y)", 0),
        ("sum(thin[:1]/(X + 1)) + sum(Y - thin[2:]) + sum(Y*thin[:, :1])", 2 + 15 + 19.5),
        ("sum((S@L.T)@y) + sum((thin.T@L)@v)", 43.5),
        ("group_norm([3, 4, 0, 0, 0, 1], [0, 0, 1, 1, 2, 2])", 6 * np.sqrt(2)),
        ('group_norm(y, ["b", "a", "c"], [1, 10, 100])', 380.5),
        ("group_norm([3, 4, 3, 9], [[0, 1], [1, 2]], 1)", 10),
        ("group_norm([3, 4, 0, 1], 2, weights=2)", 12),
    ],
)
def test_constants(text, value):
    assert solve(text, DATA).value == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("sumsq(X@w - y)", [(2,)]),
        ("sumsq(X@w - column)", [(2,)]),
        ("sumsq(column@w - y)", [(1,)]),
        ("sumsq(w'@X' - y')", [(2,)]),
        ("sumsq(X@W@S - Y)", [(2, 2)]),
        ("sumsq(X@w - 1)", [(2,)]),
        ("sumsq(Y - v@w)", [(2,)]),
        ("sumsq(y*w - 1)", [(3,)]),
        ("sum(w) s.t. w >= v", [(2,)]),
        ("sumsq(diff(w) - v)", [(3,)]),
        ('sumsq(reshape(w, (3, 2), order="C") - Y)', [(6,)]),
        ("quad_form(w, S)", [(2,)]),
        ("group_norm(w, [0, 0, 1, 1])", [(4,)]),
        ("sumsq(X@w + b - y) over w, b", [(2,), ()]),
        ("sumsq(y*(y - b - X@w)) over w, b", [(2,), ()]),
        ("sumsq(-X@w - 2*b + column) over w, b", [(2,), ()]),
        ("sumsq(X@W + b - Y) over W, b", [(2, 2), (2,)]),
        ("sumsq(X@W + b - Q) over W, b", [(2, 3), (3,)]),
        ("sumsq(X@w + s - y) + norm1(y*s) over w, s", [(2,), (3,)]),
        ("sumsq(X@w + s - y) + norm1(s) over w, s[n]", [(2,), (3,)]),
        ("sumsq(A + B - Y) + norm1(B) over A, B", [(3, 2), (3, 2)]),
        ("sumsq(W - 1) + t^2 over W[len(v), 3], t[]", [(2, 3), ()]),
        ("sumsq(y - v) over y", [(2,)]),
    ],
)
def test_shapes_are_inferred(text, shapes):
    assert [value.shape for value in solve(text, DATA).values()] == shapes


def test_an_intercept_of_a_square_target_is_one_for_each_column():
    result = solve("sumsq(X@W + b - Q) + 1e3*norm1(W) over W, b", DATA)
    assert_allclose(result["b"], DATA["Q"].mean(axis=0), atol=1e-5)


R = "(X@w - y)"
SQUARES = [f"||{R}||^2", f"norm2{R}^2", f"{R}'@{R}", f"sum({R}^2)", f"sum({R}*{R})"]
SQUARES += ["sumsq(y - X@w)", "sumsq(-X@w + y)", f"sum_squares{R}", f"sum(abs{R}**2)"]
SPELLINGS = {
    f"sumsq{R} + lam*norm1(w)": [
        *(f"{square} + lam*norm1(w)" for square in SQUARES),
        *(f"sumsq{R} + lam*{norm}" for norm in ["sum(abs(w))", "||w||_1", "norm(w, 1)"]),
        f"sum(lam*abs(w)) + sumsq{R}",
        f"sumsq{R} + norm1(lam*w)",
        f"maximize -sumsq{R} - lam*norm1(w)",
        f"2*(sumsq{R} + lam*norm1(w))/2",
    ],
    f"sumsq{R} + lam*norm2(w)": [f"sumsq{R} + lam*{n}" for n in ["sqrt(sumsq(w))", "‖w‖", "‖w‖_2"]],
    f"sumsq{R} + sumsq(w)": [f"sumsq{R} + {ridge}" for ridge in ["w'@w", "||w||^2", "sum(w^2)"]],
    "quad_form(w, S) - v@w + c*norm1(w)": ["w'@S@w - w'@v + c*norm1(w)"],
    f"sumsq{R} s.t. norm2(w) <= 1": [
        f"sumsq{R} subject to 1 ≥ ||w||",
        f"sumsq{R} s.t. sumsq(w) < 1",
    ],
}


@pytest.mark.parametrize(
    ("plain", "other"), [(plain, other) for plain, others in SPELLINGS.items() for other in others]
)
def test_equal_spellings_compile_alike(plain, other):
    first, second = (solve(text, make_data("tall")) for text in (plain, other))
    assert first.method == second.method
    assert abs(first.value) == pytest.approx(abs(second.value), rel=1e-9)
    assert_allclose(first["w"], second["w"], atol=1e-6)


D = "sumsq(w - v)"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("sumsq(X@w - z)", "z", "`over w, z`"),
        ("sumsq(w - v)*tol", "tol", "in a mapping"),
        (f"{D} over w, u", "u", "occurs nowhere"),
        (f"{D} + nrm1(w)", "nrm1(w)", "Did you mean `norm1`"),
        (f"{D} + lam(w)", "lam(w)", "is data"),
        (f"{D} + word", "word", "real numbers"),
        (f"{D} + nothing", "nothing", "real numbers"),
        ("sumsq(w)", "w", "`w[n]`"),
        ("sumsq(X@w + b - y) + sumsq(b) over w, b", "b", "one intercept, or one for each row"),
        ("sumsq(X@w - y) over w, b s.t. X@w + b >= 0", "b", "Declare it"),
        ("sumsq(w) over w[0]", "w[0]", "size 1 or more"),
        ("sumsq(w) over w[2.5]", "w[2.5]", "whole number"),
        ("sumsq(w) over w[10000000000000]", "w[10000000000000]", "memory"),
        (f"{D} + sum(diag(ones(1e6)))", "diag(ones(1e6))", "memory"),
        ("sumsq(X*w - y)", "X*w", "write `@`"),
        ("sumsq(w*X - y)", "w*X", "write `@`"),
        ("sumsq(Q*w - y)", "Q*w", "write `@`"),
        ("sumsq(X@w - v)", "X@w - v", "(2,) and (3,)"),
        ("sumsq(X@w) + sumsq(w - y)", "X@w", "don't match"),
        ("sumsq(lam@w - v)", "lam@w", "To scale, use `*`"),
        ("sumsq(W - Q + y)", "W - Q + y", "`v[:, None]`"),
        ("sumsq(W - Y + y)", "W - Y + y", "`v[:, None]`"),
        ("sumsq(w[:, None] - y) over w[2]", "w[:, None] - y", "spell out both"),
        (f"{D} s.t. w <= y", "w <= y", "can't be combined"),
        (f"{D} + abs(w)", "abs(w)", "`sum(...)`"),
        ("sumsq(W - Y) + norm2(W)", "norm2(W)", "needs `axis`"),
        ("sumsq(W - Y) + ||W||_1", "||W||_1", "needs `axis`"),
        ("sumsq(diff(W)) over W[3, 3]", "diff(W)", "needs `axis`"),
        ("sumsq(vec(W)) over W[3, 3]", "vec(W)", "order"),
        (f"{D} + sum(w, 0)", "sum(w, 0)", "axis"),
        (f"{D} + sum(w, axis=1)", "sum(w, axis=1)", "no axis 1"),
        (f"{D} + w[2]", "w[2]", "count from 0"),
        (f"{D} + w[0.5]", "w[0.5]", "whole numbers"),
        (f"{D} + ||w||_v", "v", "one number"),
        (f"{D}/len(nothing)", "len(nothing)", "has a length"),
        (f"{D} + std(w)", "std(w)", "data only"),
        (f"{D} + group_norm(w, [0, 0, 1]) over w[2]", "group_norm(w, [0, 0, 1])", "3 labels for 2"),
        (f"{D} + group_norm(w, [[0, 2]])", "group_norm(w, [[0, 2]])", "Count from 0"),
        (f"{D} + group_norm(w, word)", "group_norm(w, word)", "not groups"),
        (f"{D} + group_norm(w, thin)", "group_norm(w, thin)", "groups"),
        (f"{D} + group_norm(w, 1, word)", "group_norm(w, 1, word)", "must be numbers"),
        (f"{D} + group_norm(w, 1, -1)", "group_norm(w, 1, -1)", "not negative"),
        ("sumsq(W - L)", "W - L", "LinearOperator"),
        ("sumsq(hstack(L, thin)@w - y)", "hstack(L, thin)", "LinearOperator"),
        ("sumsq(abs(L)@w - y)", "abs(L)", "LinearOperator"),
        (f"{D} + trace(L.T@L)", "trace(L.T@L)", "LinearOperator"),
        ("9^9^9^9", "9^9^9^9", "not a finite number"),
        (f"{D}/0", f"{D}/0", "division by zero"),
        (f"{D} - norm1(w)", "norm1(w)", "The rule"),
        (f"maximize {D}", D, "not concave"),
        (f"{D} + [1, -1]@abs(w)", "[1, -1]@abs(w)", "not convex"),
        (f"{D} + norm1(abs(w) - 1)", "norm1(abs(w) - 1)", "The rule"),
        (f"{D} + norm1(w)*norm2(w)", "norm1(w)*norm2(w)", "One side must be data"),
        ("sumsq(W - S) + trace(W'@W)", "W'@W", "sumsq(W)"),
        (f"{D} + sum(1/w)", "1/w", "inv_pos"),
        ("quad_form(w, [[1, 2], [2, 1]])", "quad_form(w, [[1, 2], [2, 1]])", "indefinite"),
        (f"{D} s.t. norm2(w) >= 1", "norm2(w) >= 1", "not convex"),
        (f"{D} s.t. norm1(w) == 1", "norm1(w) == 1", "not convex"),
    ],
)
def test_a_refusal_has_a_cause_a_caret_and_a_mend(text, place, words):
    with pytest.raises(ModelError) as refusal:
        Problem(text, DATA)
    assert str(refusal.value.span) == place
    assert refusal.value.mend
    assert words in str(refusal.value)
    assert "^" * len(place) in str(refusal.value)


def test_convexity_follows_the_signs_of_the_data():
    problem = Problem("sumsq(w - v) - a*norm1(w)", DATA, a=-2)
    assert_allclose(problem.solve()["w"], [2, 0])
    with pytest.raises(ModelError, match="not convex"):
        problem.solve(a=2)
    with pytest.raises(ModelError, match="`lam` is negative"):
        solve(LASSO, TINY, lam=-1)


def test_a_concave_quadratic_form_is_maximised():
    result = solve("maximize v@w + w'@N@w", DATA, N=-DATA["S"])
    assert result.value == pytest.approx(7 / 6)


def test_terms_in_brackets_count_towards_the_limit():
    with pytest.raises(ModelError, match="more than 10,000 terms"):
        solve(" + ".join(["(" + " + ".join(["w"] * 200) + ")"] * 51), DATA)


def test_a_product_with_one_row_has_the_columns_of_the_row_beside_it():
    result = solve("sumsq(G@U - G@B) + sumsq(U)", G=np.ones((1, 2)), B=np.ones((2, 5)))
    assert result["U"].shape == (2, 5)
