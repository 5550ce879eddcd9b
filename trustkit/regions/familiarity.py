"""Whether a new row lies among the audited ones, so that a region's verdict applies to it."""

from typing import Any

import numpy as np
import xarray as xr

from trustkit.regions.like_rows import same_rows
from trustkit.regions.nearness import nearest_site
from trustkit.regions.partitions import padded_bounds
from trustkit.rows.coding import Coding, column_scales
from trustkit.rows.design import SamplingDesign
from trustkit.rows.familiarity.novelty import Familiarity
from trustkit.rows.features import Features
from trustkit.rows.series import UNSEEN
from trustkit.saved.contents import checks_familiarity, has_features


def extent_variables(features: Features) -> dict[str, Any]:
    """The rows' box and scales, and the mark by which `locate` compares new rows with them."""
    variables: dict[str, Any] = {"checks_familiarity": 1}
    if features.columns.names:
        values = _filled(features.values, features.values)
        variables["bounds"] = (("feature", "end"), padded_bounds(values))
        variables["scale"] = ("feature", column_scales(values))
    return variables


def is_familiar(
    result: xr.Dataset, features: Features, scores: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """For each row, whether it is like the rows that `result` holds. Those themselves always are.

    `scores`, each (row, score), describe the audited rows' prediction and that of the new rows.
    """
    if not checks_familiarity(result):
        return _is_within_extent(result, features)
    audited = result["x"].values if has_features(result) else np.empty((result.sizes["sample"], 0))
    table = features.values
    if scores is not None:
        audited_scores, new_scores = scores
        audited = np.hstack([audited, audited_scores])
        table = np.hstack([table, new_scores])
    if not table.size:
        return np.ones(len(table), dtype=bool)

    coding = Coding.learn(features.columns, audited)
    familiar = Familiarity.learn(coding, audited, SamplingDesign.from_dataset(result)).is_known(
        table
    )
    if not familiar.all():
        familiar[~familiar] = same_rows(audited, table[~familiar]) >= 0
    return familiar


def _is_within_extent(result: xr.Dataset, features: Features) -> np.ndarray:
    """For each row: whether it has known categories and gaps, and lies in any box and balls.

    Groups have no box. Only results from before format 4 have balls, about `landmark_site`.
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
