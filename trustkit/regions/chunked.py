"""The user's groups, scored on Dask from per-chunk sums."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from trustkit.inputs.arrays import is_chunked
from trustkit.measures.effects import estimate_effects
from trustkit.measures.evidence import Evidence, gather_evidence
from trustkit.measures.settings import Settings
from trustkit.measures.summary import describe_totals
from trustkit.measures.verdicts import Tests
from trustkit.predictions.deferred import ChunkedPrediction
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import Key, chunked_rows, warn_of_mistakes
from trustkit.support.results import stamp
from trustkit.support.seeds import stream
from trustkit.support.sums import Sums

_SCORED_AT_ONCE = 2**17


def score_chunks(
    groups: xr.Dataset, y: Any, prediction: Any, settings: Settings, clusters: Any, nan_policy: str
) -> xr.Dataset:
    """`score_regions` for groups whose labels are on Dask."""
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
    sums = data.sum(summand, "Scoring", piece_rows=_SCORED_AT_ONCE)
    totals = {name: total[1:] for name, total in zip(names, sums, strict=True)}

    effects = estimate_effects(totals, example.checks, settings.alpha)
    tests = Tests.of(effects, totals, example.checks, example.n_aspects, settings)
    variables = describe_totals(totals, sample.prediction.aspects) | tests.to_variables(n_groups)
    n_omitted = groups.sizes["sample"] - totals["count"].sum()
    scored = groups.assign(variables).assign(n_samples=("region", totals["count"]))
    scored = scored.assign_coords(settings.to_coords() | {"n_omitted": n_omitted})
    return stamp(scored.assign_attrs(trustkit_scores=" ".join(variables)), "scored")


def _evidence(rows: Rows, seed: int, key: Key) -> Evidence:
    return gather_evidence(rows.y, rows.prediction, stream(seed, *key))


def _totals(rows: Rows, key: Key, n_groups: int, seed: int) -> Sums:
    """The totals of the rows without a label, and then those of each group."""
    slots = rows.x.values[:, 0].astype(int) + 1
    return tuple(_evidence(rows, seed, key).totals(slots, 1 + n_groups).values())
