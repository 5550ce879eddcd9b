"""The same seed and chunks give the same answer, whoever computes them."""

import os

import dask
import dask.dataframe as dd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import trustkit as tk
from benchmarks.simulations.chunks import make_chunk
from trustkit.kernels.pairs import PairSummand

N_CHUNKS = 5


@pytest.fixture(scope="module", autouse=True)
def narrow_tree():
    """So that the sums of a few chunks already form a tree."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trustkit.rows.dask_collections._FAN_IN", 2)
        yield


def analyse(frame):
    x, y, prediction = frame[["x1", "x2"]], frame["y"], tk.Probabilities(frame["p"])
    scored = tk.score_regions(tk.group_regions(frame["site"]), y, prediction, rng=0)
    fix = tk.LocalRecalibrator().fit(x, y, prediction)
    return [run_test(frame), scored.drop_dims("sample"), fix.to_dataset()]


def run_test(frame):
    x, y, prediction = frame[["x1", "x2"]], frame["y"], tk.Probabilities(frame["p"])
    return tk.elce_test(x, y, prediction, n_resamples=19, rng=0)


def make_frame():
    return dd.from_map(make_chunk, range(N_CHUNKS), n_rows=200)


@pytest.fixture(scope="module")
def expected():
    with dask.config.set(scheduler="synchronous"):
        return analyse(make_frame())


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        # By default the cluster gives up on a worker that takes 15 seconds to come back.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "5 minutes"}),
        LocalCluster(n_workers=2, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def on_workers(client):
    return analyse(make_frame())


def test_two_workers_give_what_one_process_gives(expected, on_workers):
    for result, alone in zip(on_workers, expected, strict=True):
        xr.testing.assert_allclose(result, alone, rtol=1e-6, atol=1e-12)


def crash_in_the_second_piece():
    """Make this worker die while it holds a finished sum. Its nanny starts a sound one."""
    original, calls = PairSummand.__call__, []

    def doomed(self, rows, key):
        calls.append(key)
        if len(calls) == 2:
            os._exit(1)
        return original(self, rows, key)

    PairSummand.__call__ = doomed


def test_a_worker_restarted_midway_changes_nothing(client, on_workers):
    before = client.run(os.getpid)
    client.run(crash_in_the_second_piece, workers=[next(iter(before))])
    result = run_test(make_frame())
    client.wait_for_workers(2, timeout=120)
    assert len(set(client.run(os.getpid).values()) - set(before.values())) == 1
    xr.testing.assert_identical(result, on_workers[0])
