"""Rows that come in clusters: how much a mean varies, judged by how its clusters differ.

The variance is the jackknife's over clusters, and goes with Student's t on the effective number
of clusters less one (MacKinnon, Nielsen and Webb, "Cluster-robust inference: a guide to empirical
practice"). It is approximate, and improves with the number of clusters, not of rows.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from trustkit.rows.checked import Rows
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
