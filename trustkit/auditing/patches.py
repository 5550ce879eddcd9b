"""The best free-form patch of a grid, for faults that no oval or band fits."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from trustkit.auditing.fitting import Fault

_PER_NAT = 20  # the flow solver counts in whole numbers
_EDGE_COST = 1.0  # about what `patch_cost` charges for each step of an outline
_SURPRISE = 0.02


def fit_patch(fault: Fault, tallies: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The chosen squares, from their `tallies` (4, across, up) and the tally of a first guess.

    For a fault of known size each square has its own gain, and the best trade of gain against
    outline is a minimum cut. The size is then estimated again from the patch.
    """
    chosen = np.zeros(tallies.shape[1:], dtype=bool)
    for _ in range(4):
        nudged = fault.strength(start[:, None] + 1e-4 * np.eye(5)[1:])
        if not np.isfinite(nudged).all():
            break
        gain = np.tensordot((nudged[1:] - nudged[0]) / 1e-4, tallies, axes=1)
        previous, chosen = chosen, _best_cut(gain)
        if (chosen == previous).all():
            break
        start = tallies[:, chosen].sum(axis=1)
    return chosen


def patch_cost(chosen: np.ndarray) -> float:
    """Minus the log-probability of the patch, if each square likely copies two that agree."""
    padded = np.pad(chosen, ((1, 0), (1, 0)))
    left, below = padded[:-1, 1:], padded[1:, :-1]
    chance = np.where(left != below, 0.5, np.where(chosen == left, 1 - _SURPRISE, _SURPRISE))
    return float(-np.log(chance).sum())


def _best_cut(gain: np.ndarray) -> np.ndarray:
    square = np.arange(gain.size).reshape(gain.shape)
    source, sink = np.full(gain.size, gain.size), np.full(gain.size, gain.size + 1)
    a = np.r_[square[:-1].ravel(), square[:, :-1].ravel()]
    b = np.r_[square[1:].ravel(), square[:, 1:].ravel()]
    pull = gain.ravel().clip(-5 * _EDGE_COST, 5 * _EDGE_COST)  # more than four edges decides alone
    nats = np.r_[np.full(2 * len(a), _EDGE_COST), pull.clip(min=0), (-pull).clip(min=0)]
    ends = np.r_[a, b, source, square.ravel()], np.r_[b, a, square.ravel(), sink]
    capacities = np.round(nats * _PER_NAT).astype(np.int32)
    graph = coo_array((capacities, np.array(ends, np.int32)), shape=(gain.size + 2,) * 2).tocsr()
    unused = (graph - maximum_flow(graph, source[0], sink[0]).flow) > 0
    return np.isin(square, breadth_first_order(unused, source[0], return_predecessors=False))
