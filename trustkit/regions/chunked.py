"""Groups on Dask, made and scored from per-chunk sums. No other module of regions knows of Dask."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import as_table, is_chunked
from trustkit.measures.evidence import describe_totals, evidence_of
from trustkit.measures.unevenness import Neighbours
from trustkit.measures.verdicts import Settings, Verdicts
from trustkit.predictions.deferred import ChunkedPrediction
from trustkit.regions import groups, scoring
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import Key, chunked_rows
from trustkit.rows.dask_collections import aligned_chunks, delay, is_empty, join_chunks, results_of
from trustkit.rows.features import Columns, as_features
from trustkit.support.checks import warn
from trustkit.support.computing import Sums, stream
from trustkit.support.results import check_result, stamp

Method = TypeVar("Method", bound=Callable[..., xr.Dataset])
_SCORED_AT_ONCE = 2**17  # rows; their evidence takes tens of MB


def _or_on_dask(in_memory: Method, on_dask: Callable[..., xr.Dataset], *deciding: str) -> Method:
    """`in_memory`, which gives way to `on_dask` if one of the `deciding` arguments is there."""
    signature = inspect.signature(in_memory)

    @wraps(in_memory)
    def method(*args: Any, **options: Any) -> xr.Dataset:
        call = signature.bind(*args, **options)
        call.apply_defaults()
        values = (call.arguments[name] for name in deciding)
        is_there = any(isinstance(each, ChunkedPrediction) or is_chunked(each) for each in values)
        return (on_dask if is_there else in_memory)(**call.arguments)

    method.__module__ = __name__  # where pickle finds it
    return cast(Method, method)


def _group_chunks(labels: Any, nan_policy: str) -> xr.Dataset:
    """`group_regions`, with `sample_region` left on Dask. It is -1 where a label is missing."""
    chunks = [part["labels"] for part in aligned_chunks({"labels": labels})]
    survey = delay(partial(_distinct_labels, nan_policy=nan_policy))
    sizes, distinct = zip(*results_of([*map(survey, chunks)], "Finding groups"), strict=True)
    if not sum(sizes):
        raise ValueError("labels must have at least one row, but is empty.")
    every_group = pd.concat(distinct, ignore_index=True).drop_duplicates()
    found = groups.group_regions(every_group).drop_dims("sample")
    find = delay(partial(_regions_of, found=found))
    regions = [*map(find, chunks)]
    count = delay(partial(_count, n_groups=found.sizes["region"]))
    n_omitted, *counts = np.sum([*results_of([*map(count, regions)], "Counting")], axis=0)
    sample_region = join_chunks(regions, sizes, int)
    if n_omitted:
        warn(f"Omitted {n_omitted} of {sum(sizes)} rows whose label is missing.")
    found = found.assign(sample_region=("sample", sample_region), n_samples=("region", counts))
    return stamp(found.assign_coords(n_omitted=n_omitted), "regions")


def _distinct_labels(chunk: Any, nan_policy: str) -> tuple[int, pd.DataFrame | None]:
    if is_empty(chunk):
        return 0, None
    table = as_table(chunk, "labels")
    codes = as_features(table, name="labels", nan_policy=nan_policy, as_categories=True).values
    return len(table), table[np.isfinite(codes).all(axis=1)].drop_duplicates()


def _regions_of(chunk: Any, found: xr.Dataset) -> np.ndarray:
    if is_empty(chunk):
        return np.zeros(0, dtype=int)
    return groups.find_groups(found, Columns.from_dataset(found).encode(chunk, nan_policy="omit"))


def _count(regions: np.ndarray, n_groups: int) -> np.ndarray:
    return np.bincount(regions + 1, minlength=1 + n_groups)


def _score_chunks(regions: xr.Dataset, y: Any, prediction: Any, **options: Any) -> xr.Dataset:
    """`score_regions` for groups whose labels are on Dask."""
    check_result(regions, "regions", "scored")
    settings = Settings.checked(*map(options.pop, ("alpha", "tolerance", "n_bins", "rng")))
    regions = scoring.without_scores(regions)
    if not (is_chunked(regions["sample_region"]) and isinstance(prediction, ChunkedPrediction)):
        raise ValueError(
            "On Dask only groups are scored, and both their labels and the prediction must be "
            "there. Pass Dask columns to tk.group_regions too, or call .compute() on all columns."
        )
    if settings.n_bins:
        raise ValueError("n_bins needs the rows in memory, to sort them. Leave it out on Dask.")
    data = chunked_rows(regions["sample_region"].data, y, prediction, **options)
    sample, n_groups = data.overview, regions.sizes["region"]
    example = evidence_of(sample, stream(settings.seed))
    names = list(example.totals(np.zeros(len(sample), dtype=int), 1))
    summand = partial(_totals, n_groups=n_groups, seed=settings.seed)
    sums = data.sum(summand, "Scoring", piece_rows=_SCORED_AT_ONCE)
    sizes, pair_sums, *others = (total[1:] for total in sums)
    totals = dict(zip(names, others, strict=True))

    verdicts = Verdicts.of(totals, example, settings)
    verdicts = verdicts.with_unevenness(pair_sums[verdicts.is_trusted])
    variables = describe_totals(totals, sample.prediction.aspects) | verdicts.to_variables()
    n_omitted = regions.sizes["sample"] - sizes.sum()
    scored = regions.assign(variables).assign(n_samples=("region", sizes))
    scored = scored.assign_coords(settings.to_coords() | {"n_omitted": n_omitted})
    return stamp(scored.assign_attrs(trustkit_scores=" ".join(variables)), "scored")


def _totals(rows: Rows, key: Key, n_groups: int, seed: int) -> Sums:
    """The sums of the rows without a label, and then those of each group."""
    slots, n_slots = rows.x.values[:, 0].astype(int) + 1, 1 + n_groups
    rng = stream(seed, *key)
    evidence = evidence_of(rows, rng)
    neighbours = Neighbours.of(rows, [], evidence, rng)
    sizes, totals = np.bincount(slots, minlength=n_slots), evidence.totals(slots, n_slots)
    return (
        sizes,
        neighbours.pair_sums(slots, np.ones(n_slots, dtype=bool), totals),
        *totals.values(),
    )


group_regions = _or_on_dask(groups.group_regions, _group_chunks, "labels")
score_regions = _or_on_dask(scoring.score_regions, _score_chunks, "regions", "prediction")
