"""Data that stay where they are: Dask arrays, large mapped files and arrays on a device."""

import pickle
import subprocess
import sys

import array_api_strict as strict
import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import proxdsl
from proxdsl.far.chunked import Chunked
from proxdsl.far.device import OnDevice
from proxdsl.far.store import Mapped

DEVICE = strict.Device("device1")  # its arrays can't be read from NumPy, as a GPU's can't
IS_NUMPY_1 = np.__version__.startswith("1.")
NO_MOVES = "array-api-strict needs NumPy 2 to move an array between its devices"
LASSO = "0.5*sumsq(X@w + b - y) + lam*norm1(w) over w, b"


def regression(rows, columns, rho=0.5, seed=0):
    random = np.random.default_rng(seed)
    X = (1 - rho) ** 0.5 * random.normal(size=(rows, columns))
    X += rho**0.5 * random.normal(size=(rows, 1))
    z = X[:, :8] @ random.normal(size=8)
    y = 1 + z + random.normal(size=rows)
    return {
        "X": X,
        "y": y,
        "lam": 0.05 * np.abs(X.T @ (y - y.mean())).max(),
        "signs": np.sign(y - 1),
        "counts": random.poisson(np.exp(z / 4)),
        "classes": np.digitize(y, [0, 2]),
        "Y": np.column_stack([y, z, -y]),
        "s": random.uniform(0.5, 2, rows),
        "v": random.uniform(0.5, 2, columns) * (np.arange(columns) != 3),
        "Z": random.normal(size=(rows, 2)),
    }


TALL, WIDE = regression(300, 24), regression(60, 1500)


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(params=["dask", "device", "file"])
def far(request, tmp_path, monkeypatch):
    """Sends an array away."""
    if request.param == "dask":
        return lambda array: da.from_array(array, chunks=(len(array) // 3 - 1, 1000)[: array.ndim])
    if request.param == "device":
        if IS_NUMPY_1:
            pytest.skip(NO_MOVES)
        return lambda array: strict.asarray(array, device=DEVICE)
    monkeypatch.setattr("proxdsl.far.arrival.LARGEST_MAPPED", 0)

    def mapped(array):
        np.save(name := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", array)
        return np.load(name, mmap_mode="r")

    return mapped


@pytest.fixture
def passes(monkeypatch):
    """The share of the rows that each pass has read, and the numbers that came back from it."""
    found = []
    for store in Chunked, OnDevice, Mapped:

        def run(self, task, pieces, plain=store.run):
            result = plain(self, task, pieces)
            found.append((sum(p.by_row.shape[1] for p in pieces) / self.edges[-1], result.size))
            return result

        monkeypatch.setattr(store, "run", run)
    return found


def sent(data, far):
    return data | {name: far(data[name]) for name in ("X", "y", "signs", "classes", "Y")}


def here(array):
    is_strict = hasattr(array, "device") and array.device == DEVICE
    return np.asarray(array.to_device(strict.Device("CPU_DEVICE")) if is_strict else array)


WORKING_SET_MODELS = [
    LASSO,
    "0.5*sumsq(-X@w/2 - y) + lam*norm1(v*w) + sumsq(w) s.t. w <= 1",
    "sumsq(s*(X@(v*w) + b - y)) + lam*group_norm(w, 3) over w, b",
    "0.5*sumsq(Z@g + X@w + b - y) + lam*norm1(w) over g, w, b",
    "sum(s*logistic_loss(X@w + b, signs)) + lam/4*norm1(w) over w, b",
    "sum(poisson_loss(X@w + b, counts)) + lam/4*norm1(w) over w, b",
    "sum(huber(X@w - y)) + lam*norm1(w)",
    "sumsq(X@W + b - Y) + lam*sum(norm2(W, axis=1)) over W, b",
    "sum(softmax_loss(X@W + b, classes)) + lam/3*norm1(W) over W, b",
]


@pytest.mark.parametrize("data", [TALL, WIDE], ids=["tall", "wide"])
@pytest.mark.parametrize("text", WORKING_SET_MODELS)
def test_working_sets_give_the_answer_in_memory(text, data, far):
    result, plain = proxdsl.solve(text, sent(data, far)), proxdsl.solve(text, data)
    assert (result.status, result.method) == ("optimal", "working_set")
    assert result.value == pytest.approx(plain.value, rel=1e-6)
    candidate = {name: here(result[name]) for name in result}
    assert proxdsl.Problem(text, data).check(candidate).value == pytest.approx(result.value)


@pytest.mark.parametrize(
    "text",
    [
        "sumsq(X@w + b - y) over w, b",
        "sumsq(X@w - y) + sumsq(w)",
        "sum(logistic_loss(X@w + b, signs)) over w, b",
        "0.5*sumsq(X@w - y) + lam*tv(w)",
        "0.5*sumsq(X@w - y) s.t. norm1(w) <= 2",
        "norm2(X@w - y) + norm1(w)",
        "0.5*sumsq(X@w - y) + lam*norm1(diff(w, 2))",
        "sumsq(X.T@u - v) + norm1(u)",
    ],
)
def test_other_models_work_through_the_products(text, far):
    result = proxdsl.solve(text, sent(TALL, far))
    assert result.value == pytest.approx(proxdsl.solve(text, TALL).value, rel=2e-6)


@pytest.mark.parametrize(
    ("rows", "columns", "rho", "share"),
    [(3000, 50, 0.9, 0.01), (2000, 1200, 0.5, 0.05), (200, 20_000, 0.9, 0.05)],
)
def test_a_lasso_takes_few_passes(rows, columns, rho, share, passes):
    data = regression(rows, columns, rho)
    data["lam"] *= share / 0.05
    result = proxdsl.solve(LASSO, data | {"X": da.from_array(data["X"], chunks=(rows // 4, -1))})
    assert sum(share for share, _ in passes) <= 15
    assert result.value == pytest.approx(proxdsl.solve(LASSO, data).value, rel=1e-6)


@pytest.mark.parametrize("data", [TALL, WIDE], ids=["tall", "wide"])
@pytest.mark.parametrize("text", [WORKING_SET_MODELS[k] for k in (0, 4)])
def test_paths_and_cross_validation(text, data, far):
    data = {name: value for name, value in data.items() if name != "lam"}
    path, plain = (proxdsl.path(text, own, vary="lam") for own in (sent(data, far), data))
    assert_allclose(path.values, plain.values, rtol=1e-8)
    assert_allclose(path.objectives, plain.objectives, rtol=1e-6)
    random = np.random.default_rng(0)
    folds = [np.split(random.permutation(len(data["y"])), [45]) for _ in range(2)]
    names = ["X", "y"] if text == LASSO else ["X", "signs", "s"]
    options = {"vary": "lam", "rows": names, "folds": folds, "values": plain.values[:40:8]}
    curve, plain = (
        proxdsl.cross_validate(text, own, **options, tol=1e-10) for own in (sent(data, far), data)
    )
    assert_allclose(curve.mean, plain.mean, rtol=1e-4)


def test_a_tall_lasso_path_reads_its_matrix_a_few_times(far, passes):
    proxdsl.path(LASSO, X=far(TALL["X"]), y=TALL["y"], vary="lam")
    assert sum(share for share, _ in passes) < 6


@pytest.mark.parametrize("dtype", [np.float32, np.int8, bool])
def test_any_real_type_counts_as_float64(dtype, far):
    X = (4 * TALL["X"]).clip(-1, None).astype(dtype) if dtype is not bool else TALL["X"] > 0
    result = proxdsl.solve(LASSO, TALL | {"X": far(X)}, tol=1e-12)
    assert_allclose(here(result["w"]), proxdsl.solve(LASSO, TALL | {"X": 1.0 * X})["w"], atol=1e-6)


@pytest.mark.parametrize("penalty", ["lam*norm1(w)", "lam*norm1(v*w)", "0*norm1(w)"])
def test_columns_far_from_zero_and_constant_ones(penalty, far):
    text, X = f"0.5*sumsq(X@w + b - y) + {penalty} over w, b", TALL["X"].copy()
    X[:, 3] = 0.1
    result = proxdsl.solve(text, TALL | {"X": far(X + 1e5)})
    assert result.value == pytest.approx(proxdsl.solve(text, TALL | {"X": X}).value, rel=1e-6)


def test_a_category_with_no_events_is_unbounded(far):
    X = TALL["X"].copy()
    X[:, 0] = (TALL["signs"] > 0) & (np.arange(len(X)) < 20)
    with pytest.raises(proxdsl.Unbounded):
        proxdsl.solve("sum(logistic_loss(X@w, signs))", TALL | {"X": far(X)})


def test_bad_data_are_named(far):
    X = TALL["X"].copy()
    X[-1, -1] = np.nan
    with pytest.raises(proxdsl.ModelError, match="`X` holds NaN"):
        proxdsl.solve(LASSO, TALL | {"X": far(X)})
    with pytest.raises(proxdsl.ModelError, match="real numbers"):
        proxdsl.solve(LASSO, TALL | {"X": far(X + 0j)})


def test_what_needs_the_whole_matrix_is_refused(far):
    data = sent(TALL, far)
    with pytest.raises(proxdsl.ModelError, match="needs all of `X` in memory"):
        proxdsl.solve("sumsq(X@w - y) + norm1(std(X, axis=0)*w)", data)
    with pytest.raises(proxdsl.ModelError, match="takes its data in memory"):
        proxdsl.Problem(LASSO, data).emit()


@pytest.mark.skipif(IS_NUMPY_1, reason=NO_MOVES)
def test_results_come_back_on_the_device():
    data = sent(TALL, lambda array: strict.asarray(array, device=DEVICE))
    problem = proxdsl.Problem(LASSO, data)
    result, path = problem.solve(), problem.path(vary="lam", values=[9, 1])
    shrunk = proxdsl.prox("norm1(w)", result["w"], step=1e9)
    for array in result["w"], result["b"], path["w"], path.point(0)["w"], shrunk:
        assert (array.device, array.dtype) == (DEVICE, strict.float64)
    assert problem.check(result).gap < 1e-6 and problem.check(**result).gap < 1e-6
    for start in result, dict(result):
        assert problem.solve(start=start).value == pytest.approx(result.value)
    assert pickle.loads(pickle.dumps(result))["w"].device == DEVICE


def test_chunks_of_unknown_size():
    X, keep = da.from_array(TALL["X"], chunks=(70, 10)), TALL["y"] > 0
    mask = da.from_array(keep, chunks=70)
    data = TALL | {"X": X[mask], "y": da.from_array(TALL["y"], chunks=70)[mask]}
    plain = TALL | {"X": TALL["X"][keep], "y": TALL["y"][keep]}
    assert proxdsl.solve(LASSO, data).value == pytest.approx(proxdsl.solve(LASSO, plain).value)
    assert np.isnan(data["X"].shape[0])


def test_dask_may_first_compute_within_a_solve():
    script = (
        "import dask.array as da, numpy as np, proxdsl\n"
        "X = da.from_array(np.eye(4, 3), chunks=2)\n"
        "assert proxdsl.solve('sumsq(X@w - y) + norm1(w)', X=X, y=np.ones(4))['w'][0] == 0.5"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("version", ["2025.4.0", "2025.10.1", "2026.1.0+3.gabc", "0+untagged.1"])
def test_a_dask_that_is_too_old_is_named(monkeypatch, version):
    data = TALL | {"X": da.from_array(TALL["X"])}
    monkeypatch.setattr(dask, "__version__", version)
    proxdsl.Problem(LASSO, data)
    monkeypatch.setattr(dask, "__version__", "2025.1.0")
    with pytest.raises(proxdsl.ModelError, match=r"(?s)this is 2025\.1\.0.*pip install.*2025\.4"):
        proxdsl.solve(LASSO, data)
