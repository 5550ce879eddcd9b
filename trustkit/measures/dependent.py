"""Region tests for rows that come in clusters."""

import numpy as np
from scipy.sparse import csr_array

from trustkit.measures.clusters import ClusterBootstrap, design_effect
from trustkit.measures.effects import Effects
from trustkit.measures.evidence import Evidence, sum_by
from trustkit.measures.null import simulated_pvalue

N_RESAMPLES = 999
_BLOCK = 2000  # regions at a time


def widened(effects: Effects, evidence: Evidence, clusters: np.ndarray) -> Effects:
    """The effects, with bounds as wide as the clusters make them."""
    factor = np.sqrt(design_effect(clusters, evidence.residuals, evidence.variance))
    lower, upper = (effects.effect + factor * (b - effects.effect) for b in effects[1:3])
    return effects._replace(lower=lower, upper=upper)


def clustered_pvalues(
    evidence: Evidence,
    groupings: list[tuple[np.ndarray, int]],
    clusters: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Raw and adjusted p-values, shape (group, check), over the groups of all `groupings`.

    The statistic is a group's standardised sum of residuals. The adjusted p-value compares it
    with the resampled maximum over all groups and checks.
    """
    residuals, variance = evidence.residuals, evidence.variance
    weights, factors = ClusterBootstrap(clusters, N_RESAMPLES, rng).weights(residuals, variance)
    inflation = design_effect(clusters, residuals, variance)
    largest, statistics, raw = np.zeros(N_RESAMPLES), [], []
    for groups, n_groups in groupings:
        scale = np.sqrt(sum_by(groups, variance, n_groups) * inflation).clip(min=1e-12)
        statistic = abs(sum_by(groups, residuals, n_groups)) / scale
        n_larger = np.empty_like(statistic)
        for j in range(residuals.shape[1]):
            parts = (residuals[:, j] / scale[groups, j]).astype(np.float32)
            sums = csr_array((parts, (groups, clusters)), shape=(n_groups, len(weights)))
            for start in range(0, n_groups, _BLOCK):
                block = slice(start, start + _BLOCK)
                resampled = abs(sums[block] @ weights) * factors[j]
                largest = np.maximum(largest, resampled.max(axis=0))
                n_larger[block, j] = (resampled >= statistic[block, j, None] - 1e-5).sum(axis=1)
        statistics.append(statistic)
        raw.append((1 + n_larger) / (1 + N_RESAMPLES))
    return np.vstack(raw), simulated_pvalue(np.vstack(statistics), largest)
