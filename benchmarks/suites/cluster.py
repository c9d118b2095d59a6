"""A matrix on disk, read by a Dask cluster with less than half its size in memory."""

import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import proxdsl
from benchmarks import generate, timing
from benchmarks.case import ACCURACY
from benchmarks.tables import duration, figure, markdown
from proxdsl.far.chunked import Chunked

WORKERS, WORKER_MEMORY = 2, 500e6
CHUNK = 4e6  # entries
CAP = 40.0  # seconds for each of the peer's settings


class Case(NamedTuple):
    shape: tuple[int, int]
    correlation: float
    share: float  # of the weight that zeroes w
    is_logistic: bool = False

    @property
    def text(self) -> str:
        fit = "sum(logistic_loss(X@w, y))" if self.is_logistic else "sumsq(X@w - y)"
        return f"{fit} + lam*norm1(w)"

    def losses(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, z) - y * z if self.is_logistic else (z - y) ** 2


CASES = {
    "cluster-lasso-tall": Case((1_400_000, 200), 0.7, 0.02),
    "cluster-lasso-wide": Case((14_000, 20_000), 0.7, 0.02),
    "cluster-logistic": Case((1_400_000, 200), 0.7, 0.02, is_logistic=True),
}


def write(case: Case, seed: int, folder: Path) -> tuple[list[Path], np.ndarray, float]:
    """A file for each chunk of X, with y and the weight."""
    rng, (n, p) = np.random.default_rng(seed), case.shape
    w, rows = generate.coefficients(rng, p, 40) / 6, int(CHUNK / p)
    files, ys, slopes = [folder / f"{k}.npy" for k in range(n // rows)], [], np.zeros(p)
    for file in files:
        np.save(file, X := generate.dense_design(rng, rows, p, case.correlation))
        z = X @ w
        ys.append(generate.labels(rng, z).clip(0) if case.is_logistic else generate.noisy(rng, z))
        slopes += (ys[-1] - 0.5 if case.is_logistic else 2 * ys[-1]) @ X
    return files, np.concatenate(ys), case.share * generate.zeroing_weight(slopes)


def objectives(case: Case, files: list[Path], y: np.ndarray, lam: float, ws: Any) -> np.ndarray:
    parts = zip(files, np.split(y, len(files)), strict=True)
    fits = sum(case.losses(ws @ np.load(file).T, own).sum(axis=1) for file, own in parts)
    return fits + lam * np.abs(ws).sum(axis=1)


@contextmanager
def counted() -> Iterator[dict[str, float]]:
    """The passes over X, and the bytes that go to the workers and come from their chunks."""
    counts, plain = {"passes": 0.0, "bytes": 0.0}, Chunked.run

    def run(store: Chunked, task: Any, pieces: list[Any]) -> np.ndarray:
        result = plain(store, task, pieces)
        counts["passes"] += len(pieces) / len(store.blocks)
        counts["bytes"] += sum(piece.by_row.nbytes for piece in pieces) + result.nbytes
        counts["bytes"] += WORKERS * sum(array.nbytes for array in task.shared if array is not None)
        counts["bytes"] += result.nbytes * (len(pieces) - 1) * task.adds  # at most
        return result

    with mock.patch.object(Chunked, "run", run):
        yield counts


def peer_traces(case: Case, X: Any, y: np.ndarray, lam: float) -> Iterator[tuple[str, Any, Any]]:
    """For each of dask-glm's methods, the times and the iterates, which its prox gives away."""
    import dask.array as da
    from dask_glm import algorithms, families, regularizers

    class Watched(regularizers.L1):
        def proximal_operator(self, beta: Any, step: float) -> Any:
            iterates.append(np.asarray(new := super().proximal_operator(beta, step)))
            times.append(time.perf_counter() - began)
            if times[-1] > CAP:
                raise TimeoutError
            return new

    curvature = (0.1 if case.is_logistic else 1.0) * X.chunks[0][0]
    family = families.Logistic if case.is_logistic else families.Normal
    settings = {"proximal_grad": {"tol": 0}, "admm": {"rho": curvature, "abstol": 0, "reltol": 0}}
    for name, options in settings.items():
        times, iterates, began = list[float](), list[Any](), time.perf_counter()
        with suppress(TimeoutError):
            getattr(algorithms, name)(
                X,
                da.from_array(y, X.chunks[:1]),
                regularizer=Watched(),
                lamduh=lam,
                family=family,
                max_iter=10**6,
                normalize=False,
                **options,
            )
        yield name, np.array(times), np.array(iterates)


def measure(case: Case, seed: int, with_peer: bool) -> dict[str, Any]:
    import dask
    import dask.array as da
    from dask.distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": WORKER_MEMORY}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as cluster,
        Client(cluster),
    ):
        files, y, lam = write(case, seed, Path(folder))
        shape = len(y) // len(files), case.shape[1]
        X = da.concatenate([da.from_delayed(dask.delayed(np.load)(f), shape, float) for f in files])

        def solve() -> Any:
            return proxdsl.solve(case.text, X=X, y=y, lam=lam)

        tracemalloc.start()
        with counted() as record:
            solve()
        record |= {"client": tracemalloc.get_traced_memory()[1], "size": X.nbytes}
        tracemalloc.stop()
        record["pass"] = timing.least_time(X.sum().compute, 0, 2)[0]
        record["seconds"], result = timing.least_time(solve, 0, 2)
        (value,) = objectives(case, files, y, lam, result["w"][None])
        assert result.status == "optimal" and abs(result.value - value) < 1e-9 * value
        found = []
        for name, times, iterates in peer_traces(case, X, y, lam) if with_peer else ():
            errors = objectives(case, files, y, lam, iterates) / value - 1
            first = np.argmax(errors <= max(ACCURACY, errors.min()))
            seconds = times[first] if errors[first] <= ACCURACY else times[-1]
            found.append((max(errors[first], ACCURACY), seconds, name))
    return record | dict(
        zip(("error", "peer_seconds", "peer"), min(found, default=()), strict=False)
    )


def cells(case: Case, record: dict[str, Any]) -> list[str]:
    sizes = [f"{record[name] / 1e6:,.0f} MB" for name in ("size", "bytes", "client")]
    own = ["{:,} × {:,}".format(*case.shape), sizes[0], duration(record["pass"])]
    own += [duration(record["seconds"]), f"{record['passes']:.0f}", *sizes[1:]]
    if "peer" not in record:
        return [*own, "", ""]
    is_short = bool(record["error"] > ACCURACY)
    peer = f"{record['peer']}, {duration(record['peer_seconds'])}"
    ratio = f"{'over ' * is_short}{figure(record['peer_seconds'] / record['seconds'])}x"
    return [*own, peer + f", still {record['error']:.0e} off" * is_short, ratio]


def run(seed: int, wanted: Callable[[str], Any], ours_only: bool) -> tuple[str, dict[str, Any]]:
    """The table, and its figures by case."""
    cases, with_peer = {}, not ours_only and find_spec("dask_glm") is not None
    for name in filter(wanted, CASES):
        print(name, file=sys.stderr)
        cases[name] = measure(CASES[name], seed, with_peer)
    header = ["case", "data", "X", "`X.sum()`", "proxdsl", "passes", "moved", "client's memory"]
    rows = [[name, *cells(CASES[name], record)] for name, record in cases.items()]
    return markdown([*header, "dask-glm", "ratio"], rows) if cases else "", cases
