"""The user's own groups as regions."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.regions.partitions import partition, read_features, region_variables
from trustkit.rows.features import Columns
from trustkit.rows.phrases import describe_values


def group_regions(labels: Any, *, nan_policy: str = "raise") -> xr.Dataset:
    """A region for each label, or for each combination if `labels` has several columns.

    Parameters
    ----------
    labels : array-like or table
        They may be on Dask.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    xarray.Dataset
        A partition, with `sample_region` and `n_samples`, for `score_regions` and `locate`.

    Examples
    --------
    >>> group_regions({"sex": ["M", "F", "M"]}).description.values.tolist()
    ['sex F', 'sex M']
    """
    features, kept = read_features(labels, nan_policy, name="labels", as_categories=True)
    table = pd.DataFrame(features.values)
    sample_region = table.groupby(list(table.columns)).ngroup().to_numpy()
    codes = features.values[np.unique(sample_region, return_index=True)[1]]
    variables = {
        **region_variables(sample_region, _describe_groups(features.columns, codes)),
        "region_codes": (("region", "feature"), codes),
    }
    return partition("groups", features, kept, variables)


def _describe_groups(columns: Columns, codes: np.ndarray) -> list[str]:
    if len(columns.names) == 1 and not columns.is_named:  # such labels speak for themselves
        return [columns.categories[0][int(code)] for code in codes[:, 0]]
    return [
        " and ".join(describe_values(columns, j, group[j : j + 1]) for j in range(len(group)))
        for group in codes
    ]


def find_groups(groups: xr.Dataset, values: np.ndarray) -> np.ndarray:
    known = pd.MultiIndex.from_arrays(list(groups["region_codes"].values.T))
    return known.get_indexer(pd.MultiIndex.from_arrays(list(values.T)))
