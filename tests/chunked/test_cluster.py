"""The same seed and chunks give the same answer, whoever computes them."""

import os
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.dataframe as dd
import pytest
import xarray as xr
from distributed import Client, Event, LocalCluster

import trustkit as tk
from benchmarks.cluster import make_chunk

N_CHUNKS = 20  # enough for the sums to form a tree


def analyse(frame):
    x, y, prediction = frame[["x1", "x2"]], frame["y"], tk.Probabilities(frame["p"])
    scored = tk.score_regions(tk.group_regions(frame["site"]), y, prediction, rng=0)
    fix = tk.LocalRecalibrator().fit(x, y, prediction)
    return [run_test(frame), scored.drop_dims("sample"), fix.to_dataset()]


def run_test(frame):
    x, y, prediction = frame[["x1", "x2"]], frame["y"], tk.Probabilities(frame["p"])
    return tk.elce_test(x, y, prediction, n_resamples=19, rng=0)


def make_frame():
    return dd.from_map(make_chunk, range(N_CHUNKS), n_rows=150)


@pytest.fixture(scope="module")
def expected():
    with dask.config.set(scheduler="synchronous"):
        return analyse(make_frame())


@pytest.fixture(scope="module")
def client(expected):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def test_two_workers_give_what_one_process_gives(client, expected):
    for result, alone in zip(analyse(make_frame()), expected, strict=True):
        xr.testing.assert_allclose(result, alone, rtol=1e-6, atol=1e-12)


def test_a_worker_restarted_midway_changes_nothing(client, expected):
    def hold_up_one_piece():
        """On each worker: stop in the fourth piece of the resampling, until told to go on."""
        from trustkit.kernels.sums import Summand

        original, calls = Summand.__call__, []

        def held(self, rows, key):
            calls.append(key)
            if len(calls) == 4:
                Event("midway").set()
                Event("go on").wait()
            return original(self, rows, key)

        Summand.__call__ = held

    undisturbed = run_test(make_frame())
    before = client.run(os.getpid)
    client.run(hold_up_one_piece)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_test, make_frame())
        try:
            assert Event("midway").wait(120)
            client.restart_workers([next(iter(before))])
            assert not running.done()
        finally:
            Event("go on").set()
        xr.testing.assert_identical(running.result(), undisturbed)
    assert len(set(client.run(os.getpid).values()) & set(before.values())) == 1
