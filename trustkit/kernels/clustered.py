"""The sums of `kernels.pairs` for dependent rows: over pairs from different clusters."""

from collections.abc import Iterator, Sequence

import numpy as np

from trustkit.kernels.low_rank import LowRankKernel
from trustkit.kernels.pairs import PairSums
from trustkit.rows.chunked import PIECE_ROWS
from trustkit.support.computing import progress, sum_by

_CLUSTERS_AT_ONCE = 512  # each holds a sum for every feature of every kernel


class ClusterBootstrap:
    """`n_resamples` draws of the clusters with replacement. `codes` are numbered from 0.

    With s_g the part of a sum that cluster g gives and a_g its share of the weight, s_g - a_g Σs
    has mean zero whatever the model's bias, and resampling clusters imitates how the sum varies.

    `counts` (cluster, 1 + resample) says how often each cluster was drawn. Its first column is
    the data themselves, each cluster once, and so is the first column of all that follows.
    """

    def __init__(
        self,
        codes: np.ndarray,
        n_resamples: int,
        rng: np.random.Generator,
        weights: np.ndarray | None = None,
    ) -> None:
        self.codes = codes
        sizes = np.bincount(codes, weights)
        self.shares = sizes / sizes.sum()
        n_clusters = len(self.shares)
        self.counts = np.ones((n_clusters, 1 + n_resamples), dtype=np.uint8, order="F")
        self.size = np.ones(1 + n_resamples)  # of a resample, relative to the data
        self._square_shares = np.full(1 + n_resamples, self.shares @ self.shares)
        for column in range(1, 1 + n_resamples):
            drawn = rng.integers(n_clusters, size=n_clusters)
            self.counts[:, column] = np.bincount(drawn, minlength=n_clusters)
            shares = self.shares[drawn]
            self.size[column], self._square_shares[column] = shares.sum(), shares @ shares

    def moments(self, sums: np.ndarray, clusters: slice = slice(None)) -> np.ndarray:
        """What `deviation` and `scatter` need of the sums (cluster, column) of some clusters.

        The moments of different clusters add up.
        """
        terms = np.stack([sums.T, sums.T * self.shares[clusters], sums.T**2])
        return terms @ self.counts[clusters].astype(float)

    def deviation(self, moments: np.ndarray) -> np.ndarray:
        """Each resample's total of the centred cluster sums."""
        return moments[0] - moments[0, :, :1] * self.size

    def scatter(self, moments: np.ndarray) -> np.ndarray:
        """Each resample's sum of squares of its cluster sums, about its own mean."""
        mean = moments[0] / self.size
        return np.maximum(moments[2] - 2 * mean * moments[1] + mean**2 * self._square_shares, 0)


def studentising_ratio(scatter: np.ndarray, independent: np.ndarray) -> np.ndarray:
    """V / V* for each resample, from `scatter` (statistic, 1 + resample).

    V is never less than `independent`, the variance that independent rows would have. Rare events
    that happen not to occur leave almost no scatter, which would pass for great precision.
    """
    pooled = np.maximum(scatter[:, :1], independent[:, None])
    return pooled / np.maximum(scatter[:, 1:], 1e-12 * pooled + 1e-300)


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
