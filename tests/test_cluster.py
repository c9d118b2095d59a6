"""Dask's distributed scheduler, with workers in processes of their own."""

import os

import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster

import proxdsl

TEXT = "sum(logistic_loss(X@w + b, y)) + 5*norm1(w) over w, b"


@pytest.fixture
def client(tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as own,
    ):
        yield own


def test_the_answer_is_the_same_after_a_worker_is_lost(client, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 30))
    y = X[:, :3].sum(axis=1) + random.logistic(size=2000) > 0
    da.to_npy_stack(tmp_path / "X", da.from_array(X, chunks=(200, -1)))
    data = {"X": da.from_npy_stack(tmp_path / "X").persist(), "y": da.from_array(y, chunks=200)}
    whole, lost = proxdsl.solve(TEXT, data), []

    def lose_a_worker(result):
        if not lost:
            lost.append(next(iter(client.scheduler_info()["workers"])))
            client.run(os._exit, 1, workers=lost, on_error="ignore")

    result = proxdsl.solve(TEXT, data, callback=lose_a_worker)
    assert lost[0] not in client.scheduler_info()["workers"]
    np.testing.assert_allclose(result["w"], whole["w"], atol=1e-12)
    assert result.value == pytest.approx(proxdsl.solve(TEXT, X=X, y=y).value, rel=1e-6)
