"""Intervals of one input, cut where two models start or stop to disagree."""

from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage

from trustkit.inputs.arrays import as_column
from trustkit.regions.partitions import (
    distance_settings,
    padded_bounds,
    partition,
    region_variables,
    require_distances,
    require_numbers,
)
from trustkit.rows.checked import complete_rows
from trustkit.rows.features import as_features
from trustkit.rows.naming import describe_values
from trustkit.support.checks import require_count, require_finite


def interval_regions(
    x: Any, distance: Any, *, window: int = 50, min_samples: int = 200, nan_policy: str = "raise"
) -> xr.Dataset:
    """Cut one input where the smoothed distance between two models crosses a level.

    The distances, best from `tk.distance(..., metric="wasserstein_1")`, are averaged over `window`
    rows. The level is the lowest that makes a cut and leaves `min_samples` rows in every piece;
    of three pieces or more, the two ends may be shorter. A piece of s rows is then split into
    s // min_samples near-equal parts. Equal inputs stay together. After Walker et al.,
    "Identifying Trust Regions of Bayesian Neural Networks".

    Parameters
    ----------
    x : array-like
        One column of numbers or dates.
    distance : array-like
        How much two models disagree on each row.
    window : int
        The rows over which distances are averaged.
    min_samples : int
        The fewest rows in a piece.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    xarray.Dataset
        A partition, with `sample_region` and `n_samples`, for `score_regions` and `locate`.

    Examples
    --------
    >>> x = np.arange(500) / 100
    >>> interval_regions(x, x >= 3, window=1).description.values.tolist()
    ['x1 0 to 2.99', 'x1 3 to 4.99']
    """
    require_count(window, "window")
    require_count(min_samples, "min_samples")
    features = as_features(x, nan_policy=nan_policy, can_keep=False)
    distances = as_column(distance, "distance")
    if features.values.shape[1] != 1:
        raise ValueError(
            f"x must have one column for intervals, but has shape {features.values.shape}. "
            "Use tk.trust_regions or tk.kdtree_regions."
        )
    require_numbers(features, "interval_regions")
    require_finite(distances, "distance", nan_policy)
    parts = {"x": features.values, "distance": distances}
    labels = complete_rows(parts, {"x": x, "distance": distance}, nan_policy)
    features = features[labels.position]
    distances = distances[labels.position]
    require_distances(distances)

    inputs, input_of_row = np.unique(features.values.ravel(), return_inverse=True)
    firsts = _first_inputs(input_of_row, distances, window, min_samples)
    pieces = np.split(inputs, firsts)
    edges = np.array([(left[-1] + right[0]) / 2 for left, right in pairwise(pieces)])
    box = padded_bounds(features.values)
    names = [describe_values(features.columns, 0, piece) for piece in pieces]
    variables = {
        **region_variables(np.searchsorted(firsts, input_of_row, side="right"), names),
        "distance": ("sample", distances),
        "region_low": ("region", np.r_[box[0, 0], edges]),
        "region_high": ("region", np.r_[edges, box[0, 1]]),
        "bounds": (("feature", "end"), box),
    }
    settings = {"window": window, "min_samples": min_samples, **distance_settings(distance)}
    return partition("intervals", features, labels, variables, **settings)


def _first_inputs(
    input_of_row: np.ndarray, distances: np.ndarray, window: int, min_samples: int
) -> np.ndarray:
    """The distinct input, by its rank, at which each interval but the first begins."""
    counts = np.bincount(input_of_row)
    mean_distance = np.bincount(input_of_row, distances) / counts
    in_order = np.repeat(mean_distance, counts)  # so that the order of equal inputs does not matter
    sums = ndimage.convolve1d(in_order, np.ones(window), mode="nearest", origin=window % 2 - 1)
    cuts = _split_evenly(_crossings(sums / window, min_samples), len(in_order), min_samples)
    # A cut among equal inputs moves up to the next input, and is dropped if there is none.
    firsts = np.unique(np.searchsorted(counts.cumsum(), cuts) + 1)
    return firsts[firsts < len(counts)]


def _crossings(curve: np.ndarray, min_samples: int) -> np.ndarray:
    """Where the curve crosses the lowest level that is allowed, if there is one.

    Every value of the curve is tried as the level at once. Values are replaced by their ranks.
    """
    levels, rank = np.unique(curve, return_inverse=True)

    def count_between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """For each level, the number of pairs with low <= level < high."""
        starts = np.bincount(low, minlength=len(levels))
        stops = np.bincount(high, minlength=len(levels))
        return (starts - stops).cumsum()

    # Morphological opening shaves off each peak narrower than min_samples, and closing fills each
    # such dip. A level that passes through one of those would leave an inner piece too short.
    padded = np.pad(rank, min_samples, mode="edge")
    inner = slice(min_samples, -min_samples)
    opened = ndimage.grey_opening(padded, size=min_samples)[inner]
    closed = ndimage.grey_closing(padded, size=min_samples)[inner]
    are_inner_pieces_long = count_between(opened, closed) == 0

    n_cuts = count_between(np.minimum(rank[:-1], rank[1:]), np.maximum(rank[:-1], rank[1:]))
    n_below = np.bincount(rank).cumsum()
    makes_two_long = (n_cuts == 1) & (np.minimum(n_below, len(curve) - n_below) >= min_samples)
    is_allowed = are_inner_pieces_long & ((n_cuts > 1) | makes_two_long)
    if not is_allowed.any():
        return np.array([], dtype=int)
    is_above = rank > is_allowed.argmax()
    return np.flatnonzero(np.diff(is_above)) + 1


def _split_evenly(cuts: np.ndarray, n_rows: int, min_samples: int) -> np.ndarray:
    """The cuts, and more of them that split each long piece into near-equal parts."""
    starts = []
    for start, stop in pairwise([0, *cuts, n_rows]):
        n_parts = max((stop - start) // min_samples, 1)
        starts += [start + (stop - start) * part // n_parts for part in range(n_parts)]
    return np.array(starts[1:], dtype=int)
