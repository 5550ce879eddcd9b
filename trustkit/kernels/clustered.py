"""The sums of `kernels.pairs` for dependent rows: over pairs from different clusters."""

from collections.abc import Iterator, Sequence

import numpy as np

from trustkit.kernels.low_rank import LowRankKernel
from trustkit.kernels.pairs import PairSums
from trustkit.measures.clusters import ClusterBootstrap, studentising_ratio
from trustkit.rows.chunked import PIECE_ROWS
from trustkit.support.progress import progress
from trustkit.support.sums import sum_by

_CLUSTERS_AT_ONCE = 512  # each holds a sum for every feature of every kernel


def sums_between_clusters(
    kernels: Sequence[LowRankKernel],
    points: np.ndarray,
    residuals: np.ndarray,
    variance: np.ndarray,
    bootstrap: ClusterBootstrap,
) -> PairSums:
    """With s_g = Σ φ_i e_i over cluster g, the statistic is |Σ s_g|² - Σ |s_g|².

    Its resamples take the centred s_g, and are studentised by the variance pooled over φ.
    """
    codes, n_aspects = bootstrap.codes, residuals.shape[1]
    centre = np.concatenate([0 * k.centre if k.is_overall else k.centre for k in kernels])
    starts = np.cumsum([0, *(kernel.basis.rank for kernel in kernels[:-1])])
    moments = np.zeros((3, len(centre) * n_aspects, len(bootstrap.size)))
    total, own = np.zeros((2, len(centre) * n_aspects))
    independent, explained = np.zeros((2, len(centre)))
    for clusters, pieces in pieces_by_cluster(codes):
        sums = np.zeros((clusters.stop - clusters.start, len(centre) + 1, n_aspects))
        for rows in pieces:
            features = np.hstack(
                [*(k.features(points[rows]) for k in kernels), np.ones((len(rows), 1))]
            )
            sums += projections(features, residuals[rows], codes[rows], clusters)
            independent += variance[rows].sum(axis=1) @ (features[:, :-1] - centre) ** 2
            explained += (features[:, :-1] ** 2).sum(axis=0)
        plain = sums[:, :-1].reshape(len(sums), -1)
        total += plain.sum(axis=0)
        own += (plain**2).sum(axis=0)
        centred = sums[:, :-1] - centre[:, None] * sums[:, -1:]
        moments += bootstrap.moments(centred.reshape(len(sums), -1), clusters)

    def per_kernel(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts * n_aspects)

    scatter = per_kernel(bootstrap.scatter(moments))
    tested = per_kernel(bootstrap.deviation(moments) ** 2) - scatter
    tested[:, 1:] *= studentising_ratio(scatter, np.add.reduceat(independent, starts))
    tested[:, 0] = per_kernel(moments[0, :, 0] ** 2 - moments[2, :, 0])
    missed = len(codes) - np.add.reduceat(explained, starts)
    return PairSums(tested, per_kernel(total**2 - own), missed)


def projections(
    features: np.ndarray, values: np.ndarray, codes: np.ndarray, clusters: slice
) -> np.ndarray:
    """Σ φ_i v_i within each of some clusters, shape (cluster, feature, column of `values`)."""
    place, n_clusters = codes - clusters.start, clusters.stop - clusters.start
    return np.dstack([sum_by(place, features * column[:, None], n_clusters) for column in values.T])


def pieces_by_cluster(codes: np.ndarray) -> Iterator[tuple[slice, list[np.ndarray]]]:
    """A few clusters at a time, with their rows in pieces, so that memory stays bounded."""
    order, edges = np.argsort(codes, kind="stable"), np.r_[0, np.bincount(codes).cumsum()]
    for first in progress(range(0, len(edges) - 1, _CLUSTERS_AT_ONCE), "Summing over clusters"):
        last = min(first + _CLUSTERS_AT_ONCE, len(edges) - 1)
        members = order[edges[first] : edges[last]]
        yield slice(first, last), np.split(members, range(PIECE_ROWS, len(members), PIECE_ROWS))
