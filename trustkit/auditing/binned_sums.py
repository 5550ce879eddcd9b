"""Adding each row's values to its cell in every view: the audit's innermost loop.

A view's cells begin at its entry of `starts` in `sums`. `layout` (view, 2, 3) gives the numbers of
its three binnings in `cells` (binning, row), and their strides.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array

from trustkit.support.compiling import compiled

MOST_SPARSE_MEMBERSHIPS = 500_000  # rows times views; beyond, the loop repays its compilation


def adder_for(n_memberships: int) -> Callable[..., None]:
    return _add_sparsely if n_memberships <= MOST_SPARSE_MEMBERSHIPS else compiled(_add_in_loops)


def _add_sparsely(
    sums: np.ndarray, starts: np.ndarray, layout: np.ndarray, cells: np.ndarray, values: np.ndarray
) -> None:
    slots = starts[:, None] + (cells[layout[:, 0]] * layout[:, 1, :, None]).sum(axis=1)
    firsts = np.arange(0, slots.size + 1, len(slots))
    entries = np.ones(slots.size, sums.dtype), slots.T.ravel(), firsts
    sums += csc_array(entries, shape=(len(sums), len(values))) @ values


def _add_in_loops(
    sums: np.ndarray, starts: np.ndarray, layout: np.ndarray, cells: np.ndarray, values: np.ndarray
) -> None:
    for view in range(len(layout)):
        for row in range(len(values)):
            slot = starts[view]
            for k in range(3):
                slot += cells[layout[view, 0, k], row] * layout[view, 1, k]
            target, source = sums[slot], values[row]
            for column in range(len(source)):
                target[column] += source[column]
