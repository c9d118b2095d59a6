"""The command gives what the Python calls give, and fails cleanly."""

import csv
import json
import os
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import CHECKOUT
from scipy import io, sparse

import proxdsl
from proxdsl.cli import commands, main
from proxdsl.cli.files import READERS

LASSO = "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b"
DATA = "X=data.csv:-y", "y=data.csv:y"
COLUMNS = ["age", "dose", "=cmd()", "noise"]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 4))
Y = X @ [2, -1, 0.5, 0] + 3 + 0.3 * RNG.normal(size=30)
COMMAND = [sys.executable, "-m", "proxdsl"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(CHECKOUT)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=COLUMNS).assign(y=Y).to_csv("data.csv", index=False)


@pytest.fixture
def run(capsys):
    def run(*words, status=0):
        code, (out, err) = main(words), capsys.readouterr()
        assert code == status, err
        if "--json" in words:
            return json.loads(out, parse_constant=pytest.fail)
        return err if status else out

    return run


def rows_of(name):
    with open(name, newline="") as file:
        return list(csv.reader(file))


def test_solve(run):
    expected = proxdsl.solve(LASSO, X=X, y=Y, lam=3)
    facts = run("solve", LASSO, "--json", *DATA, "--verbose", "lam=3")
    assert facts["status"] == "optimal" and facts["gap"] <= 1e-6
    assert facts["value"] == pytest.approx(expected.value) and facts["labels"] == {"w": [COLUMNS]}
    for name in "w", "b":
        assert np.allclose(facts["variables"][name], expected[name])
    text = run("solve", LASSO, *DATA, "lam=3")
    assert re.search(rf"dose +{expected['w'][1]:.7g}\n.*\n +noise +0\n", text)


def test_a_stored_model_keeps_its_meaning(run):
    Path("B.csv").write_text("1,0,3\n0,1,0.5\n1,1,3.5\n")
    stored = CHECKOUT / "tests/samples/bounded_lasso.prox"
    Path("windows.prox").write_bytes(b"\xef\xbb\xbf" + stored.read_bytes().replace(b"\n", b"\r\n"))
    for model in str(stored), "windows.prox":
        facts = run("solve", model, "X=B.csv:-2", "y=B.csv:2", "λ=1", "cap=2", "--json")
        assert facts["variables"]["w"] == pytest.approx([2, 0.5], abs=1e-5)


@pytest.mark.parametrize(
    "values",
    [
        ("X=X.npy", "y=y.npy"),
        ("X=both.npz:X", "y=both.npz:y"),
        ("X=X.mtx", "y=y.mtx"),
        ("X=at 12:30.csv:1.TSV:-y", "y=at 12:30.csv:1.TSV:y"),
        ("X=X.csv", "y=row.csv"),
    ],
)
def test_each_kind_of_value(run, values):
    np.save("X.npy", X)
    np.save("y.npy", Y)
    np.savez("both.npz", X=X, y=Y)
    io.mmwrite("X.mtx", sparse.coo_array(X))
    io.mmwrite("y.mtx", Y[:, None])
    np.savetxt("X.csv", X)
    np.savetxt("row.csv", Y[None], delimiter=",")
    pd.DataFrame(X, columns=COLUMNS).assign(y=Y).to_csv("at 12:30.csv:1.TSV", sep="\t", decimal=",")
    facts = run("solve", LASSO, *values, "lam=3", "--json")
    assert facts["value"] == pytest.approx(proxdsl.solve(LASSO, X=X, y=Y, lam=3).value)


def test_a_file_is_read_once(run, monkeypatch):
    calls, read = [], READERS[".csv"]
    monkeypatch.setitem(READERS, ".csv", lambda *given: calls.append(given) or read(*given))
    run("solve", LASSO, DATA[0], "y=./data.csv:y", "lam=3")
    assert len(calls) == 1


def test_one_column_is_a_feature_or_a_vector_as_the_model_needs(run):
    facts = run("solve", LASSO, "X=data.csv:age", DATA[1], "lam=0", "--json")
    assert np.allclose(facts["variables"]["w"], np.polyfit(X[:, 0], Y, 1)[:1])
    centred = "sumsq((X - mean(X))@w - y)"
    facts = run("solve", centred, "X=data.csv:age", DATA[1], "--json")
    assert np.allclose(facts["variables"]["w"], np.polyfit(X[:, 0], Y, 1)[:1])
    facts = run("solve", "0.5*sumsq(w) - mu@w", "mu=data.csv:y", "--json")
    assert np.allclose(facts["variables"]["w"], Y)
    facts = run("solve", "sumsq(w - y) s.t. a@w == 0", "a=data.csv:age", DATA[1], "--json")
    assert np.allclose(facts["variables"]["w"], Y - X[:, 0] * (X[:, 0] @ Y) / (X[:, 0] @ X[:, 0]))


def test_text_labels(run):
    kinds, sick = np.array(["owl", "cat", "dog"])[np.arange(30) % 3], np.where(Y > 3, "yes", "no")
    pd.DataFrame({"kind": kinds, "sick": sick}).to_csv("labels.csv", index=False)
    Path("g.csv").write_text("group\nb\na\nb\nc\n")
    text = "sum(softmax_loss(X@W, y)) + sumsq(W)"
    facts = run("solve", text, DATA[0], "y=labels.csv:kind", "--json")
    assert facts["labels"]["W"] == [COLUMNS, ["cat", "dog", "owl"]]
    assert np.allclose(facts["variables"]["W"], proxdsl.solve(text, X=X, y=kinds)["W"])
    text = "sum(logistic_loss(X@w, y)) + group_norm(w, g)"
    words = "solve", text, DATA[0], "y=labels.csv:sick", "g=g.csv"
    expected = proxdsl.solve(text, X=X, y=Y > 3, g=[1, 0, 1, 2])["w"]
    assert np.allclose(run(*words, "--json")["variables"]["w"], expected)
    assert "positive scores mean `yes`" in run(*words)
    assert "takes two classes" in run(*words[:3], "y=labels.csv:kind", "g=2", status=2)


def test_columns_that_go_together_must_agree(run):
    Path("mu.csv").write_text("a,b\n1,2\n")
    Path("S.csv").write_text(",b,a\nb,1,0\na,0,2\n")
    words = "solve", "quad_form(w, S)/2 - mu@w", "S=S.csv"
    assert "different orders" in run(*words, "mu=mu.csv", status=2)
    facts = run(*words, "mu=mu.csv:b,a", "--json")
    assert facts["labels"] == {"w": [["b", "a"]]} and np.allclose(facts["variables"]["w"], [2, 0.5])


def test_a_model_may_start_with_a_minus_and_name_data_like_an_option(run):
    facts = run("solve", "-sum(log(w))+tol*w@[1]", "tol=4", "--tol", "1e-10", "--json")
    assert facts["variables"]["w"] == pytest.approx([0.25], rel=1e-4)


def test_explain_and_emit(run):
    problem = proxdsl.Problem(LASSO, X=X, y=Y, lam=3)
    assert run("explain", LASSO, *DATA, "lam=3").strip() == problem.explain().strip()
    assert run("emit", LASSO, *DATA, "lam=3", "-o", "solver.py") == ""
    answer = runpy.run_path("solver.py")["solve"]({"X": X, "y": Y, "lam": 3})
    assert np.allclose(answer["w"], problem.solve()["w"], atol=1e-3)


def test_path(run):
    words = "path", LASSO, *DATA, "--vary", "lam"
    expected = proxdsl.path(LASSO, X=X, y=Y, vary="lam", values=[1, 30])
    assert np.allclose(run(*words, "--values", "1,30", "--json")["variables"]["w"], expected["w"])
    np.save("grid.npy", [1, 30])
    run(*words, "--values", "grid.npy", "-o", "path.csv")
    header, *rows = rows_of("path.csv")
    assert header == ["lam", "objective", "gap", *(f"w[{name}]" for name in COLUMNS), "b"]
    assert np.allclose(np.array(rows, float)[:, 3:7], expected["w"])
    assert np.allclose(run(*words, "--values", "100:1:3", "--json")["values"], [100, 10, 1])
    assert run(*words, "--values", "knots", "--json")["values"][-1] == 0
    assert len(run(*words, "--all").splitlines()) == 101 > len(run(*words).splitlines())


def test_cv(run):
    words = "cv", LASSO, *DATA, "--vary", "lam", "--rows", "X,y", "--values", "30,3,0.3"
    expected = proxdsl.cross_validate(
        LASSO, X=X, y=Y, vary="lam", rows=["X", "y"], folds=3, values=[30, 3, 0.3]
    )
    Path("folds.csv").write_text("site\n" + "a\n" * 10 + "b\n" * 10 + "c\n" * 10)
    for folds in "3", "folds.csv:site":
        facts = run(*words, "--folds", folds, "--json")
        assert np.allclose(facts["mean"], expected.mean) and facts["best"] == expected.best
        assert np.allclose(facts["variables"]["w"], expected.result["w"])
    assert "best" in run(*words, "-o", "cv.csv") and len(rows_of("cv.csv")) == 4


def test_pictures(run):
    run("solve", LASSO, *DATA, "lam=3", "--plot", "solve.png")
    run("path", LASSO, *DATA, "--vary", "lam", "--plot", "path.svg")
    run("cv", LASSO, *DATA, "--vary", "lam", "--rows", "X,y", "--values", "3,1", "--plot", "cv.pdf")
    assert Path("solve.png").read_bytes()[1:4] == b"PNG" and "dose" in Path("path.svg").read_text()
    assert Path("cv.pdf").read_bytes().startswith(b"%PDF")


def test_saved_results(run):
    w = proxdsl.solve(LASSO, X=X, y=Y, lam=3)["w"]
    for name in "fit.json", "fit.npz", "fit.csv":
        run("solve", LASSO, *DATA, "lam=3", "-o", name)
    assert np.allclose(json.loads(Path("fit.json").read_text())["variables"]["w"], w)
    assert np.allclose(np.load("fit.npz")["w"], w)
    rows = rows_of("fit.csv")[1:5]
    assert [row[1] for row in rows] == ["age", "dose", "'=cmd()", "noise"]
    assert np.allclose([float(row[3]) for row in rows], w)
    for name in "fit.json", "fit.npz":
        words = "solve", LASSO, *DATA, "lam=3", "--method", "ista", "--json"
        assert run(*words, "--start", name)["iterations"] < run(*words)["iterations"]


def test_a_failed_run_changes_no_file(run, monkeypatch):
    Path("fit.csv").write_text("earlier")
    Path("link.csv").symlink_to("data.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    words = "solve", LASSO, *DATA
    run(*words, "lam=-1", "-o", "fit.csv", status=2)
    run(*words, "lam=1", "--method", "ista", "--max-iter", "1", "-o", "fit.csv", status=1)
    for name in "data.csv", "link.csv":
        assert "is an input" in run(*words, "lam=1", "-o", name, status=2)
    monkeypatch.setattr(commands.outputs, "as_picture", lambda *given: 1 / 0)
    assert "ZeroDivision" in run(*words, "lam=1", "-o", "fit.csv", "--plot", "p.png", status=1)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "pip install matplotlib" in run(
        *words, "lam=1", "-o", "fit.csv", "--plot", "p.png", status=2
    )
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["sumsq(w) over w[2] s.t. w <= 0, w >= 1"], "infeasible"),
        (["norm1(w) - 2*sum(w) over w[2]"], "unbounded"),
        ([LASSO, *DATA, "lam=1", "--method", "ista", "--max-iter", "1"], "iteration_limit"),
    ],
)
def test_no_solution(run, words, status):
    assert run("solve", *words, "--json", status=1)["status"] == status


def test_a_path_that_was_cut_short_is_valid_json(run):
    facts = run("path", LASSO, *DATA, "--vary", "lam", "--time-limit", "0", "--json", status=1)
    assert facts["status"] == "time_limit" and facts["objectives"][-1] is None


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "a command is needed|no command"),
        (["slove"], "Did you mean `solve`"),
        (["solve"], "MODEL"),
        (["solve", "sumsq(w"], r"\^"),
        (["solve", "none.prox"], "there is no file none.prox"),
        (["solve", "data.csv"], "is no model"),
        (["solve", LASSO, *DATA], "no data for `lam`"),
        (["solve", LASSO, *DATA, "lamb=1"], "Did you mean `lam`"),
        (["solve", LASSO, *DATA, "lam=0,5"], "decimal point"),
        (["solve", LASSO, *DATA, "lam=nan"], "lam"),
        (["solve", LASSO, *DATA, "lam", "=", "1"], "NAME=VALUE"),
        (["solve", LASSO, *DATA, "lam=1", "lam=2"], "twice"),
        (["solve", LASSO, *DATA, "lam=1", "tol=1e-8"], "write `--tol 1e-8`"),
        (["solve", LASSO, *DATA, "lam=1", "--tol", "5"], "`--tol` must be"),
        (["solve", LASSO, *DATA, "lam=1", "--fast"], "unrecognized"),
        (["solve", LASSO, *DATA, "lam=1", "-o", "fit.xls"], "End it in"),
        (["solve", LASSO, *DATA, "lam=1", "-o", "no/fit.csv"], "no folder"),
        (["solve", LASSO, *DATA, "lam=1", "--start", "data.csv"], "no result to start from"),
        (["solve", LASSO, "X=dta.csv", DATA[1], "lam=1"], "Did you mean `data.csv`"),
        (["solve", LASSO, "X=data.xlsx", DATA[1], "lam=1"], "known kind"),
        (["solve", LASSO, *DATA, "lam=1", "w=0"], "pass `--start FILE`"),
        (["path", "sumsq(X@w - y) + a*sumsq(w)", *DATA, "--vary", "a"], "`--values 100:0.01:50`"),
        (["path", LASSO, *DATA], "--vary"),
        (["path", LASSO, *DATA, "--vary", "lam", "--values", "a,b"], "no list of numbers"),
        (["cv", LASSO, *DATA, "--vary", "lam", "--rows", "X,y", "--folds", "1"], "folds"),
    ],
)
def test_a_bad_command_is_explained(run, words, message):
    assert re.search(message, run(*words, status=2))
    assert re.search(message, run(*words, "--json", status=2)["error"])


def test_help(run):
    assert all(name in run("--help") for name in ("solve", "explain", "emit", "path", "cv"))
    assert "--folds" in run("cv", "--help") and "--folds" not in run("solve", "-h")


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    words = [*COMMAND, "solve", "sumsq(w - 1) over w[3]"]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, env=ENVIRONMENT)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_ctrl_c(run, monkeypatch):
    monkeypatch.setattr(commands, "solve", lambda *a, **k: signal.default_int_handler(2, None))
    assert run("solve", LASSO, *DATA, "lam=1", "--json", status=130)["status"] == "interrupted"


def test_only_the_libraries_that_a_run_needs_are_imported():
    np.save("y.npy", Y)
    script = f"""
import sys
from proxdsl.cli import main
main(["solve", "sumsq(w - y)", "y=y.npy"])
assert not {{"duckdb", "pandas"}} & set(sys.modules)
main(["solve", {LASSO!r}, *{DATA!r}, "lam=1"])
assert not {{"matplotlib", "numba"}} & set(sys.modules)
assert "pandas" not in sys.modules or sys.modules["duckdb"].__version__ < "2"  # which imports it
"""
    subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT, check=True)


def test_the_manual():
    page = (CHECKOUT / "docs/command-line.md").read_text("utf-8")
    blocks = re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    script = 'proxdsl() { "$0" -m proxdsl "$@"; }\n' + "".join(blocks)
    out = subprocess.check_output(
        ["bash", "-ec", script, sys.executable], env=ENVIRONMENT, text=True
    )
    shown = re.search(r"^```text\n(.*?), gap.*?\n\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert out.startswith(shown[1]) and shown[2] in out
    assert all(Path(name).exists() for name in ("solver.py", "path.csv", "cv.png", "fit.csv"))


FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize("heading", [None, "id"])
def test_rows_that_go_together_must_agree(run, heading):
    features, y = FRAME.rename_axis(heading), pd.Series(Y, name="y").rename_axis(heading)
    features.to_csv("X.csv")
    words = LASSO, "X=X.csv:a,b,c,d", "y=y.csv:y"
    for other, fault in (
        (y.sort_values(), "different orders"),
        (y.rename(lambda k: k + 1), "labels"),
    ):
        other.to_csv("y.csv")
        assert fault in run("solve", *words, "lam=3", status=2)
    y.to_csv("y.csv")
    facts = run("solve", *words, "lam=3", "--json")
    assert facts["value"] == pytest.approx(proxdsl.solve(LASSO, X=X, y=Y, lam=3).value)
    (y > 3).sort_values().to_csv("folds.csv")
    options = "--vary", "lam", "--rows", "X,y", "--folds", "folds.csv:y"
    assert "different orders" in run("cv", *words, *options, status=2)


@pytest.mark.parametrize("heading", [None, "feature"])
def test_labelled_weights(run, heading):
    FRAME.assign(y=Y).to_csv("data.csv")
    v = pd.Series([1e3, 0, 0, 0], list("dcba"), name="v").rename_axis(heading)
    words = "solve", "sumsq(X@w - y) + norm1(v*w)", *DATA, "v=v.csv:v"
    v.to_csv("v.csv")
    assert "different orders" in run(*words, status=2)
    for same in v[::-1], v[::-1].reset_index(drop=True), v[::-1].set_axis(range(1, 5)):
        same.to_csv("v.csv")
        assert np.flatnonzero(run(*words, "--json")["variables"]["w"]).tolist() == [0, 1, 2]
    v.to_csv("v.csv")
    Path("g.csv").write_text("group\nd\na\nb\nc\n")
    words = "solve", "sumsq(X@w - y) + group_norm(w, g, v)", *words[2:], "g=g.csv", "--json"
    assert np.flatnonzero(run(*words)["variables"]["w"]).tolist() == [1, 2, 3]


def test_the_target_is_no_feature(run):
    np.save("all.npy", np.column_stack([X, Y]))
    for text in "sumsq(X@w - y)", "sum(logistic_loss(X@w, y))", "sum(pos(1 - y*(X@w)))":
        assert "X=FILE:-y" in run("solve", text, "X=data.csv:-age", DATA[1], status=2)
        assert "X=FILE:-4" in run("solve", text, "X=all.npy", "y=all.npy:4", status=2)
    for text in "sumsq(X[:, :4]@w - y)", "sumsq(X[:-1]@w - y[1:])":
        assert "optimal" in run("solve", text, "X=data.csv", DATA[1])
    assert "optimal" in run("solve", "sumsq(s*(X@w - y))", *DATA, "s=data.csv:age")


def test_other_signs_of_rows_out_of_order(run):
    table = FRAME.assign(y=Y, firm=np.arange(30) // 10)
    table.to_csv("X.csv", index=False)
    words = "solve", "sumsq(X@w - y)", "X=X.csv:a,b", "y=y.csv:y"
    table.sort_values("y").rename(columns={"y": "z"})[["z", "firm"]].to_csv("z.csv", index=False)
    assert "a column `firm`" in run(*words[:3], "y=z.csv:z", status=2)
    table["y"].sort_values().to_csv("y.csv")
    FRAME.to_csv("X.csv", index=False)
    assert "are shuffled" in run(*words, status=2)
    table["y"].to_csv("y.csv")
    assert "optimal" in run(*words)
    assert "would fit itself" in run(*words[:2], "X=data.csv", words[3], status=2)


def test_rows_that_pandas_reversed_in_a_parquet_file_are_noticed(run):
    for name, (start, stop, step) in {"same": (0, 30, 1), "reversed": (29, -1, -1)}.items():
        index = {"kind": "range", "name": None, "start": start, "stop": stop, "step": step}
        notes = {"pandas": json.dumps({"index_columns": [index]})}
        pl.DataFrame({"y": Y[::step]}).write_parquet(f"{name}.parquet", metadata=notes)
    assert "optimal" in run("solve", LASSO, DATA[0], "y=same.parquet", "lam=1")
    assert "orders" in run("solve", LASSO, DATA[0], "y=reversed.parquet", "lam=1", status=2)


COUNTS = RNG.integers(0, 4, size=(30, 3))
CLASSES = (np.arange(30) % 3 == 1).astype(int)  # the first is 0
LOGISTIC = "sum(logistic_loss(X@w + b, y)) + 0.1*norm1(w) over w, b"


@pytest.mark.parametrize("header", [True, False])
def test_the_model_tells_pandas_default_header_from_data(run, header):
    pd.DataFrame(COUNTS[:, :2], columns=["a", "b"]).to_csv("named.csv", index=False)
    for name, values in {"X": COUNTS[:, :2], "y": CLASSES, "k": np.arange(30) % 3}.items():
        pd.DataFrame(values).to_csv(f"{name}.csv", index=False, header=header)
    np.save("y.npy", CLASSES)
    expected = proxdsl.solve(LOGISTIC, X=COUNTS[:, :2], y=CLASSES).value
    for files in ("X=named.csv", "y=y.csv"), ("X=X.csv", "y=y.npy"):
        assert run("solve", LOGISTIC, *files, "--json")["value"] == pytest.approx(expected)
    options = "--vary", "lam", "--values", "1,2", "--rows", "X,y", "--folds", "k.csv", "--json"
    folds = [(np.arange(30) % 3 != k, np.arange(30) % 3 == k) for k in range(3)]
    curve = proxdsl.cross_validate(
        LASSO, X=X, y=Y, vary="lam", values=[1, 2], rows=["X", "y"], folds=folds
    )
    assert run("cv", LASSO, *DATA, *options)["mean"] == pytest.approx(curve.mean)


@pytest.mark.parametrize("target", [0, 2])
def test_a_default_header_that_nothing_tells_from_data_is_refused(run, target):
    pd.DataFrame(COUNTS[:, :2]).to_csv("X.csv", index=False)
    pd.Series(COUNTS[:, 2], name=target).to_csv("y.csv", index=False)
    words = "solve", LASSO, "X=X.csv", "y=y.csv", "lam=1"
    message = run(*words, status=2)
    assert "X.csv, row 1 may be a header or data: pandas writes `0,1`" in message
    assert "`--header X.csv --header y.csv` or `--no-header X.csv --no-header y.csv`" in message
    expected = proxdsl.solve(LASSO, X=COUNTS[:, :2], y=COUNTS[:, 2], lam=1).value
    facts = run(*words, "--header", "X.csv", "--header", "y.csv", "--json")
    assert facts["value"] == pytest.approx(expected)
    assert "--header X.csv" in run("solve", LASSO, "X=X.csv:0", "y=X.csv:1", "lam=1", status=2)


@pytest.mark.parametrize("column", [[0, 3, 1, 2, 2], [0, 310, 125, 870]])
def test_a_lone_column_that_starts_with_zero_needs_a_word(run, column):
    np.savetxt("v.csv", column, fmt="%d")
    words = "solve", "sumsq(w - v)", "v=v.csv"
    assert "`--header v.csv` or `--no-header v.csv`" in run(*words, status=2)
    assert run(*words, "--no-header", "v.csv", "--json")["variables"]["w"] == pytest.approx(column)
