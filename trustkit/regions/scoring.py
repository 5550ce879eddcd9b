"""Measures, tests and a verdict for each region of any partition."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from trustkit.inputs.arrays import is_chunked, row_labels
from trustkit.measures.calibration_errors import binned_measures
from trustkit.measures.effects import estimate_effects
from trustkit.measures.evidence import ECE_BINS, Evidence, evidence_of
from trustkit.measures.group_measures import describe_totals
from trustkit.measures.inference import holm, require_enough_clusters
from trustkit.measures.unevenness import Neighbours, together_and_alone
from trustkit.measures.verdicts import Settings, Verdicts, group_verdicts
from trustkit.predictions import Prediction
from trustkit.predictions.base import is_on_dask
from trustkit.regions.merging import THRESHOLD_STOPS
from trustkit.regions.trees import multiscale_measures
from trustkit.rows.checked import Labels, Rows, check_rows
from trustkit.rows.chunked import Key, chunked_rows
from trustkit.saved.opening import open_result
from trustkit.saved.packing import extended
from trustkit.saved.stamps import stamp
from trustkit.support.computing import Sums, stream

_SCORED_AT_ONCE = 2**17  # rows of a Dask chunk; their evidence takes tens of MB


def score_regions(
    regions: xr.Dataset,
    y: Any,
    prediction: Prediction,
    *,
    alpha: float = 0.05,
    tolerance: Mapping[str, Any] | None = None,
    n_bins: int | None = None,
    clusters: Any = None,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = 0,
) -> xr.Dataset:
    """Measure and test the prediction in each region of a partition that was made without `y`.

    A region is "trusted" if one-sided 1 - alpha bounds on each effect lie within the tolerance,
    and it is not uneven inside, skewed or heavy-tailed. Otherwise it is "miscalibrated" if an
    effect is significant and lies outside the tolerance. Otherwise it is "inconclusive".

    Parameters
    ----------
    regions : xarray.Dataset
        Any partition.
    y : array-like
        The outcomes.
    prediction : Prediction
        What the model said of each row.
    alpha : float
        The chance of any false alarm, and of each bound being wrong.
    tolerance : dict, optional
        Changes any of {"bias": 0.25, "spread": (0.8, 1.25), "coverage": 0.05, "probability": 0.05,
        "odds": (0.5, 2), "skewness": 0.5, "kurtosis": 1}.
    n_bins : int, optional
        Bins for UCE, ENCE, QCE and ECE within each region.
    clusters : array-like or table, optional
        Labels of rows that depend on each other, which make the tests approximate.
    weights : array-like, optional
        Survey or sampling weights. Only their ratios matter.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.
    rng : int or numpy.random.Generator
        Seeds the draws that ranks and counts need.

    Returns
    -------
    xarray.Dataset
        The partition, and for each region its measures, `effect` with bounds, `pvalue` (by Holm,
        over all checks and regions), `verdict`, and the `reason` for that; see docs/verdicts.md.

    Examples
    --------
    >>> from trustkit import Probabilities, group_regions
    >>> groups = group_regions(["a"] * 20 + ["b"] * 20)
    >>> scored = score_regions(groups, [1] * 30 + [0] * 10, Probabilities([0.5] * 40))
    >>> scored.verdict.values.tolist()
    ['miscalibrated', 'inconclusive']
    """
    regions = open_result(regions, "regions", "scored")
    settings = Settings.checked(alpha, tolerance, n_bins, rng)
    regions = without_scores(regions)
    options: dict[str, Any] = {"clusters": clusters, "weights": weights, "nan_policy": nan_policy}
    if is_chunked(regions) or is_on_dask(prediction):
        return _score_on_dask(regions, y, prediction, settings, options)
    rows = check_rows(None, y, prediction, **options)
    if "position" not in regions.coords:
        raise ValueError("These groups hold no row labels. Make them anew with tk.group_regions.")
    return score_rows(*_line_up(regions, rows), settings)


def score_rows(regions: xr.Dataset, rows: Rows, settings: Settings) -> xr.Dataset:
    """`score_regions` for rows that are checked, and lined up with the partition's."""
    require_enough_clusters(rows.design)
    return Scorer(regions, rows, settings).score(regions)


class Scorer:
    """What scoring needs of the rows, found once for `regions` and all that are made like them."""

    def __init__(self, regions: xr.Dataset, rows: Rows, settings: Settings) -> None:
        self.rows, self.settings = rows, settings
        self.evidence = evidence_for(regions, rows, settings)
        # Rows are alike by their prediction, and by the partition's features if those vary inside.
        features, method = regions["x"].values, regions.attrs["trustkit_partition"]
        if method == "voronoi":  # one curve does for a map, and keeps its slider quick
            self._neighbours = Neighbours(self.evidence, [features])
        else:
            tables = [] if method == "groups" else together_and_alone(features)
            self._neighbours = Neighbours.of(rows, tables, self.evidence, stream(settings.seed))

    def score(self, regions: xr.Dataset) -> xr.Dataset:
        method, n_bins = regions.attrs["trustkit_partition"], self.settings.n_bins
        region, n_regions = regions["sample_region"].values, regions.sizes["region"]
        verdicts = self._verdicts(region, n_regions)
        scores = describe_totals(verdicts.totals, verdicts.checks[: verdicts.n_aspects])
        if n_bins > 1:
            binned = binned_measures(self.evidence, region, n_regions, n_bins)
            scores |= {name: ("region", values) for name, values in binned.items()}
        if method == "balltree":
            scores |= multiscale_measures(regions, verdicts.totals)
        if method.endswith("tree"):  # leaves and their coarse regions are one family of tests
            above = regions["coarse_region"].values
            coarse = self._verdicts(above[region], above.max() + 1)
            adjusted = holm(np.vstack([verdicts.effects.pvalue, coarse.effects.pvalue]))
            verdicts = verdicts.with_pvalues(adjusted[:n_regions])
            coarse = coarse.with_pvalues(adjusted[n_regions:])
            for name in ("pvalue", "verdict", "reason"):
                scores[f"coarse_{name}"] = ("region", getattr(coarse, name)[above])
        if method == "voronoi":  # Bonferroni's adjustment over the slider's stops
            overall = verdicts.with_pvalues(
                (verdicts.check_pvalue * len(THRESHOLD_STOPS)).clip(0, 1)
            )
            scores["pvalue_any_threshold"] = ("region", overall.pvalue)
            scores["verdict_any_threshold"] = ("region", overall.verdict)
        variables = self.rows.to_variables() | scores | verdicts.to_variables()
        return _with_scores(regions, variables, self.settings.to_coords())

    def _verdicts(self, groups: np.ndarray, n_groups: int) -> Verdicts:
        return group_verdicts(
            self.evidence, groups, n_groups, self.settings, neighbours=self._neighbours
        )


def without_scores(regions: xr.Dataset) -> xr.Dataset:
    return regions.drop_vars(regions.attrs.get("trustkit_scores", "").split())


def evidence_for(regions: xr.Dataset, rows: Rows, settings: Settings) -> Evidence:
    """The rows' evidence, with the same draws whenever the settings are the same."""
    held_out = rows.prediction
    if "members" in regions.coords:  # the prediction helped to shape these regions
        held_out = rows.prediction.held_out()
        if rows.prediction.holds_out_members and regions["members"].item() == "all":
            raise ValueError(
                "These regions were made from all of the ensemble's members, which leaves none to "
                'test them with. Use tk.distance(..., members="half").'
            )
    evidence = evidence_of(rows, stream(settings.seed), held_out)
    return replace(evidence, ece_bins=settings.n_bins or ECE_BINS)


def _with_scores(
    regions: xr.Dataset, variables: dict[str, Any], coords: dict[str, Any]
) -> xr.Dataset:
    """The result notes which variables are new, so that `without_scores` can take them off."""
    added = " ".join(name for name in variables if name not in regions.variables)
    scored = extended(regions, variables, coords)
    scored.attrs["trustkit_scores"] = added
    return stamp(scored, "scored")


def _line_up(regions: xr.Dataset, rows: Rows) -> tuple[xr.Dataset, Rows]:
    """The partition and the rows, both cut to the rows that neither has omitted."""
    kept = Labels.from_dataset(regions)
    position = kept.positions_among(len(rows) + rows.n_omitted, "y")
    if not (kept.n_omitted or rows.n_omitted) and rows.labels.index is None and kept.index is None:
        return regions, rows
    if kept.n_omitted or rows.n_omitted:
        in_both = np.isin(position, rows.labels.position)
        regions, kept = regions.isel(sample=in_both), kept[in_both]
        rows = rows[np.isin(rows.labels.position, position)]
        counts = np.bincount(regions["sample_region"].values, minlength=regions.sizes["region"])
        regions = regions.assign(n_samples=("region", counts))
    if rows.labels.index is not None:
        row_labels({"x": regions["sample"], "y": rows.labels.index.to_series()})
        kept = replace(kept, index=rows.labels.index)
    return extended(regions, {}, kept.to_coords()), rows


def _score_on_dask(
    regions: xr.Dataset, y: Any, prediction: Any, settings: Settings, options: dict[str, Any]
) -> xr.Dataset:
    """The verdicts on groups whose labels are on Dask, from each chunk's sums."""
    if not (is_chunked(regions["sample_region"]) and is_on_dask(prediction)):
        raise ValueError(
            "On Dask only groups are scored, and both their labels and the prediction must be "
            "there. Pass Dask columns to tk.group_regions too, or call .compute() on all columns."
        )
    if settings.n_bins:
        raise ValueError("n_bins needs the rows in memory, to sort them. Leave it out on Dask.")
    data = chunked_rows(regions["sample_region"].data, y, prediction, **options)
    example = evidence_of(data.overview, stream(settings.seed))  # names the checks and the totals
    names = list(example.totals(np.zeros(len(data.overview), dtype=int), 1))
    summand = partial(_piece_sums, n_groups=regions.sizes["region"], seed=settings.seed)
    sizes, pair_sums, *sums = data.sum(summand, "Scoring", piece_rows=_SCORED_AT_ONCE)
    totals = dict(zip(names, sums, strict=True))

    effects = estimate_effects(totals, example.checks, settings.alpha)
    verdicts = Verdicts(example.checks, example.n_aspects, settings, totals, effects)
    verdicts = verdicts.with_unevenness(pair_sums[verdicts.is_trusted])
    scores = describe_totals(totals, data.overview.prediction.aspects) | verdicts.to_variables()
    coords = settings.to_coords() | {"n_omitted": regions.sizes["sample"] - sizes.sum()}
    return _with_scores(regions, scores | {"n_samples": ("region", sizes)}, coords)


def _piece_sums(rows: Rows, key: Key, n_groups: int, seed: int) -> Sums:
    """For each group: its number of rows, its `pair_sums`, and then its totals."""
    slots, n_slots = rows.x.values[:, 0].astype(int) + 1, 1 + n_groups  # first, rows with no label
    rng = stream(seed, *key)
    evidence = evidence_of(rows, rng)
    totals = evidence.totals(slots, n_slots)
    neighbours = Neighbours.of(rows, [], evidence, rng)
    pair_sums = neighbours.pair_sums(slots, np.ones(n_slots, dtype=bool), totals)
    sums = np.bincount(slots, minlength=n_slots), pair_sums, *totals.values()
    return tuple(each[1:] for each in sums)
