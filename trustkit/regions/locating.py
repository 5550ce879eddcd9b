"""The region, and so the verdict, of new rows."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import row_labels
from trustkit.predictions import Prediction
from trustkit.predictions.base import require_prediction
from trustkit.regions.familiarity import is_familiar
from trustkit.regions.groups import find_groups
from trustkit.regions.nearness import nearest_site
from trustkit.regions.rules import apply_rules
from trustkit.regions.trees import descend
from trustkit.rows.checked import complete_rows
from trustkit.rows.features import Columns, Features
from trustkit.support.progress import clock
from trustkit.support.results import check_result

OUTSIDE = -1


@clock("Locating")
def locate(
    result: xr.Dataset,
    new_x: Any,
    prediction: Prediction | None = None,
    *,
    nan_policy: str = "raise",
) -> xr.DataArray:
    """The region of each new row, or -1 for a row unlike any that were audited.

    That is a row outside the box, of an unseen category or, for trees and audits, far from all
    audited rows. With `nan_policy="omit"` a missing row gets -1 too. An audit whose regions are
    defined by the prediction needs the new rows' `prediction`. For a scored result the
    coordinate `verdict` gives each row's verdict, or "unknown".

    >>> from trustkit import group_regions
    >>> locate(group_regions(["a", "b"]), ["b", "z"]).values
    array([ 1, -1])
    """
    check_result(result, "regions", "scored", "audit")
    columns = Columns.from_dataset(result)
    values = columns.encode(new_x, name="new_x", nan_policy=nan_policy)
    parts: dict[str, Any] = {"new_x": values}
    if prediction is not None:
        require_prediction(prediction, "prediction")
        parts["prediction"] = prediction
    given = {"new_x": new_x, "prediction": prediction}
    rows = complete_rows(parts, given, nan_policy).position
    region = np.full(len(values), OUTSIDE)
    features = Features(values[rows], columns)
    region[rows] = locate_features(result, features, prediction and prediction[rows])

    index = row_labels(given)
    if isinstance(new_x, pd.Series | pd.DataFrame) and new_x.index.nlevels == 1:
        index = new_x.index.rename(None)  # as it is, so that the answer lines up with the table
    coords: dict[str, Any] = {} if index is None else {"sample": index}
    if "verdict" in result:
        coords["verdict"] = ("sample", np.append(result["verdict"].values, "unknown")[region])
    return xr.DataArray(region, coords, dims="sample", name="sample_region")


def locate_features(
    result: xr.Dataset, features: Features, prediction: Prediction | None
) -> np.ndarray:
    region = _find(result, features.values, prediction)
    return np.where(is_familiar(result, features), region, OUTSIDE)


def _find(result: xr.Dataset, values: np.ndarray, prediction: Prediction | None) -> np.ndarray:
    match result.attrs["trustkit_partition"]:
        case "voronoi":
            return result["cell_region"].values[nearest_cell(result, values)]
        case "intervals":
            return np.searchsorted(result["region_high"].values[:-1], values[:, 0])
        case "groups":
            return find_groups(result, values)
        case "audit":
            return apply_rules(result, values, prediction)
        case "remeasured":
            raise ValueError(
                "Locate rows with the audit itself: its regions have the same numbers."
            )
        case _:
            return descend(result, values)


def nearest_cell(cells: xr.Dataset, points: np.ndarray) -> np.ndarray:
    """The cell of each point, given in the columns' own units."""
    return nearest_site(cells["site"].values, points, cells["scale"].values)[0]
