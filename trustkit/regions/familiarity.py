"""Whether a new row lies among the audited ones, so that a region's verdict applies to it."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.spatial.distance import cdist

from trustkit.regions.nearness import nearest_site
from trustkit.regions.partitions import padded_bounds
from trustkit.rows.coding import column_scales
from trustkit.rows.features import Features
from trustkit.rows.series import UNSEEN

_N_LANDMARKS = 1000  # enough to cover a cloud of rows, and small in a saved file
_NEIGHBOUR = 3  # a ball reaches at least to this neighbour of its landmark, which closes the gaps
_SLACK = 1.25  # new rows from the same source fall a little beyond the audited ones


def landmark_variables(features: Features) -> dict[str, Any]:
    """The rows' box, and balls around a sample of them that cover all rows and the gaps between.

    Distances are in the standardised numeric columns. Without such columns there are no balls.
    """
    if not features.columns.names:
        return {}
    values = _filled(features.values, features.values)
    scale = column_scales(values)
    box = {"bounds": (("feature", "end"), padded_bounds(values)), "scale": ("feature", scale)}
    is_number = ~features.columns.is_category
    if not is_number.any():
        return box

    n_landmarks = min(len(values), _N_LANDMARKS)
    chosen = np.random.default_rng(0).choice(len(values), n_landmarks, replace=False)
    landmarks = np.unique(values[chosen] * is_number, axis=0)  # categories are set to 0
    reach = _reach(landmarks[:, is_number], values[:, is_number], scale[is_number])
    return box | {
        "landmark_site": (("landmark", "feature"), landmarks),
        "landmark_reach": ("landmark", reach),
    }


def _reach(sites: np.ndarray, points: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Each ball's radius, which takes in the points that are nearest to its site."""
    between_sites = np.sort(cdist(sites / scale, sites / scale))
    to_neighbour = between_sites[:, min(_NEIGHBOUR, len(sites) - 1)]
    reach = np.maximum(to_neighbour, np.median(to_neighbour))
    owner, distance = nearest_site(sites, points, scale)
    np.maximum.at(reach, owner, distance)
    return _SLACK * reach


def is_familiar(result: xr.Dataset, features: Features) -> np.ndarray:
    """For each row: whether it has known categories and gaps, and lies in the box and a ball.

    A partition need not have a box or balls. Groups have neither, and Voronoi cells only a box.
    """
    values = features.values
    is_number = ~features.columns.is_category
    familiar = (values[:, ~is_number] != UNSEEN).all(axis=1)

    is_gap = np.isnan(values)
    if is_gap.any():
        audited = result["x"].values
        had_no_gaps = ~np.isnan(audited).any(axis=0)
        familiar &= ~is_gap[:, had_no_gaps].any(axis=1)
        values = _filled(values, audited)
    if "bounds" in result:
        low, high = result["bounds"].values.T
        is_inside = (low <= values) & (values <= high)
        familiar &= is_inside[:, is_number].all(axis=1)
    if "landmark_site" in result:
        sites = result["landmark_site"].values[:, is_number]
        scale = result["scale"].values[is_number]
        owner, distance = nearest_site(sites, values[:, is_number], scale)
        familiar &= distance <= result["landmark_reach"].values[owner]
    return familiar


def _filled(values: np.ndarray, audited: np.ndarray) -> np.ndarray:
    """Missing values as the mean of their column's audited ones, or 0 if it has none."""
    n_present = (~np.isnan(audited)).sum(axis=0)
    means = np.nansum(audited, axis=0) / np.maximum(n_present, 1)
    return np.where(np.isnan(values), means, values)
