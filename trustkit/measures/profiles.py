"""Mean prediction and mean outcome along one column."""

from typing import NamedTuple

import numpy as np

MAX_POINTS = 30
ROWS_PER_BIN = 60


class Profile(NamedTuple):
    position: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray
    margin: np.ndarray  # two standard errors of observed minus predicted; NaN for a single row


def profile_along(
    column: np.ndarray, predicted: np.ndarray, observed: np.ndarray, *, is_category: bool
) -> Profile:
    """Means within each category, or within bins that hold about equally many rows.

    >>> x = np.array([0.0, 0.0, 1.0])
    >>> profile_along(x, np.full(3, 0.5), np.array([0.0, 1.0, 1.0]), is_category=True).observed
    array([0.5, 1. ])
    """
    bins = column
    if not is_category:
        n_bins = int(np.clip(len(column) // ROWS_PER_BIN, 1, MAX_POINTS))
        bins = np.searchsorted(np.quantile(column, np.arange(1, n_bins) / n_bins), column)
    _, bins, count = np.unique(bins, return_inverse=True, return_counts=True)
    position, mean_predicted, mean_observed = (
        np.bincount(bins, values) / count for values in (column, predicted, observed)
    )
    scatter = observed - predicted - (mean_observed - mean_predicted)[bins]
    variance = np.bincount(bins, scatter**2) / np.where(count > 1, count - 1, np.nan)
    return Profile(position, mean_predicted, mean_observed, 2 * np.sqrt(variance / count))
