"""Rows that come in clusters: how much a statistic varies, told by how its clusters differ.

The variance is the jackknife's over clusters, and goes with Student's t on the effective number
of clusters less one (MacKinnon, Nielsen and Webb, "Cluster-robust inference: a guide to empirical
practice"). The largest of many dependent statistics has no such formula, and takes a studentised
bootstrap instead. Both are approximate, and improve with the number of clusters, not of rows.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from trustkit.rows.checked import Rows, effective_size
from trustkit.support.checks import InputError, warn
from trustkit.support.sums import sum_by

MIN_CLUSTERS = 10  # with fewer, their scatter is known no better than within a factor of two
_FEW_CLUSTERS = 15  # effective ones
_LEAST_FREEDOM = 0.5  # with less, all the weight lies on one cluster, whose scatter is unknown


def require_enough_clusters(codes: np.ndarray, weights: np.ndarray | None = None) -> None:
    sizes = np.bincount(codes, weights)
    shares = sizes / sizes.sum()
    if len(shares) < MIN_CLUSTERS:
        raise InputError(
            f"clusters must name at least {MIN_CLUSTERS} clusters, but names {len(shares)}. "
            "So few say nothing about how clusters vary.",
            argument="clusters",
        )
    if (effective := 1 / (shares @ shares)) < _FEW_CLUSTERS:
        warn(
            f"The {len(shares)} clusters weigh as much as {effective:.0f} of equal size, so the "
            "p-values are rough and only a large fault can show.",
            argument="clusters",
        )


def cluster_weights(rows: Rows) -> np.ndarray:
    """The summed weight of each cluster. Without clusters, each row is one."""
    weights = rows.weights_or_ones
    return weights if rows.clusters is None else np.bincount(rows.clusters, weights)


class Estimate(NamedTuple):
    """Numbers with their standard errors and degrees of freedom, in arrays of one shape."""

    value: np.ndarray
    standard_error: np.ndarray
    freedom: np.ndarray

    @property
    def pvalue(self) -> np.ndarray:
        """Two-sided, against a true value of zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            pvalue = 2 * special.stdtr(self.freedom, -abs(self.value) / self.standard_error)
        return np.where(self.freedom >= _LEAST_FREEDOM, np.nan_to_num(pvalue, nan=1), 1)

    def margin(self, alpha: float) -> np.ndarray:
        """How far to either side lies a bound that fails with probability `alpha`."""
        freedom, place = np.unique(self.freedom, return_inverse=True)  # quantiles are slow
        quantile = -special.stdtrit(freedom.clip(min=_LEAST_FREEDOM), alpha)[place]
        return np.where(self.freedom >= _LEAST_FREEDOM, quantile * self.standard_error, np.inf)


def mean_in_sets(
    values: np.ndarray,
    inside: np.ndarray,
    weights: np.ndarray | None = None,
    clusters: np.ndarray | None = None,
    *,
    against_rest: bool = False,
) -> Estimate:
    """The mean of `values` in each set of rows, or that minus their mean in the other rows.

    `inside` has shape (row, set), and `values` (row,) or the same. Sets may overlap.

    >>> inside = np.array([[True], [True], [False], [False]])
    >>> gap = mean_in_sets(np.array([4.0, 6, 0, 2]), inside, against_rest=True)
    >>> gap.value, gap.standard_error**2
    (array([4.]), array([2.]))
    """
    values = values.reshape(len(values), -1)
    weight = np.ones((len(values), 1)) if weights is None else weights[:, None]
    mean, deviations, freedom = _jackknife_mean(values, weight * inside, clusters)
    if against_rest:
        rest = _jackknife_mean(values, weight * ~inside, clusters)
        mean, deviations = mean - rest[0], deviations - rest[1]
        freedom = np.minimum(freedom, rest[2])
    return Estimate(mean, np.linalg.norm(deviations, axis=0), freedom)


def cluster_totals(
    residuals: np.ndarray,
    weights: np.ndarray,
    clusters: np.ndarray,
    groups: np.ndarray,
    n_groups: int,
) -> dict[str, np.ndarray]:
    """For each group: the variance of its mean residuals, and its clusters' Σ share²."""
    n_clusters = clusters.max() + 1
    part, keys = pd.factorize(groups.astype(np.int64) * n_clusters + clusters)
    group = keys // n_clusters
    sizes = sum_by(part, weights, len(keys))[:, None]
    sums = sum_by(part, weights[:, None] * residuals, len(keys))
    total = sum_by(group, sizes, n_groups)[group]
    shares, parts = sizes / total, sums / total
    concentration = sum_by(group, shares**2, n_groups)
    mean = sum_by(group, parts, n_groups)
    deviations = _deviations(parts, shares, mean[group], concentration[group])
    return {
        "cluster_variance": sum_by(group, deviations**2, n_groups),
        "cluster_concentration": concentration,
    }


def mean_over_pairs(terms: np.ndarray, sizes: np.ndarray) -> Estimate:
    """A U-statistic, from each cluster's weight and its summed term with all others."""
    pairs = sizes * (sizes.sum() - sizes)
    without_each = (terms.sum() - 2 * terms) / (pairs.sum() - 2 * pairs)
    error = np.sqrt(len(terms) - 1) * without_each.std()
    return Estimate(terms.sum() / pairs.sum(), error, np.asarray(effective_size(sizes) - 1))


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


def _jackknife_mean(
    values: np.ndarray, weights: np.ndarray, clusters: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column of `weights`: the mean, each cluster's deviation, the degrees of freedom."""
    with np.errstate(divide="ignore", invalid="ignore"):  # an empty set has no mean
        shares = weights / weights.sum(axis=0)
    parts = shares * values
    if clusters is not None:
        shares, parts = (sum_by(clusters, each, clusters.max() + 1) for each in (shares, parts))
    mean, concentration = parts.sum(axis=0), (shares**2).sum(axis=0)
    return mean, _deviations(parts, shares, mean, concentration), 1 / concentration - 1


def _deviations(
    parts: np.ndarray, shares: np.ndarray, mean: np.ndarray, concentration: np.ndarray
) -> np.ndarray:
    """How far leaving out each cluster moves the mean. Their squares add up to its variance."""
    moved = (parts - shares * mean) / np.maximum(1 - shares, 1e-12)
    return moved * np.sqrt(np.maximum(1 - concentration, 0))
