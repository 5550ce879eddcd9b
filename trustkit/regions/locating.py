"""The region of a partition in which each new row lies."""

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.regions.groups import find_groups
from trustkit.regions.nearness import nearest_site
from trustkit.regions.rules import columns_of, follows
from trustkit.regions.stored_rules import saved_rules
from trustkit.regions.trees import descend
from trustkit.saved.contents import has_rules, predicted_columns

NEEDS_PREDICTION = (
    "Some regions of this audit are defined by the prediction itself. "
    "Pass the new rows' prediction: tk.locate(result, new_x, prediction=...)."
)


def find_regions(
    result: xr.Dataset, values: np.ndarray, prediction: Prediction | None
) -> np.ndarray:
    """The region of each row of coded features, even of one that is far from all audited rows."""
    if not has_rules(result):  # only rules can place a row with a gap; the caller sets it aside
        values = np.nan_to_num(values)
    match result.attrs["trustkit_partition"]:
        case "voronoi":
            return result["cell_region"].values[nearest_cell(result, values)]
        case "intervals":
            return np.searchsorted(result["region_high"].values[:-1], values[:, 0])
        case "groups":
            return find_groups(result, values)
        case "audit" | "comparison":
            return apply_rules(result, values, prediction)
        case "remeasured":
            raise ValueError(
                "Locate rows with the audit itself: its regions have the same numbers."
            )
        case _:
            return descend(result, values)


def nearest_cell(cells: xr.Dataset, points: np.ndarray) -> np.ndarray:
    """The cell of each point, given in the columns' own units."""
    order = np.argsort(points[:, 0])  # so that each search finds its part of the tree in the cache
    cell = np.empty(len(points), dtype=np.intp)
    cell[order], _ = nearest_site(cells["site"].values, points[order], cells["scale"].values)
    return cell


def apply_rules(
    result: xr.Dataset, values: np.ndarray, prediction: Prediction | None
) -> np.ndarray:
    """For each row, the region of the first rule that it follows, or -1."""
    rules = saved_rules(result, "rule")
    table = values
    n_features = values.shape[1]
    if any(column >= n_features for rule in rules for column in columns_of(rule)):
        table = np.column_stack([values, *_coordinates(prediction, predicted_columns(result))])
    region = np.full(len(values), -1)
    for rule, number in zip(rules, result["rule_region"].values, strict=True):
        is_free = region < 0
        region[is_free & follows(rule, table, result["x"].values)] = number
    return region


def _coordinates(prediction: Prediction | None, needed: list[str]) -> list[np.ndarray]:
    """The columns that describe the prediction, in the order in which the rules know them."""
    if prediction is None:
        raise ValueError(NEEDS_PREDICTION)
    given = prediction.selection_coordinates()
    if sorted(given) != sorted(needed):
        raise ValueError(
            f"prediction must give {needed}, as the audited one did, but gives {list(given)}."
        )
    return [given[name] for name in needed]
