"""Noisy numbers of single rows, averaged along a column or over a plane so they can be read."""

from typing import Any, NamedTuple

import numpy as np

from trustkit.rows.checked import Rows

N_POINTS = 20  # of a profile at most; more could not be told apart in a small plot
_ROWS_PER_POINT = 100  # so that a point's margin is about one tolerance
_ROWS_PER_PATCH = 150  # likewise, with room for uneven patches
_FEWEST_ROWS = 40  # in a patch; the mean of fewer would be mostly noise
_MOST_ACROSS = 12  # patches along a side, so that each stays large enough to see


class Profile(NamedTuple):
    position: np.ndarray  # NaN for the missing values
    predicted: np.ndarray
    observed: np.ndarray
    margin: np.ndarray  # two standard errors of observed minus predicted; NaN for a single row


def profile_along(
    column: np.ndarray, predicted: np.ndarray, observed: np.ndarray, *, is_category: bool
) -> Profile:
    """Means within each of the column's `profile_points`.

    >>> x = np.array([0.0, 0.0, 1.0])
    >>> profile_along(x, np.full(3, 0.5), np.array([0.0, 1.0, 1.0]), is_category=True).observed
    array([0.5, 1. ])
    """
    point = profile_points(column, is_category=is_category)
    return profile_at(point, column, predicted, observed, np.ones(len(column)))


def profile_points(column: np.ndarray, *, is_category: bool) -> np.ndarray:
    """Each row's point: a range of about equally many rows, a category, or the missing values."""
    known = column[~np.isnan(column)]
    if not is_category and len(np.unique(known)) > N_POINTS:
        n_points = int(np.clip(len(known) // _ROWS_PER_POINT, 2, N_POINTS))
        edges = np.quantile(known, np.arange(1, n_points) / n_points)
        column = np.where(np.isnan(column), np.nan, np.searchsorted(edges, column))
    return np.unique(column, return_inverse=True)[1]


def profile_at(
    point: np.ndarray,
    column: np.ndarray,
    predicted: np.ndarray,
    observed: np.ndarray,
    weights: np.ndarray,
) -> Profile:
    position, stated, seen = (patch_means(point, v, weights) for v in (column, predicted, observed))
    count, total = np.bincount(point), np.bincount(point, weights)
    scatter = np.bincount(point, (weights * (observed - predicted - (seen - stated)[point])) ** 2)
    margin = 2 * np.sqrt(scatter * count / np.where(count > 1, count - 1, np.nan)) / total
    return Profile(position, stated, seen, margin)


def patches(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's patch of the plane: strips along x, each cut along y.

    A column is cut at each value if it has few, and else into parts of equally many rows. Patches
    of too few rows are joined: first within their strip, and then across strips.

    >>> np.bincount(patches(np.arange(600.0), np.arange(600) % 2))
    array([150, 150, 150, 150])
    """
    n_across = int(np.clip(np.sqrt(len(x) / _ROWS_PER_PATCH), 1, _MOST_ACROSS))
    strip, cut = _parts(x, n_across), np.zeros(len(x), int)
    for k in np.unique(strip):
        cut[strip == k] = _parts(y[strip == k], n_across)
    patch = (strip + 1) * (_MOST_ACROSS + 1) + cut + 1
    for joined in (patch - cut - 1, 0):
        patch = np.where(np.bincount(patch)[patch] < _FEWEST_ROWS, joined, patch)
    return np.unique(patch, return_inverse=True)[1]


def _parts(values: np.ndarray, n_parts: int) -> np.ndarray:
    edges = np.unique(values)
    if len(edges) > _MOST_ACROSS:
        edges = np.quantile(values, np.arange(1, n_parts) / n_parts)
    return np.searchsorted(edges, values)


def patch_means(patch: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(patch, values * weights) / np.bincount(patch, weights)


def profile_variables(
    rows: Rows,
    predicted: np.ndarray,
    observed: np.ndarray,
    name: str,
    squared_errors: tuple[np.ndarray, np.ndarray] | None = None,
    observed_range: np.ndarray | None = None,
) -> dict[str, Any]:
    """Variables over (feature, point), padded with NaN.

    A point is a range of about equally many rows, a category, or the missing values, whose
    position is NaN. Of too many categories, those with the clearest gaps are kept.
    `squared_errors` are those seen and those expected. With ties, each row's `observed` may be
    anything in its `observed_range`, (end, row), and a point shows the mean nearest the prediction.
    """
    weight = rows.design.weights
    squares = squared_errors or (np.full(len(rows), np.nan),) * 2
    table = np.full((6, len(rows.x.columns.names), N_POINTS + 1), np.nan)
    for j, column in enumerate(rows.x.values.T):
        point = profile_points(column, is_category=rows.x.columns.is_category[j])
        position, stated, seen, margin = profile_at(point, column, predicted, observed, weight)
        if observed_range is not None:
            seen = stated.clip(*(patch_means(point, end, weight) for end in observed_range))
        count = np.bincount(point)
        square, expected = (patch_means(point, each, weight) for each in squares)
        square /= np.where(expected > 0, expected, np.nan)
        kept = np.sort(np.argsort(-abs(seen - stated) * np.sqrt(count))[: N_POINTS + 1])
        position = position.round() if rows.x.columns.is_category[j] else position
        points = np.array([position, stated, seen, margin, np.sqrt(square), count])
        table[:, j, : len(kept)] = points[:, kept]
    long_names = {
        "position": "position",
        "predicted": f"predicted {name}",
        "observed": f"observed {name}",
        "margin": "two standard errors of the gap",
        "spread": "errors over the predicted spread",
        "count": "rows",
    }
    return {
        f"profile_{part}": (("feature", "point"), values, {"long_name": long_name})
        for (part, long_name), values in zip(long_names.items(), table, strict=True)
    }
