"""Scored regions in words, for the report and the explorers."""

import numpy as np
import xarray as xr

from trustkit.auditing.sentences import count_rows, describe_pvalue
from trustkit.auditing.summaries import _percent, describe
from trustkit.auditing.summaries import _region_sentence as fault_sentence  # marked
from trustkit.measures.verdicts import VERDICTS


def notes(result: xr.Dataset) -> list[str]:  # marked
    return [line for line in describe(result).splitlines()[1:] if not line.startswith("- ")]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def verdict_shares(result: xr.Dataset, verdict: str = "verdict") -> str:
    verdicts, sizes = result.variables[verdict].values, result.variables["n_samples"].values
    shares = [_percent(sizes[verdicts == name].sum() / sizes.sum()) for name in VERDICTS]
    return "Of {}, {} are trusted, {} inconclusive and {} miscalibrated.".format(
        count_rows(sizes.sum()), *shares
    )


def headline(result: xr.Dataset) -> str:
    if "is_finding" not in result:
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
            return fault_sentence(result, region)
        pvalue = describe_pvalue(variables["pvalue_any_threshold"].values[region])
        return f"{fault_sentence(result, region)}; over all thresholds, {pvalue}"
    place = variables["place" if "place" in variables else "description"].values[region]
    size = count_rows(variables["n_samples"].values[region])
    return f"{place} ({size}): {variables[verdict].values[region]}"
