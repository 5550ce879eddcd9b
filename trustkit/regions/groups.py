"""The user's own groups as regions."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.chunks import is_chunked
from trustkit.inputs.features import Columns
from trustkit.regions.partitions import partition, read_features, region_variables
from trustkit.regions.phrases import describe_values


def group_regions(labels: Any, *, nan_policy: str = "raise") -> xr.Dataset:
    """A region for each label, or for each combination if `labels` has several columns.

    >>> group_regions({"sex": ["M", "F", "M"]}).description.values.tolist()
    ['sex F', 'sex M']
    """
    if is_chunked(labels):
        from trustkit.regions.chunked import chunked_groups  # which builds on this module

        return chunked_groups(labels, nan_policy)
    features, kept = read_features(labels, nan_policy, name="labels", as_categories=True)
    table = pd.DataFrame(features.values)
    sample_region = table.groupby(list(table.columns)).ngroup().to_numpy()
    codes = features.values[np.unique(sample_region, return_index=True)[1]]
    variables = {
        **region_variables(sample_region, describe_groups(features.columns, codes)),
        "region_codes": (("region", "feature"), codes),
    }
    return partition("groups", features, kept, variables)


def describe_groups(columns: Columns, codes: np.ndarray) -> list[str]:
    if columns.names == ("x1",):  # labels without a name speak for themselves
        return [columns.categories[0][int(code)] for code in codes[:, 0]]
    return [
        " and ".join(describe_values(columns, j, group[j : j + 1]) for j in range(len(group)))
        for group in codes
    ]


def find_groups(groups: xr.Dataset, values: np.ndarray) -> np.ndarray:
    known = pd.MultiIndex.from_arrays(list(groups["region_codes"].values.T))
    return known.get_indexer(pd.MultiIndex.from_arrays(list(values.T)))
