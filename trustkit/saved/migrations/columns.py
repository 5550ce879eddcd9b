"""What earlier formats left unsaid about the columns of x."""

import json

import numpy as np
import xarray as xr

from trustkit.saved.contents import NAMES_UNKNOWN


def with_features_named(result: xr.Dataset) -> xr.Dataset:
    """Format 1 does not say whether the user named the columns."""
    if "feature_kind" not in result:
        return result
    names = result["feature"].values.tolist()
    defaults = [f"x{j + 1}" for j in range(len(names))]
    return result.assign(features_named=NAMES_UNKNOWN if names == defaults else 1)


def with_notations(result: xr.Dataset) -> xr.Dataset:
    """Formats 1 and 2 hold dates as days since 1970, and know of no time zone but UTC."""
    if "feature_kind" not in result:
        return result
    is_date = result["feature_kind"].values == "date"
    if not is_date.any():
        return result
    is_zoned = np.zeros_like(is_date)
    if "feature_zoned" in result:
        is_zoned = result["feature_zoned"].values
    in_utc = json.dumps({"kind": "date", "zone": "UTC"})
    without_zone = json.dumps({"kind": "date", "zone": ""})
    notations = np.select([is_zoned, is_date], [in_utc, without_zone], "")
    return result.assign(feature_notation=("feature", notations))
