"""The user's groups, found and scored on Dask from per-chunk sums."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import as_table
from trustkit.inputs.checks import warn
from trustkit.inputs.chunks import (
    Sums,
    aligned_chunks,
    delay,
    is_chunked,
    is_empty,
    join_chunks,
    results_of,
    stream,
)
from trustkit.inputs.features import Columns, as_features
from trustkit.inputs.results import stamp
from trustkit.measures.effects import estimate_effects
from trustkit.measures.evidence import Evidence, gather_evidence
from trustkit.predictions.chunks import Key, chunked_rows, warn_of_mistakes
from trustkit.predictions.deferred import ChunkedPrediction
from trustkit.predictions.rows import Rows
from trustkit.regions.groups import find_groups, group_regions
from trustkit.regions.scoring import Settings, Tests, describe_totals

_PIECE_ROWS = 2**17


def chunked_groups(labels: Any, nan_policy: str) -> xr.Dataset:
    """`group_regions`, with `sample_region` left on Dask. It is -1 where a label is missing."""
    chunks = [part["labels"] for part in aligned_chunks({"labels": labels})]
    survey = delay(partial(_distinct_labels, nan_policy=nan_policy))
    sizes, distinct = zip(*results_of([*map(survey, chunks)], "Finding groups"), strict=True)
    if not sum(sizes):
        raise ValueError("labels must have at least one row, but is empty.")
    every_group = pd.concat(distinct, ignore_index=True).drop_duplicates()
    groups = group_regions(every_group).drop_dims("sample")
    find = delay(partial(_regions_of, groups=groups))
    regions = [*map(find, chunks)]
    count = delay(partial(_count, n_groups=groups.sizes["region"]))
    n_omitted, *counts = np.sum([*results_of([*map(count, regions)], "Counting")], axis=0)
    sample_region = join_chunks(regions, sizes, int)
    if n_omitted:
        warn(f"Omitted {n_omitted} of {sum(sizes)} rows whose label is missing.")
    groups = groups.assign(sample_region=("sample", sample_region), n_samples=("region", counts))
    return stamp(groups.assign_coords(n_omitted=n_omitted), "regions")


def score_chunks(
    groups: xr.Dataset, y: Any, prediction: Any, settings: Settings, clusters: Any, nan_policy: str
) -> xr.Dataset:
    """`score_regions` for the result of `chunked_groups`."""
    if not (is_chunked(groups["sample_region"]) and isinstance(prediction, ChunkedPrediction)):
        raise ValueError(
            "On Dask only groups are scored, and both their labels and the prediction must be "
            "there. Pass Dask columns to tk.group_regions too, or call .compute() on all columns."
        )
    if settings.n_bins:
        raise ValueError("n_bins needs the rows in memory, to sort them. Leave it out on Dask.")
    data = chunked_rows(
        groups["sample_region"].data, y, prediction, clusters=clusters, nan_policy=nan_policy
    )
    sample, n_groups = data.sample(1000), groups.sizes["region"]
    warn_of_mistakes(sample)
    example = _evidence(sample, settings.seed, (0, 0))
    names = list(example.totals(np.zeros(len(sample), dtype=int), 1))
    summand = partial(_totals, n_groups=n_groups, seed=settings.seed)
    sums = data.sum(summand, "Scoring", piece_rows=_PIECE_ROWS)
    totals = {name: total[1:] for name, total in zip(names, sums, strict=True)}

    effects = estimate_effects(totals, example.checks, settings.alpha)
    tests = Tests.of(effects, totals, example.checks, example.n_aspects, settings)
    variables = describe_totals(totals, sample.prediction.aspects) | tests.to_variables(n_groups)
    n_omitted = groups.sizes["sample"] - totals["count"].sum()
    scored = groups.assign(variables).assign(n_samples=("region", totals["count"]))
    scored = scored.assign_coords(settings.to_coords() | {"n_omitted": n_omitted})
    return stamp(scored.assign_attrs(trustkit_scores=" ".join(variables)), "scored")


def _distinct_labels(chunk: Any, nan_policy: str) -> tuple[int, pd.DataFrame | None]:
    if is_empty(chunk):
        return 0, None
    table = as_table(chunk, "labels")
    codes = as_features(table, name="labels", nan_policy=nan_policy, as_categories=True).values
    return len(table), table[np.isfinite(codes).all(axis=1)].drop_duplicates()


def _regions_of(chunk: Any, groups: xr.Dataset) -> np.ndarray:
    if is_empty(chunk):
        return np.zeros(0, dtype=int)
    return find_groups(groups, Columns.from_dataset(groups).encode(chunk, nan_policy="omit"))


def _count(regions: np.ndarray, n_groups: int) -> np.ndarray:
    return np.bincount(regions + 1, minlength=1 + n_groups)


def _evidence(rows: Rows, seed: int, key: Key) -> Evidence:
    return gather_evidence(rows.y, rows.prediction, stream(seed, *key))


def _totals(rows: Rows, key: Key, n_groups: int, seed: int) -> Sums:
    """The totals of the rows without a label, and then those of each group."""
    slots = rows.x.values[:, 0].astype(int) + 1
    return tuple(_evidence(rows, seed, key).totals(slots, 1 + n_groups).values())
