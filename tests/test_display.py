"""Plots, progress, summaries and typeset models."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

import proxdsl
from proxdsl.display import progress

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(30, 4)), columns=["_age", "$x^", "dose", "noise"])
DATA = {"X": X, "y": X @ [1, 2, -3, 0], "lam": 3.0, "v": np.ones(4), "w0": 1, "a_b_c": 1}
LASSO = "0.5*sumsq(X@w - y) + lam*norm1(w)"


def test_reprs_name_the_selected_entries():
    result = proxdsl.solve(LASSO, DATA)
    listed = dict(line.split() for line in repr(result).splitlines()[3:])
    assert listed == {name: f"{result['w'][name]:.6g}" for name in ["_age", "$x^", "dose"]}
    assert "first to enter: dose; $x^; _age" in repr(proxdsl.path(LASSO, DATA, vary="lam"))
    long = repr(proxdsl.solve("sumsq(x - y)", y=pd.Series(np.arange(1000.0))))
    assert len(long.splitlines()) == 15 and "999 non-zero" in long and "988" in long
    assert "x[988]" in repr(proxdsl.solve("sumsq(x - y)", y=np.arange(1000.0)))


@pytest.mark.parametrize("options", [{}, {"method": "fista"}, {"method": "ista", "max_iter": 1}])
def test_the_convergence_plot(options):
    result = proxdsl.solve(LASSO, DATA, **options)
    axes = result.plot(ax=Figure().subplots())
    axes.figure.savefig(io.BytesIO())
    assert axes.get_yscale() == "log" and result.status in axes.get_title()
    for line in axes.lines if result.status == "optimal" else []:
        assert line.get_xydata()[-1].tolist() == [result.iterations, max(result.gap, 2.0**-52)]


def test_a_path_plot_shows_any_label_as_it_is():
    axes = proxdsl.path(LASSO, DATA, vary="lam").plot(ax=Figure().subplots())
    axes.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["dose", "$x^", "_age"]


@pytest.mark.parametrize("terminal", [False, True])
def test_a_long_solve_shows_a_bar_only_in_a_terminal(terminal, monkeypatch):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    proxdsl.solve(LASSO, DATA)
    monkeypatch.setattr(progress, "PATIENCE", 0.0)
    proxdsl.solve(LASSO, DATA, method="ista")
    assert ("%|" in stream.getvalue()) == terminal
    assert not stream.getvalue().rstrip("\r").split("\r")[-1].strip()


def test_verbose_ends_with_the_last_record_and_the_outcome(capsys):
    result = proxdsl.solve(LASSO, DATA, method="ista", tol=1e-12, max_iter=25, verbose=True)
    first, _, *_, last, outcome = capsys.readouterr().out.splitlines()
    assert first == "ista on 4 unknowns, to a gap of 1e-12"
    assert last.split()[:2] == [str(result.history[-1][0]), f"{result.history[-1].value:.10g}"]
    assert outcome == f"{result.status} after {result.iterations} iterations"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LASSO, r"0.5\,\left\|X\,w - y\right\|^{2} + \lambda\,\left\|w\right\|_{1}"),
        ("maximize v@w - (w0 + 1)/2*sumsq(w)", r"{v}^{\top}\,w - \frac{w_{\mathrm{0}} + 1}{2}"),
        ("a_b_c*sumsq(v*(w - 1e-8))", r"\mathrm{a\_b\_c}\,\left\|v \odot \left(w - 10^{-8}\right)"),
        ("sumsq(w - (v - 1))*2 s.t. -inf <= w[1:] <= 1", r"-\infty \leq {w}_{1:} \leq 1"),
        (r'group_norm(w - v, ["$", "\x{", "<i>", "%"])', r"\mathrm{?x?},\,\mathrm{?i?}"),
    ],
)
def test_the_typeset_model(text, expected):
    source = proxdsl.Problem(text, DATA)._repr_latex_()
    assert expected in source
    body = source.removeprefix(r"$$\begin{array}{ll}").removesuffix(r"\end{array}$$")
    for line in body.split(r"\\"):  # matplotlib sets one line at a time
        formula = line.replace(r"& \displaystyle", "")
        assert MathTextParser("path").parse(f"${formula}$").width > 0
