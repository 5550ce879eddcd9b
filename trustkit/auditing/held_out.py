"""An audit's regions and findings, measured again on rows that did not choose them."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from trustkit.auditing.findings import Finding, claim_of, finding_text
from trustkit.auditing.locator import OUTSIDE, locate_features
from trustkit.auditing.residuals import check_index, effects_in
from trustkit.auditing.sentences import sized
from trustkit.auditing.variables import finding_variables, with_sentences
from trustkit.measures.evidence import Evidence
from trustkit.measures.inference import holm
from trustkit.measures.verdicts import Settings
from trustkit.predictions import Prediction
from trustkit.regions.partitions import partition, region_variables
from trustkit.regions.rules import follows, saved_rules
from trustkit.regions.scoring import evidence_for, score_rows
from trustkit.rows.checked import Rows, check_rows
from trustkit.rows.features import Columns
from trustkit.saved.contents import is_searched_partition
from trustkit.saved.opening import open_result
from trustkit.saved.searched_partitions import with_regions_as_findings
from trustkit.saved.stamps import stamp
from trustkit.support.computing import draw_seed

_UNFAMILIAR = {  # the variables of the region that is added for such rows
    "place": "rows unlike any that were audited",
    "is_finding": False,
    "finding_check": -1,
    "uses_feature": False,
    "uses_prediction": False,
}


def remeasure(
    result: xr.Dataset,
    x: Any,
    y: Any,
    prediction: Prediction,
    *,
    clusters: Any = None,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = 0,
) -> xr.Dataset:
    """Score an audit's regions and findings on rows that did not choose them.

    Parameters
    ----------
    result : xarray.Dataset
        An audit, whose `alpha` and `tolerance` apply.
    x, y, prediction
        Rows that were not in the audit, as in `audit`.
    clusters, weights, nan_policy, rng
        As in `audit`.

    Returns
    -------
    xarray.Dataset
        A scored partition. Regions and findings keep their numbers, and one more region holds any
        rows unlike those audited.

    Examples
    --------
    >>> from trustkit import Probabilities, audit
    >>> x, even = {"site": ["north"] * 500 + ["south"] * 500}, Probabilities([0.5] * 1000)
    >>> result = audit(x, [1, 0] * 250 + [1, 1, 1, 1, 0] * 100, even, rng=0)
    >>> remeasure(result, x, [0, 1] * 250 + [1, 1, 1, 0] * 125, even).finding_effect.values
    array([0.25])
    """
    result = open_result(result, "audit")
    settings = replace(Settings.from_dataset(result), seed=draw_seed(rng))
    columns = Columns.from_dataset(result)
    options: dict[str, Any] = {"clusters": clusters, "weights": weights, "nan_policy": nan_policy}
    x, known = (x, columns) if columns.names else (None, None)
    rows = check_rows(x, y, prediction, columns=known, **options)
    aspects, audited = [a.name for a in rows.prediction.aspects], result["check"].values.tolist()
    if not set(aspects) <= set(audited):
        raise ValueError(f"prediction must be of the audited kind, {audited}, but has {aspects}.")

    regions = _regions_of_new_rows(result, rows)
    scored, evidence = score_rows(regions, rows, settings), evidence_for(regions, rows, settings)
    checks = scored.indexes["check"].get_indexer([*audited, ""])  # classes may be in another order
    scored["finding_check"] = ("region", checks[regions["finding_check"].values])
    scored = with_sentences(scored, evidence, settings.alpha)
    if is_searched_partition(result):
        return stamp(with_regions_as_findings(scored), "scored")
    findings = _findings_again(result, rows, evidence, settings.alpha)
    return stamp(scored.assign(finding_variables(findings, rows)), "scored")


def _regions_of_new_rows(result: xr.Dataset, rows: Rows) -> xr.Dataset:
    region = locate_features(result, rows.x, rows.prediction)["sample_region"]
    kept = result[[name for name in _UNFAMILIAR if name in result]].reset_coords(drop=True)
    if (region == OUTSIDE).any():
        region[region == OUTSIDE] = result.sizes["region"]
        kept = kept.reindex(region=np.arange(result.sizes["region"] + 1), fill_value=_UNFAMILIAR)
    variables = {str(name): kept[name] for name in kept}
    variables |= region_variables(region, kept["place"].values)
    return partition("remeasured", rows.x, rows.labels, variables, members="half")


def _findings_again(
    result: xr.Dataset, rows: Rows, evidence: Evidence, alpha: float
) -> list[Finding]:
    """The p-values are against a calibrated model, with Holm's adjustment."""
    places, aspects = (result[f"finding_{name}"].values.tolist() for name in ("place", "aspect"))
    findings = []
    for rule, aspect, place in zip(
        saved_rules(result, "finding_rule"), aspects, places, strict=True
    ):
        inside, j = follows(rule, rows.x.values), check_index(evidence, aspect)
        *effect, pvalue = (table[j] for table in effects_in(evidence, inside, alpha / 2)[:4])
        findings.append(Finding(rule, inside, aspect, pvalue, tuple(effect), place))
    adjusted = holm(np.array([finding.pvalue for finding in findings]))
    findings = [f._replace(pvalue=p) for f, p in zip(findings, adjusted, strict=True)]
    texts = (
        finding_text(f, claim_of(f, evidence), alpha) if f.inside.any() else sized(f.place, 0)
        for f in findings
    )
    return [f._replace(text=text) for f, text in zip(findings, texts, strict=True)]
