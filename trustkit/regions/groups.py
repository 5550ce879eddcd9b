"""The user's own groups as regions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import as_table, is_chunked
from trustkit.regions.partitions import partition, read_features, region_variables
from trustkit.rows.dask_collections import aligned_chunks, delay, is_empty, join_chunks, results_of
from trustkit.rows.features import Columns, as_features
from trustkit.rows.naming import describe_values
from trustkit.saved.stamps import stamp
from trustkit.support.checks import warn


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
    if is_chunked(labels):
        return _groups_on_dask(labels, nan_policy)
    features, kept = read_features(labels, nan_policy, name="labels", as_categories=True)
    table = pd.DataFrame(features.values)
    sample_region = table.groupby(list(table.columns)).ngroup().to_numpy()
    _, first_row = np.unique(sample_region, return_index=True)
    codes = features.values[first_row]
    variables = {
        **region_variables(sample_region, _describe_groups(features.columns, codes)),
        "region_codes": (("region", "feature"), codes),
    }
    return partition("groups", features, kept, variables)


def _describe_groups(columns: Columns, codes: np.ndarray) -> list[str]:
    """A name for each row of category codes."""
    if len(columns.names) == 1 and not columns.is_named:  # a made-up column name would add nothing
        return [columns.categories[0][int(code)] for code in codes[:, 0]]
    return [
        " and ".join(describe_values(columns, j, group[j : j + 1]) for j in range(len(group)))
        for group in codes
    ]


def find_groups(groups: xr.Dataset, values: np.ndarray) -> np.ndarray:
    """The region of each row of category codes, or -1."""
    known = pd.MultiIndex.from_arrays(list(groups["region_codes"].values.T))
    return known.get_indexer(pd.MultiIndex.from_arrays(list(values.T)))


def _groups_on_dask(labels: Any, nan_policy: str) -> xr.Dataset:
    """`group_regions`, with `sample_region` left on Dask. It is -1 where a label is missing."""
    chunks = [part["labels"] for part in aligned_chunks({"labels": labels})]
    survey = delay(partial(_distinct_labels, nan_policy=nan_policy))
    surveys = results_of([survey(chunk) for chunk in chunks], "Finding groups")
    sizes, distinct = zip(*surveys, strict=True)
    if not sum(sizes):
        raise ValueError("labels must have at least one row, but is empty.")
    every_group = pd.concat(distinct, ignore_index=True).drop_duplicates()
    found = group_regions(every_group).drop_dims("sample")

    find = delay(partial(_regions_of, found=found))
    regions = [find(chunk) for chunk in chunks]
    count = delay(partial(_count, n_groups=found.sizes["region"]))
    counts_by_chunk = list(results_of([count(chunk) for chunk in regions], "Counting"))
    n_omitted, *counts = np.sum(counts_by_chunk, axis=0)
    sample_region = join_chunks(regions, sizes, int)
    if n_omitted:
        warn(f"Omitted {n_omitted} of {sum(sizes)} rows whose label is missing.")
    found = found.assign(sample_region=("sample", sample_region), n_samples=("region", counts))
    return stamp(found.assign_coords(n_omitted=n_omitted), "regions")


def _distinct_labels(chunk: Any, nan_policy: str) -> tuple[int, pd.DataFrame | None]:
    """The chunk's number of rows, and its distinct complete rows of labels."""
    if is_empty(chunk):
        return 0, None
    table = as_table(chunk, "labels")
    codes = as_features(table, name="labels", nan_policy=nan_policy, as_categories=True).values
    return len(table), table[np.isfinite(codes).all(axis=1)].drop_duplicates()


def _regions_of(chunk: Any, found: xr.Dataset) -> np.ndarray:
    if is_empty(chunk):
        return np.zeros(0, dtype=int)
    return find_groups(found, Columns.from_dataset(found).encode(chunk, nan_policy="omit"))


def _count(regions: np.ndarray, n_groups: int) -> np.ndarray:
    """The number of rows without a group, and then in each group."""
    return np.bincount(regions + 1, minlength=1 + n_groups)
