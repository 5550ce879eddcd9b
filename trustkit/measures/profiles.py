"""Noisy numbers of single rows, averaged along a column or over a plane so they can be read."""

from typing import NamedTuple

import numpy as np

MAX_POINTS = 30
ROWS_PER_BIN = 60
ROWS_PER_PATCH = 150
MIN_ROWS = 40  # The mean of fewer would be mostly noise.
MAX_ACROSS = 12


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


def patches(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's patch of the plane: strips along x, each cut along y.

    A column is cut at each value if it has few, and else into parts of equally many rows. Patches
    of too few rows are joined: first within their strip, and then across strips.

    >>> np.bincount(patches(np.arange(600.0), np.arange(600) % 2))
    array([150, 150, 150, 150])
    """
    n_across = int(np.clip(np.sqrt(len(x) / ROWS_PER_PATCH), 1, MAX_ACROSS))
    strip, cut = _parts(x, n_across), np.zeros(len(x), int)
    for k in np.unique(strip):
        cut[strip == k] = _parts(y[strip == k], n_across)
    patch = (strip + 1) * (MAX_ACROSS + 1) + cut + 1
    for joined in (patch - cut - 1, 0):
        patch = np.where(np.bincount(patch)[patch] < MIN_ROWS, joined, patch)
    return np.unique(patch, return_inverse=True)[1]


def _parts(values: np.ndarray, n_parts: int) -> np.ndarray:
    edges = np.unique(values)
    if len(edges) > MAX_ACROSS:
        edges = np.quantile(values, np.arange(1, n_parts) / n_parts)
    return np.searchsorted(edges, values)


def patch_means(patch: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(patch, values * weights) / np.bincount(patch, weights)
