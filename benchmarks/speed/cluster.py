"""10,000,000 rows from Parquet, on two Dask workers of 1 GB each.

python -m benchmarks.speed.cluster [--rows N] [--resamples N]
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster
from scipy.special import expit

import trustkit as tk
from benchmarks.simulations.chunks import make_chunk
from benchmarks.speed.memory import peak_megabytes

CHUNK_ROWS = 250_000


def jobs(frame: dd.DataFrame, n_resamples: int) -> dict[str, Callable[[], str]]:
    x, y, prediction = frame[["x1", "x2"]], frame["y"], tk.Probabilities(frame["p"])

    def test(bandwidth: float | None) -> str:
        result = tk.elce_test(x, y, prediction, bandwidth=bandwidth, n_resamples=n_resamples, rng=0)
        return f"p = {float(result.pvalue):.3f}"

    def score() -> str:
        scored = tk.score_regions(tk.group_regions(frame["site"]), y, prediction)
        flagged = scored.description.values[scored.verdict.values == "miscalibrated"]
        return f"miscalibrated: {', '.join(flagged)}"

    def recalibrate() -> str:
        fix = tk.LocalRecalibrator().fit(x, y, prediction)
        probe = fix.bias(pd.DataFrame({"x1": [0.0], "x2": [1.0]}), tk.Probabilities([0.5]))
        truth = 0.95 * expit(0.1) + 0.05 * expit(0.6) - 0.5
        return f"bias at (0, 1) is {probe.bias.item():.4f}, truly {truth:.4f}"

    return {
        "score_regions, 20 groups": score,
        "elce_test, one bandwidth": lambda: test(1.0),
        "elce_test, default": lambda: test(None),
        "LocalRecalibrator.fit": recalibrate,
    }


def main(n_rows: int, n_resamples: int) -> None:
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, memory_limit="1GB", **options) as cluster,
        Client(cluster) as client,
    ):
        for number, start in enumerate(range(0, n_rows, CHUNK_ROWS)):
            chunk = make_chunk(number, min(CHUNK_ROWS, n_rows - start))
            chunk.to_parquet(Path(folder, f"{number:04}.parquet"))
        workers = client.run(os.getpid)
        print(f"{n_rows:,} rows, {n_resamples} resamples")
        print(f"{'':<28}{'seconds':>8}{'CPU s':>8}{'worker MB':>11}{'client MB':>11}")
        for name, job in jobs(dd.read_parquet(folder), n_resamples).items():
            start, cpu_before = time.perf_counter(), sum(client.run(time.process_time).values())
            answer = job()
            seconds = time.perf_counter() - start
            cpu = sum(client.run(time.process_time).values()) - cpu_before
            peaks = f"{max(client.run(peak_megabytes).values()):11.0f}{peak_megabytes():11.0f}"
            print(f"{name:<28}{seconds:8.1f}{cpu:8.1f}{peaks}  {answer}", flush=True)
        if client.run(os.getpid) != workers:
            sys.exit("A worker was restarted, probably for passing its memory limit.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--resamples", type=int, default=199)
    arguments = parser.parse_args()
    main(arguments.rows, arguments.resamples)
