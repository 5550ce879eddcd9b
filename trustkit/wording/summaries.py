"""A result in plain words."""

import numpy as np
import xarray as xr

from trustkit.auditing.sentences import describe_extent, sentence
from trustkit.measures.verdicts import VERDICTS
from trustkit.rows.checked import Rows
from trustkit.rows.phrases import counted, describe_pvalue
from trustkit.support.results import check_result

_MOST_LISTED = 10
_ELCE_LEVEL = 0.05


def describe(result: xr.Dataset) -> str:
    """The verdict of an audit or any scored partition, and a sentence for each faulty region.

    For an ELCE test it is the verdict at level 0.05.

    >>> from trustkit import Probabilities, group_regions, score_regions
    >>> groups = group_regions(["a"] * 20 + ["b"] * 20)
    >>> print(describe(score_regions(groups, [1] * 30 + [0] * 10, Probabilities([0.5] * 40))))
    Of 40 rows, 0% are trusted, 50% inconclusive and 50% miscalibrated.
    - a (20 rows): predicted 50%, observed 100% (too low, p < 0.001)
    """
    if check_result(result, "scored", "audit", "elce_test") == "elce_test":
        return "\n".join([headline(result), *notes(result)])
    ranked = ranked_regions(result)
    n_findings = int(result["is_finding"].sum()) if "is_finding" in result else 0
    others = ranked[n_findings:][result["verdict"].values[ranked[n_findings:]] == "miscalibrated"]
    listed = [*ranked[:n_findings], *others[:_MOST_LISTED]]
    lines = [f"- {region_sentence(result, region)}" for region in listed]
    if len(others) > _MOST_LISTED:
        lines.append(f"- and {len(others) - _MOST_LISTED} more")
    return "\n".join([verdict_shares(result), *lines, *notes(result)])


def notes(result: xr.Dataset) -> list[str]:
    """What a reader should know besides the verdict."""
    lines, kind = [], result.attrs["trustkit_result"]
    if kind == "audit":
        lines += _audit_notes(result)
    elif kind == "elce_test" and result["pvalue"] <= _ELCE_LEVEL:
        lines.append("The test does not say how much that matters, or where: tk.audit does.")
    elif kind == "elce_test" and 0 < (n := result.sizes["resample"]) < 1 / _ELCE_LEVEL - 1:
        lines.append(f"With {counted(n, 'resample')} it never could: raise n_resamples.")
    elif kind == "elce_test":
        lines.append("That is no proof of calibration: a fault may be too small to show here.")
    if n_impossible := int(result["n_impossible"].sum()):
        lines.append(f"In {counted(n_impossible, 'row')} the outcome had been given probability 0.")
    if n_omitted := int(result["n_omitted"]):
        lines.append(f"Left out for missing values: {counted(n_omitted, 'row')}.")
    if "sample_cluster" in result:
        lines.append("The p-values allow for clusters, and are approximate.")
    return lines


def verdict_shares(result: xr.Dataset, verdict: str = "verdict") -> str:
    verdicts, sizes = result.variables[verdict].values, result.variables["n_samples"].values
    shares = [_percent(sizes[verdicts == name].sum() / sizes.sum()) for name in VERDICTS]
    return "Of {}, {} are trusted, {} inconclusive and {} miscalibrated.".format(
        counted(sizes.sum(), "row"), *shares
    )


def headline(result: xr.Dataset) -> str:
    if result.attrs["trustkit_result"] == "elce_test":
        pvalue, size = float(result["pvalue"]), counted(int(result["n_rows"]), "row")
        if pvalue <= _ELCE_LEVEL:
            return f"The model is not locally calibrated ({describe_pvalue(pvalue)}, {size})."
        return f"The test found no local miscalibration ({describe_pvalue(pvalue)}, {size})."
    if result.attrs["trustkit_result"] != "audit":
        n_faulty = int((result["verdict"] == "miscalibrated").sum())
        regions = counted(result.sizes["region"], "region")
        return f"Miscalibrated: {n_faulty:,} of {regions}. {verdict_shares(result)}"
    n_findings = int(result["is_finding"].sum())
    overall = describe_pvalue(float(result["overall_pvalue"]))
    findings = counted(n_findings, "finding") if n_findings else "No finding"
    return f"{findings} (overall {overall}). {verdict_shares(result)}"


def ranked_regions(result: xr.Dataset) -> np.ndarray:
    """Findings in their own order; then the miscalibrated, the inconclusive and the trusted."""
    verdict = result["verdict"].values
    keys = [-result["n_samples"].values, result["pvalue"].values]
    keys += [verdict == "trusted", verdict != "miscalibrated"]
    if "is_finding" in result:
        keys.append(np.where(result["is_finding"].values, result["region"].values, len(verdict)))
    return np.lexsort(keys)


def region_sentence(result: xr.Dataset, region: int, verdict: str = "verdict") -> str:
    variables = result.variables
    if "is_finding" in variables and variables["is_finding"].values[region]:
        return str(variables["description"].values[region])
    if variables[verdict].values[region] == "miscalibrated":
        if verdict == "verdict":
            return _fault_sentence(result, region)
        pvalue = describe_pvalue(variables["pvalue_any_threshold"].values[region])
        return f"{_fault_sentence(result, region)}; over all thresholds, {pvalue}"
    place = variables["place" if "place" in variables else "description"].values[region]
    size = counted(variables["n_samples"].values[region], "row")
    return f"{place} ({size}): {variables[verdict].values[region]}"


def _fault_sentence(result: xr.Dataset, k: int) -> str:
    place, pvalue = result.get("place", result["description"]).values[k], result["pvalue"].values[k]
    check = int(result["raw_pvalue"].values[k].argmin())
    effect = result["effect"].values[k, check]
    size = f"{place} ({counted(result['n_samples'].values[k], 'row')})"
    if "y" not in result:  # scored on Dask, so the rows are not here
        return f"{size}: {result['check'].values[check]} is off ({describe_pvalue(pvalue)})"
    rows, inside = Rows.from_dataset(result), result["sample_region"].values == k
    if result.attrs["trustkit_partition"] in ("voronoi", "kdtree", "balltree"):
        used = list(range(result.sizes["feature"]))
        place += f" within {describe_extent(used, rows.x.columns, rows.x.values, inside)}"
    if check < len(aspects := rows.prediction.aspects):
        return sentence(
            place, rows.y[inside], rows.prediction[inside], aspects[check], effect, pvalue
        )
    side_check = {
        "coverage": "central intervals cover",
        "confidence": "the likeliest class comes",
        "zero": "the outcome is 0",
        "mean": "outcomes are on average",
    }
    name, side = result["check"].values[check], "more" if effect > 0 else "less"
    size = (
        f"{abs(effect):.2f} standard deviations"
        if name == "mean"
        else f"{abs(effect):.0%} of the time"
    )
    subject, how = side_check[name], f"{size} {side} than predicted"
    return f"{place} ({counted(inside.sum(), 'row')}): {subject} {how} ({describe_pvalue(pvalue)})"


def _audit_notes(result: xr.Dataset) -> list[str]:
    overall = describe_pvalue(float(result["overall_pvalue"]))
    if result["is_finding"].any():
        lines = ["Effects found by a search run high: tk.remeasure checks them on fresh rows."]
    elif result["overall_pvalue"] <= result["alpha"]:
        lines = [f"The model is not exactly calibrated ({overall}), but no place stands out."]
    else:
        lines = [f"The search found no fault ({overall})."]
    if not result["is_complete"]:
        lines.append("There are more faults than the search could list: raise max_findings.")
    elif not np.isin(result["verdict"].values, ("trusted", "miscalibrated")).any():
        lines.append(
            "That is no proof of calibration: these rows cannot rule out a fault that matters."
        )
    return lines


def _percent(share: float) -> str:
    """Never rounded to none or all, unless it is."""
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 < share < 1 else f"{share:.0%}"
