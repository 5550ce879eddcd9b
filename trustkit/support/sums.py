"""Sums over groups of rows, and over pieces of a table in an order that no thread can change."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from operator import call

import numpy as np
from scipy.sparse import csc_array
from threadpoolctl import ThreadpoolController

Sums = tuple[np.ndarray, ...]
_FEWEST_THREADED = 6  # tasks
_MOST_THREADS = 4  # each holds a piece's matrices


def sum_by(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of `values`, a column or a table, within each group.

    >>> sum_by(np.array([1, 0, 1]), np.array([[1, 10], [2, 20], [3, 30]]), 2)
    array([[ 2., 20.],
           [ 4., 40.]])
    """
    n_rows = len(groups)
    membership = csc_array((np.ones(n_rows), groups, np.arange(n_rows + 1)), (n_groups, n_rows))
    membership.check_format()  # SciPy would write out of bounds for a group that is not there
    return membership @ values


def add_up(parts: Iterable[Sums | None]) -> Sums | None:
    """Add tuples of arrays, in order. None stands for a chunk without rows."""
    total = None
    for part in parts:
        if part is not None:
            total = part if total is None else tuple(map(np.add, total, part))
    return total


@contextmanager
def in_threads(tasks: Sequence[Callable[[], Sums]]) -> Iterator[Iterator[Sums]]:
    """The tasks' results in order. They share out BLAS's threads, so all else is parallel too."""
    n_cores = 1
    if len(tasks) >= _FEWEST_THREADED:
        n_cores = min((library["num_threads"] for library in _blas().info()), default=1)
    n_threads = min(n_cores, _MOST_THREADS)
    if n_threads == 1:
        yield (task() for task in tasks)
        return
    with _blas().limit(limits=n_cores // n_threads), ThreadPoolExecutor(n_threads) as pool:
        try:
            yield pool.map(call, tasks)
        finally:
            pool.shutdown(cancel_futures=True)  # so that an interrupt does not wait for them all


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
