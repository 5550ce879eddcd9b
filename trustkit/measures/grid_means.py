"""Noisy numbers of single rows, averaged so that a map of them can be read."""

import numpy as np

ROWS_PER_PATCH = 150
MIN_ROWS = 40  # The mean of fewer would be mostly noise.
MAX_ACROSS = 12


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
