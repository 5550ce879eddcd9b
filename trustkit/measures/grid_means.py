"""Noisy numbers of single rows, averaged so that a map of them can be read."""

import numpy as np

ROWS_PER_PATCH = 150
MAX_PATCHES_ACROSS = 12


def patches(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's patch of the plane: strips along x, each cut along y, with equally many rows.

    >>> np.bincount(patches(np.arange(600.0), np.arange(600.0) % 7)).size
    4
    """
    n_across = int(np.clip(np.sqrt(len(x) / ROWS_PER_PATCH), 1, MAX_PATCHES_ACROSS))
    shares = np.arange(1, n_across) / n_across
    strip, cut = np.searchsorted(np.quantile(x, shares), x), np.zeros(len(x), int)
    for k in np.unique(strip):
        inside = strip == k
        cut[inside] = np.searchsorted(np.quantile(y[inside], shares), y[inside])
    return np.unique(strip * n_across + cut, return_inverse=True)[1]


def patch_means(patch: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(patch, values * weights) / np.bincount(patch, weights)
