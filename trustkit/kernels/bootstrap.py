"""A null distribution for rows that come in clusters: a studentised bootstrap of cluster sums.

Any statistic here is built from sums of residuals. With s_g the part of a sum that cluster g
gives and a_g the cluster's share of the rows, s_g - a_g Σs has mean zero whatever the model's
bias, and resampling clusters imitates how the sum varies. Each resample is then scaled by
√(V / V*): the scatter of the centred cluster sums in the data, over that in the resample. It is
approximate, and improves with the number of clusters, not of rows.
"""

import numpy as np


class ClusterBootstrap:
    """`n_resamples` draws of the clusters with replacement. `codes` are numbered from 0.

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
