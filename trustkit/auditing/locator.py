"""The region, and so the verdict, of new rows."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.auditing.audited_rows import Estimates
from trustkit.auditing.division import SOUND, grades_of
from trustkit.inputs.arrays import row_labels
from trustkit.measures.verdicts import saved_tolerance
from trustkit.predictions import Prediction
from trustkit.predictions.base import require_prediction
from trustkit.recalibration.learning.correction import audited_eta
from trustkit.regions.locating import find_regions
from trustkit.regions.nearness import is_familiar, same_rows, similar_rows
from trustkit.regions.rules import NEEDS_PREDICTION, apply_rules
from trustkit.rows.checked import Rows, complete_rows
from trustkit.rows.columns import Columns
from trustkit.rows.features import Features
from trustkit.saved.opening import open_result
from trustkit.support.computing import clock

OUTSIDE = -1  # the region of a row unlike any that was audited
_EMBEDDING_STEP = 1e-7  # of the largest component: far above the rounding of a matrix product


@clock("Locating")
def locate(
    result: xr.Dataset,
    new_x: Any,
    prediction: Prediction | None = None,
    *,
    nan_policy: str = "raise",
) -> xr.DataArray:
    """Give the region of each new row, or -1 for a row unlike any that were audited.

    That is a row outside the box, of an unseen category or, for trees and audits, far from all
    audited rows.

    Parameters
    ----------
    result : xarray.Dataset
        Any partition, scored or not, an audit or a comparison.
    new_x : table or None
        The new rows, in the result's columns. None if the audit had none.
    prediction : Prediction, optional
        The new rows' prediction, for an audit. Without it, that of the most similar audited row
        stands in; if the regions are defined by the prediction itself, that is an error.
    nan_policy : {"raise", "keep", "omit"}
        With "omit" a row with a missing value gets -1. With "keep" it does so only if no audited
        row lacked that value.

    Returns
    -------
    xarray.DataArray
        For a scored result its coordinate `verdict` gives each row's verdict, or "unknown". For an
        audit, `sample_bias`, `sample_spread` and `sample_error` give its estimated error. For a
        comparison, `sample_best` names the better model, or is empty.

    Examples
    --------
    >>> from trustkit import group_regions
    >>> locate(group_regions(["a", "b"]), ["b", "z"]).values
    array([ 1, -1])
    """
    result = open_result(result, "regions", "scored", "audit", "comparison")
    features, kept = _check_new_rows(result, new_x, prediction, nan_policy)
    found = locate_features(result, features[kept], prediction and prediction[kept])

    region = np.full(len(features), OUTSIDE)
    region[kept] = found.pop("sample_region")
    coords: dict[str, Any] = {
        name: ("sample", pd.Series(estimates, kept).reindex(range(len(region))).to_numpy())
        for name, estimates in found.items()
    }
    if "verdict" in result:
        coords["verdict"] = ("sample", np.append(result["verdict"].values, "unknown")[region])
    if "region_best" in result:
        coords["sample_best"] = ("sample", np.append(result["region_best"].values, "")[region])
    if (index := _labels(new_x, prediction)) is not None:
        coords["sample"] = index
    return xr.DataArray(region, coords, dims="sample", name="sample_region")


def _check_new_rows(
    result: xr.Dataset, new_x: Any, prediction: Prediction | None, nan_policy: str
) -> tuple[Features, np.ndarray]:
    """All rows in the result's columns, and the positions of the complete ones."""
    columns = Columns.from_dataset(result)
    if "region_best" in result and not columns.names:
        raise ValueError(
            "This comparison had no x, so it has no places. Its `best` is for all rows."
        )
    if prediction is not None or not columns.names:
        require_prediction(prediction, "prediction")
    values = np.empty((len(prediction or ()), 0))
    if columns.names:
        values = columns.encode(new_x, name="new_x", nan_policy=nan_policy)
    parts = {"new_x": values} | ({} if prediction is None else {"prediction": prediction})
    labels = complete_rows(parts, {"new_x": new_x, "prediction": prediction}, nan_policy)
    return Features(values, columns), labels.position


def _labels(new_x: Any, prediction: Prediction | None) -> pd.Index | None:
    if isinstance(new_x, pd.Series | pd.DataFrame) and new_x.index.nlevels == 1:
        return new_x.index.rename(None)  # as it is, so that the answer lines up with the table
    return row_labels({"new_x": new_x, "prediction": prediction})


def locate_features(
    result: xr.Dataset, features: Features, prediction: Prediction | None
) -> dict[str, np.ndarray]:
    """`sample_region`, and for an audit with a learned error the rows' estimates."""
    if "region_grade" in result:
        found = _estimate_new_rows(result, features, prediction)
    else:
        found = {"sample_region": find_regions(result, features.values, prediction)}
    found["sample_region"] = np.where(
        is_familiar(result, features), found["sample_region"], OUTSIDE
    )
    return found


def _estimate_new_rows(
    result: xr.Dataset, features: Features, prediction: Prediction | None
) -> dict[str, np.ndarray]:
    """`sample_region` and the estimates. A row that was audited gets what it got then."""
    audited, tolerance = Rows.from_dataset(result), saved_tolerance(result)
    if prediction is None:
        if result["uses_prediction"].any():
            raise ValueError(NEEDS_PREDICTION)
        prediction = audited.prediction[similar_rows(audited.x, features.values)]
    prediction = prediction.ordered_as(audited.prediction)  # a grade names a class by position
    link, eta = audited_eta(result, features.values, prediction)
    estimates = Estimates.of(link, prediction, eta, tolerance)
    grades = grades_of(estimates.sizes, float(result["error_margin"]))
    region = pd.Index(result["region_grade"].values).get_indexer(grades)
    if "rule" in result:
        outlined = apply_rules(result, features.values, prediction)
        if "rule_is_sound_only" in result:  # such rules come last, so they hide no other
            sound_only = result["rule_region"].values[result["rule_is_sound_only"].values]
            outlined[np.isin(outlined, sound_only) & (grades != SOUND)] = OUTSIDE
        region = np.where(outlined < 0, region, outlined)

    components = audited.x.values[:, audited.x.columns.is_embedded]
    step = _EMBEDDING_STEP * (abs(components).max(initial=0) or 1)
    known = _identities(audited.x, audited.prediction, step)
    same = same_rows(known, _identities(features, prediction, step))
    return {
        name: np.where(same < 0, values, result[name].values[same])
        for name, values in {"sample_region": region, **estimates.to_columns()}.items()
    }


def _identities(features: Features, prediction: Prediction, step: float) -> np.ndarray:
    """The rows' columns and prediction, without the digits that depend on the processor.

    An embedding's components are counted in `step`s, and the prediction keeps single precision.
    """
    rounded = {}
    for name, values in prediction.selection_coordinates().items():
        mantissas, exponents = np.frexp(values)
        rounded[name] = np.ldexp(mantissas.astype(np.float32).astype(float), exponents)
    table, embedded = features.beside(rounded).values, np.flatnonzero(features.columns.is_embedded)
    table[:, embedded] = np.rint(table[:, embedded] / step) + 0.0  # which turns -0.0 into 0.0
    return table
