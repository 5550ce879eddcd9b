"""Time one workload in a process of its own, so that its peak memory is its own too."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import NamedTuple

from benchmarks.speed.memory import peak_megabytes
from benchmarks.speed.workloads import WORKLOADS

# Only large inputs start Numba, so these need a large first call.
_COMPILED = (
    "merge_regions",
    "trust_regions",
    "rescore",
    "merge and score",
    "merge and score, independent",
)
_PATIENCE = 4.0  # seconds spent on repeats
_MOST_REPEATS = 20


class Figure(NamedTuple):
    seconds: float  # of CPU time, in the quickest repeat
    megabytes: float


@cache
def timed(name: str, n_rows: int) -> Figure:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.speed.workloads"])
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_run, name, n_rows).result()


def _run(name: str, n_rows: int) -> Figure:
    warm_up = WORKLOADS[name](60_000 if name in _COMPILED else 2000)
    warm_up()
    call = WORKLOADS[name](n_rows)
    times = []
    while sum(times) < _PATIENCE and len(times) < _MOST_REPEATS:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return Figure(min(times), peak_megabytes())
