"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import csv
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import io, sparse

from proxdsl import ModelError
from proxdsl.cli.files import READERS, Hints
from proxdsl.cli.files.database import Database
from proxdsl.cli.files.source import names_in

CLEAN = "a,b,c\n1.5,-2,1234.5\n0.25,4,1e-3\n7,8.125,9\n"
NUMBERS = [[1.5, -2, 1234.5], [0.25, 4, 1e-3], [7, 8.125, 9]]
BODY = CLEAN.partition("\n")[2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, choice=None, labels=False, name="data.csv", **hints):
        path = tmp_path / name
        if text is not None:
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        source = READERS[path.suffix](path, Hints(names_in(choice or ""), **hints))
        return source.take(choice, labels)

    return read


def quoted(text, separator=","):
    rows = (line.split(separator) for line in text.splitlines())
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": quoted(EUROPEAN, ";"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "European thousands": EUROPEAN.replace("1234,5", "1.234,5"),
    "spaced thousands": EUROPEAN.replace("1234,5", "1\u202f234,5"),
    "minus sign": CLEAN.replace("-2", "−2"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR twice": ("Title\n" + CLEAN).replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "other mixed line ends": "a,b,c\n" + BODY.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Trial 7\n" + CLEAN,
    "titles with separators": "Trial 7; doses, 2020\nExported,2021\n\n" + CLEAN,
    "title with a comma": "Doses, 2020\n" + EUROPEAN,
    "padded title": "Trial 7,,\n,,\n" + CLEAN,
    "title of two lines": '"Trial 7\nDoses"\n' + CLEAN,
    "comments": "# by, for, with\n# more\n" + CLEAN,
    "NumPy's header": "# " + CLEAN,
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "quoted": quoted(CLEAN),
    "quoted with a mark": "\ufeff" + quoted(CLEAN),
    "spaces after commas": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the data": "a,b,c\n" + BODY.replace("\n", ",\n"),
    "pandas' index": pd.DataFrame(NUMBERS, columns=list("abc")).to_csv(),
    "an index of two levels": pd.DataFrame(NUMBERS, [[1, 1, 2], [1, 2, 1]], list("abc")).to_csv(),
    "an index saved twice": pd.DataFrame(NUMBERS, columns=list("abc"))
    .reset_index(names="Unnamed: 0")
    .to_csv(),
    "R's row names": '"","a","b","c"\n' + "".join(f'"r",{row}\n' for row in BODY.split()),
}


@pytest.mark.parametrize("name", SAME)
def test_a_table_is_read_however_it_was_saved(read, name):
    value = read(SAME[name])
    assert value.array.tolist() == NUMBERS and value.columns == ["a", "b", "c"]


@pytest.mark.parametrize(
    "text",
    [BODY, "\ufeff" + BODY, "Trial 7\n" + BODY, EUROPEAN.partition("\n")[2], quoted(BODY)],
)
def test_a_first_row_of_numbers_is_kept(read, text):
    value = read(text)
    assert value.array.tolist() == NUMBERS and value.columns is None
    assert read(text, "-1").array.tolist() == np.delete(NUMBERS, 1, axis=1).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n-2\n30.25\n",
        "y\n1.5\n-2\n30.25\n\n\n",
        "Trial 7\n\ny\n1.5\n-2\n30.25",
        "Trial 7\nDoses\n\ny\n1.5\n-2\n30.25",
        'Trial 7\n""\ny\n1.5\n-2\n30.25',
        "# Trial 7\n# Doses\ny\n1.5\n-2\n30.25",
        "# Trial 7\n# Doses\n# y\n1.5\n-2\n30.25",
        "y\n1,5\n-2\n30,25\n",
        "y\n1,5\n-2,0\n30,25\n",
        "1,5\n-2\n30,25\n",
        'y\n"1,5"\n-2\n"30,25"\n',
        pd.Series([1.5, -2, 30.25]).to_csv(),
    ],
)
def test_one_column(read, text):
    assert read(text).array.tolist() == [[1.5], [-2], [30.25]]


REFUSED = [
    ("a,b\n1,2\n\n3,\n4,5\n6,7\n", "row 4, column `b`: the value is missing"),
    ("Title\n\na,b\n1,2\nNA,4\n", "row 5, column `a`: the value is missing"),
    ("a,b\n1,x\n3,4\n5,6\n", "row 2, column `b`: `x` is not a number"),
    ("a,b\nkg,m\n3,4\n5,6\n", "row 2, column `a`: `kg` is not a number"),
    ("a,b\n1,2\n3,1_0\n", "`1_0` is not a number"),
    ("a,b\n1,2\n3,4\x005\n", "row 3, column `b`"),
    ("a,b\n1,2\n#3,4\n5,6\n", "row 3, column `a`"),
    ('a,b\n"1\n",2\n3,4\n5,\n6,7\n', "row 5, column `b`"),
    ("1,,3\n4,5,6\n7,8,9\n", "row 1, column `1`: the value is missing"),
    ("1,,3\n4,,6\n7,,9\n", "row 1, column `1`: the value is missing"),
    ("1,x,3\n4,5,6\n7,8,9\n", "row 1 may be a header or data: column 1 has `x`"),
    ("1,2\n3,4,5\n6,7,8\n", "row 1 has 2 cells, not 3"),
    ("a,b,c\n1,2,3\n4,5\n6,7,8\n1,2,3\n", "row 3 has 2 cells, not 3"),
    ("a,b\n1,2\n4,5,6\n6,7\n8,9\n", "row 3 has 3 cells, not 2"),
    ("a,b\n1,234,5\n2,345,6\n", "the header has 2 cells, but the rows below have 3"),
    ("a,b\n1,2\n3,4\n5,6\nSource: a survey\n", "row 5 has 1 cell"),
    ("n,b\nx,2\ny,4\nTotal,6\n", "ends in a row called `Total`"),
    ('a,b\n1,2\n3,4\n5,6\n7,"8\n9,10\n', "data.csv"),
    ('a,b\n"1,234",2\n3,4\n', "`1,234` is ambiguous"),
    ("a;b\n1.234;2\n3;4\n", "`1.234` is ambiguous"),
    ("a;b\n1.5;2,5\n3;4\n", "both decimal points and decimal commas"),
    ("y\n1,234\n5,678\n", "`1,234` is ambiguous"),
    ("1,5\n2,25\n", "one number with a decimal comma, or two"),
    ("Doses\ny\n1\n2\n", "row 2: `y` is not a number, unless it is a header below a title"),
    ("12kg\n1\n2\n", "row 1 may be a header or data"),
    ("y\n#DIV/0!\n1\n2\n", "row 2, column `y`: `#DIV/0!` is not a number"),
    ("# y\n#DIV/0!\n1\n2\n", "row 2, column `y`: `#DIV/0!` is not a number"),
    ('""\n1\n2\n', "row 1 is blank"),
    ("a,b,c\n1,,2\n3,,4\n", "whole column is empty"),
    ("y\n1\n\n2\n", "row 3 is blank"),
    ("y\n\n1\n2\n", "row 2 is blank"),
    (pd.Series([1, 2, np.nan], name="y").to_csv(index=False), "row 4 is blank"),
    (pd.DataFrame(NUMBERS).to_csv(index=False), "its cells count up"),
    (pd.DataFrame(np.eye(4, 3, dtype=int)).to_csv(index=False), "its cells count up"),
    ("2019,2020,2021\n" + BODY, "its cells count up"),
    ("a,b\n", "no data"),
    ("\n\n", "is empty"),
    ("", "is empty"),
    ("größe,b\n1,2\n".encode("latin-1"), "not UTF-8"),
    (CLEAN.encode("utf-16"), "not UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED)
def test_what_is_faulty_or_ambiguous_is_refused(read, text, message):
    with pytest.raises(ModelError, match=message):
        read(text)


def test_options_and_the_model_settle_what_is_ambiguous(read):
    assert read("a;b\n1.234;2\n", decimal=",").array.tolist() == [[1234, 2]]
    assert read("a;b\n1.234;2\n", decimal=".").array.tolist() == [[1.234, 2]]
    assert read("1,5\n2,25\n", decimal=",").array.tolist() == [[1.5], [2.25]]
    assert read("1,5\n2,25\n", as_matrix=True).array.tolist() == [[1, 5], [2, 25]]
    assert read("0,1,2\n" + BODY, header=True).array.tolist() == NUMBERS
    assert read("0,1,2\n" + BODY, header=False).array.tolist() == [[0, 1, 2], *NUMBERS]
    assert read("400,410.5,y\n" + BODY, "-y").columns == ["400", "410.5"]
    assert read("Doses\ny\n1\n2\n", "y").array.tolist() == [[1], [2]]


def test_every_row_counts_and_not_a_sample(read):
    many = "a;b\n" + "1;2\n" * 30_000
    assert read(many + "1,234;0,5\n").array[-1].tolist() == [1.234, 0.5]
    assert read(many + "1,234;0.5\n").array[-1].tolist() == [1234, 0.5]
    assert read(many + '"1;";5\n', "b").array.shape == (30_001, 1)
    for last, message in ("3;x\n", "row 30002, column `b`"), ("3;4;5\n", "row 30002 has 3"):
        with pytest.raises(ModelError, match=message):
            read(many + last)


def test_numbers_keep_every_digit_and_their_order(read):
    rng = np.random.default_rng(0)
    for shape in (3, 8000), (130_000, 2):
        numbers = rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30, shape)
        text = "\n".join(",".join(map(repr, row)) for row in numbers.tolist())
        assert np.array_equal(read("Doses; all\n" + text).array, numbers)


def test_columns_are_chosen_by_any_name(read, tmp_path):
    names = ["x, y", "-z", 'a"; drop table lines; --', "t:1", "note"]
    with open(tmp_path / "data.csv", "w", newline="") as file:
        csv.writer(file).writerows([names, [1, 2, 3, 4, 'a "b",\nc'], [5, 6, 7, 8, ""]])
    for place, name in enumerate(names[:4]):
        assert read(None, name).array[:, 0].tolist() == [1 + place, 5 + place]
    assert read(None, 't:1,"x, y"').array.tolist() == [[4, 1], [8, 5]]
    assert read(None, "-note,-z").columns == [names[0], *names[2:4]]
    for choice, message in ("nte", "Did you mean `note`"), ("", "leaves no column"):
        with pytest.raises(ModelError, match=message):
            read(None, choice)
    with pytest.raises(ModelError, match="several columns `a`"):
        read("a,a\n1,2\n", "a")


def test_labels_may_be_text(read):
    text = "x,kind\n1,01\n2,1\n3,b c\n"
    assert read(text, "kind", labels=True).array.ravel().tolist() == ["01", "1", "b c"]
    assert read("a\nb\na\n", labels=True).array.ravel().tolist() == ["a", "b", "a"]
    assert read("group\na\nb\n", labels=True).array.ravel().tolist() == ["a", "b"]
    assert len(set(read("group\nZo\u00eb\nb\nZoe\u0308\n", labels=True).array.ravel())) == 2
    assert read("x,t\n1,TRUE\n2,false\n", "t").array.ravel().tolist() == [1, 0]
    with pytest.raises(ModelError, match="row 3, column `kind`: the value is missing"):
        read("x,kind\n1,a\n2,NA\n", "kind", labels=True)
    with pytest.raises(ModelError, match="may be a header or data"):
        read("a\nb\nb\n", labels=True)


@pytest.mark.parametrize("name", ["d[1].csv", "d*.csv", "d?.csv", "it's a=1 é.csv", "a=1/d.csv"])
def test_a_file_name_is_no_pattern(read, tmp_path, name):
    (tmp_path / "a=1").mkdir()
    (tmp_path / "d1.csv").write_text("a,b,c\n0,0,0\n")
    assert read(CLEAN, name=name).array.tolist() == NUMBERS
    name = name.replace(".csv", ".parquet")
    pl.DataFrame({"a": [0]}).write_parquet(tmp_path / "d1.parquet")
    with open(tmp_path / name, "wb") as file:
        pl.DataFrame({"x": [1]}).write_parquet(file)
    assert read(None, name=name).array.tolist() == [[1]]


def test_the_database_reaches_only_its_file(tmp_path):
    for name in "own.csv", "other.csv":
        (tmp_path / name).write_text(CLEAN)
    database = Database(tmp_path / "own.csv")
    for setting in "autoload_known_extensions", "enable_external_access":
        assert not database.columns("select current_setting($name)", name=setting)[0][0]
    with pytest.raises(duckdb.PermissionException):
        database.connection.execute("from read_csv(?)", [str(tmp_path / "other.csv")])


def test_parquet(read, tmp_path):
    columns = {"a": [1, 2], "b": [True, False], "kind": ["x", "y"], "gap": [1.0, None]}
    frame = pl.DataFrame(columns).with_columns(c=pl.lit(1.5).cast(pl.Decimal(4, 2)))
    frame.write_parquet(tmp_path / "d.parquet")
    assert read(None, "-kind,gap", name="d.parquet").array.tolist() == [[1, 1, 1.5], [2, 0, 1.5]]
    assert read(None, "kind", True, "d.parquet").array.ravel().tolist() == ["x", "y"]
    for choice, message in ("gap", "row 2, column `gap`: the value is"), ("kind", "`x` is not"):
        with pytest.raises(ModelError, match=message):
            read(None, choice, name="d.parquet")


def test_arrays(read, tmp_path):
    X = np.array(NUMBERS)
    np.save(tmp_path / "X.npy", X)
    np.savez(tmp_path / "all.npz", X=X, u=X[0], v=X[1])
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csr_array(X))
    io.mmwrite(tmp_path / "X.mtx", sparse.coo_array(X))
    assert read(None, "2,0", name="X.npy").array.tolist() == X[:, [2, 0]].tolist()
    assert read(None, "X", name="all.npz").array.tolist() == NUMBERS
    assert read(None, "-X", name="all.npz").array.tolist() == X[:2].T.tolist()
    for name in "sparse.npz", "X.mtx":
        assert read(None, name=name).array.toarray().tolist() == NUMBERS
        assert read(None, "-0", name=name).array.toarray().tolist() == X[:, 1:].tolist()
    with pytest.raises(ModelError, match="holds 3 arrays"):
        read(None, name="all.npz")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


def test_no_pickle_is_loaded(read, tmp_path):
    trap = np.array([Trap(str(tmp_path / "sprung"))])
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "a.npz", x=trap)
    np.savez(tmp_path / "b.npz", format="csr", shape=(1, 1), data=trap, indices=[0], indptr=[0, 1])
    for name in "a.npy", "a.npz", "b.npz":
        with pytest.raises(ModelError, match="Python objects"):
            read(None, name=name)
    with pytest.raises(ModelError, match="not a valid"):
        read(pickle.dumps(trap), name="b.npy")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mtx", ".parquet"])
@pytest.mark.parametrize("content", ["", CLEAN])
def test_a_damaged_file_is_named(read, suffix, content):
    with pytest.raises(ModelError, match=f"broken{suffix}"):
        read(content, name=f"broken{suffix}")


@pytest.mark.parametrize(
    ("names", "counts"),
    [
        ([1990, 1995, 2000], False),
        ([7157, 672, 1956, 12], False),
        ([400.5, 402.1, 403.9], False),
        ([400, 402, 404, 406], True),
        ([1, 2, 5, 10, 20, 50, 100, 200], True),
        ([2020], False),
    ],
)
def test_a_header_of_numbers_is_not_taken_for_data(read, names, counts):
    rng, shape = np.random.default_rng(0), (20, len(names))
    frame = pd.DataFrame(rng.integers(0, 900, shape) if counts else rng.random(shape), None, names)
    with pytest.raises(ModelError, match="may be a header or data"):
        read(frame.to_csv(index=False))
    assert read(frame.to_csv()).columns == list(map(str, names))
    assert read(frame.to_csv(index=False, header=False)).array.shape == shape


def test_rows_that_sum_up_others_are_refused(read):
    table = pd.DataFrame(np.random.default_rng(0).random((12, 2)), columns=["a", "b"])
    total, part = table.agg(["sum"]), table[:4].agg(["mean"])
    for parts in [total, table], [table, total, part], [table[:4], part, table[4:]]:
        with pytest.raises(ModelError, match="no observation"):
            read(pd.concat(parts).to_csv())
    with pytest.raises(ModelError, match="the sum of all the others"):
        read(pd.concat([table, total]).to_csv(index=False))
    assert len(read(table.rename({3: "all"}).to_csv()).array) == 12


@pytest.mark.parametrize("index", [None, ["a", "b", "c"]])
@pytest.mark.parametrize("name", [None, "kind"])
def test_a_series_of_text(read, index, name):
    text = pd.Series(["p", "q", "q"], index, name=name).to_csv()
    assert read(text, labels=True).array.ravel().tolist() == ["p", "q", "q"]
