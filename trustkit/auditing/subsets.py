"""The sets of rows that an audit reports on besides its regions and findings, as one table."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
import xarray as xr

from trustkit.auditing.measurements import Measurement, measurement_variables, saved_measurements


class Scope(StrEnum):
    """What defines a subset. Saved results hold these values."""

    ALL_ROWS = "all rows"  # less the outliers
    CONFIDENCE = "confidence"  # all rows of a model with many classes, faulty or not
    PREDICTION_RANGE = "prediction range"
    PICKED_CLASS = "picked class"  # the rows in which one class is the likeliest
    CATEGORY = "category"


@dataclass(frozen=True)
class Subset:
    """Some rows, and the check that is reported for them."""

    scope: Scope
    measurement: Measurement
    n_rows: int
    pvalue: float = np.nan  # adjusted; NaN if none is reported
    column: str = ""  # the feature of a category, or the prediction's coordinate of a range
    label: str = ""  # of the class or the category
    low: float = np.nan  # a range is low <= coordinate < high; NaN for its missing values
    high: float = np.nan
    only_value: float = np.nan  # of the coordinate, if all rows in the range have the same


def subset_variables(subsets: list[Subset]) -> dict[str, Any]:
    """The variables over the dimension `subset`."""
    columns = {
        "scope": np.array([each.scope.value for each in subsets], dtype=str),
        "aspect": np.array([each.measurement.check.label for each in subsets], dtype=str),
        "n_samples": np.array([each.n_rows for each in subsets], dtype=int),
        "pvalue": np.array([each.pvalue for each in subsets], dtype=float),
        "column": np.array([each.column for each in subsets], dtype=str),
        "label": np.array([each.label for each in subsets], dtype=str),
        "low": np.array([each.low for each in subsets], dtype=float),
        "high": np.array([each.high for each in subsets], dtype=float),
        "only_value": np.array([each.only_value for each in subsets], dtype=float),
    }
    variables = {f"subset_{name}": ("subset", values) for name, values in columns.items()}
    measurements = [each.measurement for each in subsets]
    return variables | measurement_variables(measurements, "subset", "subset")


def saved_subsets(result: xr.Dataset, scope: Scope) -> list[Subset]:
    """An audit's subsets of one scope, the worst first."""
    measurements = saved_measurements(result, "subset", "subset_aspect")
    subsets = []
    for k in np.flatnonzero(result["subset_scope"].values == scope.value):
        measurement = measurements[k]
        assert measurement is not None  # every subset has rows
        subset = Subset(
            scope,
            measurement,
            n_rows=int(result["subset_n_samples"].values[k]),
            pvalue=float(result["subset_pvalue"].values[k]),
            column=str(result["subset_column"].values[k]),
            label=str(result["subset_label"].values[k]),
            low=float(result["subset_low"].values[k]),
            high=float(result["subset_high"].values[k]),
            only_value=float(result["subset_only_value"].values[k]),
        )
        subsets.append(subset)
    return subsets
