"""The region of a partition in which each new row lies."""

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.regions.groups import find_groups
from trustkit.regions.nearness import nearest_site
from trustkit.regions.rules import apply_rules
from trustkit.regions.trees import descend


def find_regions(
    result: xr.Dataset, values: np.ndarray, prediction: Prediction | None
) -> np.ndarray:
    values = values if "rule" in result else np.nan_to_num(values)  # such a row is unfamiliar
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
    cell[order] = nearest_site(cells["site"].values, points[order], cells["scale"].values)[0]
    return cell
