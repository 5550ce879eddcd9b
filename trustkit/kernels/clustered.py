"""The sums of `kernels.pairs` for rows that come in clusters.

With s_g = Σ φ_i e_i over cluster g, the pairs from different clusters sum to |Σ s_g|² - Σ |s_g|².
Under the null each s_g has mean zero, so a resample gives each a random sign. That is the wild
cluster bootstrap.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from trustkit.kernels.low_rank import LowRankKernel
from trustkit.kernels.pairs import PairSums
from trustkit.kernels.space import KernelSpace
from trustkit.predictions.base import residual_variance
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import PIECE_ROWS
from trustkit.support.computing import progress, stream, sum_by

_CLUSTERS_AT_ONCE = 512  # each holds a sum for every feature of every kernel


def sums_between_clusters(
    kernels: Sequence[LowRankKernel],
    space: KernelSpace,
    rows: Rows,
    seed: int,
    batch: int,
    n_resamples: int,
) -> PairSums:
    assert rows.design.clusters is not None
    points, rng = space.points(rows), stream(seed, 1 + batch)
    residuals = rows.design.weights[:, None] * space.residuals(rows, seed)
    centre = np.concatenate([0 * k.centre if k.is_overall else k.centre for k in kernels])
    explained = np.zeros(len(centre) + 1)

    def features(piece: np.ndarray) -> np.ndarray:
        """Those of all kernels, and then a constant, by whose sum they are centred."""
        table = np.hstack([*(k.features(points[piece]) for k in kernels), np.ones((len(piece), 1))])
        explained[:] += np.square(table).sum(axis=0)
        return table

    total, own, centred_own = np.zeros((3, len(centre), residuals.shape[1]))
    signed = np.zeros((*total.shape, 1 + n_resamples))
    for sums in cluster_sums(features, residuals, rows.design.clusters):
        plain, constant = sums[:, :-1], sums[:, -1:]
        centred = plain - centre[:, None] * constant
        signs = np.where(rng.random((len(sums), 1 + n_resamples)) < 0.5, -1.0, 1.0)
        signs[:, 0] = 1  # the data themselves
        total += plain.sum(axis=0)
        own += np.square(plain).sum(axis=0)
        centred_own += np.square(centred).sum(axis=0)
        signed += np.tensordot(centred, signs, axes=(0, 0))

    tested = signed**2 - centred_own[:, :, None]
    tested[:, :, 1:] *= _shortfall(space, rows, residuals)[:, None]
    starts = np.cumsum([0, *(kernel.basis.rank for kernel in kernels[:-1])])
    return PairSums(
        np.add.reduceat(tested.sum(axis=1), starts),
        np.add.reduceat((total**2 - own).sum(axis=1), starts),
        len(rows) - np.add.reduceat(explained[:-1], starts),
    )


def cluster_sums(
    features: Callable[[np.ndarray], np.ndarray], values: np.ndarray, clusters: np.ndarray
) -> Iterator[np.ndarray]:
    """Σ φ_i v_i in each cluster, shape (cluster, feature, column of `values`).

    `features` gives φ for some row numbers. To bound memory, a few clusters come at a time.
    """
    order, edges = np.argsort(clusters, kind="stable"), np.r_[0, np.bincount(clusters).cumsum()]
    for first in progress(range(0, len(edges) - 1, _CLUSTERS_AT_ONCE), "Summing over clusters"):
        last = min(first + _CLUSTERS_AT_ONCE, len(edges) - 1)
        members, sums = order[edges[first] : edges[last]], 0.0
        for piece in np.split(members, range(PIECE_ROWS, len(members), PIECE_ROWS)):
            table, place = features(piece), clusters[piece] - first
            sums += np.dstack(
                [sum_by(place, table * v[:, None], last - first) for v in values[piece].T]
            )
        yield np.asarray(sums)


def _shortfall(space: KernelSpace, rows: Rows, residuals: np.ndarray) -> np.ndarray:
    """For each aspect: the residuals' predicted variance over the one seen, if that is smaller.

    Rare events that happen not to occur leave almost no scatter, which would pass for great
    precision. So, as for a region, the clusters only tell the design effect.
    """
    prediction = space.held_out(rows)
    variance = residual_variance(prediction.aspects, prediction.chances())
    seen = np.square(residuals).sum(axis=0)
    return np.maximum(rows.design.weights**2 @ variance / np.maximum(seen, 1e-30), 1)
