"""Noisy numbers of single rows, averaged along a column or over a plane so they can be read."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trustkit.measures.inference import cluster_variances
from trustkit.rows.design import SamplingDesign
from trustkit.rows.table import Rows

N_POINTS = 20  # of a profile at most; more could not be told apart in a small plot
_ROWS_PER_POINT = 100  # so that a point's margin is about one tolerance
_ROWS_PER_PATCH = 150  # likewise, with room for uneven patches
_FEWEST_ROWS = 40  # in a patch; the mean of fewer would be mostly noise
_MOST_ACROSS = 12  # patches along a side, so that each stays large enough to see


class Profile(NamedTuple):
    """Weighted means over the rows of each point. All have shape (point,)."""

    position: np.ndarray  # NaN for the missing values
    predicted: np.ndarray
    observed: np.ndarray
    margin: np.ndarray  # two standard errors of observed minus predicted; NaN for a single unit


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
    design: SamplingDesign,
) -> Profile:
    """The means of the column, the predictions and the outcomes at each `point` of a row.

    >>> point, y = np.array([0, 0, 1]), np.array([0.0, 1.0, 1.0])
    >>> profile_at(point, point, np.full(3, 0.5), y, SamplingDesign(3)).observed
    array([0.5, 1. ])
    """
    return Profile(
        position=_point_means(point, column, design),
        predicted=_point_means(point, predicted, design),
        observed=_point_means(point, observed, design),
        margin=2 * _standard_errors(point, observed - predicted, design),
    )


def _point_means(point: np.ndarray, values: np.ndarray, design: SamplingDesign) -> np.ndarray:
    return np.bincount(point, values * design.weights) / np.bincount(point, design.weights)


def _standard_errors(point: np.ndarray, values: np.ndarray, design: SamplingDesign) -> np.ndarray:
    """Of the mean of `values` at each point. With clusters it is the jackknife's."""
    if design.is_clustered:
        variance, n_clusters = cluster_variances(values[:, None], design, point, point.max() + 1)
        return np.where(np.isclose(n_clusters, 1), np.nan, np.sqrt(variance[:, 0]))
    deviations = design.weights * (values - _point_means(point, values, design)[point])
    n_rows = np.bincount(point)
    bessel = n_rows / np.where(n_rows > 1, n_rows - 1, np.nan)
    return np.sqrt(np.bincount(point, deviations**2) * bessel) / np.bincount(point, design.weights)


def patches(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's patch of the plane: strips along x, each cut along y.

    A column is cut at each value if it has few, and else into parts of equally many rows. Patches
    of too few rows are joined: first within their strip, and then across strips.

    >>> np.bincount(patches(np.arange(600.0), np.arange(600) % 2))
    array([150, 150, 150, 150])
    """
    n_across = int(np.clip(np.sqrt(len(x) / _ROWS_PER_PATCH), 1, _MOST_ACROSS))
    strip = _parts(x, n_across)
    cut = np.zeros(len(x), int)
    for k in np.unique(strip):
        cut[strip == k] = _parts(y[strip == k], n_across)
    # A patch is named by its strip and cut. Small patches join under the name -1.
    cut = np.where(_is_small(strip, cut), -1, cut)
    strip = np.where(_is_small(strip, cut), -1, strip)
    return _patch_numbers(strip, cut)


def _patch_numbers(strip: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """Number the distinct pairs from 0, in the order of their strips and then of their cuts."""
    return pd.DataFrame({"strip": strip, "cut": cut}).groupby(["strip", "cut"]).ngroup().to_numpy()


def _is_small(strip: np.ndarray, cut: np.ndarray) -> np.ndarray:
    patch = _patch_numbers(strip, cut)
    return np.bincount(patch)[patch] < _FEWEST_ROWS


def _parts(values: np.ndarray, n_parts: int) -> np.ndarray:
    """Each row's part: its own value if there are few, and else a range between quantiles."""
    edges = np.unique(values)
    if len(edges) > _MOST_ACROSS:
        edges = np.quantile(values, np.arange(1, n_parts) / n_parts)
    return np.searchsorted(edges, values)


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
    design = rows.design
    shape = len(rows.x.columns.names), N_POINTS + 1  # one more point for the missing values
    tables = {
        part: np.full(shape, np.nan)
        for part in ("position", "predicted", "observed", "margin", "spread", "count")
    }
    for j, column in enumerate(rows.x.values.T):
        is_category = rows.x.columns.is_category[j]
        point = profile_points(column, is_category=is_category)
        profile = profile_at(point, column, predicted, observed, design)
        if is_category:
            profile = profile._replace(position=profile.position.round())
        if observed_range is not None:
            lowest, highest = (_point_means(point, end, design) for end in observed_range)
            profile = profile._replace(observed=profile.predicted.clip(lowest, highest))
        parts = profile._asdict() | {"count": np.bincount(point)}
        if squared_errors is not None:
            seen, expected = (_point_means(point, each, design) for each in squared_errors)
            parts["spread"] = np.sqrt(seen / np.where(expected > 0, expected, np.nan))

        clarity = abs(profile.observed - profile.predicted) * np.sqrt(parts["count"])
        kept = np.sort(np.argsort(-clarity)[: N_POINTS + 1])
        for part, values in parts.items():
            tables[part][j, : len(kept)] = values[kept]
    long_names = {
        "position": "position",
        "predicted": f"predicted {name}",
        "observed": f"observed {name}",
        "margin": "two standard errors of the gap",
        "spread": "errors over the predicted spread",
        "count": "rows",
    }
    return {
        f"profile_{part}": (("feature", "point"), table, {"long_name": long_names[part]})
        for part, table in tables.items()
    }
