"""The user's groups, scored on Dask from per-chunk sums."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from trustkit.inputs.arrays import is_chunked
from trustkit.measures.evidence import evidence_of
from trustkit.measures.settings import Settings
from trustkit.measures.summary import describe_totals
from trustkit.measures.unevenness import Neighbours
from trustkit.measures.verdicts import Verdicts
from trustkit.predictions.deferred import ChunkedPrediction
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import Key, chunked_rows
from trustkit.support.results import stamp
from trustkit.support.seeds import stream
from trustkit.support.sums import Sums

_SCORED_AT_ONCE = 2**17  # rows; their evidence takes tens of MB


def score_chunks(
    groups: xr.Dataset, y: Any, prediction: Any, settings: Settings, **options: Any
) -> xr.Dataset:
    """`score_regions` for groups whose labels are on Dask."""
    if not (is_chunked(groups["sample_region"]) and isinstance(prediction, ChunkedPrediction)):
        raise ValueError(
            "On Dask only groups are scored, and both their labels and the prediction must be "
            "there. Pass Dask columns to tk.group_regions too, or call .compute() on all columns."
        )
    if settings.n_bins:
        raise ValueError("n_bins needs the rows in memory, to sort them. Leave it out on Dask.")
    data = chunked_rows(groups["sample_region"].data, y, prediction, **options)
    sample, n_groups = data.overview, groups.sizes["region"]
    example = evidence_of(sample, stream(settings.seed))
    names = list(example.totals(np.zeros(len(sample), dtype=int), 1))
    summand = partial(_totals, n_groups=n_groups, seed=settings.seed)
    sums = data.sum(summand, "Scoring", piece_rows=_SCORED_AT_ONCE)
    sizes, pair_sums, *others = (total[1:] for total in sums)
    totals = dict(zip(names, others, strict=True))

    verdicts = Verdicts.of(totals, example, settings)
    verdicts = verdicts.with_unevenness(pair_sums[verdicts.is_trusted])
    variables = describe_totals(totals, sample.prediction.aspects) | verdicts.to_variables()
    n_omitted = groups.sizes["sample"] - sizes.sum()
    scored = groups.assign(variables).assign(n_samples=("region", sizes))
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
