"""Measures, tests and a verdict for each region of any partition."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from trustkit.inputs.arrays import row_labels
from trustkit.measures.evidence import (
    ECE_BINS,
    Evidence,
    binned_measures,
    describe_totals,
    evidence_of,
)
from trustkit.measures.inference import holm, require_enough_clusters
from trustkit.measures.unevenness import Neighbours, together_and_alone
from trustkit.measures.verdicts import Settings, group_verdicts
from trustkit.predictions import Prediction
from trustkit.regions.merging import THRESHOLD_STOPS
from trustkit.regions.trees import multiscale_measures
from trustkit.rows.checked import Labels, Rows, check_rows
from trustkit.support.computing import stream
from trustkit.support.results import check_result, extended, stamp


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
    rng: Any = None,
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
    rng : int or numpy.random.Generator, optional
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
    check_result(regions, "regions", "scored")
    settings = Settings.checked(alpha, tolerance, n_bins, rng)
    rows = check_rows(
        None, y, prediction, clusters=clusters, weights=weights, nan_policy=nan_policy
    )
    if "position" not in regions.coords:
        raise ValueError("These groups hold no row labels. Make them anew with tk.group_regions.")
    return score_rows(*_line_up(without_scores(regions), rows), settings)


def score_rows(regions: xr.Dataset, rows: Rows, settings: Settings) -> xr.Dataset:
    if rows.clusters is not None:
        require_enough_clusters(rows.clusters, rows.weights)
    evidence = evidence_for(regions, rows, settings)
    neighbours = neighbours_in(regions, rows, evidence, settings)
    variables = score_variables(regions, evidence, neighbours, settings)
    return attach_scores(regions, rows, variables, settings, "scored")


def attach_scores(
    regions: xr.Dataset, rows: Rows, variables: dict[str, Any], settings: Settings, kind: str
) -> xr.Dataset:
    variables = {**rows.to_variables(), **variables}
    added = " ".join(name for name in variables if name not in regions.variables)
    scored = extended(regions, variables, settings.to_coords())
    scored.attrs["trustkit_scores"] = added
    return stamp(scored, kind)


def without_scores(regions: xr.Dataset) -> xr.Dataset:
    return regions.drop_vars(regions.attrs.get("trustkit_scores", "").split())


def evidence_for(regions: xr.Dataset, rows: Rows, settings: Settings) -> Evidence:
    """The rows' evidence, with the same draws whenever the settings are the same."""
    held_out = rows.prediction
    if "members" in regions.coords:  # the prediction helped to shape these regions
        held_out = rows.prediction.split()[1]
        if held_out is not rows.prediction and regions["members"].item() == "all":
            raise ValueError(
                "These regions were made from all of the ensemble's members, which leaves none to "
                'test them with. Use tk.distance(..., members="half").'
            )
    evidence = evidence_of(rows, stream(settings.seed), held_out)
    return replace(evidence, ece_bins=settings.n_bins or ECE_BINS)


def neighbours_in(
    regions: xr.Dataset, rows: Rows, evidence: Evidence, settings: Settings
) -> Neighbours:
    """Rows are alike by their prediction, and by the partition's features if those vary inside."""
    features, method = regions["x"].values, regions.attrs["trustkit_partition"]
    if method == "voronoi":  # one curve does for a map, and keeps its slider quick
        return Neighbours(evidence, [features])
    tables = [] if method == "groups" else together_and_alone(features)
    return Neighbours.of(rows, tables, evidence, stream(settings.seed))


def score_variables(
    regions: xr.Dataset, evidence: Evidence, neighbours: Neighbours, settings: Settings
) -> dict[str, Any]:
    method = regions.attrs["trustkit_partition"]
    region, n_regions = regions["sample_region"].values, regions.sizes["region"]
    verdicts = group_verdicts(evidence, region, n_regions, settings, neighbours=neighbours)
    variables = describe_totals(verdicts.totals, evidence.checks[: evidence.n_aspects])
    if settings.n_bins > 1:
        binned = binned_measures(evidence, region, n_regions, settings.n_bins)
        variables |= {name: ("region", values) for name, values in binned.items()}
    if method == "balltree":
        variables |= multiscale_measures(regions, verdicts.totals)
    if method.endswith("tree"):  # leaves and their coarse regions are one family of tests
        above = regions["coarse_region"].values
        coarse = group_verdicts(
            evidence, above[region], above.max() + 1, settings, neighbours=neighbours
        )
        adjusted = holm(np.vstack([verdicts.effects.pvalue, coarse.effects.pvalue]))
        verdicts = verdicts.with_pvalues(adjusted[:n_regions])
        coarse = coarse.with_pvalues(adjusted[n_regions:])
        for name in ("pvalue", "verdict", "reason"):
            variables[f"coarse_{name}"] = ("region", getattr(coarse, name)[above])
    if method == "voronoi":
        overall = verdicts.with_pvalues(np.minimum(verdicts.check_pvalue * len(THRESHOLD_STOPS), 1))
        variables["pvalue_any_threshold"] = ("region", overall.pvalue)
        variables["verdict_any_threshold"] = ("region", overall.verdict)
    return variables | verdicts.to_variables()


def _line_up(regions: xr.Dataset, rows: Rows) -> tuple[xr.Dataset, Rows]:
    """The partition and the rows, both cut to the rows that neither has omitted."""
    kept = Labels.from_dataset(regions)
    position = kept.positions_among(len(rows) + rows.n_omitted, "y")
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
