"""A few words for each row of a result, to stand beside it in a table."""

import numpy as np
import xarray as xr

NOT_AUDITED = "not audited"
NOT_COMPARED = "not compared"


def verdict_by_row(audit: xr.Dataset) -> np.ndarray:
    return audit["verdict"].values[audit["sample_region"].values]


def better_model_by_row(comparison: xr.Dataset) -> list[str]:
    return [name or "neither" for name in comparison["sample_best"].values]


def findings_by_row(result: xr.Dataset) -> list[str]:
    """The number and the place of each finding that a row is in, such as "1: age >= 60"."""
    places = result["finding_place"].values
    labels = [f"{number}: {place}" for number, place in enumerate(places, start=1)]
    return [
        " | ".join(labels[finding] for finding in np.flatnonzero(is_inside))
        for is_inside in result["in_finding"].values
    ]
